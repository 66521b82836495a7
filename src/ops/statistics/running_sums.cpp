#include <cstdint>

#include "core/arithmetic.hpp"
#include "foveal/statistics.hpp"
#include "ops/statistics/measured.hpp"
#include "plan/scan.hpp"

namespace foveal {
namespace ops::running_sums {
namespace {

/// int32 if no sum of `terms` elements of `type` can pass it.
DType default_type(DType type, std::int64_t terms, bool squares) {
  if (squares || is_float(type)) return DType::float64;
  const std::int64_t largest =
      type == DType::boolean ? 1 : (std::int64_t{1} << 8 * size_of(type)) - 1;
  return terms * largest <= INT32_MAX ? DType::int32 : DType::int64;
}

template <bool kAcross, bool kSquares>
NodeRef build(const Call& call) {
  const Measured x(call);
  x.require_pixels();
  const Node& images = *x.node();
  const DType dtype = call["dtype"]
                          ? call.choice<DType>("dtype")
                          : default_type(call.tensor("x")->dtype,
                                         kAcross ? x.most_pixels() : images.longest(1), kSquares);
  require_type("dtype", dtype,
               std::array{DType::int32, DType::int64, DType::float32, DType::float64});
  const bool in_floats = is_float(images.dtype) || (kSquares && images.dtype == DType::int32);
  if (in_floats && !is_float(dtype)) {
    fail("dtype must be float32 or float64 for x of {}, got {}", call.tensor("x")->dtype, dtype);
  }
  const auto pattern = std::make_shared<Scan>();
  pattern->type = images.dtype;
  pattern->sums = in_floats ? DType::float64 : dtype == DType::int32 ? dtype : DType::int64;
  pattern->across = kAcross;
  pattern->squares = kSquares;

  std::vector<PatternResult> results{
      {dtype, {}, images.list}, {DType::int64, {}, images.list}, {DType::int64, {}, images.list}};
  for (const Dims& shape : images.shapes) {
    const auto add = [&](int k, std::int64_t height, std::int64_t width) {
      results[k].shapes.push_back({shape[0], height, width, shape[3]});
    };
    add(0, shape[1] + kAcross, shape[2] + kAcross);
    const std::int64_t tiles = divide_up(shape[2], Scan::tile_width(x.channels()));
    add(1, divide_up(shape[1], Scan::kBandRows), tiles * Scan::tile_width(x.channels()));
    add(2, kAcross ? tiles + tiles / 8 + 1 : 0, shape[1]);
  }
  return x.images().restore(apply_pattern(pattern, {x.node()}, {}, results)[0]);
}

std::vector<Parameter> parameters() {
  return {{"x", Kind::tensor}, Parameter{"dtype", Kind::choice, kDTypeNames}.optional({})};
}

const Operator& integral() {
  static const Operator op{
      "integral",
      "The sum of all pixels above and left of each of (H + 1) x (W + 1) positions.\n\n"
      "By default it is int32 if no image of this size and type can wrap, else int64, and float64 "
      "for floats.",
      parameters(), build<true, false>};
  return op;
}

const Operator& sqr_integral() {
  static const Operator op{"sqr_integral",
                           "As `integral`, for the squares of the pixels; float64 by default.",
                           parameters(), build<true, true>};
  return op;
}

const Operator& column_sum() {
  static const Operator op{"column_sum",
                           "The sum of each pixel and those above it.\n\n"
                           "By default it is int32 if no column of this height and type can wrap, "
                           "else int64, and float64 for floats.",
                           parameters(), build<false, false>};
  return op;
}

const std::array kListings{Listing(integral), Listing(sqr_integral), Listing(column_sum)};

}  // namespace
}  // namespace ops::running_sums

Tensor integral(const Tensor& x, const RunningSumOptions& options, const Tensor& out) {
  return invoke(ops::running_sums::integral(), {x, options.dtype}, out);
}

Tensor sqr_integral(const Tensor& x, const RunningSumOptions& options, const Tensor& out) {
  return invoke(ops::running_sums::sqr_integral(), {x, options.dtype}, out);
}

Tensor column_sum(const Tensor& x, const RunningSumOptions& options, const Tensor& out) {
  return invoke(ops::running_sums::column_sum(), {x, options.dtype}, out);
}

}  // namespace foveal
