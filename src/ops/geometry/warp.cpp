// warp_affine, warp_perspective, rotate and remap.
#include "foveal/warp.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "gpu/kernels/warp/matrices.h"
#include "ops/arguments.hpp"
#include "ops/border.hpp"
#include "ops/geometry/sources.hpp"
#include "ops/geometry/warping.hpp"

namespace foveal {
namespace ops::warp {
namespace {

using warping::kIdentity;
using warping::kMatrixWords;
using warping::Matrix;
using warping::Positions;

constexpr std::array<std::string_view, 3> kSamplings{"nearest", "linear", "cubic"};

Images source_of(const Call& call) { return sampled_source(call, warping::kMaxSourceSide); }

warping::Sampler sampler_of(const Call& call, const Images& x, Positions positions) {
  warping::Sampler how{positions, 1 << call.choice<int>("interpolation"),
                       call.choice<Border>("border"), border_value(call, *x.node())};
  const DType type = x.node()->dtype;
  if (how.taps == 1 || !is_float(type)) return how;
  // Kernels skip the blend where every tap is the constant, so blending must not change it.
  const std::uint32_t sign = type == DType::float16 ? 0x8000 : 0x80000000;
  const std::uint32_t infinity = type == DType::float16 ? 0x7c00 : 0x7f800000;
  for (std::uint32_t& bits : how.value) {
    if ((bits & ~sign) == infinity)
      fail("value is infinite as {}, which cannot be blended; use NaN, or 'nearest'", type);
    if (bits == sign) bits = 0;
  }
  return how;
}

NodeRef warp(const Images& x, const warping::Sampler& how, const std::vector<NodeRef>& tables,
             std::vector<Dims> shapes, bool list) {
  return x.restore(apply_fusing(std::make_shared<warping::Warp>(how), {x.node()}, tables,
                                {x.node()->dtype, std::move(shapes), list}));
}

/// At `width` and `height`. The result is a list unless they give one size for all.
NodeRef warp_to_size(const Call& call, const Images& x, const warping::Sampler& how,
                     const std::vector<NodeRef>& tables) {
  const Node& source = *x.node();
  const std::array sides{lengths_of(call, "height", source), lengths_of(call, "width", source)};
  const bool list = source.list && (sides[0].size() != 1 || sides[1].size() != 1);
  std::vector<Dims> shapes = list ? source.shapes : std::vector{source.shape()};
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    for (const int axis : {1, 2}) {
      if (!sides[axis - 1].empty()) shapes[i][axis] = item(sides[axis - 1], i);
    }
  }
  return warp(x, how, tables, std::move(shapes), list);
}

/// How many arrays of shape `one` a parameter holds: one, or along a leading axis, any number.
std::int64_t count_of(const Call& call, std::string_view name, const Dims& one) {
  const Dims shape = call[name].shape();
  const int extra = shape.size() - one.size();
  if ((extra != 0 && extra != 1) || !std::equal(one.begin(), one.end(), shape.begin() + extra)) {
    fail("{} must have the shape {}, or a leading axis with one for each image, got {}", name, one,
         shape);
  }
  return extra == 0 ? 1 : shape[0];
}

void check_count(const Call& call, std::string_view name, std::int64_t count, const Images& x) {
  const std::int64_t images = x.node()->shape()[0];
  if (count != 1 && count != images)
    fail("there must be one {}, or one for each of {} images, got {}", name, images, count);
  if (count > kMaxKernelBatch && !call[name].node)
    fail("at most {} images can each have a {} from the host; put it on the device",
         kMaxKernelBatch, name);
}

/// `x` as (images, height, width, 1). Its axis k, unless its length is 1, becomes axis `first + k`.
NodeRef as_table(const NodeRef& x, int first, std::int64_t images, std::int64_t height,
                 std::int64_t width) {
  ViewOp map = identity_view(x->rank());
  for (int k = 0; k < x->rank(); ++k) map.axes[k].follows = x->shape()[k] == 1 ? -1 : first + k;
  return view(x, std::move(map), {{images, height, width, 1}});
}

/// The warp by matrices or angles that are on the device.
NodeRef warp_by_tensor(const Call& call, const Images& x, Positions positions,
                       std::string_view name, int form, std::int64_t count) {
  const NodeRef& given = call[name].node;
  require_type(fmt::format("the type of a device {}", name), given->dtype,
               std::array{DType::float32, DType::float64});
  if (given->list) fail("{} must be one array, got a list; stack it", name);
  const int rows = positions == Positions::perspective ? 3 : 2;
  NodeRef table = form == FORM_ANGLE ? as_table(given, 0, count, 1, 1)
                                     : as_table(given, 3 - given->rank(), count, rows, 3);
  if (form != FORM_INVERSE || given->dtype != DType::float32) {
    table = apply_pattern(std::make_shared<warping::Matrices>(form, rows, call.live_slot()), {},
                          {table}, {{DType::float32, {{count, 3, 3, 1}}}})[0];
  }
  table = as_table(table, 0, x.node()->shape()[0], table->shape()[1], 3);
  return warp_to_size(call, x, sampler_of(call, x, positions), {table});
}

NodeRef warp_by_numbers(const Call& call, const Images& x, Positions positions,
                        std::int64_t count) {
  warping::Sampler how = sampler_of(call, x, positions);
  how.matrices = count;
  how.live_slot = call.live_slot();
  return warp_to_size(call, x, how, {});
}

void append_matrix(int form, const Matrix& given, const double* pivot, LiveWords& words) {
  std::array<float, kMatrixWords> matrix;
  dialect::source_matrix(form, given.data(), pivot, matrix.data());
  for (const float entry : matrix) {
    if (!std::isfinite(entry))
      fail("the matrix from output to source must be finite in float32, got an entry {}", entry);
    words.push_back(std::bit_cast<std::uint32_t>(entry));
  }
}

const std::vector<double>& finite_numbers(const Call& call, std::string_view name) {
  const std::vector<double>& numbers = call[name].numbers;
  for (const double number : numbers) {
    if (!std::isfinite(number)) fail("{} must be finite, got {}", name, number);
  }
  return numbers;
}

int form_of(const Call& call) { return call.flag("inverse") ? FORM_INVERSE : FORM_FORWARD; }

template <int kRows>
LiveWords matrix_words(const Call& call) {
  constexpr std::size_t kEntries = std::size_t{3} * kRows;
  const std::vector<double>& numbers = finite_numbers(call, "matrix");
  const int form = form_of(call);
  LiveWords words;
  words.reserve(numbers.size() / kEntries * kMatrixWords);
  for (std::size_t first = 0; first < numbers.size(); first += kEntries) {
    Matrix given = kIdentity;
    std::copy_n(&numbers[first], kEntries, given.begin());
    if (warping::is_singular(given)) {
      fail("matrix must be invertible, but {} is singular",
           numbers.size() == kEntries ? "it" : fmt::format("that of image {}", first / kEntries));
    }
    append_matrix(form, given, nullptr, words);
  }
  return words;
}

template <int kRows>
NodeRef build_warp(const Call& call) {
  const Images x = source_of(call);
  const Positions positions = kRows == 2 ? Positions::affine : Positions::perspective;
  const std::int64_t count = count_of(call, "matrix", {kRows, 3});
  check_count(call, "matrix", count, x);
  return call["matrix"].node ? warp_by_tensor(call, x, positions, "matrix", form_of(call), count)
                             : warp_by_numbers(call, x, positions, count);
}

LiveWords rotation_words(const Call& call) {
  const std::vector<double>& angles = finite_numbers(call, "angle");
  const std::array pairs{&finite_numbers(call, "center"), &finite_numbers(call, "shift")};
  const auto pivot_of = [&](std::size_t image) {
    std::array<double, warping::kPivotNumbers> pivot{};
    for (std::size_t i = 0; i < pivot.size(); ++i) {
      const std::vector<double>& pair = *pairs[i / 2];
      if (!pair.empty()) pivot[i] = pair[(2 * image + i % 2) % pair.size()];
    }
    return pivot;
  };
  LiveWords words;
  if (angles.empty()) {
    const auto pivot = std::bit_cast<std::array<std::uint32_t, 8>>(pivot_of(0));
    return {pivot.begin(), pivot.end()};
  }
  const std::size_t count = std::max({angles.size(), pairs[0]->size() / 2, pairs[1]->size() / 2});
  words.reserve(count * kMatrixWords);
  for (std::size_t image = 0; image < count; ++image) {
    Matrix given = kIdentity;
    given[0] = item(angles, image);
    append_matrix(FORM_ANGLE, given, pivot_of(image).data(), words);
  }
  return words;
}

NodeRef build_rotate(const Call& call) {
  const Images x = source_of(call);
  const bool on_device = call["angle"].node != nullptr;
  std::int64_t count = count_of(call, "angle", {});
  check_count(call, "angle", count, x);
  for (const std::string_view name : {"center", "shift"}) {
    if (!call[name]) continue;
    if (call[name].node) fail("{} must be numbers from the host; or use warp_affine", name);
    const std::int64_t pairs = count_of(call, name, {2});
    check_count(call, name, pairs, x);
    if (pairs != 1 && on_device)
      fail("with an angle on the device, all images share one {}; or use warp_affine", name);
    count = pairs == 1 ? count : pairs;
  }
  return on_device ? warp_by_tensor(call, x, Positions::affine, "angle", FORM_ANGLE, count)
                   : warp_by_numbers(call, x, Positions::affine, count);
}

/// As (N, H, W, 1).
NodeRef map_of(const Call& call, std::string_view name, const Images& x) {
  const NodeRef& map = call.tensor(name);
  require_type(fmt::format("the type of {}", name), map->dtype, std::array{DType::float32});
  const int rank = map->rank();
  if (rank < 2 || rank > 4 || (rank == 4 && map->longest(3) != 1))
    fail("{} must be (H, W), (N, H, W) or a list of (H, W), got {}", name, describe(*map));
  const int first = rank == 2 ? 1 : 0;
  for (const Dims& shape : map->shapes) {
    const auto [least, most] = std::minmax({shape[1 - first], shape[2 - first]});
    if (least < 1 || most > kMaxImageSide)
      fail("each side of {} must be 1 to {}, got {}", name, kMaxImageSide, describe(*map));
  }
  const std::int64_t images = x.node()->shape()[0];
  const Dims& shape = map->shape();
  check_count(call, name, rank == 2 ? 1 : shape[0], x);
  if (!map->list) return as_table(map, first, images, shape[1 - first], shape[2 - first]);
  if (!x.node()->list || shape[0] != images)
    fail("a list as {} needs a list of as many images as x, got {}", name, describe(*x.node()));
  return map;
}

NodeRef build_remap(const Call& call) {
  const Images x = source_of(call);
  const NodeRef map_x = map_of(call, "map_x", x);
  const NodeRef map_y = map_of(call, "map_y", x);
  if (map_x->shapes != map_y->shapes) {
    fail("map_x and map_y must have one size, got {} and {}", describe(*call.tensor("map_x")),
         describe(*call.tensor("map_y")));
  }
  std::vector<Dims> shapes = map_x->shapes;
  for (Dims& shape : shapes) shape[3] = x.channels();
  return warp(x, sampler_of(call, x, Positions::maps), {map_x, map_y}, std::move(shapes),
              map_x->list);
}

std::vector<Parameter> with_sampling(std::vector<Parameter> parameters, bool sized,
                                     bool invertible = false) {
  static const WarpOptions defaults;
  if (sized) {
    parameters.push_back(Parameter{"width", Kind::array}.optional({}));
    parameters.push_back(Parameter{"height", Kind::array}.optional({}));
  }
  parameters.push_back(
      Parameter{"interpolation", Kind::choice, kSamplings}.optional(defaults.interpolation));
  parameters.push_back(Parameter{"border", Kind::choice, kBorders}.optional(defaults.border));
  parameters.push_back(Parameter{"value", Kind::values}.optional(defaults.value));
  if (invertible) parameters.push_back(Parameter{"inverse", Kind::flag}.optional(defaults.inverse));
  return parameters;
}

std::vector<Parameter> matrix_parameters() {
  return with_sampling({{"x", Kind::tensor}, Parameter{"matrix", Kind::array}.live()}, true, true);
}

const Operator& affine() {
  static const Operator op{
      "warp_affine",
      "Moves pixels by an affine matrix, as OpenCV's warpAffine does.\n\n"
      "`matrix` is (2, 3), or (N, 2, 3) with one per image, on the host or the device. It takes "
      "source positions to the output or, with `inverse`, output positions to the source. The "
      "size is the source's by default.",
      matrix_parameters(), build_warp<2>, matrix_words<2>};
  return op;
}

const Operator& perspective() {
  static const Operator op{
      "warp_perspective",
      "Moves pixels by a homography, as OpenCV's warpPerspective does.\n\n"
      "`matrix` is (3, 3), or (N, 3, 3) with one per image, on the host or the device. It takes "
      "source positions to the output or, with `inverse`, output positions to the source. The "
      "size is the source's by default.",
      matrix_parameters(), build_warp<3>, matrix_words<3>};
  return op;
}

const Operator& rotate() {
  static const Operator op{
      "rotate",
      "Turns counter-clockwise by `angle` degrees about `center`, and then shifts.\n\n"
      "`center` and `shift` are (x, y), by default (0, 0); the middle of an image is "
      "((width - 1) / 2, (height - 1) / 2). Each of the three may be given per image.",
      with_sampling({{"x", Kind::tensor},
                     Parameter{"angle", Kind::array}.live(),
                     Parameter{"center", Kind::array}.optional({}).live(),
                     Parameter{"shift", Kind::array}.optional({}).live()},
                    true),
      build_rotate, rotation_words};
  return op;
}

const Operator& remap() {
  static const Operator op{
      "remap",
      "Samples `x` at the positions in two maps, as OpenCV's remap does.\n\n"
      "The maps are float32 and have the output's size: (H, W) for all images, or (N, H, W) or "
      "lists with one per image. A position that is not finite reads the border.",
      with_sampling({{"x", Kind::tensor}, {"map_x", Kind::tensor}, {"map_y", Kind::tensor}}, false),
      build_remap};
  return op;
}

const Listing kAffine(affine);
const Listing kPerspective(perspective);
const Listing kRotate(rotate);
const Listing kRemap(remap);

Tensor by_matrix(const Operator& op, const Tensor& x, const Values& matrix, const WarpOptions& how,
                 const Tensor& out) {
  return invoke(
      op, {x, matrix, how.width, how.height, how.interpolation, how.border, how.value, how.inverse},
      out);
}

}  // namespace
}  // namespace ops::warp

bool warping::is_singular(const Matrix& m) {
  double terms = 0;
  for (int i = 0; i < 3; ++i) {
    const int next = (i + 1) % 3;
    const int last = (i + 2) % 3;
    terms +=
        std::abs(m[i] * m[3 + next] * m[6 + last]) + std::abs(m[i] * m[3 + last] * m[6 + next]);
  }
  return std::abs(dialect::determinant(m.data())) <= 0x1p-50 * terms;
}

Tensor warp_affine(const Tensor& x, const Values& matrix, const WarpOptions& options,
                   const Tensor& out) {
  return ops::warp::by_matrix(ops::warp::affine(), x, matrix, options, out);
}

Tensor warp_perspective(const Tensor& x, const Values& matrix, const WarpOptions& options,
                        const Tensor& out) {
  return ops::warp::by_matrix(ops::warp::perspective(), x, matrix, options, out);
}

Tensor rotate(const Tensor& x, const Values& angle, const RotateOptions& options,
              const Tensor& out) {
  return invoke(ops::warp::rotate(),
                {x, angle, options.center, options.shift, options.width, options.height,
                 options.interpolation, options.border, options.value},
                out);
}

Tensor remap(const Tensor& x, const Tensor& map_x, const Tensor& map_y, const RemapOptions& options,
             const Tensor& out) {
  return invoke(ops::warp::remap(),
                {x, map_x, map_y, options.interpolation, options.border, options.value}, out);
}

}  // namespace foveal
