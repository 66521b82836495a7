// im2col and reshape_weights, whose product is a convolution.
#include "ops/moves.hpp"
#include "ops/nn/layers.hpp"

namespace foveal {
namespace ops::layers::columns {
namespace {

/// (N, rows, columns, C * h * w), with `last` after each window if there is one.
NodeRef unfold(const NodeRef& x, const Window& taps, double outside, const NodeRef& last) {
  const std::int64_t channels = x->shape()[1];
  const std::int64_t rows = channels * taps.y.count;
  const std::int64_t width = 2L * kMaxWindowSide + taps.x.source;
  if (rows > volume::kMaxLength / taps.x.count || rows * width >= 1L << 31) {
    fail("{} channels of {}x{} windows are too many for shape {}; pass the channels in parts",
         channels, taps.x.count, taps.y.count, x->shape());
  }
  std::vector sources{x, constant(outside, DType::float32)};
  if (last) sources.push_back(last);
  const Dims shape{x->shape()[0], taps.y.result, taps.x.result,
                   rows * taps.x.count + (last ? 1 : 0)};
  return volume::apply(volume::Unfold{taps.y, taps.x, static_cast<int>(channels)},
                       std::move(sources), x->dtype, shape);
}

NodeRef build_im2col(const Call& call) {
  const NodeRef& x = planes(call, "x", kExactTypes);
  const Window taps = window(call, *x, pair(call, "size", 1, kMaxWindowSide), kMaxWindowSide);
  const NodeRef one = call.flag("bias") ? constant(1, DType::float32) : nullptr;
  const NodeRef windows = unfold(x, taps, number(call, "value"), one);
  const Dims& shape = windows->shape();
  return reshape(windows, {shape[0], shape[1] * shape[2], shape[3]}, x->dtype);
}

NodeRef build_reshape_weights(const Call& call) {
  NodeRef filters = planes(call, "weights", kExactTypes);
  const Dims own = filters->shape();
  std::int64_t length = own[1] * own[2] * own[3];
  if (call["bias"] || call["bias"].axes) {
    if (!is_float(filters->dtype))
      fail("a bias row is only for float weights, got {}; add the bias later", filters->dtype);
    const auto whole = [&](int axis) {
      const auto side = static_cast<int>(own[axis]);
      return dialect::Taps{side, 1, side, 1, 1, 0};
    };
    filters = unfold(filters, {whole(2), whole(3)}, 0, along(call, "bias", *filters, 0, 0));
    ++length;
  }
  const NodeRef turned =
      moves::apply(moves::Turn{}, {reshape(filters, {1, own[0], length, 1}, filters->dtype)},
                   {{1, length, own[0], 1}});
  return with_axes(turned, {-1, 0, 1, -1}, {length, own[0]});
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
