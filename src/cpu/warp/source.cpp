#include "cpu/warp/source.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "core/arithmetic.hpp"
#include "cpu/mosaic_reads.hpp"
#include "plan/graph.hpp"

namespace foveal::cpu::warp {
namespace {

/// Computing a window beats fetching single taps while it has at most this many pixels for each
/// that is made.
constexpr int kWindowRatio = 8;
constexpr int kWindowPixels = 1 << 16;
constexpr int kWindowWidth = 1024;
constexpr std::int64_t kLongestTable = 1 << 14;

}  // namespace

Indices::Indices(std::int64_t length, Border border) : border_(static_cast<int>(border)) {
  if (border <= Border::replicate || length > kLongestTable) return;
  near_.reserve(3 * length);
  for (auto i = static_cast<int>(-length); i < 2 * length; ++i)
    near_.push_back(dialect::border_index(i, static_cast<int>(length), border_));
}

SourcePlan::SourcePlan(const Kernel& of, const warping::Sampler& sampler)
    : kernel(of),
      how(sampler),
      pixel_bytes(of.samples.front().pixel_bytes()),
      column_at(of.ragged ? 0 : of.extents[0].width, how.border),
      row_at(of.ragged ? 0 : of.extents[0].height, how.border),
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
    rows_->read_into(image_, wanted.top, wanted.height, wanted.left, wanted.width, window_.data(),
                     pitch);
    window = {window_.data(),
              pitch,
              bytes,
              {wanted.left, wanted.top, wanted.width - taps + 1, wanted.height - taps + 1}};
  }
  return window.reach.width > 0 && window.reach.height > 0 ? window : Window{};
}

template <class Visit>
void Source::for_each_tap(const Spots& spots, Visit visit) const {
  const auto walk = [&]<int kTaps>() {
    for (const int stray : std::span(spots.strays).first(spots.stray_count)) {
      std::array<int, kTaps> columns;
      std::array<int, kTaps> rows;
      for (int i = 0; i < kTaps; ++i) {
        columns[i] = plan_.column_at(spots.x[stray] + i, width_);
        rows[i] = plan_.row_at(spots.y[stray] + i, height_);
      }
      for (const int y : rows) {
        for (const int x : columns) visit(x, y);
      }
    }
  };
  const int taps = plan_.how.taps;
  taps == 1   ? walk.template operator()<1>()
  : taps == 2 ? walk.template operator()<2>()
              : walk.template operator()<4>();
}

/// The pixels of input `k` at each tap.
[[gnu::flatten]] void Source::copy_taps(const Spots& spots, std::size_t k, std::uint8_t* to) const {
  const Operand& operand = plan_.kernel.before.inputs[k];
  const Place place = item(operand.places, image_);
  const std::uint8_t* first = inputs_[k].row;
  const std::uint8_t* constant = plan_.constant.data();
  if (operand.mosaic) {
    // The cursor of row 0 is at row 1.
    std::uint8_t* start = inputs_[k].row - place.row;
    for_each_tap(spots, [&](int x, int y) {
      read_mosaic_pixel(mosaic_row(start, place, y), x, operand.channels, to);
      to += operand.pixel_bytes();
    });
    return;
  }
  with_pixel_bytes(operand.pixel_bytes(), [&]<std::size_t kBytes>() {
    for_each_tap(spots,
                 [=, shift_x = operand.shift_x, shift_y = operand.shift_y](int x, int y) mutable {
                   const std::int64_t offset = ((y + place.phase_y) >> shift_y) * place.row +
                                               ((x + place.phase_x) >> shift_x) * place.step;
                   std::memcpy(to, (x | y) < 0 ? constant : first + offset, kBytes);
                   to += kBytes;
                 });
  });
}

const std::uint8_t* Source::fetch_strays(const Spots& spots) {
  const std::vector<Operand>& operands = plan_.kernel.before.inputs;
  const int bytes = plan_.pixel_bytes;
  const std::int64_t taps = 1L * plan_.how.taps * plan_.how.taps;
  if (!strays_) strays_.emplace(kRun * taps * bytes);
  std::uint8_t* pixels = strays_->data();
  if (!plan_.lists) {
    copy_taps(spots, 0, pixels);
    return pixels;
  }
  if (!lists_) {
    lists_.emplace(*plan_.lists);
    for (const Operand& operand : operands)
      fetched_.emplace_back(kRun * taps * operand.pixel_bytes());
  }
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const Place& place = item(operands[k].places, image_);
    lists_->inputs[k] = inputs_[k];
    // It may be a lookup's table, which must stay where it is.
    if (place.step == 0 && place.row == 0) continue;
    copy_taps(spots, k, fetched_[k].data());
    lists_->inputs[k] = {fetched_[k].data(), operands[k].pixel_bytes(), 0};
  }
  lists_->outputs[0] = {pixels, bytes, 0};
  lists_->run(0, spots.stray_count * taps);
  if (plan_.how.border != Border::constant) return pixels;
  for_each_tap(spots, [&, to = pixels](int x, int y) mutable {
    if ((x | y) < 0) std::memcpy(to, plan_.constant.data(), bytes);
    to += bytes;
  });
  return pixels;
}

}  // namespace foveal::cpu::warp
