// Edges, blobs, corners, tracks, stereo, templates and HOG. OpenCV's conventions hold throughout.
#pragma once

#include <cstdint>
#include <optional>

#include "foveal/record.hpp"
#include "foveal/tensor.hpp"
#include "foveal/values.hpp"

namespace foveal {

class Pyramid;

struct CannyOptions {
  /// 3, 5 or 7.
  int aperture_size = 3;
  bool l2_gradient = false;
};

/// 255 on the edges of uint8 images, in one channel. A threshold is a number, or a tensor with one
/// for all images or one for each.
Tensor canny(const Tensor& x, const Values& low, const Values& high,
             const CannyOptions& options = {}, const Tensor& out = {});

struct ComponentsOptions {
  /// 4 or 8.
  int connectivity = 8;
  /// Rows to measure. The default is the most that an image of this size can have.
  std::optional<int> max_blobs{};
};

/// Row i describes the blob with label i + 1.
struct Components {
  /// int32: 0 for the background, and then in the raster order of each blob's first pixel.
  Tensor labels{};
  Tensor areas{};
  /// int32 (x, y, width, height).
  Tensor boxes{};
  /// float32 (x, y).
  Tensor centroids{};
  Tensor count{};
  Tensor found{};

  static constexpr std::string_view kName = "Components";
  static constexpr std::array<Field<Components>, 6> kFields{{{"labels", &Components::labels},
                                                             {"areas", &Components::areas},
                                                             {"boxes", &Components::boxes},
                                                             {"centroids", &Components::centroids},
                                                             {"count", &Components::count},
                                                             {"found", &Components::found}}};
  /// Waits, and gives one item's labels and its first `count` rows.
  Components trim(std::int64_t item = 0) const;
};

/// The blobs where a bool or uint8 image of one channel is not zero.
Components connected_components(const Tensor& x, const ComponentsOptions& options = {},
                                const Components& out = {});

enum class MatchMethod : std::uint8_t {
  sqdiff,
  sqdiff_normed,
  ccorr,
  ccorr_normed,
  ccoeff,
  ccoeff_normed
};

/// A float32 measure at each place where `model` fits in `x`. Both are uint8 or float32.
Tensor match_template(const Tensor& x, const Tensor& model, MatchMethod method,
                      const Tensor& out = {});

enum class PreFilter : std::uint8_t { normalized_response, xsobel };

struct StereoOptions {
  /// A multiple of 16.
  int disparities = 64;
  int block_size = 21;
  int min_disparity = 0;
  PreFilter pre_filter = PreFilter::xsobel;
  int pre_filter_size = 9;
  int pre_filter_cap = 31;
  int texture_threshold = 10;
  int uniqueness_ratio = 15;
};

/// int16 disparities in sixteenths of a pixel, from a rectified pair of gray uint8 images. A pixel
/// with none has (min_disparity - 1) * 16.
Tensor stereo_bm(const Tensor& left, const Tensor& right, const StereoOptions& options = {},
                 const Tensor& out = {});

struct Corners {
  /// float32 (x, y).
  Tensor points{};
  Tensor scores{};
  Tensor count{};
  Tensor found{};

  static constexpr std::string_view kName = "Corners";
  static constexpr std::array<Field<Corners>, 4> kFields{{{"points", &Corners::points},
                                                          {"scores", &Corners::scores},
                                                          {"count", &Corners::count},
                                                          {"found", &Corners::found}}};
  /// Waits, and gives one item's first `count` rows.
  Corners trim(std::int64_t item = 0) const { return detail::trim(*this, item); }
};

struct FastOptions {
  /// 0 to 255: a number, or a tensor with one for all images or one for each.
  Values threshold = 10;
  bool nonmax_suppression = true;
  /// The default is the most that an image of this size can have.
  std::optional<int> max_corners{};
};

/// FAST's corners of gray uint8 images, in raster order. A score is the greatest threshold at which
/// the pixel is still a corner.
Corners fast_corners(const Tensor& x, const FastOptions& options = {}, const Corners& out = {});

struct GoodFeaturesOptions {
  /// Absent or 0 for all.
  std::optional<int> max_corners{};
  /// The share of the greatest score that a corner must exceed. It may be a tensor, as FAST's
  /// threshold may.
  Values quality_level = 0.01;
  double min_distance = 1;
  /// bool or uint8: where corners may lie.
  Tensor mask{};
  int block_size = 3;
  int gradient_size = 3;
  bool use_harris_detector = false;
  double k = 0.04;
};

/// The strongest corners of gray uint8 images, in order, by the least eigenvalue or by Harris's
/// measure. The search stops at `max_corners`, so `found` is at most one more.
Corners good_features(const Tensor& x, const GoodFeaturesOptions& options = {},
                      const Corners& out = {});

struct TrackOptions {
  /// One side, or (width, height).
  Values win_size = 21;
  /// The coarsest level to use; 0 is the image itself.
  int max_level = 3;
  int iterations = 30;
  /// A step no longer than this, in pixels, is the last of its level.
  double epsilon = 0.01;
  double min_eig_threshold = 1e-4;
  /// First estimates, in the shape of the points.
  Tensor initial{};
  /// int32: how many of the points count.
  Tensor count{};
};

struct Tracks {
  Tensor points{};
  /// bool: false for a point that was lost.
  Tensor status{};
  /// The mean absolute difference between the two windows.
  Tensor error{};

  static constexpr std::string_view kName = "Tracks";
  static constexpr std::array<Field<Tracks>, 3> kFields{
      {{"points", &Tracks::points}, {"status", &Tracks::status}, {"error", &Tracks::error}}};
};

/// Follows float32 points (x, y) from one gray uint8 image to the next, by pyramidal Lucas-Kanade.
Tracks track_points(const Tensor& before, const Tensor& after, const Tensor& points,
                    const TrackOptions& options = {}, const Tracks& out = {});
/// The same with the levels made already, as they are for each frame of a video.
Tracks track_points(const Pyramid& before, const Pyramid& after, const Tensor& points,
                    const TrackOptions& options = {}, const Tracks& out = {});

enum class BlockNorm : std::uint8_t { l2_hys, l2, l1 };

/// Sizes are one number or (width, height). The defaults are those of OpenCV's people detector.
struct HogOptions {
  /// (64, 128) if absent.
  Values win_size{};
  Values block_size = 16;
  Values block_stride = 8;
  Values cell_size = 8;
  /// `cell_size` if absent.
  Values win_stride{};
  Values padding = 0;
  int bins = 9;
  bool signed_gradient = false;
  bool gamma_correction = true;
  /// Of the Gaussian over a block; if absent, an eighth of the sum of its sides.
  std::optional<double> win_sigma{};
  BlockNorm block_norm = BlockNorm::l2_hys;
  double l2_hys_threshold = 0.2;
};

/// A float32 row for each window of uint8 images of 1 or 3 channels, in raster order.
Tensor hog_descriptors(const Tensor& x, const HogOptions& options = {}, const Tensor& out = {});

struct HogDetectOptions {
  HogOptions hog{};
  double hit_threshold = 0;
  /// From one level to the next; 1 searches the image alone.
  double scale = 1.05;
  int max_levels = 64;
  /// A group of alike hits needs more than this many. With 0, the hits are the results.
  int group_threshold = 2;
  /// The default is the number of windows.
  std::optional<int> max_detections{};
};

struct HogDetections {
  /// int32 (x, y, width, height), within the image.
  Tensor boxes{};
  Tensor scores{};
  Tensor count{};
  Tensor found{};

  static constexpr std::string_view kName = "HogDetections";
  static constexpr std::array<Field<HogDetections>, 4> kFields{{{"boxes", &HogDetections::boxes},
                                                                {"scores", &HogDetections::scores},
                                                                {"count", &HogDetections::count},
                                                                {"found", &HogDetections::found}}};
  /// Waits, and gives one item's first `count` rows.
  HogDetections trim(std::int64_t item = 0) const { return detail::trim(*this, item); }
};

/// Where a linear model fires, at any scale. `weights` has one for each number of a descriptor, and
/// then perhaps the bias.
HogDetections hog_detect(const Tensor& x, const Values& weights,
                         const HogDetectOptions& options = {}, const HogDetections& out = {});

}  // namespace foveal
