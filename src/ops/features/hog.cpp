#include "ops/features/hog.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

#include "core/arithmetic.hpp"
#include "foveal/border.hpp"
#include "ops/math.hpp"

namespace foveal {
namespace ops::features {
namespace {

constexpr std::array<std::string_view, 3> kBlockNorms{"l2_hys", "l2", "l1"};
constexpr int kMaxBlockSide = 64;
constexpr int kMaxWindowSide = 1024;

/// The gradient from a pixel's four neighbours in one channel, if it is longer than (dx, dy).
template <bool kGamma>
struct LongerGradient {
  static constexpr std::string_view kName = kGamma ? "longer_root_gradient" : "longer_gradient";
  static constexpr int kPixelInputs = 6;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Float, 2> apply(Float left, Float right, Float above, Float below,
                                            Float dx, Float dy) {
    const Float across = kGamma ? sqrt(right) - sqrt(left) : right - left;
    const Float down = kGamma ? sqrt(below) - sqrt(above) : below - above;
    const auto longer = dx * dx + dy * dy < across * across + down * down;
    return {select(longer, across, dx), select(longer, down, dy)};
  }
};

/// A gradient's length, and the place of its direction among `bins`, of which a turn has
/// `per_turn`.
struct GradientVote {
  static constexpr std::string_view kName = "gradient_vote";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kNumbersOnly = true;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Float, 2> apply(Float dx, Float dy, Float per_turn, Float bins) {
    const Float x = math::absolute(dx);
    const Float y = math::absolute(dy);
    const Float ratio = select(x < y, x, y) / (select(x < y, y, x) + 1e-16F);
    // Models were trained on the angles of OpenCV's fit, which is 0.01 degrees from the true ones.
    constexpr float kTurn = 2 * std::numbers::pi;
    const Float octant =
        ratio * math::polynomial(ratio * ratio, 0.99978784F / kTurn, -0.3258084F / kTurn,
                                 0.15557865F / kTurn, -0.044326555F / kTurn);
    const Float acute = select(x < y, 0.25F - octant, octant);
    const Float upper = select(dx < 0.0F, 0.5F - acute, acute);
    const Float place = fma(select(dy < 0.0F, 1.0F - upper, upper), per_turn, -0.5F);
    const Float positive = select(place < 0.0F, place + bins, place);
    return {sqrt(fma(dx, dx, dy * dy)), select(positive < bins, positive, positive - bins)};
  }
};

/// A pixel's share in a cell, along one axis of a block.
float cell_weight(std::int64_t pixel, int cell, std::int64_t cell_side, std::int64_t block_side,
                  double sigma) {
  const double from_cell = (pixel + 0.5) / cell_side - 0.5 - cell;
  const double from_centre = (pixel - block_side * 0.5) / sigma;
  return static_cast<float>(std::max(1 - std::abs(from_cell), 0.0) *
                            std::exp(-0.5 * from_centre * from_centre));
}

void require_multiple(std::string_view name, Extent size, std::string_view unit_name, Extent unit) {
  if (size.width >= 0 && size.height >= 0 && size.width % unit.width == 0 &&
      size.height % unit.height == 0)
    return;
  fail("{} must be a multiple of {}, got {}x{} and {}x{}", name, unit_name, size.width, size.height,
       unit.width, unit.height);
}

}  // namespace

std::vector<Parameter> hog_parameters() {
  static const HogOptions defaults;
  const auto numbers = [](std::string_view name, const Argument& fallback) {
    return Parameter{name, Kind::values}.optional(fallback);
  };
  return {numbers("win_size", defaults.win_size),
          numbers("block_size", defaults.block_size),
          numbers("block_stride", defaults.block_stride),
          numbers("cell_size", defaults.cell_size),
          numbers("win_stride", defaults.win_stride),
          numbers("padding", defaults.padding),
          Parameter{"bins", Kind::integer}.optional(defaults.bins),
          Parameter{"signed_gradient", Kind::flag}.optional(defaults.signed_gradient),
          Parameter{"gamma_correction", Kind::flag}.optional(defaults.gamma_correction),
          numbers("win_sigma", {}),
          Parameter{"block_norm", Kind::choice, kBlockNorms}.optional(defaults.block_norm),
          numbers("l2_hys_threshold", Number(defaults.l2_hys_threshold))};
}

std::vector<Argument> hog_arguments(const HogOptions& options) {
  return {options.win_size,
          options.block_size,
          options.block_stride,
          options.cell_size,
          options.win_stride,
          options.padding,
          options.bins,
          options.signed_gradient,
          options.gamma_correction,
          options.win_sigma ? Argument(Number(*options.win_sigma)) : Argument(),
          options.block_norm,
          Number(options.l2_hys_threshold)};
}

Hog::Hog(const Call& call)
    : window(size_in(call, "win_size", 1, kMaxWindowSide, {64, 128})),
      signed_(call.flag("signed_gradient")),
      gamma_(call.flag("gamma_correction")) {
  const Extent block = size_in(call, "block_size", 1, kMaxBlockSide, {16, 16});
  const Extent cell = size_in(call, "cell_size", 1, kMaxBlockSide, {8, 8});
  const Extent block_stride = size_in(call, "block_stride", 1, kMaxWindowSide, {8, 8});
  stride = size_in(call, "win_stride", 1, kMaxWindowSide, cell);
  const Extent spread{window.width - block.width, window.height - block.height};
  require_multiple("block_size", block, "cell_size", cell);
  require_multiple("win_size less block_size", spread, "block_stride", block_stride);
  // Windows share their blocks, which lie on the coarsest grid that has them all.
  const Extent step{std::gcd(stride.width, block_stride.width),
                    std::gcd(stride.height, block_stride.height)};
  padding = size_in(call, "padding", 0, kMaxWindowSide);
  padding = {round_up(padding.width, step.width), round_up(padding.height, step.height)};

  const auto narrow = [](std::int64_t number) { return static_cast<int>(number); };
  const dialect::VoteParameters how = votes_.how = {
      integer_in(call, "bins", 1, 255),
      narrow(block.width / cell.width),
      narrow(block.height / cell.height),
      narrow(block.width),
      narrow(block.height),
      narrow(step.width),
      narrow(step.height),
      static_cast<int>(call.choice<BlockNorm>("block_norm")),
      dialect::float_bits(static_cast<float>(number_in(call, "l2_hys_threshold", 0, 1))),
      0};
  const int most_slots = std::min(MAX_TALLY_SLOTS, MAX_TALLIES / (how.block_width + 1));
  if (tally_slots(how) > most_slots || block_length(how) > MAX_BLOCK_LENGTH) {
    fail(
        "a block has at most {} numbers, and at this width (bins + 1) times its cells down is at "
        "most {}, got {} and {}; use fewer bins or cells",
        MAX_BLOCK_LENGTH, most_slots, block_length(how), tally_slots(how));
  }
  windows = {block_length(how),
             narrow(spread.width / block_stride.width + 1),
             narrow(spread.height / block_stride.height + 1),
             narrow(block_stride.width / step.width),
             narrow(block_stride.height / step.height),
             narrow(stride.width / step.width),
             narrow(stride.height / step.height),
             0,
             0,
             0};
  if (length() > kMaxImageSide)
    fail("a descriptor has at most {} numbers, got {}", kMaxImageSide, length());

  const double sigma = call["win_sigma"] ? number_in(call, "win_sigma", 0.1, 1e30)
                                         : (block.width + block.height) / 8.0;
  for (int i = 0; i < how.block_height * how.cells_down; ++i) {
    votes_.weights.push_back(
        cell_weight(i / how.cells_down, i % how.cells_down, cell.height, block.height, sigma));
  }
  for (int i = 0; i < how.block_width * how.cells_across; ++i) {
    votes_.weights.push_back(
        cell_weight(i % how.block_width, i / how.block_width, cell.width, block.width, sigma));
  }
}

Images Hog::images(const Call& call) const {
  Images x = checked_images(call, "x", std::array{DType::uint8});
  if (x.channels() != 1 && x.channels() != 3) {
    fail("x must have 1 or 3 channels, got {}", describe(*call.tensor("x")));
  }
  for (const Dims& shape : x.node()->shapes) {
    if (shape[2] + 2 * padding.width < window.width ||
        shape[1] + 2 * padding.height < window.height) {
      fail("win_size must fit in x with its padding, got {}x{} and {}x{}", window.width,
           window.height, shape[2], shape[1]);
    }
    const Extent count = windows_in(shape[2], shape[1]);
    if (count.width * count.height > kMaxRows)
      fail("an image has at most 2^30 windows; use a longer win_stride");
  }
  return x;
}

Extent Hog::windows_in(std::int64_t width, std::int64_t height) const {
  return {(width + 2 * padding.width - window.width) / stride.width + 1,
          (height + 2 * padding.height - window.height) / stride.height + 1};
}

NodeRef Hog::blocks(const NodeRef& images, bool planar) const {
  const NodeRef padded = apply_operator("pad", {{"x", images},
                                                {"top", padding.height + 1},
                                                {"bottom", padding.height + 1},
                                                {"left", padding.width + 1},
                                                {"right", padding.width + 1},
                                                {"border", Border::reflect101}})[0];
  Node inner = *padded;
  for (Dims& shape : inner.shapes) shape = {shape[0], shape[1] - 2, shape[2] - 2, shape[3]};
  const std::array around{shifted(padded, 0, 1, inner), shifted(padded, 2, 1, inner),
                          shifted(padded, 1, 0, inner), shifted(padded, 1, 2, inner)};
  std::vector<NodeRef> gradient(2, constant(0, DType::float32));
  for (int c = 0; c < images->shape()[3]; ++c) {
    gradient = apply(gamma_ ? formula<LongerGradient<true>>() : formula<LongerGradient<false>>(),
                     {channel(around[0], c), channel(around[1], c), channel(around[2], c),
                      channel(around[3], c), gradient[0], gradient[1]},
                     DType::float32);
  }
  const auto votes = std::make_shared<Votes>(votes_);
  dialect::VoteParameters& how = votes->how;
  how.planar = planar ? 1 : 0;
  gradient.push_back(constant(signed_ ? how.bins : 2 * how.bins, DType::float32));
  gradient.push_back(constant(how.bins, DType::float32));
  PatternResult result = image_result(inner, DType::float32);
  for (Dims& shape : result.shapes) {
    shape[1] = (shape[1] - how.block_height) / how.step_y + 1;
    shape[2] = ((shape[2] - how.block_width) / how.step_x + 1) * windows.length + SPARE_NUMBERS;
  }
  return apply_pattern(votes, apply(formula<GradientVote>(), gradient, DType::float32), {},
                       {result})[0];
}

namespace hog_descriptors {
namespace {

NodeRef build(const Call& call) {
  const Hog hog(call);
  const Images x = hog.images(call);
  const auto gather = std::make_shared<BlockWindows>();
  gather->how = hog.windows;
  PatternResult result = image_result(*x.node(), DType::float32);
  for (Dims& shape : result.shapes) {
    const Extent count = hog.windows_in(shape[2], shape[1]);
    shape = {shape[0], count.width * count.height, hog.length(), 1};
    gather->how.capacity = std::max(gather->how.capacity, static_cast<int>(shape[1]));
  }
  const NodeRef blocks = hog.blocks(x.node(), false);
  const NodeRef rows = apply_pattern(gather, {blocks}, {blocks}, {result})[0];
  if (rows->list || call.tensor("x")->rank() < 4) return x.restore(rows, true);
  const Dims& shape = rows->shape();
  ViewOp map = identity_view(4);
  map.axes[3].follows = -1;
  return view(rows, std::move(map), {{shape[0], shape[1], shape[2]}});
}

const Operator& definition() {
  static const Operator op = [] {
    std::vector<Parameter> parameters = hog_parameters();
    parameters.insert(parameters.begin(), {"x", Kind::tensor});
    return Operator{
        "hog_descriptors",
        "A histogram of oriented gradients for each window, as OpenCV's HOGDescriptor.\n\n"
        "Sizes are one number or (width, height). The defaults are those of OpenCV's "
        "people detector: `win_size` is (64, 128), and `win_stride` is `cell_size`.",
        parameters, build};
  }();
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace hog_descriptors
}  // namespace ops::features

Tensor hog_descriptors(const Tensor& x, const HogOptions& options, const Tensor& out) {
  std::vector<Argument> arguments = ops::features::hog_arguments(options);
  arguments.insert(arguments.begin(), x);
  return invoke(ops::features::hog_descriptors::definition(), arguments, out);
}

}  // namespace foveal
