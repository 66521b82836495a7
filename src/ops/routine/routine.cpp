#include "ops/routine/routine.hpp"

#include <bit>
#include <cmath>

#include "core/tensor_data.hpp"
#include "ops/arguments.hpp"

namespace foveal {
namespace {

/// As (N, rows, columns, depth).
NodeRef with_four_axes(const NodeRef& x, int rank) {
  const int added = x->rank() == rank ? 1 : 0;
  if (x->rank() == 4) return x;
  ViewOp map = identity_view(x->rank());
  Dims shape = Dims::filled(4, 1);
  for (int axis = 0; axis < x->rank(); ++axis) {
    map.axes[axis].follows = axis + added;
    shape[axis + added] = x->shape()[axis];
  }
  return view(x, std::move(map), {shape});
}

Place constant_place(const RoutineInput& input, std::int64_t offset) {
  Dims shape = Dims::filled(4, 1);
  const int added = input.shape.size() == input.rank ? 1 : 0;
  for (int axis = 0; axis < input.shape.size(); ++axis) shape[axis + added] = input.shape[axis];
  const int depth = input.element_bytes;
  const std::int64_t step = shape[3] * depth;
  const std::int64_t row = shape[2] * step;
  return {offset, shape[0] == 1 ? 0 : shape[1] * row, row, step, static_cast<int>(shape[1]), depth};
}

}  // namespace

Dims Batch::with(const Dims& item) const {
  Dims shape = present ? Dims{size} : Dims{};
  for (const std::int64_t length : item) shape.push_back(length);
  return shape;
}

RoutineInput::RoutineInput(const Given& given, const Dims& shape, int rank, DType dtype)
    : rank(rank), shape(shape), element_bytes(size_of(dtype)) {
  if (given.node) {
    const DType type = given.node->dtype;
    const bool as_it_is = type == dtype || (dtype == DType::int32 && type == DType::int64);
    node = as_it_is ? given.node : ops::cast(given.node, dtype);
    if (node->shape() != shape) node = reshape(node, shape, node->dtype);
  }
  for (const double number : given.numbers) {
    if (dtype == DType::float64) {
      const auto halves = std::bit_cast<std::array<std::uint32_t, 2>>(number);
      constants.insert(constants.end(), halves.begin(), halves.end());
    } else {
      constants.push_back(dtype == DType::float32
                              ? std::bit_cast<std::uint32_t>(static_cast<float>(number))
                              : static_cast<std::int32_t>(number));
    }
  }
}

std::int64_t Routine::checked(std::int64_t rows) {
  if (rows > kMaxRows) fail("one batch item has at most 2^30 rows or elements, got {}", rows);
  return rows;
}

void Routine::over_gpu_rows(std::string_view function, std::int64_t rows, int counted) {
  gpu_steps_.push_back({function, {}, checked(rows), counted, 256, {}});
}

void Routine::over_groups(std::string_view function, std::string_view room, std::int64_t most,
                          std::string options, int threads) {
  gpu_steps_.push_back({function, room, most, -1, threads, std::move(options)});
}

std::vector<NodeRef> Routine::apply(Batch batch, std::vector<RoutineInput> inputs,
                                    const std::vector<RoutineResult>& results) {
  if (batch.size > kMaxKernelBatch)
    fail("a batch has at most {} items, got {}", kMaxKernelBatch, batch.size);
  std::vector<NodeRef> tables;
  for (const RoutineInput& input : inputs) {
    if (input.node) {
      tables.push_back(with_four_axes(input.node, input.rank));
      checked(tables.back()->longest(1));
      inputs_.emplace_back();
    } else if (input.constants.empty()) {
      inputs_.emplace_back(Place{0, 0, 0, 0, -1, 0});
    } else {
      if (constants_.size() % 2 != 0) constants_.push_back(0);
      inputs_.emplace_back(constant_place(input, 4 * std::ssize(constants_)));
      constants_.insert(constants_.end(), input.constants.begin(), input.constants.end());
    }
  }
  // As one row, which the planner keeps packed.
  std::vector<PatternResult> flat;
  flat.reserve(results.size());
  for (const RoutineResult& result : results) {
    checked_bytes(batch.with(result.shape), result.dtype);
    flat.push_back({result.dtype, {{batch.size, 1, result.shape.product(), 1}}});
  }
  std::vector<NodeRef> nodes = apply_pattern(std::make_shared<Routine>(*this), {}, tables, flat);
  for (std::size_t k = 0; k < nodes.size(); ++k) {
    nodes[k] = reshape(nodes[k], batch.with(results[k].shape), results[k].dtype);
  }
  return nodes;
}

std::vector<Operand> Routine::arrays(const Kernel& kernel, std::int64_t start) const {
  std::vector<Operand> arrays;
  auto table = kernel.after.inputs.begin();
  for (const std::optional<Place>& constant : inputs_) {
    if (!constant) {
      arrays.push_back(*table++);
      continue;
    }
    Operand& array = arrays.emplace_back(Operand{kConstantsBuffer, DType::int32, 1, 0, 0, {}});
    for (std::int64_t i = 0; i < (kernel.ragged ? kernel.batch : 1); ++i) {
      Place& place = array.places.emplace_back(*constant);
      place.offset += start + i * place.batch;
      if (kernel.ragged) place.batch = 0;
    }
  }
  arrays.insert(arrays.end(), kernel.outputs.begin(), kernel.outputs.end());
  return arrays;
}

RoutineInput count_input(const Call& call, Batch batch, std::string_view name) {
  const Given& given = call[name];
  if (!given) return {};
  const Dims shape = given.shape();
  const std::int64_t size = shape.product();
  if (shape.size() > 1 || (size != 1 && (!batch.present || size != batch.size))) {
    fail("{} must be one number{}, got shape {}", name,
         batch.present ? fmt::format(", or one for each of {} items", batch.size) : "", shape);
  }
  if (given.node) {
    ops::require_type(fmt::format("the type of {}", name), given.node->dtype,
                      std::array{DType::int32, DType::int64});
  }
  for (const double number : given.numbers) {
    if (!(number >= 0 && number <= kMaxRows) || number != std::floor(number))
      fail("{} must be a whole number from 0 to 2^30, got {}", name, number);
  }
  return {given, shape, 0, DType::int32};
}

}  // namespace foveal
