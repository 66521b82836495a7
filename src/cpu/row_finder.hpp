#pragma once

#include <cstdint>

#include "cpu/memory.hpp"
#include "plan/graph.hpp"

namespace foveal::cpu {

/// Finds the rows of an operand that is no mosaic. It keeps its place in an image, since seeking
/// each row afresh takes as long as the work on a short one.
class RowFinder {
 public:
  RowFinder(const Memory& memory, const Operand& operand) : memory_(memory), operand_(operand) {}

  std::uint8_t* row(std::int64_t image, std::int64_t y) {
    if (image != image_ && (image_ < 0 || is_list_)) {
      image_ = image;
      place_ = &item(operand_.places, image);
      top_ = row_of(memory_, operand_, image, 0).row;
    }
    const int shift = operand_.shift_y;
    const std::int64_t rows = ((y + place_->phase_y) >> shift) - (place_->phase_y >> shift);
    return top_ + ((image - image_) * place_->batch + rows * place_->row);
  }
  /// Sets `rows` to `offset` bytes into `height` rows from `y` on.
  void find(std::int64_t image, std::int64_t y, int height, std::int64_t offset,
            std::uint8_t** rows) {
    std::uint8_t* const first = row(image, y) + offset;
    const std::int64_t pitch = place_->row;
    const int shift = operand_.shift_y;
    const std::int64_t phase = (y + place_->phase_y) & ((1 << shift) - 1);
    for (std::int64_t k = 0; k < height; ++k) rows[k] = first + ((k + phase) >> shift) * pitch;
  }
  /// Of the image that was last asked for.
  std::int64_t pitch() const { return place_->row; }
  Cursor cursor(std::int64_t image, std::int64_t y) {
    return {row(image, y), place_->step, place_->phase_x};
  }

 private:
  const Memory& memory_;
  const Operand& operand_;
  bool is_list_ =
      operand_.places.size() > 1 || memory_.plan.buffers[operand_.buffer].address_count > 1;
  std::int64_t image_ = -1;
  const Place* place_ = nullptr;
  std::uint8_t* top_ = nullptr;
};

}  // namespace foveal::cpu
