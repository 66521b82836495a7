#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "foveal/record.hpp"
#include "foveal/tensor.hpp"
#include "foveal/values.hpp"

namespace foveal {

enum class Interpolation : std::uint8_t {
  nearest,
  linear,
  cubic,
  nearest_exact,
  linear_exact,
  area,
  lanczos,
};

struct ResizeOptions {
  /// One number, or one for each image.
  Values width{};
  Values height{};
  /// Instead of those: the length of each image's shorter side, which keeps its proportions.
  std::optional<Number> short_side{};
  Interpolation interpolation = Interpolation::linear;
  /// Pillow's pixels instead of OpenCV's.
  bool antialias = false;
};

/// Resizes an image, a batch or a list. One size for all gives a batch, and a size each a list.
Tensor resize(const Tensor& x, const ResizeOptions& options, const Tensor& out = {});

struct CenterCropOptions {
  Number width{};
  Number height{};
};

/// The middle of each image, as torchvision places it. A list comes back as one batch.
Tensor center_crop(const Tensor& x, const CenterCropOptions& options, const Tensor& out = {});

struct LetterboxOptions {
  Number width{};
  Number height{};
  Interpolation interpolation = Interpolation::linear;
  bool antialias = false;
  /// Of the margins: one number, or one per channel.
  Values value = 114;
  /// Otherwise the image lies at the top left.
  bool center = true;
  /// Otherwise a small image keeps its size.
  bool enlarge = true;
};

struct Letterboxed {
  Tensor image;
  /// float32 (2, 3), or (N, 2, 3): the affine map from `image` back to the input.
  Tensor transform;

  static constexpr std::string_view kName = "Letterboxed";
  static constexpr std::array<Field<Letterboxed>, 2> kFields{
      {{"image", &Letterboxed::image}, {"transform", &Letterboxed::transform}}};
};

/// Fits each image into one size, keeping its proportions, as Ultralytics' LetterBox does.
Letterboxed letterbox(const Tensor& x, const LetterboxOptions& options,
                      const Letterboxed& out = {});

struct CropResizeOptions {
  Number width{};
  Number height{};
  /// How many of each image's boxes are in use. The other crops are zeros.
  Values count{};
  /// nearest, nearest_exact, linear or linear_exact.
  Interpolation interpolation = Interpolation::linear;
};

/// Resizes the pixels that each box (left, top, right, bottom) touches. `boxes` is (K, 4) for one
/// image and (N, K, 4) for N; the result is a batch of N * K.
Tensor crop_resize(const Tensor& x, const Values& boxes, const CropResizeOptions& options,
                   const Tensor& out = {});

}  // namespace foveal
