// Correlation with the caller's own weights.
#include <algorithm>
#include <cmath>

#include "foveal/filters.hpp"
#include "ops/elementwise/operands.hpp"
#include "ops/filters/windows.hpp"

namespace foveal {
namespace ops::filters {

Filter weighted(const Node& x, const Window& window, std::vector<float> weights, bool separable,
                DType result, double scale, double delta) {
  Filter filter{Filter::Kind::weighted, x.dtype, result, window, {}, std::move(weights), separable};
  if (!separable && !filter.has_tables() && std::min(window.width, window.height) == 1) {
    filter.separable = true;
    filter.weights.insert(window.height == 1 ? filter.weights.end() : filter.weights.begin(), 1);
  }
  if (scale != 1 || delta != 0) {
    filter.finish = {stencil::Finish::Kind::scaled, static_cast<float>(scale),
                     static_cast<float>(delta)};
  }
  const auto is_whole = [](float weight) {
    return weight == std::floor(weight) && std::abs(weight) < 0x1p16;
  };
  if (x.dtype == DType::uint8 && !filter.has_tables() &&
      std::ranges::all_of(filter.weights, is_whole)) {
    filter.exact = {0, 255};
    // Within this range float32 is exact too, so a back end may take whichever is faster.
    if (std::max(-sum_range(filter).low, sum_range(filter).high) >= 0x1p24) filter.exact.reset();
  }
  return filter;
}

namespace {

std::vector<float> host_weights(const Given& kernel, std::string_view name) {
  std::vector<float> weights(kernel.numbers.begin(), kernel.numbers.end());
  for (const float weight : weights) {
    if (!std::isfinite(weight)) fail("the weights of {} must be finite, got {}", name, weight);
  }
  return weights;
}

/// The weights as a table for each image of `x`.
NodeRef table_of(const NodeRef& kernel, std::string_view name, const Node& x) {
  require_type(fmt::format("the type of {}", name), kernel->dtype, kNumberTypes);
  const std::int64_t count = kernel->shape().product();
  const NodeRef packed = reshape(cast(kernel, DType::float32), {1, 1, count, 1}, DType::float32);
  return broadcast(packed, {InputOp{}, {}, DType::float32, {{x.shape()[0], 1, count, 1}}});
}

int side_of(std::int64_t length, std::string_view name, const Dims& shape) {
  if (length < 1 || length > stencil::kMaxWindow) {
    fail("each side of {} must be 1 to {}, got the shape {}", name, stencil::kMaxWindow,
         to_string(shape));
  }
  return static_cast<int>(length);
}

NodeRef correlate(const Call& call, std::initializer_list<std::string_view> kernels,
                  std::array<int, 2> size) {
  const Images x = images_of(call);
  const Node& images = *x.node();
  std::vector<float> weights;
  std::vector<NodeRef> tables;
  for (const std::string_view name : kernels) {
    if (call[name].node) tables.push_back(table_of(call[name].node, name, images));
    std::ranges::copy(host_weights(call[name], name), std::back_inserter(weights));
  }
  if (!tables.empty() && !weights.empty())
    fail("kernel_x and kernel_y must both be on the host, or both on the device");
  const Filter filter =
      weighted(images, window_of(call, images, size, call["anchor"]), std::move(weights),
               kernels.size() == 2, result_type(call, images.dtype), 1, real(call, "delta"));
  return x.restore(stencil::apply(filter, x.node(), tables));
}

NodeRef build_filter2d(const Call& call) {
  const Dims shape = call["kernel"].shape();
  if (shape.size() != 2) {
    fail("kernel must have rows and columns, got the shape {}; a single row is [[a, b, c]]",
         to_string(shape));
  }
  return correlate(call, {"kernel"},
                   {side_of(shape[1], "kernel", shape), side_of(shape[0], "kernel", shape)});
}

NodeRef build_sep_filter2d(const Call& call) {
  const auto length = [&](std::string_view name) {
    const Dims shape = call[name].shape();
    if (shape.size() > 2 || (shape.size() == 2 && std::min(shape[0], shape[1]) > 1)) {
      fail("{} must be one row or one column, got the shape {}", name, to_string(shape));
    }
    return side_of(shape.product(), name, shape);
  };
  return correlate(call, {"kernel_x", "kernel_y"}, {length("kernel_x"), length("kernel_y")});
}

std::vector<Parameter> with_filter_options(std::vector<Parameter> parameters) {
  const FilterOptions defaults;
  parameters.insert(parameters.end(),
                    {Parameter{"anchor", Kind::array}.optional({}),
                     Parameter{"delta", Kind::values}.optional(defaults.delta), dtype_parameter()});
  return with_border(std::move(parameters), defaults.border);
}

const Operator& filter2d_definition() {
  static const Operator op{
      "filter2d",
      "Correlates with a kernel, as OpenCV's `filter2D` does: the kernel is not mirrored.\n\n"
      "`kernel` has up to 255 rows and columns, on the host or on the device of `x`. `anchor` is "
      "(x, y) in it, and `delta` is added to each sum.",
      with_filter_options({{"x", Kind::tensor}, {"kernel", Kind::array}}), build_filter2d};
  return op;
}

const Operator& sep_filter2d_definition() {
  static const Operator op{
      "sep_filter2d",
      "Correlates each row with `kernel_x` and each column with `kernel_y`, as OpenCV's "
      "`sepFilter2D` does.\n\nEach has up to 255 weights, on the host or on the device of `x`.",
      with_filter_options(
          {{"x", Kind::tensor}, {"kernel_x", Kind::array}, {"kernel_y", Kind::array}}),
      build_sep_filter2d};
  return op;
}

const std::array kCorrelations{Listing(filter2d_definition), Listing(sep_filter2d_definition)};

}  // namespace
}  // namespace ops::filters

Tensor filter2d(const Tensor& x, const Values& kernel, const FilterOptions& options,
                const Tensor& out) {
  return invoke(
      ops::filters::filter2d_definition(),
      {x, kernel, options.anchor, options.delta, options.dtype, options.border, options.value},
      out);
}

Tensor sep_filter2d(const Tensor& x, const Values& kernel_x, const Values& kernel_y,
                    const FilterOptions& options, const Tensor& out) {
  return invoke(ops::filters::sep_filter2d_definition(),
                {x, kernel_x, kernel_y, options.anchor, options.delta, options.dtype,
                 options.border, options.value},
                out);
}

}  // namespace foveal
