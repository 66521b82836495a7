#include "foveal/elementwise.hpp"
#include "ops/arguments.hpp"
#include "ops/formula.hpp"

namespace foveal {
namespace ops::lut {
namespace {

struct LowByte {
  static constexpr std::string_view kName = "low_byte";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int x) {
    return x & 255;
  }
};

/// `x` with as many channels as the table, so that one channel can index a palette.
NodeRef with_channels_of(const NodeRef& x, const Node& table) {
  const std::int64_t channels = table.shape().back();
  if (table.rank() == 1 || channels == 1) return x;
  Node like{ReshapeOp{}, {}, x->dtype, x->shapes, x->list};
  NodeRef stretched;
  if (x->rank() != 0 && channels >= 2 && channels <= 4) {
    for (Dims& shape : like.shapes) shape[x->rank() - 1] = channels;
    stretched = broadcast(x, like);
  }
  if (stretched) return stretched;
  fail(
      "a table for each channel is (L, C), with C from 1 to 4, and the last axis of x must be C or "
      "1, but x is {} and table is {}",
      describe(*x), describe(table));
}

NodeRef build(const Call& call) {
  NodeRef x = call.tensor("x");
  const NodeRef& table = call.tensor("table");
  require_type("the type of x", x->dtype, std::span(kNumberTypes).first(5));
  if (table->dtype != DType::boolean) require_type("the type of table", table->dtype, kNumberTypes);
  const Dims& shape = table->shape();
  const bool per_image = table->rank() == 3 && x->rank() == 4 && shape[0] == x->shape()[0];
  if (table->rank() == 0 ||
      (table->rank() > 2 && !per_image && (table->rank() != 3 || shape[0] != 1))) {
    fail("table must be (L), (L, C), or (N, L, C) for a batch of N, but x is {} and table is {}",
         describe(*x), describe(*table));
  }
  const int axis = table->rank() == 3 ? 1 : 0;
  if (size_of(x->dtype) == 1 && shape[axis] != 256)
    fail("a table for {} must have 256 entries, got {}", x->dtype, describe(*table));
  if (shape[axis] < 1 || shape[axis] >> 31 != 0)
    fail("table must have 1 to 2^31 - 1 entries, got {}", describe(*table));
  if (x->dtype == DType::int8) x = apply(formula<LowByte>(), {x}, DType::uint8)[0];
  return lookup(with_channels_of(x, *table), table, axis);
}

const Operator& definition() {
  static const Operator op{
      "lut",
      "Looks up each integer of `x` in `table`, whose type the result has.\n\n"
      "The table is `(L,)`; or `(L, C)`, with one for each channel; or `(N, L, C)`, with those for "
      "each image of a batch. L is 256 for 8-bit `x`. Wider indices are clamped to the table.",
      {{"x", Kind::tensor}, {"table", Kind::tensor}},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::lut

Tensor lut(const Tensor& x, const Tensor& table, const Tensor& out) {
  return invoke(ops::lut::definition(), {x, table}, out);
}

}  // namespace foveal
