#include "ops/routine/rows.hpp"

#include <algorithm>
#include <cmath>

namespace foveal::ops {
namespace {

void require_castable(std::string_view name, const Node& node, DType dtype) {
  const bool fits = size_of(node.dtype) <= 4 || node.dtype == dtype ||
                    (node.dtype == DType::int64 && dtype == DType::int32);
  if (!fits) fail("{} must be {}, got {}; convert it first", name, dtype, node.dtype);
}

const NodeRef& checked_table(const Call& call, std::string_view name, int least_columns,
                             std::string_view meaning) {
  const NodeRef& x = call.tensor(name);
  const int axis = x->list ? 2 : x->rank() - 1;
  const auto fits = [&](const Dims& shape) {
    return shape[axis] >= least_columns && shape[axis] == x->shape()[axis];
  };
  if ((x->list ? !x->bare : x->rank() != 2 && x->rank() != 3) ||
      !std::all_of(x->shapes.begin(), x->shapes.end(), fits)) {
    fail(
        "{} must be rows of {}, as (rows, columns), (N, rows, columns) or a list of one width, got "
        "{}",
        name, meaning, describe(*x));
  }
  require_type(fmt::format("the type of {}", name), x->dtype, kFloatTypes);
  return x;
}

}  // namespace

Rows::Rows(const Call& call, std::string_view name, int least_columns, std::string_view meaning)
    : Rows(checked_table(call, name, least_columns, meaning)) {}

Rows::Rows(NodeRef table)
    : node(std::move(table)),
      batch(Batch::of(*node, 2)),
      rows(node->longest(batch.present ? 1 : 0)),
      columns(node->shape()[batch.present ? 2 : 1]) {}

RoutineInput Rows::input() const {
  return {node->dtype == DType::float32 ? node : cast(node, DType::float32), 2};
}

RoutineInput Rows::column(const Call& call, std::string_view name, DType dtype) const {
  const Given& given = call[name];
  if (!given) return {};
  std::vector<Dims> wanted = node->list ? node->shapes : std::vector{batch.with({rows})};
  for (Dims& shape : wanted) {
    if (node->list) shape[2] = 1;
  }
  if (given.node->shapes != wanted || given.node->list != node->list) {
    fail("{} must have an entry for each row, as {}, got {}", name,
         node->list ? "a list of (rows, 1) arrays" : to_string(wanted[0]), describe(*given.node));
  }
  require_castable(name, *given.node, dtype);
  return {given, given.shape(), 1, dtype};
}

NodeRef Rows::restore(const NodeRef& result) const {
  if (!node->list) return result;
  std::vector<Dims> shapes = node->shapes;
  for (Dims& shape : shapes) shape[2] = result->shape()[2];
  return make_node({identity_view(3), {result}, result->dtype, std::move(shapes), true, true});
}

RoutineInput number_input(const Call& call, std::string_view name, Batch batch, double least,
                          double most, std::optional<double> fallback) {
  Given given = call[name];
  if (!given && !fallback) return {};
  if (!given) given = {nullptr, {*fallback}};
  const Dims shape = given.shape();
  const std::int64_t size = shape.product();
  if (shape.size() > 1 || (size != 1 && (!batch.present || size != batch.size))) {
    fail("{} must be one number{}, got shape {}", name,
         batch.present ? fmt::format(", or one for each of {} items", batch.size) : "", shape);
  }
  for (const double number : given.numbers) {
    if (!(number >= least && number <= most))
      fail("{} must be from {} to {}, got {}", name, least, most, number);
  }
  if (given.node) require_castable(name, *given.node, DType::float32);
  return {given, shape, 0, DType::float32};
}

RoutineInput array_input(const Call& call, std::string_view name, Batch batch,
                         std::initializer_list<Dims> shapes, DType dtype) {
  const Given& given = call[name];
  if (!given) return {};
  for (const double number : given.numbers) {
    if (!std::isfinite(dtype == DType::float32 ? static_cast<float>(number) : number))
      fail("{} must be finite in {}, got {}", name, dtype, number);
  }
  if (given.node && given.node->list) fail("{} must be one array, not a list", name);
  if (given.node) require_castable(name, *given.node, dtype);
  for (const Batch with : {Batch{}, batch}) {
    for (const Dims& shape : shapes) {
      if (given.shape() == with.with(shape)) return {given, given.shape(), shape.size(), dtype};
    }
  }
  fail("{} must have shape {}{}, got {}", name, fmt::join(shapes, " or "),
       batch.present ? fmt::format(", or be {} of those", batch.size) : "", given.shape());
}

std::int64_t limit_of(const Call& call, std::string_view name, std::int64_t fallback) {
  if (!call[name]) return fallback;
  const std::int64_t limit = call.integer(name);
  if (limit < 1 || limit > kMaxRows) fail("{} must be 1 to 2^30, got {}", name, limit);
  return limit;
}

}  // namespace foveal::ops
