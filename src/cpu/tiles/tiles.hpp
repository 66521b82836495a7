// What the patterns that work on bands and tiles share.
#pragma once

#include <vector>

#include "cpu/bands.hpp"
#include "cpu/source_rows.hpp"
#include "foveal/border.hpp"
#include "plan/graph.hpp"

namespace foveal::cpu {

/// Each image's rows in order, as bands of at least `least_rows` if it has that many.
std::vector<Band> cut_into_bands(const Kernel& kernel, std::int64_t least_rows, int per_thread = 4);

/// Calls `work(i)` for each i below `count`, on all threads.
void for_each_task(std::int64_t count, const std::function<void(std::int64_t)>& work);

/// One image of an operand.
class Pixels {
 public:
  Pixels(const Memory& memory, const Operand& operand, std::int64_t image)
      : first_(row_of(memory, operand, image, 0)), pitch_(item(operand.places, image).row) {}

  template <class T>
  T* at(std::int64_t x, std::int64_t y = 0) const {
    return reinterpret_cast<T*>(first_.row + y * pitch_ + x * first_.step);
  }
  std::int64_t pitch() const { return pitch_; }
  std::int64_t step() const { return first_.step; }

  /// Zeroes the pixels of `bytes` each from `first` up to `end` of the first row.
  void clear(std::int64_t first, std::int64_t end, int bytes) const;

 private:
  Cursor first_;
  std::int64_t pitch_;
};

/// One thread's latest rows of a source of bytes, a plane for each channel, inside a border.
class PaddedRows {
 public:
  /// So many bytes past the margin may be read.
  static constexpr int kSlack = 128;

  /// `chain` has an array for each channel. Any `kept` adjacent rows stay valid together.
  PaddedRows(const Kernel& kernel, const SourceChain& chain, const Memory& memory, Border border,
             int margin, int kept);

  /// Column 0 of row `y`, which may lie outside the image.
  const std::uint8_t* row(std::int64_t image, std::int64_t y, int channel = 0);

 private:
  const Kernel& kernel_;
  Border border_;
  int margin_;
  std::int64_t channels_;
  std::int64_t pitch_;
  SourceRows source_;
  std::vector<std::uint8_t> bytes_;
  /// The image and row in each slot.
  std::vector<std::pair<std::int64_t, std::int64_t>> held_;
};

std::int64_t widest(const Kernel& kernel);

/// The pattern that calls `run(memory)`.
std::unique_ptr<Pattern> pattern_of(std::function<void(const Memory&)> run);

}  // namespace foveal::cpu
