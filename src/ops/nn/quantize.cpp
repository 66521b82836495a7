// quantize and dequantize, by a scale or by each item's own range.
#include "ops/math.hpp"
#include "ops/nn/layers.hpp"
#include "ops/statistics/measured.hpp"

namespace foveal {
namespace ops::layers::levels {
namespace {

constexpr std::array kLevelTypes{DType::uint8, DType::int8, DType::uint16, DType::int16};
constexpr std::array kStoredTypes{DType::uint8, DType::int8, DType::uint16, DType::int16,
                                  DType::int32};

/// `x / divisor` by Markstein's step, which rounds as a division does unless a value leaves the
/// normal range. A division is slow, on GPUs most of all for zeros.
template <class Float>
FOVEAL_FORMULA Float quotient(Float x, Float divisor, Float reciprocal) {
  const Float guess = x * reciprocal;
  return fma(fma(math::negated(guess), divisor, x), reciprocal, guess);
}

struct Reciprocal {
  static constexpr std::string_view kName = "reciprocal_of_scale";
  static constexpr int kPixelInputs = 0;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float scale) {
    return 1.0F / scale;
  }
};

struct Quantize {
  static constexpr std::string_view kName = "quantize";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x, Float scale, Float reciprocal, Float zero_point) {
    const Float guess = x * reciprocal;
    const Float exact = quotient(x, scale, reciprocal);
    return nearest(select(math::absolute(guess) < 0x1p20F, exact, guess)) + zero_point;
  }
};

struct Dequantize {
  static constexpr std::string_view kName = "dequantize";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x, Float scale, Float zero_point) {
    return (x - zero_point) * scale;
  }
};

struct OpenRange {
  static constexpr std::string_view kName = "open_range";
  static constexpr int kPixelInputs = 0;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Float, 2> apply(Float low, Float high) {
    return {select(low == high, 0.0F, low), select(low == high, 1.0F, high)};
  }
};

/// A power of two that brings a range far from the limits of float32, the size of a level after
/// that, and its reciprocal.
struct LevelSize {
  static constexpr std::string_view kName = "level_size";
  static constexpr int kPixelInputs = 0;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Float, 3> apply(Float low, Float high) {
    const Float range = high - low;
    const Float factor = select(range < 1.0F, Float(0x1p80F), Float(0x1p-60F));
    // After plain products, NVRTC would repeat the division for each element.
    const Float size = fma(fma(range, factor, 0.0F), 0x1p-8F, 0.0F);
    const auto usual = (0.0F < size) & (size < math::kInfinity);
    const Float divisor = select(usual, size, 1.0F);
    return {factor, divisor, select(usual, Float(1.0F), Float(0.0F)) / divisor};
  }
};

struct LevelInRange {
  static constexpr std::string_view kName = "level_in_range";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Float x, Float low, Float factor, Float size, Float reciprocal) {
    const Float level = quotient(select(low < x, x - low, 0.0F) * factor, size, reciprocal);
    return truncate(select(level < 255.0F, level, 255.0F));
  }
};

struct ValueInRange {
  static constexpr std::string_view kName = "value_in_range";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float level, Float low, Float high) {
    return fma(level, (high - low) / 255.0F, low);
  }
};

/// `axis` matters, and must exist, only if a parameter has several values.
int level_axis(const Call& call, const Node& x) {
  const auto is_single = [&](std::string_view name) {
    return (!call[name] && !call[name].axes) || call[name].shape().product() == 1;
  };
  return is_single("scale") && is_single("zero_point") ? 0 : axis_of(call, x);
}

NodeRef build_quantize(const Call& call) {
  const NodeRef& x = one_tensor(call, "x", kExactTypes);
  const auto dtype = call.choice<DType>("dtype");
  require_type("dtype", dtype, kLevelTypes);
  if (const NodeRef& zero = call["zero_point"].node;
      zero && size_of(zero->dtype) == 1 && size_of(dtype) == 1 && zero->dtype != dtype) {
    fail("zero_point is {0}, but dtype is {1}; pass dtype={0}", zero->dtype, dtype);
  }
  const int axis = level_axis(call, *x);
  const NodeRef scale = scale_along(call, "scale", *x, axis);
  return ordered_like(apply_with(formula<Quantize>(), x,
                                 {scale, apply(formula<Reciprocal>(), {scale}, DType::float32)[0],
                                  zero_point_along(call, "zero_point", *x, axis, dtype)},
                                 dtype)[0],
                      *x);
}

DType float_result(const Call& call) {
  const auto dtype = call.choice<DType>("dtype");
  require_type("dtype", dtype, kFloatTypes);
  return dtype;
}

NodeRef build_dequantize(const Call& call) {
  const NodeRef& x = one_tensor(call, "x", kStoredTypes);
  const int axis = level_axis(call, *x);
  return ordered_like(apply_with(formula<Dequantize>(), x,
                                 {scale_along(call, "scale", *x, axis),
                                  zero_point_along(call, "zero_point", *x, axis, x->dtype)},
                                 float_result(call))[0],
                      *x);
}

const NodeRef& batch(const Call& call, std::span<const DType> types) {
  const NodeRef& x = one_tensor(call, "x", types);
  if (x->rank() < 2) fail("x must have its items along axis 0, got shape {}", x->shape());
  return x;
}

std::vector<NodeRef> build_quantize_min_max(const Call& call) {
  const NodeRef& x = batch(call, kFloatTypes);
  const std::int64_t items = x->shape()[0];
  const std::int64_t each = Dims(std::span(x->shape().begin() + 1, x->shape().end())).product();
  const NodeRef in_memory = x->order == Order::packed ? x : permute(x, {0, 2, 3, 1});
  const NodeRef rows = cast(reshape(in_memory, {items, 1, each, 1}, x->dtype), DType::float32);
  const std::vector<NodeRef> range = apply(formula<OpenRange>(), extremes_of(rows), DType::float32);
  Dims shape = Dims::filled(x->rank(), 1);
  shape[0] = items;
  const auto ends = [&](const Dims& seen) {
    return std::vector{with_axes(range[0], {0, -1}, seen), with_axes(range[1], {0, -1}, seen)};
  };
  const std::vector<NodeRef> line = apply(formula<LevelSize>(), ends(shape), DType::float32);
  const NodeRef levels = apply_with(formula<LevelInRange>(), x,
                                    {ends(shape)[0], line[0], line[1], line[2]}, DType::uint8)[0];
  std::vector<NodeRef> results = ends({items});
  results.insert(results.begin(), ordered_like(levels, *x));
  return results;
}

NodeRef build_dequantize_min_max(const Call& call) {
  const NodeRef& x = batch(call, std::array{DType::uint8});
  if (!call["min"] || !call["max"]) fail("min and max are required");
  return ordered_like(apply_with(formula<ValueInRange>(), x,
                                 {along(call, "min", *x, 0, 0), along(call, "max", *x, 0, 0)},
                                 float_result(call))[0],
                      *x);
}

const Operator& quantize() {
  static const nn::QuantizeOptions defaults;
  static const Operator op{
      "nn.quantize",
      "Computes `round(x / scale) + zero_point`, half to even and saturated, as ONNX does.\n\n"
      "`scale` and `zero_point` each have one value, or one for each position along `axis`.",
      {{"x", Kind::tensor},
       {"scale", Kind::array},
       Parameter{"zero_point", Kind::array}.optional({}).positional(),
       Parameter{"axis", Kind::integer}.optional(defaults.axis),
       Parameter{"dtype", Kind::choice, kDTypeNames}.optional(defaults.dtype)},
      build_quantize};
  return op;
}

const Operator& dequantize() {
  static const nn::DequantizeOptions defaults;
  static const Operator op{
      "nn.dequantize",
      "Computes `(x - zero_point) * scale`, as ONNX does.\n\n"
      "`scale` and `zero_point` each have one value, or one for each position along `axis`.",
      {{"x", Kind::tensor},
       {"scale", Kind::array},
       Parameter{"zero_point", Kind::array}.optional({}).positional(),
       Parameter{"axis", Kind::integer}.optional(defaults.axis),
       Parameter{"dtype", Kind::choice, kDTypeNames}.optional(defaults.dtype)},
      build_dequantize};
  return op;
}

const Operator& quantize_min_max() {
  static const Operator op{
      "nn.quantize_min_max",
      "Divides the range of each item along axis 0 into 256 levels. Returns (uint8, min, max).\n\n"
      "An item whose elements are all equal has the range 0 to 1.",
      {{"x", Kind::tensor}},
      build_quantize_min_max};
  return op;
}

const Operator& dequantize_min_max() {
  static const Operator op{
      "nn.dequantize_min_max",
      "Computes `min + x * (max - min) / 255`, with one range or one for each item along axis 0.",
      {{"x", Kind::tensor},
       {"min", Kind::array},
       {"max", Kind::array},
       Parameter{"dtype", Kind::choice, kDTypeNames}.optional(nn::DequantizeMinMaxOptions().dtype)},
      build_dequantize_min_max};
  return op;
}

const std::array kListings{Listing(quantize), Listing(dequantize), Listing(quantize_min_max),
                           Listing(dequantize_min_max)};

}  // namespace
}  // namespace ops::layers::levels

Tensor nn::quantize(const Tensor& x, const QuantizeOptions& options, const Tensor& out) {
  return invoke(ops::layers::levels::quantize(),
                {x, options.scale, options.zero_point, options.axis, options.dtype}, out);
}

Tensor nn::dequantize(const Tensor& x, const DequantizeOptions& options, const Tensor& out) {
  return invoke(ops::layers::levels::dequantize(),
                {x, options.scale, options.zero_point, options.axis, options.dtype}, out);
}

nn::MinMaxQuantized nn::quantize_min_max(const Tensor& x, const MinMaxQuantized& out) {
  const auto results = invoke_tuple(ops::layers::levels::quantize_min_max(), {x},
                                    std::array{out.values, out.min, out.max});
  return {results[0], results[1], results[2]};
}

Tensor nn::dequantize_min_max(const Tensor& x, const Values& min, const Values& max,
                              const DequantizeMinMaxOptions& options, const Tensor& out) {
  return invoke(ops::layers::levels::dequantize_min_max(), {x, min, max, options.dtype}, out);
}

}  // namespace foveal
