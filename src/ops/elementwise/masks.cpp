#include <utility>

#include "foveal/elementwise.hpp"
#include "ops/elementwise/operands.hpp"

namespace foveal {
namespace ops::masks {
namespace {

constexpr std::array<std::string_view, 6> kComparisons{"eq", "ne", "lt", "le", "gt", "ge"};

template <bool kFloat>
struct Equal {
  static constexpr std::string_view kName = kFloat ? "equal_float" : "equal_int";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kKeepsRange = !kFloat;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float, class T = Either<kFloat, Int, Float>>
  FOVEAL_FORMULA Int apply(T a, T b, Int yes, Int no) {
    return select(a == b, yes, no);
  }
};

template <bool kFloat>
struct Less {
  static constexpr std::string_view kName = kFloat ? "less_float" : "less_int";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kKeepsRange = !kFloat;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float, class T = Either<kFloat, Int, Float>>
  FOVEAL_FORMULA Int apply(T a, T b, Int yes, Int no) {
    return select(a < b, yes, no);
  }
};

/// Because of NaN, this is not the opposite of `b < a`.
struct AtMost {
  static constexpr std::string_view kName = "at_most";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Float a, Float b, Int yes, Int no) {
    return select(a <= b, yes, no);
  }
};

template <bool kFloat>
struct Within {
  static constexpr std::string_view kName = kFloat ? "within_float" : "within_int";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kKeepsRange = !kFloat;
  static constexpr bool kOftenNumbers = true;
  template <class Int, class Float, class T = Either<kFloat, Int, Float>>
  FOVEAL_FORMULA Int apply(T x, Int so_far, T lower, T upper) {
    if constexpr (kFloat) {
      return select((lower <= x) & (x <= upper), so_far, 0);
    } else {
      return select((x < lower) | (upper < x), 0, so_far);
    }
  }
};

template <bool kFloat>
struct Pick {
  static constexpr std::string_view kName = kFloat ? "pick_float" : "pick_int";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kKeepsRange = !kFloat;
  template <class Int, class Float, class T = Either<kFloat, Int, Float>>
  FOVEAL_FORMULA T apply(Int mask, T a, T b) {
    return select(mask == 0, b, a);
  }
};

DType mask_type(const Call& call) {
  const auto dtype = call.choice<DType>("dtype");
  require_type("dtype", dtype, std::array{DType::boolean, DType::uint8});
  return dtype;
}

NodeRef build_compare(const Call& call) {
  const Operands operands(call, {"a", "b"});
  const DType dtype = mask_type(call);
  const bool floats = is_float(operands.type());
  const DType wide = floats ? DType::float32 : DType::int32;
  const auto op = call.choice<Comparison>("op");
  NodeRef a = operands.node("a", wide);
  NodeRef b = operands.node("b", wide);
  NodeRef yes = integer(range_of(dtype).high);
  NodeRef no = integer(0);
  if (op == Comparison::gt || op == Comparison::ge) std::swap(a, b);
  if (op == Comparison::ne) std::swap(yes, no);
  if (op == Comparison::eq || op == Comparison::ne)
    return apply(either<Equal>(floats), {a, b, yes, no}, dtype)[0];
  if (op == Comparison::lt || op == Comparison::gt)
    return apply(either<Less>(floats), {a, b, yes, no}, dtype)[0];
  if (floats) return apply(formula<AtMost>(), {a, b, yes, no}, dtype)[0];
  return apply(either<Less>(false), {b, a, no, yes}, dtype)[0];
}

NodeRef build_select(const Call& call) {
  const DType mask = call.tensor("mask")->dtype;
  if (is_float(mask)) fail("mask must be bool or an integer type, got {}; compare it first", mask);
  const Operands operands(call, {"a", "b"}, "mask");
  const DType dtype = operands.dtype_or(operands.type());
  const Formula& pick = either<Pick>(operands.needs_floats(dtype));
  return apply(pick,
               {operands.node("mask", DType::int32), operands.node("a", pick.inputs[1]),
                operands.node("b", pick.inputs[2])},
               dtype)[0];
}

NodeRef build_in_range(const Call& call) {
  const NodeRef& given = call.tensor("x");
  const Operands operands(call, {"x", "lower", "upper"});
  const DType dtype = mask_type(call);
  const Formula& within = either<Within>(is_float(operands.type()));
  const NodeRef x = operands.node("x", within.inputs[0]);
  if (x->shapes != given->shapes) {
    fail("lower and upper must broadcast to x, but make {} from {}", describe(*x),
         describe(*given));
  }
  const NodeRef lower = operands.node("lower", within.inputs[0]);
  const NodeRef upper = operands.node("upper", within.inputs[0]);
  NodeRef inside = integer(range_of(dtype).high);
  if (x->rank() < 3) return apply(within, {x, inside, lower, upper}, dtype)[0];

  const Images images("x", x);
  for (int c = 0; c < images.channels(); ++c) {
    const auto plane = [&](const NodeRef& node) {
      return node->rank() == 0 ? node : channel(Images("x", node).node(), c);
    };
    inside = apply(within, {plane(x), inside, plane(lower), plane(upper)}, dtype)[0];
  }
  return images.restore(inside, true);
}

Parameter mask_parameter() {
  return Parameter{"dtype", Kind::choice, kDTypeNames}.optional(MaskOptions().dtype);
}

const Operator& compare_definition() {
  static const Operator op{"compare",
                           "Whether `a op b` holds: as bool, or with `dtype='uint8'` as 255 and 0.",
                           {{"a", Kind::operand},
                            {"b", Kind::operand},
                            {"op", Kind::choice, kComparisons},
                            mask_parameter()},
                           build_compare};
  return op;
}

const Operator& select_definition() {
  static const Operator op{
      "select",
      "Takes `a` where `mask` is not zero, and `b` elsewhere.",
      {{"mask", Kind::tensor}, {"a", Kind::operand}, {"b", Kind::operand}, dtype_parameter()},
      build_select};
  return op;
}

const Operator& in_range_definition() {
  static const Operator op{
      "in_range",
      "Whether `lower <= x <= upper` in all of a pixel's channels.\n\nThe result has one channel: "
      "bool, or with `dtype='uint8'` 255 and 0.",
      {{"x", Kind::tensor}, {"lower", Kind::operand}, {"upper", Kind::operand}, mask_parameter()},
      build_in_range};
  return op;
}

const std::array kListings{Listing(compare_definition), Listing(select_definition),
                           Listing(in_range_definition)};

}  // namespace
}  // namespace ops::masks

Tensor compare(const Values& a, const Values& b, Comparison op, const MaskOptions& options,
               const Tensor& out) {
  return invoke(ops::masks::compare_definition(), {a, b, op, options.dtype}, out);
}

Tensor select(const Tensor& mask, const Values& a, const Values& b, const ResultOptions& options,
              const Tensor& out) {
  return invoke(ops::masks::select_definition(), {mask, a, b, options.dtype}, out);
}

Tensor in_range(const Tensor& x, const Values& lower, const Values& upper,
                const MaskOptions& options, const Tensor& out) {
  return invoke(ops::masks::in_range_definition(), {x, lower, upper, options.dtype}, out);
}

}  // namespace foveal
