// Sobel, Scharr and Laplacian.
#include <algorithm>

#include "foveal/filters.hpp"
#include "ops/elementwise/operands.hpp"
#include "ops/filters/windows.hpp"

namespace foveal {
namespace ops::filters {

std::vector<float> sobel_taps(int size, int order) {
  std::vector<double> taps{1};
  for (int i = 1; i < size; ++i) {
    // Smoothing adds each tap to its neighbour, and a derivative takes their difference.
    const double sign = i < size - order ? 1 : -1;
    taps.push_back(0);
    for (int k = i; k >= 0; --k) taps[k] = sign * taps[k] + (k > 0 ? taps[k - 1] : 0);
  }
  return {taps.begin(), taps.end()};
}

namespace {

constexpr int kMaxAperture = 31;

int aperture_of(const Call& call) {
  const std::int64_t size = call.integer("size");
  if (size < 1 || size > kMaxAperture || size % 2 == 0)
    fail("size must be odd, from 1 to {}, got {}", kMaxAperture, size);
  return static_cast<int>(size);
}

NodeRef differentiate(const Call& call, std::array<int, 2> size, std::vector<float> weights,
                      bool separable) {
  const Images x = images_of(call);
  const Node& images = *x.node();
  const DType result =
      result_type(call, images.dtype == DType::uint8 ? DType::int16 : DType::float32);
  const Filter filter = weighted(images, window_of(call, images, size), std::move(weights),
                                 separable, result, real(call, "scale"), real(call, "delta"));
  return x.restore(stencil::apply(filter, x.node()));
}

NodeRef build_sobel(const Call& call) {
  const int aperture = aperture_of(call);
  const std::array orders{call.integer("dx"), call.integer("dy")};
  const int most = std::max(aperture, 3) - 1;
  if (std::ranges::min(orders) < 0 || std::ranges::max(orders) < 1 ||
      std::ranges::max(orders) > most) {
    fail("dx and dy must be 0 to {} for size {}, and not both 0, got {} and {}", most, aperture,
         orders[0], orders[1]);
  }
  std::array<int, 2> size{};
  std::vector<float> weights;
  for (int axis = 0; axis < 2; ++axis) {
    size[axis] = aperture == 1 && orders[axis] > 0 ? 3 : aperture;
    std::ranges::copy(sobel_taps(size[axis], static_cast<int>(orders[axis])),
                      std::back_inserter(weights));
  }
  return differentiate(call, size, std::move(weights), true);
}

NodeRef build_scharr(const Call& call) {
  const std::int64_t dx = call.integer("dx");
  const std::int64_t dy = call.integer("dy");
  if (dx * dy != 0 || dx + dy != 1) fail("(dx, dy) must be (1, 0) or (0, 1), got ({}, {})", dx, dy);
  return differentiate(
      call, {3, 3},
      dx == 1 ? std::vector<float>{-1, 0, 1, 3, 10, 3} : std::vector<float>{3, 10, 3, -1, 0, 1},
      true);
}

NodeRef build_laplacian(const Call& call) {
  const int aperture = aperture_of(call);
  const int size = std::max(aperture, 3);
  const std::vector<float> second = sobel_taps(size, 2);
  const std::vector<float> smooth =
      aperture == 1 ? std::vector<float>{0, 1, 0} : sobel_taps(size, 0);
  std::vector<float> weights;
  for (int y = 0; y < size; ++y) {
    for (int x = 0; x < size; ++x) weights.push_back(second[x] * smooth[y] + smooth[x] * second[y]);
  }
  return differentiate(call, {size, size}, std::move(weights), false);
}

std::vector<Parameter> with_derivative_options(std::vector<Parameter> parameters) {
  const DerivativeOptions defaults;
  parameters.insert(parameters.end(),
                    {Parameter{"scale", Kind::values}.optional(defaults.scale),
                     Parameter{"delta", Kind::values}.optional(defaults.delta), dtype_parameter()});
  return with_border(std::move(parameters), defaults.border);
}

constexpr int kSobelSize = 3;
constexpr int kLaplacianSize = 1;

const Operator& sobel_definition() {
  static const Operator op{
      "sobel",
      "The derivative of order `dx` across and `dy` down, as OpenCV's `Sobel` gives it.\n\nThe "
      "result is "
      "signed: int16 for uint8, and otherwise float32. `size` is odd, up to 31.",
      with_derivative_options({{"x", Kind::tensor},
                               {"dx", Kind::integer},
                               {"dy", Kind::integer},
                               Parameter{"size", Kind::integer}.optional(kSobelSize).positional()}),
      build_sobel};
  return op;
}

const Operator& scharr_definition() {
  static const Operator op{
      "scharr",
      "The first derivative across (1, 0) or down (0, 1), as OpenCV's `Scharr` gives it.\n\nThe "
      "result is "
      "signed: int16 for uint8, and otherwise float32.",
      with_derivative_options({{"x", Kind::tensor}, {"dx", Kind::integer}, {"dy", Kind::integer}}),
      build_scharr};
  return op;
}

const Operator& laplacian_definition() {
  static const Operator op{
      "laplacian",
      "The sum of both second derivatives, as OpenCV's `Laplacian` gives it.\n\nThe result is "
      "signed: int16 for uint8, and otherwise float32. `size` is odd, up to 31.",
      with_derivative_options(
          {{"x", Kind::tensor},
           Parameter{"size", Kind::integer}.optional(kLaplacianSize).positional()}),
      build_laplacian};
  return op;
}

const std::array kDerivatives{Listing(sobel_definition), Listing(scharr_definition),
                              Listing(laplacian_definition)};

}  // namespace
}  // namespace ops::filters

Tensor sobel(const Tensor& x, Number dx, Number dy, const DerivativeOptions& options,
             const Tensor& out) {
  return invoke(ops::filters::sobel_definition(),
                {x, dx, dy, options.size.value_or(ops::filters::kSobelSize), options.scale,
                 options.delta, options.dtype, options.border, options.value},
                out);
}

Tensor scharr(const Tensor& x, Number dx, Number dy, const DerivativeOptions& options,
              const Tensor& out) {
  if (options.size) fail("scharr: its window is always 3x3, so it takes no size");
  return invoke(
      ops::filters::scharr_definition(),
      {x, dx, dy, options.scale, options.delta, options.dtype, options.border, options.value}, out);
}

Tensor laplacian(const Tensor& x, const DerivativeOptions& options, const Tensor& out) {
  return invoke(ops::filters::laplacian_definition(),
                {x, options.size.value_or(ops::filters::kLaplacianSize), options.scale,
                 options.delta, options.dtype, options.border, options.value},
                out);
}

}  // namespace foveal
