#include "cpu/warp/source.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "core/arithmetic.hpp"
#include "gpu/kernels/border.h"
#include "plan/graph.hpp"

namespace foveal::cpu::warp {
namespace {

/// Computing a window beats fetching single taps while it has at most this many pixels for each
/// that is made.
constexpr int kWindowRatio = 8;
constexpr int kWindowPixels = 1 << 16;
constexpr int kWindowWidth = 1024;

template <std::size_t kBytes>
void copy_listed(std::span<const std::uint8_t* const> pixels, std::uint8_t* to) {
  for (const std::uint8_t* pixel : pixels) {
    std::memcpy(to, pixel, kBytes);
    to += kBytes;
  }
}

template <std::size_t... kSizes>
void copy_listed_of(std::size_t bytes, std::span<const std::uint8_t* const> pixels,
                    std::uint8_t* to) {
  ((bytes == kSizes ? copy_listed<kSizes>(pixels, to) : void()), ...);
}

}  // namespace

SourcePlan::SourcePlan(const Kernel& of, const warping::Sampler& sampler)
    : kernel(of),
      how(sampler),
      pixel_bytes(of.samples.front().pixel_bytes()),
      rows(of, {of.samples.front().channels}) {
  const std::size_t size = size_of(kernel.samples.front().type);
  for (std::size_t c = 0; c < how.value.size(); ++c)
    std::memcpy(&constant[c * size], &how.value[c], size);
  if (kernel.reads_plainly()) return;
  Program program = kernel.before;
  for (Operand& input : program.inputs) input.shift_x = 0;
  lists.emplace(program, kernel.samples, kernel.uniforms);
}

Source::Source(const SourcePlan& plan, const Memory& memory)
    : plan_(plan), memory_(memory), inputs_(plan.kernel.before.inputs.size()) {}

void Source::open(std::int64_t image) {
  const Kernel& kernel = plan_.kernel;
  image_ = image;
  width_ = static_cast<int>(item(kernel.extents, image).width);
  height_ = static_cast<int>(item(kernel.extents, image).height);
  memory_.seek(kernel.before.inputs, image, 0, inputs_.data());
  direct_ = !plan_.lists && std::abs(item(kernel.before.inputs[0].places, image).row) * height_ +
                                    1L * width_ * plan_.pixel_bytes <
                                std::numeric_limits<int>::max();
}

Window Source::window(const Rectangle& wanted, int pixels_made, int run_bytes) {
  const int bytes = plan_.pixel_bytes;
  const int taps = plan_.how.taps;
  Window window;
  if (direct_) {
    const auto pitch = static_cast<int>(item(plan_.kernel.before.inputs[0].places, image_).row);
    const auto run = static_cast<int>(divide_up(run_bytes, bytes));
    window = {inputs_[0].row, pitch, bytes, {0, 0, width_ - run + 1, height_ - taps + 1}};
  } else if (wanted.width > 0 && wanted.width <= kWindowWidth &&
             1L * wanted.width * wanted.height <=
                 std::min(kWindowPixels, kWindowRatio * pixels_made)) {
    if (!rows_) {
      rows_.emplace(plan_.rows, memory_, kWindowWidth);
      window_ = Workspace(1L * kWindowPixels * bytes);
    }
    const int pitch = wanted.width * bytes;
    for (std::int64_t y = 0; y < wanted.height; ++y) {
      std::memcpy(window_.data() + y * pitch,
                  rows_->read(image_, wanted.top + y, wanted.left, wanted.width)[0], pitch);
    }
    window = {window_.data(),
              pitch,
              bytes,
              {wanted.left, wanted.top, wanted.width - taps + 1, wanted.height - taps + 1}};
  }
  return window.reach.width > 0 && window.reach.height > 0 ? window : Window{};
}

void Source::find_taps(const Spots& spots) {
  const int taps = plan_.how.taps;
  const int border = static_cast<int>(plan_.how.border);
  taps_.resize(1L * spots.stray_count * taps * taps);
  Tap* next = taps_.data();
  for (const int stray : std::span(spots.strays).first(spots.stray_count)) {
    std::array<int, 4> columns;
    for (int i = 0; i < taps; ++i)
      columns[i] = dialect::border_index(spots.x[stray] + i, width_, border);
    for (int row = 0; row < taps; ++row) {
      const int y = dialect::border_index(spots.y[stray] + row, height_, border);
      for (int i = 0; i < taps; ++i) *next++ = {columns[i], y};
    }
  }
}

const std::uint8_t* Source::fetch_strays(const Spots& spots) {
  const std::vector<Operand>& operands = plan_.kernel.before.inputs;
  const int bytes = plan_.pixel_bytes;
  if (addresses_.empty()) {
    addresses_.resize(1L * kRun * plan_.how.taps * plan_.how.taps);
    strays_ = Workspace(std::ssize(addresses_) * bytes);
    if (plan_.lists) lists_.emplace(*plan_.lists);
    for (const Operand& operand : operands)
      fetched_.emplace_back(lists_ ? std::ssize(addresses_) * operand.pixel_bytes() : 0);
  }
  find_taps(spots);
  const std::span addresses(addresses_.data(), taps_.size());
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const Operand& operand = operands[k];
    const Place place = item(operand.places, image_);
    if (lists_) lists_->inputs[k] = inputs_[k];
    // It may be a lookup's table, which must stay where it is.
    if (lists_ && place.step == 0 && place.row == 0) continue;
    const std::uint8_t* first = inputs_[k].row;
    const int shift_x = operand.shift_x;
    const int shift_y = operand.shift_y;
    for (std::size_t i = 0; i < addresses.size(); ++i) {
      const auto [x, y] = taps_[i];
      addresses[i] = (x | y) < 0 ? plan_.constant.data()
                                 : first + ((y + place.phase_y) >> shift_y) * place.row +
                                       ((x + place.phase_x) >> shift_x) * place.step;
    }
    std::uint8_t* to = (lists_ ? fetched_[k] : strays_).data();
    copy_listed_of<1, 2, 3, 4, 6, 8, 12, 16>(operand.pixel_bytes(), addresses, to);
    if (lists_) lists_->inputs[k] = {to, operand.pixel_bytes(), 0};
  }
  if (!lists_) return strays_.data();
  lists_->outputs[0] = {strays_.data(), bytes, 0};
  lists_->run(0, std::ssize(taps_));
  for (std::size_t i = 0; i < taps_.size(); ++i) {
    if ((taps_[i].x | taps_[i].y) < 0)
      std::memcpy(strays_.data() + i * bytes, plan_.constant.data(), bytes);
  }
  return strays_.data();
}

}  // namespace foveal::cpu::warp
