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

NodeRef host_array(std::span<const double> numbers, const Dims& shape, DType dtype) {
  if (dtype != DType::float64) return constant_array(numbers, shape, dtype);
  std::vector<double> halves;
  for (const double number : numbers) {
    for (const int half : std::bit_cast<std::array<int, 2>>(number)) halves.push_back(half);
  }
  return reshape(constant_array(halves, {std::ssize(halves)}, DType::int32), shape, dtype);
}

}  // namespace

Dims Batch::with(const Dims& item) const {
  Dims shape = present ? Dims{size} : Dims{};
  for (const std::int64_t length : item) shape.push_back(length);
  return shape;
}

RoutineInput::RoutineInput(const Given& given, const Dims& shape, int rank, DType dtype)
    : rank(rank) {
  if (given.node) {
    const DType type = given.node->dtype;
    const bool as_it_is = type == dtype || (dtype == DType::int32 && type == DType::int64);
    node = as_it_is ? given.node : ops::cast(given.node, dtype);
    if (node->shape() != shape) node = reshape(node, shape, node->dtype);
  } else if (given) {
    node = host_array(given.numbers, shape, dtype);
  }
}

std::int64_t Routine::checked(std::int64_t rows) {
  if (rows > kMaxRows) fail("one batch item has at most 2^30 rows or elements, got {}", rows);
  return rows;
}

void Routine::over_gpu_rows(std::string_view function, std::int64_t rows, int counted,
                            int threads) {
  gpu_steps_.push_back({function, {}, checked(rows), counted, threads, {}, numbers_});
}

void Routine::over_groups(std::string_view function, std::string_view room, std::int64_t most,
                          std::string options, int threads) {
  gpu_steps_.push_back({function, room, most, -1, threads, std::move(options), numbers_});
}

std::vector<NodeRef> Routine::apply(Batch batch, const std::vector<RoutineInput>& inputs,
                                    const std::vector<RoutineResult>& results) {
  if (batch.size > kMaxKernelBatch)
    fail("a batch has at most {} items, got {}", kMaxKernelBatch, batch.size);
  std::vector<NodeRef> tables;
  for (const RoutineInput& input : inputs) {
    given_.push_back(input.node != nullptr);
    if (!input.node) continue;
    tables.push_back(with_four_axes(input.node, input.rank));
    checked(tables.back()->longest(1));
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

std::vector<Operand> Routine::arrays(const Kernel& kernel) const {
  // Any buffer will do for an array that is never read.
  Operand absent = kernel.outputs.front();
  for (Place& place : absent.places) place.phase_x = -1;
  std::vector<Operand> arrays;
  arrays.reserve(given_.size() + kernel.outputs.size());
  auto table = kernel.after.inputs.begin();
  for (const bool given : given_) arrays.push_back(given ? *table++ : absent);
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
