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
    if (image != image_) [[unlikely]]
      turn_to(image);
    return top_ + ((y + phase_) >> shift_) * pitch_;
  }
  /// Sets `rows` to `offset` bytes into `height` rows from `y` on.
  void find(std::int64_t image, std::int64_t y, int height, std::int64_t offset,
            std::uint8_t** rows) {
    std::uint8_t* const first = row(image, y) + offset;
    const std::int64_t pitch = pitch_;
    const int shift = shift_;
    const std::int64_t phase = (y + phase_) & shift;
    for (std::int64_t k = 0; k < height; ++k) rows[k] = first + ((k + phase) >> shift) * pitch;
  }
  /// Of the image that was last asked for.
  std::int64_t pitch() const { return pitch_; }
  /// Whether each row in memory serves two.
  bool repeats() const { return shift_ != 0; }
  Cursor cursor(std::int64_t image, std::int64_t y) {
    return {row(image, y), place_->step, place_->phase_x};
  }

 private:
  void turn_to(std::int64_t image) {
    if (place_ != nullptr && !is_list_) {
      top_ += (image - image_) * place_->batch;
    } else {
      place_ = &item(operand_.places, image);
      pitch_ = place_->row;
      phase_ = place_->phase_y & shift_;
      top_ = row_of(memory_, operand_, image, 0).row;
    }
    image_ = image;
  }

  const Memory& memory_;
  const Operand& operand_;
  bool is_list_ =
      operand_.places.size() > 1 || memory_.plan.buffers[operand_.buffer].address_count > 1;
  int shift_ = operand_.shift_y;
  int phase_ = 0;
  std::int64_t image_ = -1;
  const Place* place_ = nullptr;
  std::uint8_t* top_ = nullptr;
  std::int64_t pitch_ = 0;
};

}  // namespace foveal::cpu
