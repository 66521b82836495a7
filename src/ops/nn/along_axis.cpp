// softmax, argmax and max.
#include <cmath>
#include <numbers>

#include "ops/elementwise/operands.hpp"
#include "ops/nn/layers.hpp"

namespace foveal {
namespace ops::layers::along_axis {
namespace {

using volume::Greatest;

constexpr std::array kSoftmaxTypes{DType::uint8, DType::int8, DType::float16, DType::bfloat16,
                                   DType::float32};
constexpr std::array kIndexTypes{DType::uint8, DType::int8,  DType::uint16,
                                 DType::int16, DType::int32, DType::int64};

struct ShareLevel {
  static constexpr std::string_view kName = "share_level";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float share, Float zero_point) {
    return fma(share, 256.0F, math::kRounder) + (zero_point - math::kRounder);
  }
};

/// The lines pattern along `axis` of `x`. The result has the axes of `x`.
NodeRef over_lines(const NodeRef& x, int axis, volume::Lines how, DType dtype) {
  const Dims& own = x->shape();
  if (own[axis] > volume::kMaxLength)
    fail("the axis has at most 2^24 elements, got {}; go through it in parts", own[axis]);
  how.length = static_cast<int>(own[axis]);
  Dims result = own;
  if (how.greatest) result[axis] = 1;
  if (x->rank() > 4) {
    const std::span all(own.begin(), own.end());
    const Dims joined{Dims(all.first(axis)).product(), own[axis],
                      Dims(all.subspan(axis + 1)).product()};
    return reshape(over_lines(reshape(x, joined, x->dtype), 1, how, dtype), result, dtype);
  }

  // The other axes go in the order of memory, so that neighbouring lines are neighbours there.
  Dims to = Dims::filled(x->rank(), -1);
  Dims back = Dims::filled(4, -1);
  Dims shape{1, 1, 1, 1};
  int next = 2;
  for (const int from : x->order == Order::packed ? Dims{3, 2, 1, 0} : Dims{1, 3, 2, 0}) {
    if (from >= x->rank() || (from != axis && own[from] == 1)) continue;
    const int place = from == axis ? 3 : next--;
    to[from] = place;
    back[place] = from;
    shape[place] = own[from];
  }
  const NodeRef lines = with_axes(x, to, shape);
  shape[3] = result[axis];
  return with_axes(volume::apply(how, {lines}, dtype, shape), back, result);
}

NodeRef build_softmax(const Call& call) {
  const NodeRef& x = one_tensor(call, "x", kSoftmaxTypes);
  const int axis = axis_of(call, *x);
  const bool levels = !is_float(x->dtype);
  if (levels != static_cast<bool>(call["scale"]))
    fail("scale is required for 8-bit x, and is only for that; x is {}", x->dtype);
  double rate = std::numbers::log2e;
  for (const char* name : {"beta", "scale"}) {
    const double factor = call[name] ? number(call, name) : 1;
    if (factor < 0x1p-60 || factor > 0x1p60)
      fail("{} must be positive, from 2^-60 to 2^60, got {}", name, factor);
    rate *= factor;
  }
  NodeRef shares =
      over_lines(x, axis, {0, {}, static_cast<float>(rate)}, levels ? DType::float32 : x->dtype);
  if (levels) {
    const NodeRef zero_point = constant(range_of(x->dtype).low, DType::float32);
    shares = apply(formula<ShareLevel>(), {shares, zero_point}, x->dtype)[0];
  }
  return ordered_like(shares, *x);
}

NodeRef find_greatest(const Call& call, Greatest wanted, DType dtype) {
  const NodeRef& x = one_tensor(call, "x", kExactTypes);
  const int axis = axis_of(call, *x);
  Dims shape = x->shape();
  if (shape[axis] == 0) fail("the axis must have an element, got shape {}", shape);
  if (wanted == Greatest::position && static_cast<double>(shape[axis] - 1) > range_of(dtype).high)
    fail("dtype must hold the positions up to {}, got {}", shape[axis] - 1, dtype);
  shape[axis] = 1;

  NodeRef result;
  if (const auto* stretch = volume::made_by<volume::Stretch>(*x);
      stretch && axis == 1 && !stretch->spread() && !stretch->greatest) {
    volume::Stretch both = *stretch;
    both.greatest = wanted;
    result = volume::apply(both, x->inputs, dtype, shape);
  } else {
    result = over_lines(x, axis, {0, wanted}, dtype);
  }
  Dims axes;
  Dims kept;
  for (int k = 0; k < shape.size(); ++k) {
    const bool stays = k != axis || call.flag("keepdims");
    axes.push_back(stays ? kept.size() : -1);
    if (stays) kept.push_back(shape[k]);
  }
  return with_axes(result, axes, kept);
}

NodeRef build_argmax(const Call& call) {
  const auto dtype = call.choice<DType>("dtype");
  require_type("dtype", dtype, kIndexTypes);
  if (dtype != DType::int64) return find_greatest(call, Greatest::position, dtype);
  const NodeRef low = find_greatest(call, Greatest::position, DType::int32);
  const NodeRef column = reshape(low, {low->shape().product(), 1}, DType::int32);
  return reshape(merge({column, fill(0, DType::int32)}, DType::int32), low->shape(), dtype);
}

NodeRef build_max(const Call& call) {
  return find_greatest(call, Greatest::value, call.tensor("x")->dtype);
}

const Operator& softmax() {
  static const nn::SoftmaxOptions defaults;
  static const Operator op{
      "nn.softmax",
      "Each element's share of the sum of `exp(beta * x)` along `axis`.\n\n"
      "Elements that equal an infinite maximum share equally. 8-bit `x` needs its `scale`; the "
      "result then has a scale of 1/256, and the type's least value as its zero point.",
      {{"x", Kind::tensor},
       Parameter{"axis", Kind::integer}.optional(defaults.axis).positional(),
       Parameter{"beta", Kind::values}.optional(defaults.beta),
       Parameter{"scale", Kind::values}.optional(defaults.scale)},
      build_softmax};
  return op;
}

const Operator& argmax() {
  static const nn::ArgmaxOptions defaults;
  static const Operator op{
      "nn.argmax",
      "Where the greatest element along `axis` first occurs. NaN is greater than all.\n\n"
      "Fused after `interpolate`, along the channels, it never stores the resized tensor.",
      {{"x", Kind::tensor},
       {"axis", Kind::integer},
       Parameter{"keepdims", Kind::flag}.optional(defaults.keepdims),
       Parameter{"dtype", Kind::choice, kDTypeNames}.optional(defaults.dtype)},
      build_argmax};
  return op;
}

const Operator& max() {
  static const Operator op{"nn.max",
                           "The element at the position that `argmax` gives.",
                           {{"x", Kind::tensor},
                            {"axis", Kind::integer},
                            Parameter{"keepdims", Kind::flag}.optional(nn::MaxOptions().keepdims)},
                           build_max};
  return op;
}

const std::array kListings{Listing(softmax), Listing(argmax), Listing(max)};

}  // namespace
}  // namespace ops::layers::along_axis

Tensor nn::softmax(const Tensor& x, const SoftmaxOptions& options, const Tensor& out) {
  return invoke(ops::layers::along_axis::softmax(), {x, options.axis, options.beta, options.scale},
                out);
}

Tensor nn::argmax(const Tensor& x, Number axis, const ArgmaxOptions& options, const Tensor& out) {
  return invoke(ops::layers::along_axis::argmax(), {x, axis, options.keepdims, options.dtype}, out);
}

Tensor nn::max(const Tensor& x, Number axis, const MaxOptions& options, const Tensor& out) {
  return invoke(ops::layers::along_axis::max(), {x, axis, options.keepdims}, out);
}

}  // namespace foveal
