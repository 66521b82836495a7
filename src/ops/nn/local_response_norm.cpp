#include "ops/math.hpp"
#include "ops/nn/layers.hpp"

namespace foveal {
namespace ops::layers::response {
namespace {

constexpr std::array<std::string_view, 3> kRegions{"channels", "row", "square"};

struct Square {
  static constexpr std::string_view kName = "square";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x) {
    return x * x;
  }
};

/// For the two usual powers of a normal `d`, within 3 ulp at a third of the cost of a general one.
/// The bits give a root within 4%, and a minimax fit of (1 - error)^-beta corrects it.
template <bool kHalf>
struct UsualResponse {
  static constexpr std::string_view kName = kHalf ? "response_half" : "response_three_quarters";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kWideOnly = true;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x, Float sum, Float alpha, Float kappa) {
    const Float d = fma(sum, alpha, kappa);
    Float power = 0.0F;
    if constexpr (kHalf) {
      const Float root = bits_float(0x5f374000 - (float_bits(d) >> 1));
      const Float error = fma(d * root, math::negated(root), 1.0F);
      power =
          root * math::polynomial(error, 1.0F, 0.49999833F, 0.37499768F, 0.31394237F, 0.2749564F);
    } else {
      const Float root = bits_float(0x4f580000 - (float_bits(d) >> 2));
      const Float square = root * root;
      const Float error = fma(d * square, math::negated(square), 1.0F);
      power = square * root *
              math::polynomial(error, 1.0F, 0.75000006F, 0.6561946F, 0.60149133F, 0.57534057F,
                               0.54768497F);
    }
    return x * select(d == math::kInfinity, 0.0F, power);
  }
};

struct Response {
  static constexpr std::string_view kName = "response";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kWideOnly = true;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x, Float sum, Float alpha, Float kappa, Float minus_beta) {
    return x * math::exponential(minus_beta * math::logarithm(fma(sum, alpha, kappa)));
  }
};

/// The sums of the squares in each plane's windows of `size`.
NodeRef sum_squares(const NodeRef& x, Pair size) {
  const auto taps = [&](int axis, int count) {
    const auto length = static_cast<int>(x->shape()[axis]);
    return dialect::Taps{length, length, count, 1, 1, count / 2};
  };
  return volume::apply(volume::Slide{taps(2, size.y), taps(3, size.x), true},
                       {apply(formula<Square>(), {x}, DType::float32)[0],
                        constant(1, DType::float32), constant(0, DType::float32)},
                       DType::float32, x->shape());
}

NodeRef sum_squares(const NodeRef& x, nn::Region region, int size) {
  if (region != nn::Region::channels)
    return sum_squares(x, {size, region == nn::Region::square ? size : 1});
  // Channels become the columns or the rows of planes, whichever keeps the memory's order.
  if (x->order != Order::packed)
    return permute(sum_squares(permute(x, {0, 2, 3, 1}), {size, 1}), {0, 3, 1, 2});
  return permute(sum_squares(permute(x, {0, 2, 1, 3}), {1, size}), {0, 2, 1, 3});
}

NodeRef build(const Call& call) {
  const NodeRef& x = planes(call, "x", kFloatTypes);
  const auto region = call.choice<nn::Region>("region");
  const std::int64_t size = call.integer("size");
  if (size < 1 || size > kMaxWindowSide || size % 2 == 0)
    fail("size must be odd and 1 to {}, got {}", kMaxWindowSide - 1, size);
  double alpha = number(call, "alpha");
  const double beta = number(call, "beta");
  const double kappa = number(call, "kappa");
  if (alpha < 0 || kappa < 0 || !(beta > 0)) {
    fail("alpha and kappa must not be negative, and beta must be positive, got {}, {} and {}",
         alpha, kappa, beta);
  }
  if (call.flag("scaled"))
    alpha /= static_cast<double>(region == nn::Region::square ? size * size : size);

  std::vector inputs{x, sum_squares(x, region, static_cast<int>(size)),
                     constant(alpha, DType::float32), constant(kappa, DType::float32)};
  const bool usual = (beta == 0.5 || beta == 0.75) && kappa >= 0x1p-100;
  if (!usual) inputs.push_back(constant(-beta, DType::float32));
  const Formula& response = !usual        ? formula<Response>()
                            : beta == 0.5 ? formula<UsualResponse<true>>()
                                          : formula<UsualResponse<false>>();
  return ordered_like(apply(response, inputs, x->dtype)[0], *x);
}

const Operator& definition() {
  static const nn::LocalResponseNormOptions defaults;
  static const Operator op{
      "nn.local_response_norm",
      "Computes `x / (kappa + alpha * sum)**beta`, with the sum of the squares in a window.\n\n"
      "The window has `size` channels, `size` elements of a row, or `size` by `size`, and zeros "
      "outside. If `scaled`, `alpha` is divided by its number of elements. PyTorch and ONNX "
      "default "
      "to `beta=0.75`.",
      {{"x", Kind::tensor},
       Parameter{"size", Kind::integer}.optional(defaults.size).positional(),
       Parameter{"region", Kind::choice, kRegions}.optional(defaults.region),
       Parameter{"alpha", Kind::values}.optional(defaults.alpha),
       Parameter{"beta", Kind::values}.optional(defaults.beta),
       Parameter{"kappa", Kind::values}.optional(defaults.kappa),
       Parameter{"scaled", Kind::flag}.optional(defaults.scaled)},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::layers::response

Tensor nn::local_response_norm(const Tensor& x, const LocalResponseNormOptions& options,
                               const Tensor& out) {
  return invoke(
      ops::layers::response::definition(),
      {x, options.size, options.region, options.alpha, options.beta, options.kappa, options.scaled},
      out);
}

}  // namespace foveal
