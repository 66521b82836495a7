#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "foveal/statistics.hpp"
#include "ops/statistics/measured.hpp"
#include "plan/histogram.hpp"

namespace foveal {
namespace ops::histograms {
namespace {

constexpr std::int64_t kMaxBins = 1 << 20;
constexpr int kMaxTiles = 256;
constexpr int kMaxWideTiles = 1024;
/// Up to this many small tiles are quicker in one kernel, even where tables would be affordable.
constexpr int kFewTiles = 256;

int values_of(DType type) { return 1 << 8 * size_of(type); }

/// (N, tiles * C, bins, 1), or as levels() gives if the pattern is levelled.
NodeRef count(Histogram pattern, const Measured& x, const std::vector<NodeRef>& sources,
              const std::vector<NodeRef>& tables = {}) {
  pattern.type = x.node()->dtype;
  pattern.channels = x.channels();
  pattern.masked = sources.size() == 2;
  const int width = pattern.levelled ? pattern.levelled->width() : pattern.bins;
  const Dims shape{x.batch(), pattern.tiles() * x.channels(), width, 1};
  const DType type = pattern.levelled ? pattern.type : DType::int32;
  return apply_pattern(std::make_shared<Histogram>(std::move(pattern)), sources, tables,
                       {{type, {shape}}})[0];
}

Levels levelled_by(dialect::Levelling levelling, const Measured& x, double clip_limit = 0) {
  Levels pattern;
  pattern.levelling = levelling;
  pattern.levels = values_of(x.node()->dtype);
  pattern.clip_limit = clip_limit;
  return pattern;
}

/// Whether the images take more memory than `bytes` for each level of each tile.
bool outweighs(const Measured& x, const Levels& how, int tiles, int bytes) {
  std::int64_t pixels = 0;
  for (const Dims& shape : x.node()->shapes) pixels += shape[1] * shape[2];
  return pixels * how.level_bytes() > std::ssize(x.node()->shapes) * tiles * how.levels * bytes;
}

/// (N, tiles * C, levels, 1), or one level a row for a split.
NodeRef levels(const Levels& how, const Measured& x, const std::vector<NodeRef>& sources,
               int tiles_x = 1, int tiles_y = 1) {
  Histogram pattern;
  pattern.bins = how.levels;
  pattern.tiles_x = tiles_x;
  pattern.tiles_y = tiles_y;
  if (!outweighs(x, how, pattern.tiles(), 4 + how.level_bytes())) {
    pattern.levelled = how;
    return count(pattern, x, sources);
  }
  const NodeRef counts = count(pattern, x, sources);
  Dims shape = counts->shape();
  shape[2] = how.width();
  return apply_pattern(std::make_shared<Levels>(how), {}, {counts},
                       {{x.node()->dtype, {shape}}})[0];
}

NodeRef look_up_in_tiles(const Levels& how, const Measured& x, int tiles_x, int tiles_y) {
  const auto blend = std::make_shared<TileLookup>();
  blend->tiles_x = tiles_x;
  blend->tiles_y = tiles_y;
  std::int64_t largest = 0;
  for (const Dims& shape : x.node()->shapes)
    largest = std::max(largest, tile_pixels({shape[2], shape[1]}, tiles_x, tiles_y));
  std::vector<NodeRef> tables;
  if (!outweighs(x, how, tiles_x * tiles_y, how.level_bytes()) ||
      (tiles_x * tiles_y <= kFewTiles && TileLookup::has_small_tiles(how, largest))) {
    blend->own_levels = how;
  } else {
    tables = {levels(how, x, {x.node()}, tiles_x, tiles_y)};
  }
  const PatternResult result{x.node()->dtype, x.node()->shapes, x.node()->list};
  return x.images().restore(apply_fusing(blend, {x.node()}, tables, result));
}

Measured levelled(const Call& call) {
  const DType type = call.tensor("x")->dtype;
  if (type != DType::uint8 && type != DType::uint16)
    fail("x must be uint8 or uint16, got {}; convert it first", type);
  return Measured(call);
}

std::vector<float> increasing(std::string_view name, const std::vector<double>& numbers) {
  const std::vector<float> edges(numbers.begin(), numbers.end());
  const auto out_of_order = [](float a, float b) { return !(a < b); };
  if (edges.size() < 2 ||
      std::adjacent_find(edges.begin(), edges.end(), out_of_order) != edges.end()) {
    fail("{} must be two or more numbers that increase in float32, got ({})", name,
         fmt::join(numbers, ", "));
  }
  return edges;
}

std::vector<float> range_of(const Call& call) {
  const DType type = call.tensor("x")->dtype;
  if (!call["range"]) {
    if (is_float(type)) fail("{} has no default range; give range=(low, high), or edges", type);
    const auto values = static_cast<float>(values_of(type));
    const float low = type == DType::int8 || type == DType::int16 ? -values / 2 : 0;
    return {low, low + values};
  }
  if (call["range"].numbers.size() != 2) fail("range must be two numbers, (low, high)");
  std::vector<float> range = increasing("range", call["range"].numbers);
  if (std::isinf(range[0]) || std::isinf(range[1]))
    fail("range must be finite in float32, got ({})", fmt::join(range, ", "));
  return range;
}

Histogram of_numbers(const Call& call) {
  Histogram pattern;
  pattern.widened = call.tensor("x")->dtype == DType::int8;
  return pattern;
}

Histogram in_even_bins(const Call& call) {
  const std::int64_t bins = call["bins"] ? call.integer("bins") : BYTE_LEVELS;
  if (bins < 1 || bins > kMaxBins) fail("bins must be 1 to {}, got {}", kMaxBins, bins);
  Histogram pattern = of_numbers(call);
  pattern.bins = static_cast<int>(bins);
  pattern.edges = range_of(call);
  const DType type = call.tensor("x")->dtype;
  const bool by_value = (type == DType::uint8 || type == DType::uint16) &&
                        bins == values_of(type) &&
                        pattern.edges == std::vector{0.0F, static_cast<float>(bins)};
  pattern.binning = by_value ? dialect::kBinPerValue : dialect::kEvenBins;
  return pattern;
}

NodeRef count_between_edges(const Call& call, const Measured& x) {
  if (call["bins"] || call["range"]) fail("give bins and range, or edges, not both");
  Histogram pattern = of_numbers(call);
  const NodeRef& edges = call["edges"].node;
  if (!edges) {
    static_assert(MAX_LISTED_EDGES >= kMaxRank, "as many as Values holds");
    pattern.binning = dialect::kListedEdges;
    pattern.edges = increasing("edges", call["edges"].numbers);
    pattern.bins = static_cast<int>(pattern.edges.size()) - 1;
    return count(pattern, x, x.with_mask(call));
  }
  require_type("the type of edges", edges->dtype, kNumberTypes);
  if (edges->rank() != 1 || edges->shape()[0] < 2 || edges->shape()[0] > kMaxBins + 1) {
    fail("edges must be a row of 2 to {} numbers, got {}", kMaxBins + 1, describe(*edges));
  }
  pattern.binning = dialect::kStoredEdges;
  pattern.bins = static_cast<int>(edges->shape()[0]) - 1;
  ViewOp for_each_image = identity_view(1);
  for_each_image.axes[0].follows = 2;
  return count(
      pattern, x, x.with_mask(call),
      {view(cast(edges, DType::float32), for_each_image, {{x.batch(), 1, pattern.bins + 1, 1}})});
}

NodeRef build_histogram(const Call& call) {
  require_type("the type of x", call.tensor("x")->dtype,
               std::array{DType::uint8, DType::int8, DType::uint16, DType::int16, DType::float16,
                          DType::bfloat16, DType::float32});
  const Measured x(call);
  return x.restore(call["edges"] ? count_between_edges(call, x)
                                 : count(in_even_bins(call), x, x.with_mask(call)),
                   1, 2);
}

NodeRef build_otsu(const Call& call) {
  const Measured x = levelled(call);
  return x.restore(levels(levelled_by(dialect::kBestSplit, x), x, x.with_mask(call)), 1);
}

NodeRef build_equalize_hist(const Call& call) {
  const Measured x = levelled(call);
  x.require_pixels();
  const Levels how = levelled_by(dialect::kEqualized, x);
  if (!outweighs(x, how, 1, how.level_bytes())) return look_up_in_tiles(how, x, 1, 1);
  const NodeRef rows = levels(how, x, {x.node()});
  ViewOp channels_last = identity_view(4);
  channels_last.axes[1].follows = 2;
  channels_last.axes[2].follows = 1;
  channels_last.axes[3].follows = -1;
  const NodeRef tables = view(rows, channels_last, {{x.batch(), rows->shape()[2], x.channels()}});
  return x.images().restore(lookup(x.node(), tables, 1));
}

NodeRef build_clahe(const Call& call) {
  const Measured x = levelled(call);
  x.require_pixels();
  const std::vector<double>& limit = call["clip_limit"].numbers;
  if (limit.size() != 1 || !(limit[0] >= 0)) fail("clip_limit must be one number, 0 or more");
  const std::vector<double> grid =
      call["tile_grid_size"] ? call["tile_grid_size"].numbers : std::vector{8.0, 8.0};
  const auto fits = [](double tiles) {
    return tiles >= 1 && tiles <= kMaxTiles && tiles == std::floor(tiles);
  };
  if (grid.size() != 2 || !fits(grid[0]) || !fits(grid[1])) {
    fail("tile_grid_size must be (across, down), whole numbers from 1 to {}, got ({})", kMaxTiles,
         fmt::join(grid, ", "));
  }
  if (x.node()->dtype == DType::uint16 && grid[0] * grid[1] > kMaxWideTiles) {
    fail("uint16 takes at most {} tiles in all, as each has 65,536 levels; got ({})", kMaxWideTiles,
         fmt::join(grid, ", "));
  }
  return look_up_in_tiles(levelled_by(dialect::kClipped, x, limit[0]), x, static_cast<int>(grid[0]),
                          static_cast<int>(grid[1]));
}

const Operator& histogram() {
  static const Operator op{
      "histogram",
      "Counts each channel of each image, as int32, with the bins in a last axis.\n\n"
      "Bins are even, 256 by default, over `range`, which for integers defaults to the whole type; "
      "or they lie between `edges`, which is up to 8 numbers or an array on the device of `x`. A "
      "bin "
      "includes its lower edge but not its upper one.",
      {{"x", Kind::tensor},
       Parameter{"bins", Kind::integer}.optional({}).positional(),
       Parameter{"range", Kind::values}.optional({}).positional(),
       Parameter{"edges", Kind::values}.optional({}),
       mask_parameter()},
      build_histogram};
  return op;
}

const Operator& otsu() {
  static const Operator op{
      "otsu",
      "Otsu's level for each channel of each uint8 or uint16 image, in its type.\n\n"
      "The two classes are the pixels up to it and those above it.",
      {{"x", Kind::tensor}, mask_parameter()},
      build_otsu};
  return op;
}

const Operator& equalize_hist() {
  static const Operator op{"equalize_hist",
                           "Equalises the histogram of each channel of each uint8 or uint16 image.",
                           {{"x", Kind::tensor}},
                           build_equalize_hist};
  return op;
}

const Operator& clahe() {
  static const ClaheOptions defaults;
  static const Operator op{
      "clahe",
      "Contrast-limited adaptive equalisation of each channel of each uint8 or uint16 image.\n\n"
      "`clip_limit` is a multiple of a tile's mean count, and 0 clips nothing. "
      "`tile_grid_size` is the number of tiles across and down, (8, 8) by default.",
      {{"x", Kind::tensor},
       Parameter{"clip_limit", Kind::values}.optional(defaults.clip_limit).positional(),
       Parameter{"tile_grid_size", Kind::values}.optional(defaults.tile_grid_size).positional()},
      build_clahe};
  return op;
}

const std::array kListings{Listing(histogram), Listing(otsu), Listing(equalize_hist),
                           Listing(clahe)};

}  // namespace
}  // namespace ops::histograms

Tensor histogram(const Tensor& x, const HistogramOptions& options, const Tensor& out) {
  return invoke(ops::histograms::histogram(),
                {x, options.bins, options.range, options.edges, options.mask}, out);
}

Tensor otsu(const Tensor& x, const StatisticsOptions& options, const Tensor& out) {
  return invoke(ops::histograms::otsu(), {x, options.mask}, out);
}

Tensor equalize_hist(const Tensor& x, const Tensor& out) {
  return invoke(ops::histograms::equalize_hist(), {x}, out);
}

Tensor clahe(const Tensor& x, const ClaheOptions& options, const Tensor& out) {
  return invoke(ops::histograms::clahe(), {x, options.clip_limit, options.tile_grid_size}, out);
}

}  // namespace foveal
