#include <array>

#include "foveal/color.hpp"
#include "ops/arguments.hpp"
#include "ops/color/spaces.hpp"
#include "ops/color/video.hpp"
#include "ops/moves.hpp"

namespace foveal {
namespace ops::convert_color {
namespace {

constexpr std::array<std::string_view, 22> kColors{
    "gray", "rgb",   "bgr",        "rgba",       "bgra",       "hsv",       "hls",  "lab",
    "xyz",  "ycrcb", "yuv",        "nv12",       "nv21",       "p010",      "i420", "yuv444",
    "yuyv", "uyvy",  "bayer_rggb", "bayer_grbg", "bayer_gbrg", "bayer_bggr"};
constexpr std::array<std::string_view, 3> kMatrices{"bt601", "bt709", "bt2020"};
constexpr std::array<std::string_view, 2> kRanges{"limited", "full"};

bool is_reversed(Color color) { return color == Color::bgr || color == Color::bgra; }

bool is_bayer(Color color) { return color >= Color::bayer_rggb; }

int channels_of(Color color) {
  if (color == Color::rgba || color == Color::bgra) return 4;
  if (color == Color::yuyv || color == Color::uyvy) return 2;
  return color == Color::gray || color >= Color::nv12 ? 1 : 3;
}

void check_type(const Call& call, std::string_view parameter, DType dtype) {
  const auto color = call.choice<Color>(parameter);
  const auto require = [&](std::initializer_list<DType> types) {
    require_type(fmt::format("for {}, the type of x", call.choice_name(parameter)), dtype, types);
  };
  if (is_bayer(color)) return require({DType::uint8, DType::uint16});
  if (color == Color::p010) return require({DType::uint16});
  if (is_video(color)) return require({DType::uint8});
  if (color == Color::hsv || color == Color::hls || color == Color::lab) {
    return require({DType::uint8, DType::float16, DType::float32});
  }
  require({DType::uint8, DType::uint16, DType::float16, DType::float32});
}

Coding coding_of(const Call& call, std::string_view parameter) {
  if (!call["matrix"]) {
    fail(
        "{} needs a matrix, as a wrong guess shifts every colour: bt709 for most HD video, "
        "bt601 for OpenCV's pixels, or bt2020",
        call.choice_name(parameter));
  }
  return {call.choice<Matrix>("matrix"), call.choice<Range>("range")};
}

Channels frame_of(const Call& call) {
  return video_planes({call.tensor("x"), call["uv"].node, call["v"].node},
                      call.choice<Color>("source"), call.choice_name("source"));
}

/// `target` is rgb, bgr, rgba or bgra.
NodeRef demosaic(const NodeRef& x, Color source, Color target) {
  std::vector<Dims> shapes = x->shapes;
  for (Dims& shape : shapes) {
    if (shape[1] < 3 || shape[2] < 3)
      fail("a Bayer image is at least 3x3, got {}x{}", shape[2], shape[1]);
    shape[3] = channels_of(target);
  }
  // The formats are in the order of red's place in a cell, and blue is opposite.
  const int red = static_cast<int>(source) - static_cast<int>(Color::bayer_rggb);
  const int first = is_reversed(target) ? 3 - red : red;
  return moves::apply(moves::Mosaic{first % 2, first / 2}, {x}, std::move(shapes));
}

/// Red, green, blue and, if the source has it, alpha.
Channels decode(const Call& call, const Images& x, Color source) {
  if (is_video(source)) return yuv_to_rgb(frame_of(call), coding_of(call, "source"));
  if (source == Color::gray) return {x.node(), x.node(), x.node()};
  Channels planes;
  const NodeRef pixels = is_bayer(source) ? demosaic(x.node(), source, Color::rgb) : x.node();
  planes.reserve(pixels->shape()[3]);
  for (int c = 0; c < pixels->shape()[3]; ++c) planes.push_back(channel(pixels, c));
  if (is_reversed(source)) std::swap(planes[0], planes[2]);
  if (source == Color::hsv || source == Color::hls) return hue_to_rgb(planes, source);
  if (source == Color::lab) return lab_to_rgb(planes);
  return source >= Color::xyz && source <= Color::yuv ? linear_to_rgb(planes, source) : planes;
}

NodeRef encode(const Call& call, Channels planes, Color target) {
  const DType dtype = planes[0]->dtype;
  if (std::ssize(planes) < channels_of(target)) {
    planes.push_back(fill(is_float(dtype) ? 1 : (1 << 8 * size_of(dtype)) - 1, dtype));
  }
  planes.resize(std::max(channels_of(target), 3));
  if (target == Color::gray) return rgb_to_gray(planes);
  if (is_video(target)) {
    return pack_frame(rgb_to_yuv(planes, target, coding_of(call, "target")), target,
                      call.choice_name("target"));
  }
  if (is_reversed(target)) std::swap(planes[0], planes[2]);
  if (target == Color::hsv || target == Color::hls) planes = rgb_to_hue(planes, target);
  if (target == Color::lab) planes = rgb_to_lab(planes);
  if (target >= Color::xyz) planes = rgb_to_linear(planes, target);
  return merge(std::move(planes), dtype);
}

NodeRef build(const Call& call) {
  const auto source = call.choice<Color>("source");
  const auto target = call.choice<Color>("target");
  const NodeRef& given = call.tensor("x");
  const Images x("x", given);
  check_type(call, "source", given->dtype);
  check_type(call, "target", given->dtype);
  if (x.channels() != channels_of(source)) {
    fail("a {} image has {} channel{}, but x is {}", call.choice_name("source"),
         channels_of(source), channels_of(source) == 1 ? "" : "s", describe(*given));
  }
  if (is_bayer(target) || (is_video(source) && is_video(target))) {
    fail(
        "{} cannot become {}: a Bayer format is only a source, and one side at most is a video "
        "format",
        call.choice_name("source"), call.choice_name("target"));
  }
  const bool coded = call["matrix"] || call.choice<Range>("range") != Range::limited;
  if (!is_video(source) && (call["uv"] || call["v"] || (coded && !is_video(target)))) {
    fail("Planes, matrix and range are for video formats, but the source is {}",
         call.choice_name("source"));
  }
  // As in OpenCV, a video frame's gray is its luma.
  if (is_video(source) && target == Color::gray) return x.restore(frame_of(call)[0], true);
  if (source == target) return x.restore(x.node(), true);
  if (is_bayer(source) && target >= Color::rgb && target <= Color::bgra) {
    return x.restore(demosaic(x.node(), source, target));
  }
  return x.restore(encode(call, decode(call, x, source), target), true);
}

const Operator& definition() {
  static const ColorOptions defaults;
  static const Operator op{
      "convert_color",
      "Converts between colour formats, with OpenCV's pixels.\n\n"
      "A 4:2:0 frame is one (H * 3 / 2, W) image, a batch (N, H * 3 / 2, W, 1), Planes(y, uv) or "
      "Planes(y, u, v). Video formats need `matrix`; 'bt601' with the limited range is OpenCV's. "
      "A frame's gray is the y plane as it is. A new alpha channel is opaque.",
      {{"x", Kind::planes},
       {"uv", Kind::chroma},
       {"v", Kind::chroma},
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
                {x.y, x.uv, x.v, source, target, options.matrix, options.range}, out);
}

Tensor convert_color(const Tensor& x, Color source, Color target, const ColorOptions& options,
                     const Tensor& out) {
  return convert_color(Planes{x, {}}, source, target, options, out);
}

}  // namespace foveal
