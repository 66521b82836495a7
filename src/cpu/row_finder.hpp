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
    if (image != image_) {
      image_ = image;
      place_ = &item(operand_.places, image);
      top_ = row_of(memory_, operand_, image, 0).row;
    }
    const int shift = operand_.shift_y;
    return top_ + (((y + place_->phase_y) >> shift) - (place_->phase_y >> shift)) * place_->row;
  }

 private:
  const Memory& memory_;
  const Operand& operand_;
  std::int64_t image_ = -1;
  const Place* place_ = nullptr;
  std::uint8_t* top_ = nullptr;
};

}  // namespace foveal::cpu
