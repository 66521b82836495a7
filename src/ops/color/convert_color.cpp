#include <array>

#include "foveal/color.hpp"
#include "ops/arguments.hpp"
#include "ops/color/video.hpp"
#include "ops/formula.hpp"

namespace foveal {
namespace ops::convert_color {
namespace {

constexpr std::array<std::string_view, 6> kColors{"gray", "rgb", "bgr", "rgba", "bgra", "nv12"};
constexpr std::array<int, 6> kChannels{1, 3, 3, 4, 4, 1};
constexpr std::array<std::string_view, 3> kMatrices{"bt601", "bt709", "bt2020"};
constexpr std::array<std::string_view, 2> kRanges{"limited", "full"};

struct GrayFromInts {
  static constexpr std::string_view kName = "gray_from_ints";
  static constexpr int kPixelInputs = 3;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int red, Int green, Int blue) {
    return (red * 9798 + green * 19235 + blue * 3735 + (1 << 14)) >> 15;
  }
};

struct GrayFromFloats {
  static constexpr std::string_view kName = "gray_from_floats";
  static constexpr int kPixelInputs = 3;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float red, Float green, Float blue) {
    return fma(red, 0.299F, fma(green, 0.587F, blue * 0.114F));
  }
};

int channels_of(Color color) { return kChannels[static_cast<int>(color)]; }
bool is_reversed(Color color) { return color == Color::bgr || color == Color::bgra; }

/// Red, green, blue and, if the source has it, alpha.
std::vector<NodeRef> decode(const Call& call, const Images& x, Color source) {
  if (source == Color::nv12) {
    if (!call["matrix"]) {
      fail(
          "nv12 needs a matrix, as a wrong guess shifts every colour: bt709 for most HD video, "
          "bt601 for OpenCV's pixels, or bt2020");
    }
    return yuv_to_rgb(nv12_planes(x, call["uv"].node), call.choice<Matrix>("matrix"),
                      call.choice<Range>("range"));
  }
  if (call["uv"] || call["matrix"] || call.choice<Range>("range") != Range::limited) {
    fail("Planes, matrix and range are for video formats, but the source is {}",
         call.choice_name("source"));
  }
  if (source == Color::gray) return {x.node(), x.node(), x.node()};
  std::vector<NodeRef> planes;
  planes.reserve(x.channels());
  for (int c = 0; c < x.channels(); ++c) planes.push_back(channel(x.node(), c));
  if (is_reversed(source)) std::swap(planes[0], planes[2]);
  return planes;
}

NodeRef encode(std::vector<NodeRef> planes, Color target, DType dtype) {
  if (target == Color::gray) {
    planes.resize(3);
    return apply(is_float(dtype) ? formula<GrayFromFloats>() : formula<GrayFromInts>(), planes,
                 dtype)[0];
  }
  if (std::ssize(planes) < channels_of(target)) {
    planes.push_back(fill(is_float(dtype) ? 1 : (1 << 8 * size_of(dtype)) - 1, dtype));
  }
  planes.resize(channels_of(target));
  if (is_reversed(target)) std::swap(planes[0], planes[2]);
  return merge(std::move(planes), dtype);
}

NodeRef build(const Call& call) {
  const auto source = call.choice<Color>("source");
  const auto target = call.choice<Color>("target");
  const NodeRef& given = call.tensor("x");
  const Images x("x", given);
  require_type("the type of x", given->dtype,
               std::array{DType::uint8, DType::uint16, DType::float16, DType::float32});
  if (x.channels() != channels_of(source)) {
    fail("a {} image has {} channel{}, but x is {}", call.choice_name("source"),
         channels_of(source), channels_of(source) == 1 ? "" : "s", describe(*given));
  }
  if (target == Color::nv12) fail("target must be gray, rgb, bgr, rgba or bgra, got nv12");
  // As in OpenCV, a video frame's gray is its luma.
  if (source == Color::nv12 && target == Color::gray) {
    return x.restore(nv12_planes(x, call["uv"].node)[0], true);
  }
  const std::vector<NodeRef> planes = decode(call, x, source);
  if (source == Color::gray && target == Color::gray) return x.restore(x.node(), true);
  return x.restore(encode(planes, target, given->dtype), true);
}

const Operator& definition() {
  static const ColorOptions defaults;
  static const Operator op{
      "convert_color",
      "Converts between colour formats, with OpenCV's pixels.\n\n"
      "An NV12 frame is one (H * 3 / 2, W) image, a batch (N, H * 3 / 2, W, 1) or Planes(y, uv), "
      "and needs `matrix`; 'bt601' with the limited range is OpenCV's. Its gray is the y plane as "
      "it is. A new alpha channel is opaque.",
      {{"x", Kind::planes},
       {"uv", Kind::chroma},
       {"source", Kind::choice, kColors},
       {"target", Kind::choice, kColors},
       Parameter{"matrix", Kind::choice, kMatrices}.optional(defaults.matrix),
       Parameter{"range", Kind::choice, kRanges}.optional(defaults.range)},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::convert_color

Tensor convert_color(const Planes& x, Color source, Color target, const ColorOptions& options,
                     const Tensor& out) {
  return invoke(ops::convert_color::definition(),
                {x.y, x.uv, source, target, options.matrix, options.range}, out);
}

Tensor convert_color(const Tensor& x, Color source, Color target, const ColorOptions& options,
                     const Tensor& out) {
  return convert_color(Planes{x, {}}, source, target, options, out);
}

}  // namespace foveal
