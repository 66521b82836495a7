#include "cpu/tiles/tiles.hpp"

#include "foveal/device.hpp"
#include "gpu/kernels/border.h"

namespace foveal::cpu {

std::vector<Band> cut_into_bands(const Kernel& kernel, std::int64_t least_rows, int per_thread) {
  constexpr std::int64_t kLeastPixels = 1 << 14;
  const std::int64_t wanted = divide_up(per_thread * num_threads(), kernel.batch);
  std::vector<Band> bands;
  for (std::int64_t n = 0; n < kernel.batch; ++n) {
    const Extent& size = item(kernel.extents, n);
    const std::int64_t count = std::clamp<std::int64_t>(
        std::min(size.width * size.height / kLeastPixels, size.height / least_rows), 1, wanted);
    for (std::int64_t k = 0; k < count; ++k) {
      bands.push_back({n, size, size.height * k / count, size.height * (k + 1) / count});
    }
  }
  return bands;
}

void for_each_task(std::int64_t count, const std::function<void(std::int64_t)>& work) {
  run_tasks(count, [&](Tasks& tasks) {
    for (std::int64_t task = 0; tasks.next(task);) work(task);
  });
}

void Pixels::clear(std::int64_t first, std::int64_t end, int bytes) const {
  if (step() == bytes && first < end) {
    std::memset(at<std::uint8_t>(first), 0, (end - first) * bytes);
    return;
  }
  for (std::int64_t x = first; x < end; ++x) std::memset(at<std::uint8_t>(x), 0, bytes);
}

std::int64_t widest(const Kernel& kernel) {
  std::int64_t width = 0;
  for (const Extent& size : kernel.extents) width = std::max(width, size.width);
  return width;
}

PaddedRows::PaddedRows(const Kernel& kernel, const SourceChain& chain, const Memory& memory,
                       Border border, int margin, int kept)
    : kernel_(kernel),
      border_(border),
      margin_(margin),
      channels_(std::ssize(kernel.before.results)),
      pitch_(widest(kernel) + 2 * margin + kSlack),
      source_(chain, memory, widest(kernel)),
      bytes_(pitch_ * channels_ * kept),
      held_(kept, {-1, 0}) {}

const std::uint8_t* PaddedRows::row(std::int64_t image, std::int64_t y, int channel) {
  const auto kept = std::ssize(held_);
  const std::int64_t slot = (y % kept + kept) % kept;
  std::uint8_t* first = bytes_.data() + slot * channels_ * pitch_ + margin_;
  if (held_[slot] != std::pair(image, y)) {
    held_[slot] = {image, y};
    const Extent& size = item(kernel_.extents, image);
    const auto inside = [&](std::int64_t i, std::int64_t length) {
      return dialect::border_index(static_cast<int>(i), static_cast<int>(length),
                                   static_cast<int>(border_));
    };
    std::uint8_t* to = first;
    for (const std::uint8_t* plane : source_.read(image, inside(y, size.height), 0, size.width)) {
      std::memcpy(to, plane, size.width);
      for (int i = 0; i < margin_; ++i) {
        to[-1 - i] = plane[inside(-1 - i, size.width)];
        to[size.width + i] = plane[inside(size.width + i, size.width)];
      }
      to += pitch_;
    }
  }
  return first + channel * pitch_;
}

std::unique_ptr<Pattern> pattern_of(std::function<void(const Memory&)> run) {
  struct Calling final : Pattern {
    void run(const Memory& memory) const override { call(memory); }
    std::function<void(const Memory&)> call;
  };
  auto pattern = std::make_unique<Calling>();
  pattern->call = std::move(run);
  return pattern;
}

}  // namespace foveal::cpu
