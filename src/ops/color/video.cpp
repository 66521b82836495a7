#include "ops/color/video.hpp"

#include <array>
#include <cmath>

#include "core/arithmetic.hpp"
#include "ops/formula.hpp"

namespace foveal::ops {
namespace video {
namespace {

constexpr int kBits = 20;

struct YuvToRgb {
  static constexpr std::string_view kName = "yuv_to_rgb";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kBytesOnly = true;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Int, 3> apply(Int y, Int u, Int v, Int black, Int y_gain, Int v_red,
                                          Int u_green, Int v_green, Int u_blue) {
    const Int luma = max(y - black, 0) * y_gain + (1 << (kBits - 1));
    const Int blue = u - 128;
    const Int red = v - 128;
    return {(luma + red * v_red) >> kBits, (luma + blue * u_green + red * v_green) >> kBits,
            (luma + blue * u_blue) >> kBits};
  }
};

/// YuvToRgb's parameters.
std::array<double, 6> coefficients(Matrix matrix, Range range) {
  // OpenCV's, which come from constants of three decimals.
  if (matrix == Matrix::bt601 && range == Range::limited) {
    return {16, 1220542, 1673527, -409993, -852492, 2116026};
  }
  constexpr std::array<std::array<double, 2>, 3> kLuma{
      {{0.299, 0.114}, {0.2126, 0.0722}, {0.2627, 0.0593}}};
  const auto [red, blue] = kLuma[static_cast<int>(matrix)];
  const double green = 1 - red - blue;
  const bool limited = range == Range::limited;
  const auto fixed = [](double value) { return std::round(std::ldexp(value, kBits)); };
  const double v_red = 2 * (1 - red) * (limited ? 255.0 / 224 : 1);
  const double u_blue = 2 * (1 - blue) * (limited ? 255.0 / 224 : 1);
  return {limited ? 16.0 : 0.0,          fixed(limited ? 255.0 / 219 : 1), fixed(v_red),
          fixed(-u_blue * blue / green), fixed(-v_red * red / green),      fixed(u_blue)};
}

/// Each chroma sample serves 2x2 pixels.
ViewOp doubled() {
  ViewOp map = identity_view(4);
  map.axes[1].shift = 1;
  map.axes[2].shift = 1;
  map.axes[3].follows = -1;
  return map;
}

std::vector<NodeRef> split_frames(const NodeRef& frames) {
  std::vector<Dims> shapes = frames->shapes;
  for (Dims& shape : shapes) {
    if (shape[1] % 3 != 0 || shape[2] % 2 != 0) {
      fail(
          "an NV12 frame in one image has H * 3 / 2 rows, with H and W even, got {} rows of {}; "
          "pass odd sizes as Planes(y, uv)",
          shape[1], shape[2]);
    }
    shape[1] = shape[1] / 3 * 2;
  }
  std::vector<NodeRef> planes{view(frames, identity_view(4), shapes)};
  for (const int component : {0, 1}) {
    ViewOp map = doubled();
    map.axes[2].step = 2;
    map.starts.clear();
    for (const Dims& shape : shapes) map.starts.push_back({0, shape[1], component, 0});
    planes.push_back(view(frames, std::move(map), shapes));
  }
  return planes;
}

std::vector<NodeRef> pair_planes(const NodeRef& luma, const NodeRef& given) {
  require_type("the type of the uv plane", given->dtype, std::array{DType::uint8});
  const NodeRef chroma = Images("the uv plane", given).node();
  // Decoders hand out chroma as rows of bytes just as often as in pairs.
  const std::int64_t channels = chroma->shape()[3];
  bool fits = channels <= 2 && chroma->list == luma->list && chroma->shape()[0] == luma->shape()[0];
  for (std::size_t i = 0; fits && i < luma->shapes.size(); ++i) {
    const Dims& shape = luma->shapes[i];
    fits = chroma->shapes[i][1] == divide_up(shape[1], 2) &&
           chroma->shapes[i][2] * channels == round_up(shape[2], 2);
  }
  if (!fits) {
    const Dims& shape = luma->shape();
    fail(
        "the uv plane must be (H / 2, W / 2, 2), rounded up, for each y plane: ({}, {}, 2) for {} "
        "of {}x{}, got {}",
        divide_up(shape[1], 2), divide_up(shape[2], 2), shape[0], shape[2], shape[1],
        describe(*given));
  }
  std::vector<NodeRef> planes{luma};
  for (const int component : {0, 1}) {
    ViewOp map = doubled();
    map.axes[2].step = channels == 2 ? 1 : 2;
    map.starts[0][channels == 2 ? 3 : 2] = component;
    planes.push_back(view(chroma, std::move(map), luma->shapes));
  }
  return planes;
}

}  // namespace
}  // namespace video

std::vector<NodeRef> nv12_planes(const Images& frames, const NodeRef& chroma) {
  require_type("the type of an NV12 frame", frames.node()->dtype, std::array{DType::uint8});
  return chroma ? video::pair_planes(frames.node(), chroma) : video::split_frames(frames.node());
}

std::vector<NodeRef> yuv_to_rgb(std::vector<NodeRef> planes, Matrix matrix, Range range) {
  for (const double number : video::coefficients(matrix, range)) {
    planes.push_back(constant(number, DType::int32));
  }
  return apply(formula<video::YuvToRgb>(), planes, DType::uint8);
}

}  // namespace foveal::ops
