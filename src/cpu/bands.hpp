// Shares the rows of a kernel's images among threads, and writes rows of its first result.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/arithmetic.hpp"
#include "cpu/pattern.hpp"
#include "cpu/pixels.hpp"
#include "cpu/threads.hpp"

namespace foveal::cpu {

struct Band {
  std::int64_t image;
  Extent size;
  std::int64_t first;
  std::int64_t end;
};

class Bands {
 public:
  /// Each image has `added` rows more than its extent. Bands start at multiples of `unit` rows.
  explicit Bands(const Kernel& kernel, std::int64_t unit = 1, std::int64_t added = 0)
      : kernel_(kernel), unit_(unit), added_(added), starts_{0} {
    for (const Extent& size : kernel.extents) {
      widest_ = std::max(widest_, size.width);
      starts_.push_back(starts_.back() +
                        divide_up(size.height + added, unit) * (kernel.ragged ? 1 : kernel.batch));
    }
    task_units_ = divide_up(kTaskBytes, widest_ * unit * kernel.outputs.front().pixel_bytes());
  }

  std::int64_t widest() const { return widest_; }

  /// Each thread calls `start()` once, and what that returns for each of its bands.
  template <class Start>
  void run(Start start) const {
    run_tasks(divide_up(starts_.back(), task_units_), [&](Tasks& tasks) {
      auto work = start();
      for (std::int64_t task = 0; tasks.next(task);) {
        const std::int64_t end = std::min(starts_.back(), (task + 1) * task_units_);
        for (std::int64_t at = task * task_units_; at < end;) {
          const Band band = band_at(at, end - at);
          work(band);
          at += divide_up(band.end - band.first, unit_);
        }
      }
    });
  }

 private:
  Band band_at(std::int64_t at, std::int64_t most) const {
    const auto extent = std::upper_bound(starts_.begin(), starts_.end(), at) - starts_.begin() - 1;
    const Extent& size = kernel_.extents[extent];
    const std::int64_t units = divide_up(size.height + added_, unit_);
    const std::int64_t first = (at - starts_[extent]) % units * unit_;
    return {extent + (at - starts_[extent]) / units, size, first,
            std::min(size.height + added_, first + most * unit_)};
  }

  const Kernel& kernel_;
  std::int64_t unit_;
  std::int64_t added_;
  /// The first unit of each extent, and then the total.
  std::vector<std::int64_t> starts_;
  std::int64_t widest_ = 1;
  std::int64_t task_units_;
};

/// One thread's way to write packed pixels to the first result, whatever its step.
class ResultRows {
 public:
  ResultRows(const Kernel& kernel, const Memory& memory, std::int64_t capacity)
      : result_(kernel.outputs.front()),
        memory_(memory),
        packed_(capacity * result_.pixel_bytes()) {}

  /// `fill(pixels)` makes the `count` pixels from (x, y).
  template <class Fill>
  void write(std::int64_t image, std::int64_t y, std::int64_t x, std::int64_t count,
             Fill fill) const {
    const int bytes = result_.pixel_bytes();
    const Cursor to = row_of(memory_, result_, image, y);
    if (to.step == bytes) return fill(to.row + x * bytes);
    fill(packed_.data());
    copy_pixels(packed_.data(), bytes, to.row + x * to.step, to.step, count, bytes);
  }

 private:
  const Operand& result_;
  const Memory& memory_;
  Workspace packed_;
};

}  // namespace foveal::cpu
