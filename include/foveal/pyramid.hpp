// Images at half and twice their size, and pyramids of them.
#pragma once

#include <cstdint>
#include <vector>

#include "foveal/border.hpp"
#include "foveal/tensor.hpp"
#include "foveal/values.hpp"

namespace foveal {

struct PyrDownOptions {
  /// Any but `constant`.
  Border border = Border::reflect101;
};

/// Blurs with (1, 4, 6, 4, 1) and keeps the even pixels: a side n becomes (n + 1) / 2.
Tensor pyr_down(const Tensor& x, const PyrDownOptions& options = {}, const Tensor& out = {});

struct PyrUpOptions {
  /// Twice the source's, which is the default, or one less. One number, or one per image of a list.
  Values width{};
  Values height{};
};

/// Puts zeros between the pixels, and blurs with the same weights.
Tensor pyr_up(const Tensor& x, const PyrUpOptions& options = {}, const Tensor& out = {});

/// How a level is made: by pyr_down(), or as the means of 2x2 blocks, which rounds sides down.
enum class Halving : std::uint8_t { gaussian, mean };

struct PyramidOptions {
  Halving halving = Halving::gaussian;
  /// Without it, level 0 is `x` itself, and changes when that is overwritten.
  bool copy = true;
};

/// Levels 1 to `levels - 1` of a pyramid, after a copy of `x` if the options ask for one.
std::vector<Tensor> pyramid_levels(const Tensor& x, int levels, const PyramidOptions& options = {},
                                   const std::vector<Tensor>& out = {});

struct LayerOptions {
  std::int64_t width = 0;
  std::int64_t height = 0;
};

/// An image, a batch or a list at `levels` sizes, each half the one before. Level 0 has full size.
class Pyramid {
 public:
  Pyramid(const Tensor& x, int levels, const PyramidOptions& options = {});

  const std::vector<Tensor>& levels() const { return levels_; }
  /// Resamples the smallest level that is at least this large, or else level 0, linearly and with
  /// the corner pixels aligned. A list comes back as one batch.
  Tensor layer(const LayerOptions& size, const Tensor& out = {}) const;

 private:
  std::vector<Tensor> levels_;
};

}  // namespace foveal
