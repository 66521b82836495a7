#include <algorithm>

#include "foveal/layout.hpp"
#include "ops/arguments.hpp"
#include "ops/moves.hpp"

namespace foveal {
namespace ops::take {
namespace {

/// `x` as one image of `rows` by `columns`, without a copy if it has that shape already.
NodeRef as_table(const NodeRef& x, std::int64_t rows, std::int64_t columns) {
  const Dims shape{1, rows, columns, 1};
  if (x->rank() == 0 || x->rank() > 2 || x->shape()[0] != rows) return reshape(x, shape, x->dtype);
  ViewOp map = identity_view(x->rank());
  for (int axis = 0; axis < x->rank(); ++axis) map.axes[axis].follows = axis + 1;
  return view(x, std::move(map), {shape});
}

NodeRef build(const Call& call) {
  const NodeRef& x = call.tensor("x");
  const NodeRef& indices = call.tensor("indices");
  if (x->list || indices->list) fail("x and indices must each be one array, not a list");
  require_type("the type of indices", indices->dtype, std::array{DType::int32, DType::int64});
  const std::int64_t given = call.integer("axis");
  if (given < -x->rank() || given >= x->rank()) {
    fail("axis must be at least {} and less than {} for shape {}, got {}", -x->rank(), x->rank(),
         x->shape(), given);
  }
  if (x->rank() - 1 + indices->rank() > kMaxRank) {
    fail("a result has at most {} axes, but x is {} and indices is {}", kMaxRank, describe(*x),
         describe(*indices));
  }
  const int axis = static_cast<int>(given < 0 ? given + x->rank() : given);
  Dims shape(std::span(x->shape().begin(), axis));
  const std::int64_t blocks = shape.product();
  for (const std::int64_t length : indices->shape()) shape.push_back(length);
  std::int64_t columns = 1;
  for (int later = axis + 1; later < x->rank(); ++later) {
    shape.push_back(x->shape()[later]);
    columns *= x->shape()[later];
  }
  const std::int64_t length = x->shape()[axis];
  const std::int64_t count = indices->shape().product();
  const std::int64_t most = std::max(length, count);
  if (std::max({columns, most, blocks}) > kMaxMapPositions || blocks * most > kMaxMapPositions) {
    fail(
        "the axes up to `axis`, and those after it, each hold at most 2^30 elements, but x is {} "
        "and indices is {}",
        describe(*x), describe(*indices));
  }
  const moves::PickRows how{static_cast<int>(length), static_cast<int>(count)};
  const NodeRef rows =
      apply_pattern(std::make_shared<moves::Move<moves::PickRows>>(how), {},
                    {as_table(x, blocks * length, columns), as_table(indices, count, 1)},
                    {{x->dtype, {Dims{1, blocks * count, columns, 1}}}})[0];
  return reshape(rows, shape, x->dtype);
}

const Operator& definition() {
  static const TakeOptions defaults;
  static const Operator op{
      "take",
      "Picks entries along `axis`, as NumPy's take does, by int32 or int64 indices on the "
      "device.\n\n"
      "An index outside the axis gives zeros. So does a negative one, which marks an unused row.",
      {{"x", Kind::tensor},
       {"indices", Kind::tensor},
       Parameter{"axis", Kind::integer}.optional(defaults.axis).positional()},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::take

Tensor take(const Tensor& x, const Tensor& indices, const TakeOptions& options, const Tensor& out) {
  return invoke(ops::take::definition(), {x, indices, options.axis}, out);
}

}  // namespace foveal
