// Filters over a window around each pixel, of uint8, uint16, int16 or float32 images.
//
// A `size` is one number or (width, height), up to 255. An `anchor` is (x, y) in the window, and by
// default its middle. `value`, one number or one per channel, fills the constant border.
#pragma once

#include <cstdint>
#include <optional>

#include "foveal/border.hpp"
#include "foveal/elementwise.hpp"
#include "foveal/tensor.hpp"
#include "foveal/values.hpp"

namespace foveal {

struct BoxBlurOptions {
  Values anchor{};
  /// Without it, the result is the window's sum.
  bool normalize = true;
  Border border = Border::reflect101;
  Values value = 0;
  /// By default that of `x`.
  std::optional<DType> dtype{};
};
Tensor box_blur(const Tensor& x, const Values& size, const BoxBlurOptions& options = {},
                const Tensor& out = {});

struct GaussianBlurOptions {
  /// One number or (x, y). With 0 it follows from the size.
  Values sigma = 0;
  /// Unless it is 0, it replaces the y of `sigma`.
  Number sigma_y = 0;
  Border border = Border::reflect101;
  Values value = 0;
};
/// The size is odd; with 0 it follows from sigma.
Tensor gaussian_blur(const Tensor& x, const Values& size, const GaussianBlurOptions& options = {},
                     const Tensor& out = {});

struct FilterOptions {
  Values anchor{};
  /// Added to each sum.
  Number delta = 0;
  Border border = Border::reflect101;
  Values value = 0;
  /// By default that of `x`.
  std::optional<DType> dtype{};
};
/// Correlates with `kernel`: rows of numbers, or a tensor on the device of `x`.
Tensor filter2d(const Tensor& x, const Values& kernel, const FilterOptions& options = {},
                const Tensor& out = {});
/// Correlates each row with `kernel_x`, and then each column with `kernel_y`.
Tensor sep_filter2d(const Tensor& x, const Values& kernel_x, const Values& kernel_y,
                    const FilterOptions& options = {}, const Tensor& out = {});

struct DerivativeOptions {
  /// Odd, up to 31. By default 3 for sobel and 1 for laplacian; scharr has none.
  std::optional<Number> size{};
  Number scale = 1;
  Number delta = 0;
  Border border = Border::reflect101;
  Values value = 0;
  /// By default int16 for uint8, and otherwise float32.
  std::optional<DType> dtype{};
};
/// The derivative of order `dx` across and `dy` down.
Tensor sobel(const Tensor& x, Number dx, Number dy, const DerivativeOptions& options = {},
             const Tensor& out = {});
Tensor scharr(const Tensor& x, Number dx, Number dy, const DerivativeOptions& options = {},
              const Tensor& out = {});
Tensor laplacian(const Tensor& x, const DerivativeOptions& options = {}, const Tensor& out = {});

struct MedianBlurOptions {
  Border border = Border::replicate;
  Values value = 0;
};
/// The size is one odd number: up to 5, or for uint8 up to 255.
Tensor median_blur(const Tensor& x, Number size, const MedianBlurOptions& options = {},
                   const Tensor& out = {});

struct BilateralOptions {
  Border border = Border::reflect101;
  Values value = 0;
};
/// Smooths over a disc of diameter `d`, but not across edges. With 0, `d` follows from
/// `sigma_space`.
Tensor bilateral_filter(const Tensor& x, Number d, Number sigma_color, Number sigma_space,
                        const BilateralOptions& options = {}, const Tensor& out = {});

enum class AdaptiveMethod : std::uint8_t { mean, gaussian };

struct AdaptiveThresholdOptions {
  AdaptiveMethod method = AdaptiveMethod::mean;
  /// binary or binary_inv.
  ThresholdMode mode = ThresholdMode::binary;
  Number block_size = 3;
  Number c = 0;
  Border border = Border::replicate;
  Values value = 0;
};
/// `max_value` where a pixel is above the mean of its block less `c`, and 0 elsewhere.
Tensor adaptive_threshold(const Tensor& x, Number max_value,
                          const AdaptiveThresholdOptions& options = {}, const Tensor& out = {});

}  // namespace foveal
