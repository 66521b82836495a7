#include <algorithm>

#include "foveal/statistics.hpp"
#include "ops/statistics/measured.hpp"
#include "plan/reduce.hpp"

namespace foveal {
namespace ops::reductions {
namespace {

using dialect::Statistic;

/// Bounds on the scratch: a work-group has at least this many pixels, and a call about this many
/// work-groups.
constexpr std::int64_t kGroupPixels = 1024;
constexpr std::int64_t kGroups = 2048;

std::vector<NodeRef> reduce(const Call& call, const Measured& x, Statistic statistic, DType dtype) {
  const std::vector<NodeRef> sources = x.with_mask(call);
  const auto pattern = std::make_shared<Reduce>();
  pattern->type = x.node()->dtype;
  pattern->channels = x.channels();
  pattern->masked = sources.size() == 2;
  pattern->groups =
      static_cast<int>(std::min(x.most_pixels() / kGroupPixels, kGroups / (x.batch() / 4 + 1))) + 1;
  if (x.node()->shapes.size() == 1) pattern->width = static_cast<int>(x.node()->shape()[2]);
  dialect::Reduction& how = pattern->how;
  how = {statistic, is_float(pattern->type), false,
         statistic == dialect::kMoments && dtype == DType::float32};
  how.float_sums = sums_squares(how) ? size_of(pattern->type) == 4
                                     : how.float_pixels && (statistic == dialect::kSum ||
                                                            statistic == dialect::kNormL1);

  std::vector<PatternResult> results{
      {DType::int64, {{x.batch(), pattern->groups, x.channels(), 3}}}};
  results.insert(results.end(), pattern->values(), {dtype, {{x.batch(), 1, 1, x.channels()}}});
  if (statistic == dialect::kLocatedExtremes) {
    results.insert(results.end(), 2, {DType::int32, {{x.batch(), 1, x.channels(), 2}}});
  }
  const std::vector<NodeRef> nodes = apply_pattern(pattern, sources, {}, results);
  std::vector<NodeRef> restored;
  for (std::size_t k = 1; k < nodes.size(); ++k) {
    restored.push_back(k < 3 ? x.restore(nodes[k], 3) : x.restore(nodes[k], 2, 3));
  }
  return restored;
}

NodeRef build_sum(const Call& call) {
  const Measured x(call);
  return reduce(call, x, dialect::kSum,
                is_float(x.node()->dtype) ? DType::float64 : DType::int64)[0];
}

NodeRef build_count_nonzero(const Call& call) {
  return reduce(call, Measured(call), dialect::kNonzeros, DType::int32)[0];
}

std::vector<NodeRef> build_mean_stddev(const Call& call) {
  const auto dtype = call.choice<DType>("dtype");
  require_type("dtype", dtype, std::array{DType::float32, DType::float64});
  return reduce(call, Measured(call), dialect::kMoments, dtype);
}

template <Statistic kStatistic>
std::vector<NodeRef> build_extremes(const Call& call) {
  const Measured x(call);
  std::vector<NodeRef> results = reduce(call, x, kStatistic, x.node()->dtype);
  for (const int k : {0, 1}) results[k] = cast(results[k], call.tensor("x")->dtype);
  return results;
}

constexpr std::array<std::string_view, 3> kNormNames{"l1", "l2", "inf"};

NodeRef build_norm(const Call& call) {
  constexpr std::array kNorms{dialect::kNormL1, dialect::kNormL2, dialect::kNormInf};
  return reduce(call, Measured(call), kNorms[call.choice<int>("norm_type")], DType::float64)[0];
}

const Operator& sum() {
  static const Operator op{
      "sum",
      "The sum of each channel of each image: int64, or float64 for floats.\n\n"
      "With `mask`, only the pixels where it is not zero count.",
      {{"x", Kind::tensor}, mask_parameter()},
      build_sum};
  return op;
}

const Operator& count_nonzero() {
  static const Operator op{
      "count_nonzero",
      "How many elements of each channel of each image are not zero, as int32.",
      {{"x", Kind::tensor}, mask_parameter()},
      build_count_nonzero};
  return op;
}

const Operator& mean_stddev() {
  static const Operator op{
      "mean_stddev",
      "The mean and the standard deviation of each channel of each image.\n\n"
      "The variance divides by the number of pixels. With `dtype=\"float32\"`, other operators can "
      "take the results.",
      {{"x", Kind::tensor},
       mask_parameter(),
       Parameter{"dtype", Kind::choice, kDTypeNames}.optional(MeanStddevOptions().dtype)},
      build_mean_stddev};
  return op;
}

const Operator& min_max() {
  static const Operator op{"min_max",
                           "The least and the greatest element of each channel of each image.\n\n"
                           "NaN is ignored. With no element, both are 0.",
                           {{"x", Kind::tensor}, mask_parameter()},
                           build_extremes<dialect::kExtremes>};
  return op;
}

const Operator& min_max_loc() {
  static const Operator op{"min_max_loc",
                           "As `min_max`, followed by where each first occurs, as int32 (x, y).\n\n"
                           "With no element, the positions are (-1, -1).",
                           {{"x", Kind::tensor}, mask_parameter()},
                           build_extremes<dialect::kLocatedExtremes>};
  return op;
}

const Operator& norm() {
  static const Operator op{"norm",
                           "The norm of each channel of each image, as float64.",
                           {{"x", Kind::tensor},
                            Parameter{"norm_type", Kind::choice, kNormNames}
                                .optional(NormOptions().norm_type)
                                .positional(),
                            mask_parameter()},
                           build_norm};
  return op;
}

const std::array kListings{Listing(sum),     Listing(count_nonzero), Listing(mean_stddev),
                           Listing(min_max), Listing(min_max_loc),   Listing(norm)};

}  // namespace
}  // namespace ops::reductions

std::vector<NodeRef> ops::extremes_of(const NodeRef& images) {
  return reductions::min_max().results(std::array{Given{images, {}}, Given{}});
}

Tensor sum(const Tensor& x, const StatisticsOptions& options, const Tensor& out) {
  return invoke(ops::reductions::sum(), {x, options.mask}, out);
}

Tensor count_nonzero(const Tensor& x, const StatisticsOptions& options, const Tensor& out) {
  return invoke(ops::reductions::count_nonzero(), {x, options.mask}, out);
}

MeanStddev mean_stddev(const Tensor& x, const MeanStddevOptions& options, const MeanStddev& out) {
  const auto results =
      invoke_tuple(ops::reductions::mean_stddev(), {x, options.mask, options.dtype},
                   std::array{out.mean, out.stddev});
  return {results[0], results[1]};
}

MinMax min_max(const Tensor& x, const StatisticsOptions& options, const MinMax& out) {
  const auto results =
      invoke_tuple(ops::reductions::min_max(), {x, options.mask}, std::array{out.min, out.max});
  return {results[0], results[1]};
}

MinMaxLoc min_max_loc(const Tensor& x, const StatisticsOptions& options, const MinMaxLoc& out) {
  const auto results = invoke_tuple(ops::reductions::min_max_loc(), {x, options.mask},
                                    std::array{out.min, out.max, out.min_loc, out.max_loc});
  return {results[0], results[1], results[2], results[3]};
}

Tensor norm(const Tensor& x, const NormOptions& options, const Tensor& out) {
  return invoke(ops::reductions::norm(), {x, options.norm_type, options.mask}, out);
}

}  // namespace foveal
