#include "gpu/stencil/tiles.hpp"

#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>
#include <numeric>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "gpu/kernels/stencil/kinds.h"
#include "gpu/stencil/bands.hpp"

namespace foveal::gpu {
namespace {

using stencil::Arithmetic;
using stencil::Filter;
using stencil::Finish;

// Measured on an H100.
constexpr int kArenaBytes = 44 << 10;
constexpr int kSpanBytes = 32;
/// Bytes that a thread has on their way before it stages any.
constexpr int kLoadAheadBytes = 96;
/// Threads of each compute unit whose tiles are asked for at once. More would crowd the cache.
constexpr int kWaveThreads = 768;
/// About what the tiles on a compute unit hold together.
constexpr int kWaveBytes = 64 << 10;
/// Fewer small images would not repay a kernel of their own.
constexpr int kManyImages = 32;

/// The span of the steps before and after, which the tile's own pixels must suit too.
int span_for(const Kernel& kernel, DType source) {
  std::vector<Operand> operands = kernel.outputs;
  operands.push_back(kernel.samples.front());
  operands.insert(operands.end(), kernel.after.inputs.begin() + kernel.tables,
                  kernel.after.inputs.end());
  if (!kernel.reads_plainly()) {
    operands.insert(operands.end(), kernel.before.inputs.begin(), kernel.before.inputs.end());
    operands.push_back({0, source, kernel.samples.front().channels, 0, 0, {}});
  }
  int span = 16;
  for (const Operand& operand : operands) {
    span = std::min(span,
                    kSpanBytes / static_cast<int>(std::bit_ceil<unsigned>(operand.pixel_bytes())));
  }
  // No longer than a run, so that a thread can store its own results.
  span = std::min(span, 16 / std::gcd(kernel.samples.front().pixel_bytes(), 16));
  return std::max(span, word_span(operands));
}

/// See lift() in kernels/stencil/arithmetic.h. In this range no weight or sum loses a bit by it.
bool is_lifted(const Filter& filter, Arithmetic arithmetic) {
  const auto is_moderate = [](float weight) {
    return weight == 0 || (std::abs(weight) >= 0x1p-27F && std::abs(weight) < 0x1p27F);
  };
  return arithmetic == Arithmetic::floats && !filter.weights.empty() &&
         (filter.input == DType::uint8 || filter.input == DType::uint16) &&
         std::ranges::all_of(filter.weights, is_moderate);
}

}  // namespace

std::vector<std::uint32_t> kernel_weights(Filter filter, Arithmetic arithmetic) {
  if (!is_lifted(filter, arithmetic)) return weight_bits(filter, arithmetic);
  for (int i = 0; i < std::ssize(filter.weights); ++i)
    filter.weights[i] *= filter.separable && i >= filter.window.width ? 0x1p49F : 0x1p100F;
  return weight_bits(filter, arithmetic);
}

Tiles::Tiles(const Plan& plan, const Kernel& kernel, const Traits& traits, DType source)
    : channels(kernel.samples.front().channels),
      source_size(size_of(source)),
      result_size(size_of(kernel.samples.front().type)),
      most_bytes(std::min(kArenaBytes, traits.local_bytes - 256)),
      units_(traits.compute_units),
      plan_(plan),
      kernel_(kernel) {
  const int span = span_for(kernel, source);
  const bool plain = kernel.reads_plainly();
  unit = plain ? 16 / source_size : span * channels;
  unit_pixels = std::max(span, unit / std::gcd(unit, channels));
  shape = fusing_shape(plan, kernel, plain ? unit / std::gcd(unit, channels) : span, span);
  int bytes = 0;
  for (const Operand& input : kernel.before.inputs) bytes += span * input.pixel_bytes();
  shape.spans = std::clamp(kLoadAheadBytes / std::max(plain ? 16 : bytes, 1), 1,
                           kernel.before.steps.size() > 4 ? 2 : 3);
  if (!shape.aligned) {
    // Spans then start wherever the output's rows let them.
    std::vector<int> loose;
    align(plan, std::span(kernel.after.inputs).subspan(kernel.tables), span, false, loose);
    std::copy(loose.begin(), loose.end(),
              shape.alignments.begin() + std::ssize(kernel.before.inputs) + kernel.tables);
  }
  launch.files = {"kernels/border.h",
                  "kernels/result_span.h",
                  "kernels/stencil/kinds.h",
                  "kernels/local.h",
                  "kernels/stage.h",
                  "kernels/stencil/tile.h",
                  "kernels/stencil/fetch.h",
                  "kernels/stencil/write_tile.h",
                  "kernels/stencil/arithmetic.h"};
  define("PLAIN", plain ? 1 : 0);
  int alignment = std::gcd(unit_pixels * channels * result_size, 16);
  for (const Operand& output : kernel.outputs)
    alignment = std::min(alignment, row_alignment(plan, output));
  define("RESULT_ALIGNMENT", !kernel.writes_plainly() ? 0 : alignment == 16 ? 16 : 1);
}

void Tiles::add_filter(const Filter& filter) {
  std::vector<int>& words = launch.parameters;
  words.insert(words.end(), filter.window.value.begin(), filter.window.value.end());
  words.push_back(static_cast<int>(filter.window.border));
  const Finish& finish = filter.finish;
  if (finish.kind == Finish::Kind::fixed) {
    words.insert(words.end(),
                 {static_cast<int>(top_multiplier(filter)), static_cast<int>(finish.addend)});
    return;
  }
  const bool is_disc = filter.kind == Filter::Kind::bilateral;
  words.insert(words.end(), {std::bit_cast<int>(is_disc ? filter.color : finish.scale),
                             std::bit_cast<int>(is_disc ? filter.space : finish.delta)});
}

void Tiles::define_arithmetic(const Filter& filter, Arithmetic arithmetic,
                              std::string_view suffix) {
  const Finish& finish = filter.finish;
  const bool takes_high_half = arithmetic == Arithmetic::pairs &&
                               finish.kind == Finish::Kind::fixed && finish.shift == 8 &&
                               finish.multiplier == 1 && finish.addend == 128;
  const auto named = [&](std::string_view name) { return fmt::format("{}{}", name, suffix); };
  define(named("KIND"), static_cast<int>(filter.kind));
  define(named("ARITHMETIC"), static_cast<int>(arithmetic));
  define(named("FINISH"), takes_high_half ? HIGH_HALF : static_cast<int>(finish.kind));
  define(named("LIFTED"), is_lifted(filter, arithmetic) ? 1 : 0);
  define(named("SIGNED"), filter.exact && sum_range(filter).low < 0 ? 1 : 0);
}

void Tiles::define_tables(const Filter& filter) {
  const stencil::Window& window = filter.window;
  const int first = filter.separable ? window.width : window.width * window.height;
  const bool counted = launch.entry == "stages";
  define("FIRST_TABLE", !filter.has_tables() ? 0 : counted ? first : 1);
  if (counted) define("SECOND_TABLE", filter.has_tables() ? window.height : 0);
}

bool Tiles::copies() const { return kernel_.reads_plainly() && shape.alignments.front() == 16; }

bool Tiles::has_waves() const {
  const Extent size = kernel_.largest();
  return size.width * size.height * channels * source_size * kernel_.batch >
         1L * kWaveBytes * units_;
}

int Tiles::even_width(std::int64_t width, int most, int multiple) const {
  multiple = std::max(multiple, unit_pixels);
  const std::int64_t columns =
      divide_up(std::max<std::int64_t>(width, 1), std::max(most / multiple, 1) * multiple);
  return static_cast<int>(round_up(divide_up(std::max<std::int64_t>(width, 1), columns), multiple));
}

int Tiles::even_height(const dialect::Tiling& tiling, int wanted, int groups) const {
  const std::int64_t columns =
      std::max<std::int64_t>(divide_up(tiling.width, tiling.tile_width) * kernel_.batch, 1);
  const std::int64_t wave = 1L * groups * units_;
  const std::int64_t waves = std::max<std::int64_t>(columns * tiling.height / wanted / wave, 1);
  const std::int64_t bands = std::max<std::int64_t>(waves * wave / columns, 1);
  return static_cast<int>(std::max<std::int64_t>(divide_up(tiling.height, bands), wanted / 8));
}

Extent Tiles::largest() const {
  const Extent most = kernel_.largest();
  const auto limit = [&](std::int64_t side) -> std::int64_t {
    if (kernel_.batch < kManyImages || side > 256) return INT_MAX;
    return static_cast<std::int64_t>(
        std::bit_ceil<std::uint64_t>(std::max<std::int64_t>(side, 16)));
  };
  return {limit(most.width), limit(most.height)};
}

int Tiles::busy_height(const dialect::Tiling& tiling, int most, int rows) const {
  const std::int64_t columns = divide_up(tiling.width, tiling.tile_width) * kernel_.batch;
  const std::int64_t share = divide_up(columns * tiling.height, 2 * units_);
  return static_cast<int>(
      std::min<std::int64_t>(round_up(std::max<std::int64_t>(share, most / 4 + 1), rows), most));
}

bool Tiles::stores_runs(int run) const {
  const int bytes = run * result_size;
  const auto has_whole_runs = [&](const Extent& size) { return size.width * channels % run == 0; };
  // Threads whose stores interleave are several times slower.
  if (bytes > 16 || !std::all_of(kernel_.extents.begin(), kernel_.extents.end(), has_whole_runs))
    return false;
  if (!kernel_.writes_plainly()) return shape.aligned && run % (shape.span * channels) == 0;
  return std::all_of(kernel_.outputs.begin(), kernel_.outputs.end(), [&](const Operand& output) {
    return row_alignment(plan_, output) >= std::gcd(bytes, 16);
  });
}

PatternWork Tiles::finish(int arena_bytes, int row_alignment,
                          const std::function<void(dialect::Tiling&)>& tile) {
  define("ROW_ALIGNMENT", row_alignment);
  define("COPIES", copies() && row_alignment == 16 ? 1 : 0);
  shape.arena_words = static_cast<int>(round_up(arena_bytes, 16) / 4);
  for (const Extent& size : kernel_.extents) {
    dialect::Tiling tiling = tiling_of(size, 1);
    tile(tiling);
    const dialect::Tiling columns = tiling_of(size, divide_up(size.width, tiling.tile_width));
    tiling.columns = columns.columns;
    tiling.reciprocal = columns.reciprocal;
    tiling.shift = columns.shift;
    const std::int64_t count = tiling.columns * divide_up(size.height, tiling.tile_height);
    const int wave = kWaveThreads * units_ / launch.threads;
    tiling.edge_groups = static_cast<int>(std::max<std::int64_t>(count, 1));
    tiling.y.table = wave / tiling.edge_groups;
    tiling.y.stride = wave % tiling.edge_groups;
    shape.tilings.push_back(tiling);
    launch.groups = std::max(launch.groups, count);
  }
  return {std::move(shape), {std::move(launch)}};
}

PatternWork shape_stencil(const Plan& plan, const Kernel& kernel, const Traits& traits,
                          const stencil::Chain& chain) {
  const Filter& first = chain.filters.front();
  Tiles tiles(plan, kernel, traits, first.input);
  // Measured on an H100. Matrices cost about as much for any small window.
  const int side = std::max(first.window.width, first.window.height);
  const bool is_large = first.kind == Filter::Kind::sum ? !is_unrolled(first, tiles.channels)
                                                        : side > (tiles.copies() ? 9 : 13);
  if (traits.matrices && is_large && has_bands(first)) {
    if (std::optional<PatternWork> work = shape_matrices(tiles, first)) return std::move(*work);
  }
  if (is_unrolled(first, tiles.channels)) {
    if (std::optional<PatternWork> work = shape_stages(tiles, chain)) return std::move(*work);
    if (is_small(first))
      fail<DeviceUnavailable>("filters need 32 KiB of local memory, got {} bytes",
                              traits.local_bytes);
  }
  return shape_pieces(tiles, first);
}

}  // namespace foveal::gpu
