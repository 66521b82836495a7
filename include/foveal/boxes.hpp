// Boxes in images. Each operator takes (rows, 4) floats, a batch (N, rows, 4) or a list.
#pragma once

#include <cstdint>
#include <optional>

#include "foveal/record.hpp"
#include "foveal/values.hpp"

namespace foveal {

enum class BoxFormat : std::uint8_t {
  xyxy,    ///< left, top, right, bottom
  xywh,    ///< left, top, width, height
  cxcywh,  ///< the centre, width, height
};

/// The rows that suppression keeps, best first. All are int32.
struct Selection {
  Tensor indices{};
  Tensor count{};
  Tensor found{};

  /// Waits, and gives one batch item cut to its count.
  Selection trim(std::int64_t item = 0) const { return detail::trim(*this, item); }
  static constexpr std::string_view kName = "Selection";
  static constexpr std::array<Field<Selection>, 3> kFields{{{"indices", &Selection::indices},
                                                            {"count", &Selection::count},
                                                            {"found", &Selection::found}}};
};

struct NmsOptions {
  /// With these, only boxes of one label compete.
  Tensor labels{};
  /// Only higher scores take part.
  Values score_threshold{};
  /// The capacity of the result; by default, every row.
  std::optional<Number> max_detections{};
  /// How many rows are in use.
  Values count{};
  BoxFormat box_format = BoxFormat::xyxy;
};

/// Goes by descending score, and then by row: a box stays unless its IoU with one that stayed is
/// above the threshold.
Selection nms(const Tensor& boxes, const Tensor& scores, const Values& iou_threshold,
              const NmsOptions& options = {}, const Selection& out = {});

struct TransformBoxesOptions {
  /// Picks rows first, as nms gives them. An index of no row gives zeros.
  Tensor indices{};
  Values count{};
  /// (width, height): the result is clipped to an image of this size.
  Values clip{};
  BoxFormat box_format = BoxFormat::xyxy;
  /// By default, `box_format`.
  std::optional<BoxFormat> target_format{};
};

/// The upright float32 boxes around the images of `boxes` under an affine `transform` (2, 3), such
/// as letterbox gives.
Tensor transform_boxes(const Tensor& boxes, const Values& transform,
                       const TransformBoxesOptions& options = {}, const Tensor& out = {});

}  // namespace foveal
