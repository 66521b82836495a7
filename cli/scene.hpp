#pragma once

#include "foveal/tensor.hpp"

namespace foveal::cli {

/// A car on a country road, as a camera behind it sees it.
class Scene {
 public:
  static constexpr int kWidth = 1920;
  static constexpr int kHeight = 1080;

  Scene();
  /// Packed RGB on the CPU, at a `time` from 0 to 1.
  Tensor frame(float time) const;

 private:
  Tensor landscape_;
};

}  // namespace foveal::cli
