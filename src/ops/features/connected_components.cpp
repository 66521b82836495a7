#include "core/arithmetic.hpp"
#include "ops/features/common.hpp"
#include "plan/regions.hpp"

namespace foveal {
namespace ops::features::components {
namespace {

/// Those of a grid of dots, or of a chessboard.
std::int64_t most_blobs(const Node& images, bool diagonals) {
  std::int64_t most = 0;
  for (const Dims& shape : images.shapes) {
    most = std::max(most, diagonals ? divide_up(shape[1], 2) * divide_up(shape[2], 2)
                                    : divide_up(shape[1] * shape[2], 2));
  }
  return most;
}

std::vector<NodeRef> build(const Call& call) {
  const Node& given = *call.tensor("x");
  const Images x = checked_images(call, "x", std::array{DType::boolean, DType::uint8});
  const Node& images = *x.node();
  if (x.channels() != 1) fail("x must have one channel, got {}", describe(given));
  const std::int64_t connectivity = call.integer("connectivity");
  if (connectivity != 4 && connectivity != 8) {
    fail("connectivity must be 4 or 8, got {}", connectivity);
  }
  const PatternResult plane = plane_result(images);
  const auto regions = std::make_shared<Regions>();
  regions->diagonals = connectivity == 8;
  regions->capacity = call["max_blobs"] ? integer_in(call, "max_blobs", 0, 1 << 29)
                                        : static_cast<int>(most_blobs(images, regions->diagonals));
  const auto rows = [&](DType dtype, int channels) {
    return rows_result(images, dtype, regions->capacity, channels);
  };
  const PatternResult number = rows_result(images, DType::int32, 1);
  const std::vector<NodeRef> results = apply_pattern(
      regions, {x.node()}, {},
      {image_result(images, DType::int32), plane, parents_result(plane),
       rows_result(images, DType::int32, REGION_PARTS), rows(DType::int32, 4),
       rows(DType::int32, 1), rows(DType::int32, 4), rows(DType::float32, 2), number, number});
  return {x.restore(results[Regions::kLabels]),
          restore_rows(results[Regions::kAreas], given),
          restore_rows(results[Regions::kBoxes], given),
          restore_rows(results[Regions::kCentroids], given),
          restore_number(results[Regions::kCount], given),
          restore_number(results[Regions::kFound], given)};
}

const Operator& definition() {
  static const ComponentsOptions defaults;
  static const Operator op{
      "connected_components",
      "Labels the blobs where an image is not zero, from 1 in raster order, and measures them.\n\n"
      "Row i of `areas`, `boxes` (x, y, width, height) and `centroids` is the blob with label i + "
      "1. "
      "`max_blobs` limits those rows, not the labels.",
      {{"x", Kind::tensor},
       Parameter{"connectivity", Kind::integer}.optional(defaults.connectivity),
       Parameter{"max_blobs", Kind::integer}.optional(defaults.max_blobs)},
      build,
      nullptr,
      record_type<Components>()};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::features::components

Components connected_components(const Tensor& x, const ComponentsOptions& options,
                                const Components& out) {
  return invoke_record(ops::features::components::definition(),
                       {x, options.connectivity, options.max_blobs}, out);
}

Components Components::trim(std::int64_t item) const {
  Components rows = detail::trim(*this, item);
  rows.labels = count.rank() == 1 ? labels.at(0, item) : labels;
  return rows;
}

}  // namespace foveal
