// Statistics of each channel of each image. Results stay on the device. They have the batch axis
// if the input has one, and then the channel axis if it has one.
#pragma once

#include <cstdint>
#include <optional>

#include "foveal/tensor.hpp"
#include "foveal/values.hpp"

namespace foveal {

struct StatisticsOptions {
  /// bool or uint8, for each pixel or each element. Only those where it is not zero count.
  Tensor mask{};
};

/// int64 for integers, float64 for floats.
Tensor sum(const Tensor& x, const StatisticsOptions& options = {}, const Tensor& out = {});

/// int32.
Tensor count_nonzero(const Tensor& x, const StatisticsOptions& options = {},
                     const Tensor& out = {});

struct MeanStddevOptions {
  Tensor mask{};
  /// float64, or float32, which other operators can take.
  DType dtype = DType::float64;
};

struct MeanStddev {
  Tensor mean{};
  Tensor stddev{};
};

/// The variance divides by the number of pixels.
MeanStddev mean_stddev(const Tensor& x, const MeanStddevOptions& options = {},
                       const MeanStddev& out = {});

struct MinMax {
  Tensor min{};
  Tensor max{};
};

/// In the type of `x`. NaN is ignored.
MinMax min_max(const Tensor& x, const StatisticsOptions& options = {}, const MinMax& out = {});

struct MinMaxLoc {
  Tensor min{};
  Tensor max{};
  /// int32, with (x, y) in a last axis: the first in raster order.
  Tensor min_loc{};
  Tensor max_loc{};
};

MinMaxLoc min_max_loc(const Tensor& x, const StatisticsOptions& options = {},
                      const MinMaxLoc& out = {});

enum class NormType : std::uint8_t { l1, l2, inf };

struct NormOptions {
  NormType norm_type = NormType::l2;
  Tensor mask{};
};

/// float64.
Tensor norm(const Tensor& x, const NormOptions& options = {}, const Tensor& out = {});

struct HistogramOptions {
  /// Even bins over `range`, whose upper end is left out. By default there are 256, and the range
  /// of an integer type is all its values.
  std::optional<int> bins{};
  Values range{};
  /// Instead of those: increasing numbers, or a tensor of them.
  Values edges{};
  Tensor mask{};
};

/// int32 counts, with the bins in a last axis.
Tensor histogram(const Tensor& x, const HistogramOptions& options = {}, const Tensor& out = {});

/// Otsu's threshold of uint8 or uint16 images, in their type.
Tensor otsu(const Tensor& x, const StatisticsOptions& options = {}, const Tensor& out = {});

/// Equalises each channel of uint8 or uint16 images.
Tensor equalize_hist(const Tensor& x, const Tensor& out = {});

struct ClaheOptions {
  /// As a multiple of a tile's mean count; 0 clips nothing.
  Values clip_limit = 40.0;
  /// Tiles across and down; (8, 8) if absent.
  Values tile_grid_size{};
};

/// Contrast-limited adaptive equalisation of each channel of uint8 or uint16 images.
Tensor clahe(const Tensor& x, const ClaheOptions& options = {}, const Tensor& out = {});

struct RunningSumOptions {
  /// int32, int64, float32 or float64. The default never wraps.
  std::optional<DType> dtype{};
};

/// The sum of all pixels above and left of each position, of which there are (H + 1) x (W + 1).
Tensor integral(const Tensor& x, const RunningSumOptions& options = {}, const Tensor& out = {});
/// The same for their squares.
Tensor sqr_integral(const Tensor& x, const RunningSumOptions& options = {}, const Tensor& out = {});
/// The sum of each pixel and those above it.
Tensor column_sum(const Tensor& x, const RunningSumOptions& options = {}, const Tensor& out = {});

}  // namespace foveal
