// Operators whose output pixels each read a position of their own in the source.
#pragma once

#include <array>
#include <cstdint>

#include "foveal/border.hpp"
#include "foveal/device.hpp"
#include "foveal/geometry.hpp"
#include "foveal/tensor.hpp"
#include "foveal/values.hpp"

namespace foveal {

struct WarpOptions {
  /// One number or one per image; by default the source's.
  Values width{};
  Values height{};
  /// `nearest`, `linear` or `cubic`.
  Interpolation interpolation = Interpolation::linear;
  Border border = Border::constant;
  /// Of the constant border: one number, or one per channel.
  Values value = 0;
  /// The matrix takes output positions to the source, not source positions to the output.
  bool inverse = false;
};

/// `matrix` is (2, 3) or (N, 2, 3): numbers, or a float32 or float64 tensor on the device of `x`.
Tensor warp_affine(const Tensor& x, const Values& matrix, const WarpOptions& options = {},
                   const Tensor& out = {});
/// The same with a (3, 3) or (N, 3, 3) homography.
Tensor warp_perspective(const Tensor& x, const Values& matrix, const WarpOptions& options = {},
                        const Tensor& out = {});

struct RotateOptions {
  /// Each is (x, y), or (N, 2); by default (0, 0).
  Values center{};
  Values shift{};
  Values width{};
  Values height{};
  Interpolation interpolation = Interpolation::linear;
  Border border = Border::constant;
  Values value = 0;
};

/// Turns counter-clockwise about `center` by `angle` degrees, one or one per image, then shifts.
Tensor rotate(const Tensor& x, const Values& angle, const RotateOptions& options = {},
              const Tensor& out = {});

struct RemapOptions {
  Interpolation interpolation = Interpolation::linear;
  Border border = Border::constant;
  Values value = 0;
};

/// Each output pixel is `x` at the position in the maps: float32, (H, W), (N, H, W) or lists.
Tensor remap(const Tensor& x, const Tensor& map_x, const Tensor& map_y,
             const RemapOptions& options = {}, const Tensor& out = {});

enum class Lens : std::uint8_t { pinhole, fisheye };

struct UndistortOptions {
  std::int64_t width = 0;
  std::int64_t height = 0;
  Lens model = Lens::pinhole;
  /// (3, 3): the rectifying rotation, by default none.
  Values rotation{};
  /// (3, 3), or a (3, 4) projection: the camera of the output, by default `camera_matrix`.
  Values new_camera_matrix{};
  Device device{};
};

/// The `map_x` and `map_y` with which remap() undoes a lens, from OpenCV's coefficients. Any of the
/// arrays may have a leading axis of N cameras, which makes the maps (N, H, W).
std::array<Tensor, 2> undistort_maps(const Values& camera_matrix, const Values& distortion,
                                     const UndistortOptions& options);

}  // namespace foveal
