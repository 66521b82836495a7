#include "ops/lidar/cloud.hpp"

#include <cmath>
#include <limits>

namespace foveal {
namespace ops::clouds {
namespace {

constexpr int kMaxPointStep = 1 << 16;

bool is_whole(double number, double least, double most) {
  return number >= least && number <= most && number == std::floor(number);
}

/// Float rows, or records of bytes as (points, step).
Rows table_of(const Call& call, std::string_view name) {
  const std::vector<double>& fields = call["fields"].numbers;
  if (fields.empty()) return {call, name, 3, "(x, y, z, ...)"};
  if (!is_whole(fields[0], 1, kMaxPointStep))
    fail("point_step must be 1 to {}, got {}", kMaxPointStep, fields[0]);
  const auto step = static_cast<std::int64_t>(fields[0]);
  NodeRef buffer = call.tensor(name);
  if (buffer->rank() == 1 && buffer->shape()[0] % step == 0)
    buffer = reshape(buffer, {buffer->shape()[0] / step, step}, buffer->dtype);
  const int axis = buffer->list ? 2 : buffer->rank() - 1;
  const auto has_records = [&](const Dims& shape) { return shape[axis] == step; };
  if (buffer->dtype != DType::uint8 || (buffer->list ? !buffer->bare : axis != 1 && axis != 2) ||
      !std::all_of(buffer->shapes.begin(), buffer->shapes.end(), has_records)) {
    fail(
        "the buffer must be uint8 with whole points of {0} bytes, as (bytes), (points, {0}), "
        "(N, points, {0}) or a list of (points, {0}), got {1}",
        step, describe(*buffer));
  }
  return Rows(buffer);
}

dialect::Cells cells_of(std::span<const double> numbers) {
  constexpr double kMostAlong = 1 << 24;
  dialect::Cells grid{};
  double cells = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const double lo = numbers[axis], hi = numbers[3 + axis], voxel = numbers[6 + axis];
    grid.lo[axis] = static_cast<float>(lo);
    grid.hi[axis] = static_cast<float>(hi);
    grid.voxel[axis] = static_cast<float>(voxel);
    const double size = std::rint((grid.hi[axis] - grid.lo[axis]) / grid.voxel[axis]);
    if (!(grid.voxel[axis] > 0 && size >= 1 && size <= kMostAlong)) {
      fail("the grid must have 1 to 2^24 cells along {}, but goes from {} to {} in voxels of {}",
           "xyz"[axis], lo, hi, voxel);
    }
    grid.sizes[axis] = static_cast<int>(size);
    cells *= size;
  }
  if (cells > std::numeric_limits<int>::max())
    fail("a grid has fewer than 2^31 cells, got {}", fmt::join(grid.sizes, " x "));
  return grid;
}

std::vector<double> numbers_of(const lidar::Grid& grid) {
  std::vector<double> numbers;
  for (const auto& row : {grid.lo, grid.hi, grid.voxel})
    numbers.insert(numbers.end(), row.begin(), row.end());
  return numbers;
}

}  // namespace

CloudRows::CloudRows(const Call& call, std::string_view name) : Rows(table_of(call, name)) {
  const std::vector<double>& fields = call["fields"].numbers;
  if (columns > kMaxPointStep)
    fail("a point has at most {} columns, got {}", kMaxPointStep, columns);
  layout.columns = static_cast<int>(columns);
  if (fields.empty()) return;
  const std::int64_t step = columns;
  columns = std::ssize(fields) / 2;
  if (columns < 3 || columns > MAX_FIELDS)
    fail("points have 3 to {} fields, got {}", MAX_FIELDS, columns);
  layout.columns = static_cast<int>(columns);
  layout.packed = 1;
  for (int k = 0; k < columns; ++k) {
    const double offset = fields[1 + 2 * k], type = fields[2 + 2 * k];
    if (!is_whole(type, 1, static_cast<int>(lidar::FieldType::uint64)))
      fail("field {} has no type of PointField, got {}", k, type);
    layout.types[k] = static_cast<int>(type);
    const int size = dialect::field_size(layout.types[k]);
    if (!is_whole(offset, 0, static_cast<double>(step - size))) {
      fail("field {} must lie within a point of {} bytes, but has {} bytes at offset {}", k, step,
           size, offset);
    }
    layout.offsets[k] = static_cast<int>(offset);
  }
}

dialect::Cells grid_of(const Call& call) {
  const Given& grid = call["grid"];
  if (grid.node || grid.shape() != Dims{3, 3})
    fail("grid must be a Grid(lo, hi, voxel) of numbers, each (x, y, z)");
  return cells_of(grid.numbers);
}

Values grid_values(const lidar::Grid& grid) { return {numbers_of(grid), {3, 3}}; }

}  // namespace ops::clouds

lidar::Points::Points(Tensor buffer, int point_step, const std::vector<PointField>& fields)
    : tensor_(std::move(buffer)) {
  std::vector<int> numbers{point_step};
  for (const PointField& field : fields)
    numbers.insert(numbers.end(), {field.offset, static_cast<int>(field.type)});
  layout_ = numbers;
}

std::array<int, 3> lidar::Grid::cells() const {
  return std::to_array(ops::clouds::cells_of(ops::clouds::numbers_of(*this)).sizes);
}

}  // namespace foveal
