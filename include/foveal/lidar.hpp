// From points to a detector's input, and from its heads to boxes.
//
// Points are float rows (x, y, z, ...), a batch (N, rows, columns) or a list. A 3-D box is
// (x, y, z, length, width, height, yaw): z at its centre, the length along the heading, and the yaw
// counter-clockwise from +x. `count` says how many rows are in use, and may be a device tensor.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "foveal/boxes.hpp"

namespace foveal::lidar {

/// The values are those of ROS's PointField.
enum class FieldType : std::uint8_t {
  int8 = 1,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  float32,
  float64,
  int64,
  uint64,
};

struct PointField {
  int offset;
  FieldType type;
};

/// Float rows, or the packed records of a PointCloud2, which operators read where they lie.
class Points {
 public:
  Points(Tensor rows) : tensor_(std::move(rows)) {}
  /// `buffer` is little-endian uint8, as (bytes) or (points, point_step). The fields become the
  /// columns, so x, y and z come first.
  Points(Tensor buffer, int point_step, const std::vector<PointField>& fields);

  const Tensor& tensor() const { return tensor_; }
  /// The step, and then each field's offset and type.
  const Values& layout() const { return layout_; }

 private:
  Tensor tensor_;
  Values layout_;
};

/// The space from `lo` up to `hi`, in cells of size `voxel`. Each is (x, y, z).
struct Grid {
  std::array<double, 3> lo;
  std::array<double, 3> hi;
  std::array<double, 3> voxel;

  /// Along x, y and z: the extent over the voxel, rounded to the nearest.
  std::array<int, 3> cells() const;
};

struct TransformOptions {
  /// (3, 4) or (4, 4), whose last row is not read; or else:
  Values matrix{};
  /// The axis times the angle.
  Values rotation{};
  Values translation{};
  Values count{};
};

/// Moves x, y and z, and keeps the other columns.
Tensor transform_points(const Points& points, const TransformOptions& options,
                        const Tensor& out = {});

struct ProjectOptions {
  /// OpenCV's 4, 5, 8 or 12 coefficients.
  Values distortion{};
  /// Into the camera's frame, as in TransformOptions.
  Values matrix{};
  Values rotation{};
  Values translation{};
  Values count{};
};

struct Projection {
  /// NaN for a point that is not in front.
  Tensor pixels{};
  Tensor depths{};
  Tensor in_front{};

  static constexpr std::string_view kName = "lidar.Projection";
  static constexpr std::array<Field<Projection>, 3> kFields{{{"pixels", &Projection::pixels},
                                                             {"depths", &Projection::depths},
                                                             {"in_front", &Projection::in_front}}};
};

/// `camera` is (3, 3).
Projection project_points(const Points& points, const Values& camera,
                          const ProjectOptions& options = {}, const Projection& out = {});

struct MergeOptions {
  /// By default, the inverse of the first pose.
  Values world_to_current{};
  /// A sweep that does not fit is dropped, with all older ones.
  std::optional<Number> max_points{};
  /// Of each sweep.
  Values count{};
};

struct Cloud {
  Tensor points{};
  Tensor count{};
  Tensor found{};

  Cloud trim() const { return detail::trim(*this, 0); }
  static constexpr std::string_view kName = "lidar.Cloud";
  static constexpr std::array<Field<Cloud>, 3> kFields{
      {{"points", &Cloud::points}, {"count", &Cloud::count}, {"found", &Cloud::found}}};
};

/// Joins a batch or a list of sweeps, newest first, in the current frame, with the time since each
/// as a last column. `poses` go from each sweep to the world; they and `timestamps`, in seconds,
/// are worked on in float64.
Cloud merge_sweeps(const Points& sweeps, const Values& poses, const Values& timestamps,
                   const MergeOptions& options = {}, const Cloud& out = {});

/// Which points lie in the grid.
enum class Edges : std::uint8_t {
  clamp,  ///< Autoware's: those with lo <= p < hi, whose cells are clamped to the grid
  drop,   ///< mmcv's: those whose cells are in the grid
};

/// Which of its points a full voxel keeps.
enum class Sample : std::uint8_t { first, spread };

struct VoxelizeOptions {
  Number max_points;
  /// By default, enough for any input.
  std::optional<Number> max_voxels{};
  Sample sample = Sample::first;
  Edges edges = Edges::clamp;
  Values count{};
};

struct Voxels {
  Tensor points{};
  /// The points in each voxel.
  Tensor counts{};
  /// (z, y, x).
  Tensor coords{};
  Tensor count{};
  Tensor found{};

  /// Waits, and gives one batch item cut to its count.
  Voxels trim(std::int64_t item = 0) const { return detail::trim(*this, item); }
  static constexpr std::string_view kName = "lidar.Voxels";
  static constexpr std::array<Field<Voxels>, 5> kFields{{{"points", &Voxels::points},
                                                         {"counts", &Voxels::counts},
                                                         {"coords", &Voxels::coords},
                                                         {"count", &Voxels::count},
                                                         {"found", &Voxels::found}}};
};

/// Voxels in the order of their first points, each with its points in the order of the input.
Voxels voxelize(const Points& points, const Grid& grid, const VoxelizeOptions& options,
                const Voxels& out = {});

struct VoxelIndexOptions {
  Edges edges = Edges::clamp;
  Values count{};
};

/// Each point's cell as int32 (z, y, x), or -1 three times.
Tensor voxel_index(const Points& points, const Grid& grid, const VoxelIndexOptions& options = {},
                   const Tensor& out = {});

enum class VoxelReduction : std::uint8_t { mean, sum, max };

struct VoxelMeanOptions {
  VoxelReduction reduce = VoxelReduction::mean;
  std::optional<Number> max_voxels{};
  Edges edges = Edges::clamp;
  Values count{};
};

/// One row for each voxel, from all its points. Voxels are sorted by (z, y, x).
Voxels voxel_mean(const Points& points, const Grid& grid, const VoxelMeanOptions& options = {},
                  const Voxels& out = {});

struct PillarFeaturesOptions {
  /// The points' columns plus 5, or plus 6 with the offset in z.
  Number features;
};

/// Each point's columns, its offset from its pillar's mean, and that from the pillar's centre.
Tensor pillar_features(const Voxels& voxels, const Grid& grid, const PillarFeaturesOptions& options,
                       const Tensor& out = {});

struct ScatterOptions {
  Values count{};
};

/// Puts (pillars, channels) features on a (channels, y, x) canvas of zeros.
Tensor scatter_to_bev(const Tensor& features, const Tensor& coords, const Grid& grid,
                      const ScatterOptions& options = {}, const Tensor& out = {});

/// How to read a model's heads. Boxes come out alike for all.
enum class Convention : std::uint8_t { autoware, mmdet3d, openpcdet };

/// An absent value is the convention's own.
struct DecodeOptions {
  Grid grid;
  /// Required.
  std::optional<Convention> convention;
  Number downsample = 1;
  /// One, one per class, or with `distance_bins` (bins, classes).
  Values score_threshold{};
  /// Ascending limits of the distance from the origin.
  Values distance_bins{};
  /// One, or one per class.
  Values yaw_norm_threshold{};
  Values nms_radius{};
  Values iou_threshold{};
  /// (2, 3): the least and the greatest centre.
  Values center_range{};
  /// Only the best this many take part.
  std::optional<Number> max_candidates{};
  std::optional<Number> max_detections{};
};

/// Best first. Without heads for them, `velocity` and `variance` have no columns.
struct Detections {
  Tensor boxes{};
  Tensor scores{};
  Tensor labels{};
  Tensor velocity{};
  /// Of the box's columns, and then of the velocity's.
  Tensor variance{};
  Tensor count{};
  Tensor found{};

  /// Waits, and gives one batch item cut to its count.
  Detections trim(std::int64_t item = 0) const { return detail::trim(*this, item); }
  static constexpr std::string_view kName = "lidar.Detections";
  static constexpr std::array<Field<Detections>, 7> kFields{{{"boxes", &Detections::boxes},
                                                             {"scores", &Detections::scores},
                                                             {"labels", &Detections::labels},
                                                             {"velocity", &Detections::velocity},
                                                             {"variance", &Detections::variance},
                                                             {"count", &Detections::count},
                                                             {"found", &Detections::found}}};
};

/// Each head is (channels, H, W) or (N, channels, H, W). `vel` may be no tensor.
Detections decode_centerpoint(const Tensor& heatmap, const Tensor& offset, const Tensor& z,
                              const Tensor& dim, const Tensor& rot, const Tensor& vel,
                              const DecodeOptions& options, const Detections& out = {});

enum class CircleRule : std::uint8_t {
  autoware,  ///< a box goes if its distance is less than the radius
  mmdet3d,   ///< or if its squared distance is at most the radius
};

/// See NmsOptions.
struct CircleNmsOptions {
  Tensor labels{};
  Values score_threshold{};
  std::optional<Number> max_detections{};
  Values count{};
  CircleRule rule = CircleRule::autoware;
};

/// As nms, by the distance between the first two columns.
Selection circle_nms(const Tensor& boxes, const Tensor& scores, const Values& radius,
                     const CircleNmsOptions& options = {}, const Selection& out = {});

enum class NmsRule : std::uint8_t {
  greedy,    ///< only boxes that stay rule out others
  autoware,  ///< all do
};

/// See NmsOptions.
struct RotatedNmsOptions {
  Tensor labels{};
  Values score_threshold{};
  std::optional<Number> max_detections{};
  Values count{};
  NmsRule rule = NmsRule::greedy;
  /// Boxes whose centres are further apart do not compete.
  Values search_distance{};
};

/// As nms, by the IoU of 3-D boxes seen from above.
Selection rotated_nms(const Tensor& boxes, const Tensor& scores, const Values& iou_threshold,
                      const RotatedNmsOptions& options = {}, const Selection& out = {});

enum class IouMode : std::uint8_t { bev, volume };

struct RotatedIouOptions {
  IouMode mode = IouMode::bev;
  Values a_count{};
  Values b_count{};
};

/// (rows of a, rows of b).
Tensor rotated_iou(const Tensor& a, const Tensor& b, const RotatedIouOptions& options = {},
                   const Tensor& out = {});

}  // namespace foveal::lidar
