// Launches of kernels/stencil/stages.h: filters whose windows are compiled in.
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/arithmetic.hpp"
#include "gpu/stencil/masks.hpp"
#include "gpu/stencil/tiles.hpp"
namespace foveal::gpu {
namespace {

using stencil::Arithmetic;
using stencil::Filter;
using stencil::Window;

constexpr std::size_t kMaxStages = 4;
/// Larger masks take too long to compile, and gain little.
constexpr int kMaxMask = 27;
constexpr int kMaxByteMask = 21;
constexpr int kMaxMaskParts = 48;
/// Before and after each plane, for the loads of results that nothing needs.
constexpr int kPadding = 128;

struct Stage {
  Filter filter;
  /// The second half of a filter has none: the first ran on the border's rows too.
  bool has_border = true;
  Arithmetic arithmetic = arithmetic_of(filter);
  int run = 0;
  int rows = 0;
  /// How far from the tile the later stages read.
  int reach_x = 0;
  int reach_y = 0;
};

/// Whether a minimum, a maximum or an exact sum over the rectangle is compiled in.
bool is_unrolled_rectangle(const Filter& filter, int channels) {
  const Window& window = filter.window;
  const int size = size_of(filter.input);
  const int side = std::max(window.width, window.height);
  if (window.width == 1 || window.height == 1) return side * size <= 260;
  // Past that, matrices and running sums are faster.
  if (filter.kind == Filter::Kind::sum) return side <= (channels > 1 ? 15 : size == 1 ? 23 : 19);
  return side <= 64 / size + 1 && window.reach_x() * window.reach_y() * channels * size <= 1024;
}

/// Whether it suits kernels/stencil/dots.h.
bool takes_dots(const Filter& filter) {
  return filter.separable && filter.input == DType::uint16 &&
         filter.finish.kind == stencil::Finish::Kind::fixed && filter.finish.shift == 16 &&
         filter.result == DType::uint8 && std::ranges::max(filter.weights) < 256;
}

/// Two passes in narrow arithmetic beat one in wide, and a tall window would repeat its rows' work.
bool is_better_split(const Filter& filter) {
  const auto parts = split(filter);
  if (!parts) return false;
  if (filter.is_rectangle())
    return filter.window.height > 5 || arithmetic_of(filter) != arithmetic_of(parts->first);
  if (filter.window.height > (arithmetic_of(filter) == Arithmetic::halves ? 3 : 9)) return true;
  return arithmetic_of(filter) != Arithmetic::pairs &&
         arithmetic_of(parts->first) == Arithmetic::pairs && parts->first.result == DType::uint16;
}

/// Sets how many elements of how many rows a thread makes. Measured on an H100.
void size_work(Stage& stage, int channels) {
  const Filter& filter = stage.filter;
  const Window& window = filter.window;
  const int input = size_of(filter.input);
  const int size = std::max(input, size_of(filter.result));
  if (takes_dots(filter)) {
    stage.run = window.height > 16 ? 4 : 8;
    stage.rows = 8;
    return;
  }
  if (stage.arithmetic == Arithmetic::words && filter.kind == Filter::Kind::weighted &&
      window.width + window.height > 6 &&
      std::max(-sum_range(filter).low, sum_range(filter).high) < 0x1p24) {
    stage.arithmetic = Arithmetic::floats;  // as exact, and twice as fast
  }
  const bool paired = stage.arithmetic == Arithmetic::pairs;
  stage.run = std::max(16 / size, paired && input == 1 ? 8 : 4);
  stage.rows = 4;
  if (filter.kind == Filter::Kind::median) {
    stage.run = window.width == 3 ? std::max(8 / size, 4) : size == 4 ? 2 : 4;
    stage.rows = 8;
  } else if (window.height == 1 && window.width > 3) {
    // A longer run shares more of its windows.
    const int halo = (window.width - 1) * channels;
    if (filter.is_rectangle()) stage.run = std::max(stage.run, 16 / input);
    if (halo > 2 * stage.run) stage.run *= channels == 3 ? 3 : 2;
    stage.rows = halo > 16 ? 1 : 2;
  } else if (filter.kind == Filter::Kind::weighted && (!paired || window.height > 9)) {
    const int taps = filter.separable ? window.width + window.height : window.width * window.height;
    const bool is_heavy =
        taps > (filter.separable ? 16 : 25) || stage.arithmetic == Arithmetic::halves;
    const bool is_light = taps <= 49 && input < 4 && !filter.separable;
    stage.run = std::min(stage.run, is_heavy && !paired && !is_light ? 4 : taps >= 9 ? 8 : 16);
    if (filter.separable && window.height > (input == 4 ? 5 : 3)) stage.rows = 8;
    if (taps > 121) stage.rows = 2;
  } else if (window.height > 5 && filter.mask.empty()) {
    const bool is_tall = window.height > 16 && window.width == 1 &&
                         (filter.compares() || stage.arithmetic == Arithmetic::words);
    stage.run = std::min(stage.run, paired && !is_tall ? 8 : 4);
    stage.rows = is_tall ? 16 : 8;
  } else if (window.height > 9) {
    stage.run = std::min(stage.run, 8);
  }
}

std::vector<Stage> stages_of(const stencil::Chain& chain, int channels) {
  std::vector<Stage> stages;
  std::size_t count = chain.filters.size();
  for (const Filter& filter : chain.filters) {
    const bool has_sibling = chain.sibling && &filter == &chain.filters.back();
    if (has_sibling || count == kMaxStages || !is_better_split(filter)) {
      stages.push_back({filter});
      continue;
    }
    auto [across, down] = *split(filter);
    stages.push_back({std::move(across)});
    stages.push_back({std::move(down), false});
    ++count;
  }
  if (chain.sibling) stages.push_back({*chain.sibling});
  for (Stage& stage : stages) size_work(stage, channels);
  if (chain.sibling) {
    Stage& own = stages[count - 1];
    own.run = stages.back().run = std::max(own.run, stages.back().run);
    own.rows = stages.back().rows = std::min({own.rows, stages.back().rows, 4});
  }
  return stages;
}

/// Integers multiply on a unit of their own, at half the rate. Taps with equal weights are added
/// first, on another.
int mirrored_taps(const Stage& stage) {
  const int width = stage.filter.window.width;
  const bool gains = stage.arithmetic == Arithmetic::words && width > 5;
  return gains && stage.filter.is_mirrored(false) ? width / 2 : 0;
}

std::string_view file_of(const Filter& filter) {
  if (filter.kind == Filter::Kind::median) return "kernels/stencil/median.h";
  if (takes_dots(filter)) return "kernels/stencil/dots.h";
  if (filter.kind == Filter::Kind::weighted) return "kernels/stencil/weighted.h";
  return filter.mask.empty() ? "kernels/stencil/rectangle.h" : "kernels/stencil/masked.h";
}

class StagedLaunch {
 public:
  StagedLaunch(Tiles& tiles, const stencil::Chain& chain)
      : tiles_(tiles),
        stages_(stages_of(chain, tiles.channels)),
        results_(chain.sibling ? 2 : 1),
        last_(static_cast<int>(stages_.size()) - results_),
        direct_(tiles.stores_runs(stages_[last_].run)) {
    // The margin keeps each unit, and each run that starts in it, aligned.
    int multiple = std::lcm(tiles.unit, 16 / tiles.source_size);
    for (int s = last_; s >= 0; --s) {
      Stage& stage = stages_[s];
      const Window& other = (s == last_ ? stages_.back() : stage).filter.window;
      stage.reach_x = halo_x_;
      stage.reach_y = halo_y_;
      halo_x_ += std::max(stage.filter.window.reach_x(), other.reach_x());
      halo_y_ += std::max(stage.filter.window.reach_y(), other.reach_y());
      if (stage.reach_x > 0) multiple = std::lcm(multiple, stage.run);
      multiple = std::lcm(multiple, 16 / size_of(stage.filter.result));
      run_pixels_ = std::max({run_pixels_, stage.run / std::gcd(stage.run, tiles.channels),
                              16 / std::gcd(16, tiles.channels * size_of(stage.filter.result))});
    }
    run_pixels_ = std::max(run_pixels_, 16 / std::gcd(16, tiles.channels * tiles.source_size));
    margin_ = static_cast<int>(round_up(halo_x_ * tiles.channels, multiple));
  }

  std::optional<PatternWork> finish() {
    const int pixel = tiles_.channels * tiles_.source_size;
    const int usual = pixel > 4 || halo_x_ * pixel > 16 ? 512 : 256;
    // Narrow images take narrow tiles. A chain still wants all its threads, for the borders.
    const auto row_bytes = static_cast<int>(std::clamp<std::uint64_t>(
        std::bit_ceil<std::uint64_t>(tiles_.largest().width * pixel), 64, usual));
    tiles_.launch.threads =
        std::max(wanted_threads() * row_bytes / usual, last_ > 1 ? kThreads : 64 * (last_ + 1));
    const Extent tile = choose_tile(row_bytes);
    if (tile.width == 0) return std::nullopt;
    tiles_.launch.entry = "stages";
    tiles_.launch.files.emplace_back("kernels/stencil/planes.h");
    const auto is_median = [](const Stage& stage) {
      return stage.filter.kind == Filter::Kind::median;
    };
    if (std::any_of(stages_.begin(), stages_.end(), is_median)) {
      tiles_.launch.files.emplace_back("kernels/stencil/networks.h");
    }
    for (int s = 0; s < std::ssize(stages_); ++s) add_stage(s);
    tiles_.launch.files.emplace_back("kernels/stencil/stages.h");
    tiles_.define_tables(stages_.front().filter);
    tiles_.define("LAST", last_);
    tiles_.define("DIRECT", direct_ ? 1 : 0);
    tiles_.define("HALO_X", halo_x_);
    tiles_.define("HALO_Y", halo_y_);
    tiles_.define("MARGIN", margin_);
    tiles_.define("PADDING", kPadding);

    const auto [second, bytes] = lay_out(tile);
    tiles_.define("TILE_ELEMENTS", tile.width * tiles_.channels);
    tiles_.define("TILE_ROWS", tile.height);
    tiles_.define("SECOND_PLANE", second);
    return tiles_.finish(bytes, 16, [&](dialect::Tiling& tiling) {
      tiling.tile_width =
          tiles_.even_width(tiling.width, static_cast<int>(tile.width), run_pixels_);
      tiling.tile_height =
          tiles_.busy_height(tiling, static_cast<int>(tile.height), stages_[last_].rows);
    });
  }

 private:
  /// Smaller work-groups serve a filter that waits at a barrier between its two stages, and those
  /// whose threads take many registers. A single wave ends sooner if more threads write its tiles.
  /// Measured on an H100.
  int wanted_threads() const {
    const Filter& last = stages_.back().filter;
    const bool waits = last_ == 1 && !stages_[1].has_border && halo_y_ <= 7 &&
                       (tiles_.source_size < 4 || tiles_.copies()) &&
                       (direct_ || tiles_.has_waves());
    const bool is_median = last.kind == Filter::Kind::median;
    const bool is_crowded =
        last_ == 0 && (is_median ? last.window.width == 3 : results_ == 2 && last.compares());
    return waits || is_crowded ? kThreads / 2 : kThreads;
  }

  void add_stage(int s) {
    const Stage& stage = stages_[s];
    const Filter& filter = stage.filter;
    const Window& window = filter.window;
    std::vector<int>& parameters = tiles_.launch.parameters;
    const auto define = [&](std::string_view name, const auto& value) {
      tiles_.define(fmt::format("{}_{}", name, s), value);
    };
    define("FILTER", parameters.size());
    tiles_.add_filter(filter);
    const std::vector<std::uint32_t> weights = kernel_weights(filter, stage.arithmetic);
    parameters.insert(parameters.end(), weights.begin(), weights.end());
    for (int y = 0; takes_dots(filter) && y <= window.height; ++y) {
      const auto weight = [&](int row) {
        return row >= 0 && row < window.height ? static_cast<int>(weights[window.width + row]) : 0;
      };
      parameters.push_back(weight(y - 1) | weight(y) << 8);
    }
    if (filter.has_tables()) {
      parameters.resize(parameters.size() + (filter.separable ? window.width + window.height
                                                              : window.width * window.height));
    }
    add_steps(filter, s);
    define("NEXT_FILTER", s < last_ && stages_[s + 1].has_border ? parameters.size() : 0);
    tiles_.define_arithmetic(filter, stage.arithmetic, fmt::format("_{}", s));
    define("INPUT", static_cast<int>(filter.input));
    define("OUTPUT", static_cast<int>(filter.result));
    define("WIDTH", window.width);
    define("HEIGHT", window.height);
    define("LEFT", window.left);
    define("TOP", window.top);
    define("RUN", stage.run);
    define("ROWS", stage.rows);
    define("REACH_X", stage.reach_x);
    define("REACH_Y", stage.reach_y);
    define("SEPARABLE", filter.separable ? 1 : 0);
    define("MIRRORED", mirrored_taps(stage));
    if (!filter.mask.empty()) {
      const MaskParts parts = parts_of(filter);
      tiles_.define(fmt::format("EACH_PART_{}(FIRST, MORE)", s), parts.steps);
      define("PARTS", parts.count);
      define("ROW_PARTS", fmt::format("{{{}}}", fmt::join(parts.rows, ", ")));
      define("FIRST_ROW",
             (std::find(filter.mask.begin(), filter.mask.end(), true) - filter.mask.begin()) /
                 window.width);
    }
    auto& files = tiles_.launch.files;
    files.insert(files.end(), {"kernels/stencil/next_stage.h", file_of(filter)});
    if (s < last_) files.emplace_back("kernels/stencil/inner_pass.h");
  }

  /// The steps' numbers are parameters, which the kernel hands over as further samples.
  void add_steps(const Filter& filter, int s) {
    if (filter.steps.empty()) return;
    PatternLaunch& launch = tiles_.launch;
    std::vector<Uniform> numbers;
    Program program = program_of(filter, numbers);
    for (Value& value : program.values) {
      if (value.kind == Value::Kind::uniform)
        value = {Value::Kind::sample, value.type, 0, value.index + 1};
    }
    const bool is_wide =
        filter.result == DType::uint8 && filter.steps.back().formula->results[0] == DType::int32;
    if (is_wide) program.values[program.results[0]].type = DType::int32;
    tiles_.define(fmt::format("WIDE_STEPS_{}", s), is_wide ? 1 : 0);
    tiles_.define(fmt::format("STEPS_{}", s), fmt::format("program_{}", launch.programs.size()));
    tiles_.define(fmt::format("NUMBERS_{}", s), numbers.size() + 1);
    tiles_.define(fmt::format("NUMBERS_AT_{}", s), launch.parameters.size());
    launch.programs.push_back(std::move(program));
    for (const Uniform& number : numbers)
      launch.parameters.push_back(static_cast<int>(number.bits[0]));
  }

  /// Where the second plane starts, and the bytes of both.
  std::pair<int, int> lay_out(const Extent& tile) const {
    const std::int64_t height = tile.height;
    const std::int64_t pitch = tile.width * tiles_.channels + 2L * margin_;
    std::array<std::int64_t, 2> rows_bytes{};
    const auto need = [&](int plane, std::int64_t rows, DType type) {
      rows_bytes[plane % 2] = std::max(rows_bytes[plane % 2], rows * size_of(type));
    };
    need(0, height + 2 * halo_y_, stages_.front().filter.input);
    for (int s = 0; s < std::ssize(stages_); ++s) {
      const Stage& stage = stages_[s];
      const std::int64_t end =
          halo_y_ - stage.reach_y + round_up(height + 2 * stage.reach_y, stage.rows);
      need(std::min(s, last_), end + stage.filter.window.reach_y(), stage.filter.input);
      if (s < last_) need(s + 1, end, stage.filter.result);
    }
    if (!direct_) need(last_ + 1, results_ * height, stages_.back().filter.result);
    const auto second = static_cast<int>(rows_bytes[0] * pitch + 2L * kPadding);
    return {second, static_cast<int>(second + rows_bytes[1] * pitch + 2L * kPadding)};
  }

  /// The tile that costs the least for each of its results. Threads that have no run in a stage's
  /// last round count as busy. It is empty if none fits.
  Extent choose_tile(int row_bytes) const {
    const int threads = tiles_.launch.threads;
    const int step = std::max(run_pixels_, tiles_.unit_pixels);
    const int pixel = tiles_.channels * tiles_.source_size;
    const int rows = stages_[last_].rows;
    Extent best{};
    double least = 0;
    // Under a tall halo, a narrower tile may have room for enough more rows.
    for (int most = row_bytes / pixel;
         best.width == 0 || (halo_y_ > (pixel == 1 ? 7 : 3) && most * pixel >= 128); most /= 2) {
      const int width = std::max(most / step, 1) * step;
      const auto columns = [&](int reach, int run) {
        return divide_up(width * tiles_.channels + reach * tiles_.channels, run) +
               divide_up(reach * tiles_.channels, run);
      };
      const auto too_wide = [&](const Stage& stage) {
        return columns(stage.reach_x, stage.run) > threads;
      };
      const bool fits =
          columns(halo_x_, tiles_.unit) <= threads && std::ranges::none_of(stages_, too_wide);
      // A thread does best with one run, as a work-group that lives longer overlaps less with
      // others.
      const auto tallest =
          std::max<std::int64_t>({threads / columns(0, stages_[last_].run) * rows *
                                      (rows * stages_[last_].run < 32 && rows < 4 ? 2 : 1),
                                  3 * halo_y_, rows});
      for (int height = rows;
           fits && height <= tallest && lay_out({width, height}).second <= tiles_.most_bytes;
           height += rows) {
        double cost = 8;
        for (const Stage& stage : stages_) {
          const std::int64_t round = threads / columns(stage.reach_x, stage.run) * stage.rows;
          cost += static_cast<double>(divide_up(height + 2 * stage.reach_y, round) * stage.run *
                                      stage.rows);
        }
        cost *= static_cast<double>(divide_up(tiles_.largest().height, height)) / width;
        if (best.width == 0 || cost < least) best = {width, height}, least = cost;
      }
      // A narrower tile beats one that is mostly halo.
      if (width > step && best.height < halo_y_) best = {};
      if (width == step) break;
    }
    return best;
  }

  Tiles& tiles_;
  /// With the sibling, if any, at the end.
  std::vector<Stage> stages_;
  int results_;
  int last_;
  bool direct_;
  int halo_x_ = 0;
  int halo_y_ = 0;
  int margin_;
  /// A tile's width is a multiple of this.
  int run_pixels_ = 1;
};

}  // namespace

bool is_unrolled(const Filter& filter, int channels) {
  if (is_small(filter)) return true;
  const Window& window = filter.window;
  const Arithmetic arithmetic = arithmetic_of(filter);
  if (filter.kind >= Filter::Kind::median) return false;
  const int side = std::max(window.width, window.height);
  if (filter.is_rectangle() && arithmetic != Arithmetic::floats)
    return is_unrolled_rectangle(filter, channels);
  if (!filter.mask.empty())
    return side <= (filter.input == DType::uint8 ? kMaxByteMask : kMaxMask) &&
           parts_of(filter).count <= kMaxMaskParts;
  if (!filter.separable || filter.has_tables()) {
    return filter.kind == Filter::Kind::sum ? side <= (channels == 1 ? 27 : 15)
                                            : has_row_order(filter);
  }
  const int pixel = channels * size_of(filter.input);
  return side <= (window.width == 1 || window.height == 1 ? 65 : 33) &&
         window.reach_x() * pixel <= 128 && window.reach_y() <= 32 &&
         (window.width == 1 || window.reach_y() * (window.reach_x() + 16) * pixel <= 2048);
}

std::optional<PatternWork> shape_stages(Tiles& tiles, const stencil::Chain& chain) {
  return StagedLaunch(tiles, chain).finish();
}

}  // namespace foveal::gpu
