// im2col and reshape_weights, whose product is a convolution.
#include "ops/moves.hpp"
#include "ops/nn/layers.hpp"

namespace foveal {
namespace ops::layers::columns {
namespace {

struct BiasRow {
  static constexpr std::string_view kName = "bias_row";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float weight, Int is_last, Float bias) {
    return select(is_last == 0, weight, bias);
  }
};

NodeRef build_im2col(const Call& call) {
  const NodeRef& x = planes(call, "x", kExactTypes);
  const Window taps = window(call, *x, pair(call, "size", 1, kMaxWindowSide), kMaxWindowSide);
  const std::int64_t channels = x->shape()[1];
  const std::int64_t rows = channels * taps.y.count;
  const std::int64_t width = 2L * kMaxWindowSide + taps.x.source;
  if (rows > volume::kMaxLength / taps.x.count || rows * width >= 1L << 31) {
    fail("{} channels of {}x{} windows are too many for shape {}; pass the channels in parts",
         channels, taps.x.count, taps.y.count, x->shape());
  }
  std::vector sources{x, constant(number(call, "value"), DType::float32)};
  if (call.flag("bias")) sources.push_back(constant(1, DType::float32));
  const Dims shape{x->shape()[0], taps.y.result, taps.x.result,
                   rows * taps.x.count + (call.flag("bias") ? 1 : 0)};
  const NodeRef windows = volume::apply(volume::Unfold{taps.y, taps.x, static_cast<int>(channels)},
                                        std::move(sources), x->dtype, shape);
  return reshape(windows, {shape[0], shape[1] * shape[2], shape[3]}, x->dtype);
}

NodeRef with_bias_row(const NodeRef& matrix, const NodeRef& bias) {
  const auto rows = static_cast<int>(matrix->shape()[0]);
  const auto columns = static_cast<int>(matrix->shape()[1]);
  const volume::Stretch extend{
      {rows, rows + 1, 0, 0, 0, 1, 0}, {columns, columns, 0, 0, 0, 1, 0}, false, 1};
  const NodeRef longer = volume::apply(
      extend, {with_axes(matrix, {2, 3}, {1, 1, rows, columns}), constant(0, DType::float32)},
      matrix->dtype, {1, 1, rows + 1, columns});
  std::vector<double> is_last(rows + 1);
  is_last.back() = 1;
  return apply_with(formula<BiasRow>(), with_axes(longer, {-1, -1, 0, 1}, {rows + 1, columns}),
                    {constant_array(is_last, {rows + 1, 1}, DType::int32), bias}, matrix->dtype)[0];
}

NodeRef build_reshape_weights(const Call& call) {
  const NodeRef& filters = planes(call, "weights", kExactTypes);
  const Dims& own = filters->shape();
  const std::int64_t length = own[1] * own[2] * own[3];
  if (std::max(own[0], length) >= volume::kMaxLength)
    fail("there must be fewer than 2^24 filters, and weights in each, got shape {}", own);
  const NodeRef turned =
      moves::apply(moves::Turn{}, {reshape(filters, {1, own[0], length, 1}, filters->dtype)},
                   {{1, length, own[0], 1}});
  NodeRef matrix = with_axes(turned, {-1, 0, 1, -1}, {length, own[0]});
  if (!call["bias"] && !call["bias"].axes) return matrix;
  if (!is_float(filters->dtype))
    fail("a bias row is only for float weights, got {}; add the bias later", filters->dtype);
  const NodeRef bias = along(call, "bias", *filters, 0, 0);
  return with_bias_row(matrix,
                       bias->rank() == 0 ? bias : with_axes(bias, {0, -1, -1, -1}, {own[0]}));
}

const Operator& im2col() {
  static const nn::Im2colOptions defaults;
  static const Operator op{
      "nn.im2col",
      "Each window of `size` as a row of (N, windows, C * h * w).\n\n"
      "With `bias`, each row ends with a 1. Times the result of `reshape_weights`, this is the "
      "convolution. Pairs are (x, y), and `padding`, which holds `value`, may be (top, bottom, "
      "left, right).",
      {{"x", Kind::tensor},
       {"size", Kind::values},
       Parameter{"stride", Kind::values}.optional(defaults.stride),
       Parameter{"padding", Kind::values}.optional(defaults.padding),
       Parameter{"dilation", Kind::values}.optional(defaults.dilation),
       Parameter{"bias", Kind::flag}.optional(defaults.bias),
       Parameter{"value", Kind::values}.optional(defaults.value)},
      build_im2col};
  return op;
}

const Operator& reshape_weights() {
  static const Operator op{
      "nn.reshape_weights",
      "Each filter of (filters, C, h, w) as a column, with its `bias` in one more row.",
      {{"weights", Kind::tensor}, Parameter{"bias", Kind::array}.optional({}).positional()},
      build_reshape_weights};
  return op;
}

const std::array kListings{Listing(im2col), Listing(reshape_weights)};

}  // namespace
}  // namespace ops::layers::columns

Tensor nn::im2col(const Tensor& x, const Values& size, const Im2colOptions& options,
                  const Tensor& out) {
  return invoke(
      ops::layers::columns::im2col(),
      {x, size, options.stride, options.padding, options.dilation, options.bias, options.value},
      out);
}

Tensor nn::reshape_weights(const Tensor& weights, const Values& bias, const Tensor& out) {
  return invoke(ops::layers::columns::reshape_weights(), {weights, bias}, out);
}

}  // namespace foveal
