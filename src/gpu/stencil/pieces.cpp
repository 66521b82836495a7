// Launches of the stencil kernels whose window size is an argument; see kernels/stencil/pieces.h.
#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "core/arithmetic.hpp"
#include "gpu/stencil/bands.hpp"
#include "gpu/stencil/masks.hpp"
#include "gpu/stencil/tiles.hpp"
namespace foveal::gpu {
namespace {

using dialect::Tiling;
using stencil::Arithmetic;
using stencil::Filter;
using stencil::Window;

/// Results that a thread keeps, of a line.
constexpr int kLineRows = 16;
/// Rows of a piece, where their number does not decide the order of a sum.
constexpr int kPieceRows = 64;
/// The largest median that is faster from bit planes than from histograms.
constexpr int kMaxBitPlanes = 19;
/// Work-groups with histograms that a compute unit has room for.
constexpr int kRankGroups = 5;
/// Past the last row, for loads of a word's neighbour.
constexpr int kSlack = 32;

class PiecedLaunch {
 public:
  PiecedLaunch(Tiles& tiles, const Filter& filter)
      : tiles_(tiles), filter_(filter), window_(filter.window), bytes_(tiles.most_bytes - kSlack) {}

  PatternWork separable() {
    const int channels = tiles_.channels;
    const int piece_rows = std::min(window_.height, kPieceRows);
    const int most = (window_.height == 1 ? 256 : 64) / channels;
    const bool is_row = window_.height == 1 && !filter_.has_tables() &&
                        (filter_.weights.empty() || filter_.weights.back() == 1);
    tiles_.define("GOES_DOWN", is_row ? 0 : 1);
    begin("separable", {"kernels/stencil/line.h", "kernels/stencil/separable.h"}, most, kLineRows,
          window_.width, kPieceRows);
    PatternWork work = finish(4, [&](Tiling& tiling) {
      tiling.tile_width = tiles_.even_width(tiling.width, most, kLineRows);
      const int columns = tiling.tile_width * channels;
      tiling.stage_pitch = pitch_for(tiling.tile_width, window_.width, 4) | 4;
      const int middle_pitch = 4 * (columns | 1);
      const int least_staged = std::max(tiling.stage_pitch, bytes_ / 5);
      set_height(tiling, columns, kLineRows,
                 (bytes_ - least_staged) / middle_pitch - piece_rows + 1);
      const int rows = tiling.tile_height + piece_rows - 1;
      const int room = (bytes_ - rows * middle_pitch) / tiling.stage_pitch;
      tiling.ring_groups = static_cast<int>(divide_up(rows, divide_up(rows, room)));
      tiling.x.table = tiling.ring_groups * tiling.stage_pitch;
    });
    // The column's weights start with a quad too.
    if (!work.constants.empty())
      work.constants.insert(work.constants.begin() + window_.width, -window_.width & 3, 0);
    return work;
  }

  PatternWork running() {
    const int size = tiles_.source_size;
    const int pixel = tiles_.channels * size;
    // Each end of a staged row may have most of a unit more, and the pitch has 16 bytes to spare.
    const int unit = tiles_.unit * size;
    const int halo = window_.width * pixel + std::max(unit, 2 * unit - 16);
    const int span = std::clamp<int>(std::bit_ceil(3U * halo), 512, 4096);
    const int pitch = span + 16;
    // Results take the place of the entering and leaving rows.
    const int staged = std::max(2, tiles_.result_size / size) * pitch;
    const int rows =
        std::min<int>(std::bit_floor<unsigned>((bytes_ - 256) / (staged + 2 * span)), 16);
    const int bytes = rows * (staged + 2 * span) + 256;
    const int most = (span - halo) / pixel;
    threads_ = std::min(span / 4, kThreads);
    tiles_.define("WORDS", span / 4 / threads_);
    begin("running", {"kernels/stencil/running.h"}, span / pixel, rows, window_.width,
          bytes / pitch);
    use_only(bytes);
    return finish(16, [&](Tiling& tiling) {
      tiling.tile_width = tiles_.even_width(tiling.width, most, 1);
      tiling.tile_height = window_.height > 96 ? 64 : 32;
      tiling.stage_pitch = pitch;
      tiling.x.table = rows * staged;
      // An odd number of words, for the sake of the banks.
      const auto run = divide_up(tiling.tile_width, threads_ / rows / tiles_.channels);
      tiling.x.stride = static_cast<int>(divide_up(run * size, 2) | 1) * 2 / size;
    });
  }

  std::optional<PatternWork> matrices() {
    const int channels = tiles_.channels;
    const int elements = channels == 3 ? 96 : tiles_.largest().width * channels <= 64 ? 64 : 128;
    const int most = elements / channels;
    WeightBands bands = bands_of(filter_, channels, skipped_at(0) % 8);
    const std::int64_t units =
        divide_up(skipped_at(0) + elements + (window_.width - 1) * channels, tiles_.unit);
    // Four rows of 32 bytes then lie in different banks.
    const int pitch = static_cast<int>(round_up(units * tiles_.unit, 32)) | 32;
    const int step_bytes = 32 * (2 * pitch + elements + 16);
    const int batch = std::min((bytes_ - 2 * kSlack) / step_bytes, 2);
    threads_ = 2 * elements;
    if (batch == 0 || units > threads_) return std::nullopt;
    const std::int64_t halves = divide_up(window_.height + 15, 16);
    // The bands' registers leave a compute unit room for four work-groups, then three, then two,
    // of which there are then two waves.
    const int groups = halves == 3 ? 3 : 4;
    tiles_.define("ACROSS", bands.across);
    tiles_.define("DOWN_HALVES", halves);
    tiles_.define("UNITS", units);
    tiles_.define("PITCH", pitch);
    tiles_.define("BATCH", batch);
    begin("matrices", {"kernels/stencil/matrices.h"}, most, 1, window_.width, 32 * batch);
    use_only(batch * step_bytes + 2 * kSlack);
    PatternWork work = finish(16, [&](Tiling& tiling) {
      tiling.tile_width = tiles_.even_width(tiling.width, most, 1);
      const int height = tiles_.even_height(tiling, std::max(2 * window_.height, 128),
                                            groups * kThreads / threads_);
      tiling.tile_height = static_cast<int>(round_up(height, 32));
    });
    work.constants = std::move(bands.words);
    return work;
  }

  PatternWork dense() {
    const int band = std::min(window_.height, stencil::kBandRows);
    tiles_.define("BAND", band);
    tiles_.define("LAST_BAND", (window_.height - 1) % stencil::kBandRows + 1);
    // A single column has the same order in any bands, so a piece takes all that it has room for.
    const int pitch = pitch_for(tiles_.even_width(1 << 20, 64 / tiles_.channels, 1), 1, 16);
    const int room = bytes_ / pitch - 3 * kLineRows + 1;
    const int rows = window_.width > 1 ? band : band * std::max(room / band, 1);
    PatternWork work = in_pieces("dense", {"kernels/stencil/line.h", "kernels/stencil/dense.h"},
                                 kLineRows, tiles_.source_size, 64, rows);
    if (filter_.has_tables()) return work;
    const std::int64_t words = round_up(band, 4);
    const std::vector<std::uint32_t> weights = std::exchange(work.constants, {});
    work.constants.resize(divide_up(window_.height, band) * window_.width * words);
    for (const auto [x, y] : taps_of(filter_)) {
      work.constants[(y / band * window_.width + x) * words + y % band] =
          weights[y * window_.width + x];
    }
    return work;
  }

  PatternWork bilateral() {
    tiles_.define("OF_BYTES", filter_.of_bytes ? 1 : 0);
    return in_pieces("bilateral", {"kernels/stencil/likeness.h", "kernels/stencil/bilateral.h"}, 8,
                     4 * tiles_.channels, 32, stencil::kBandRows);
  }

  PatternWork chords() {
    const int pixel = tiles_.channels * tiles_.source_size;
    const int phases = 4 / std::gcd(pixel, 4);
    const int columns = 64;
    const int most = tiles_.even_width(1 << 20, (columns - (phases > 1 ? 1 : 0)) * 4 / pixel, 1);
    const auto fit = [&](int rows) {
      return rows * fit_pieces(most, rows, threads_ / columns, kPieceRows);
    };
    // A taller tile has less halo, but pays only while the window stays in one piece.
    fit(16);
    const int rows = tiles_.source_size == 4 && piece_width_ == window_.width ? 16 : 8;
    const int height = fit(rows);
    const int pitch = pitch_for(most, piece_width_, 16);
    tiles_.define("PHASES", phases);
    tiles_.define("COLUMNS", columns);
    tiles_.define("PITCH", pitch);
    begin("chords", {"kernels/stencil/chords.h"}, most, rows, piece_width_, kPieceRows);
    use_only((height + std::min(window_.height, kPieceRows) - 1) * pitch);
    PatternWork work = finish(16, [&](Tiling& tiling) {
      tiling.tile_width = tiles_.even_width(tiling.width, most, 1);
      tiling.tile_height = height;
      tiling.stage_pitch = pitch;
    });
    for (int y = 0; y < window_.height; y += kPieceRows) {
      for (int x = 0; x < window_.width; x += piece_width_)
        add_levels(work.constants, chords_of(x, y, pitch), pitch, phases);
    }
    work.constants.push_back(0);  // the kernel loads a word ahead
    return work;
  }

  PatternWork bit_planes() {
    const int side = std::max(128 / tiles_.channels / 32, 1) * 32;
    const int pitch = pitch_for(side, 33, 16) | 16;
    const int row_bytes = pitch + (side + 32) * tiles_.channels;
    // Rows go in twos or threes.
    const int height = std::min(48, bytes_ / row_bytes - window_.height + 1) / 6 * 6;
    const int rows = height + window_.height - 1;
    threads_ = side * tiles_.channels;
    const std::int64_t words = divide_up(window_.width * window_.height, 32);
    tiles_.define("WORDS", words);
    tiles_.define("WHOLE_ROWS", divide_up(window_.height, words) * window_.width <= 32 ? 1 : 0);
    begin("bit_planes", {"kernels/bits.h", "kernels/stencil/bit_planes.h"}, side, 1, window_.width,
          window_.height);
    use_only(rows * row_bytes);
    return finish(16, [&](Tiling& tiling) {
      tiling.tile_width = tiles_.even_width(tiling.width, side, 1);
      tiling.tile_height = height;
      tiling.stage_pitch = pitch;
      tiling.x.table = rows * pitch;
    });
  }

  PatternWork rank() {
    threads_ = tiles_.most_bytes > 40 << 10 ? 64 : 32;
    const int ahead = 16;
    const int most =
        std::max(threads_ / tiles_.channels / tiles_.unit_pixels, 1) * tiles_.unit_pixels;
    const int pitch = pitch_for(most, window_.width + ahead, 16);
    const int batch = std::min((bytes_ - threads_ * 512) / (2 * pitch + threads_), 16);
    tiles_.define("AHEAD", ahead);
    begin("rank", {"kernels/stencil/rank.h"}, most, 1, window_.width, batch);
    use_only(threads_ * 512 + batch * (2 * pitch + threads_));
    return finish(16, [&](Tiling& tiling) {
      tiling.tile_width = tiles_.even_width(tiling.width, most, 1);
      tiling.tile_height =
          tiles_.even_height(tiling, std::max(2 * window_.height, 64), kRankGroups);
      tiling.stage_pitch = pitch;
    });
  }

 private:
  void begin(std::string entry, std::initializer_list<std::string_view> files, int tile_width,
             int rows, int piece_width, int piece_height) {
    PatternLaunch& launch = tiles_.launch;
    launch.entry = std::move(entry);
    launch.threads = threads_;
    launch.files.emplace_back("kernels/stencil/pieces.h");
    launch.files.insert(launch.files.end(), files);
    // Floats are as exact for sums that fit them, and twice as fast.
    if (filter_.kind == Filter::Kind::weighted && launch.entry != "matrices" &&
        (!filter_.exact || std::max(-sum_range(filter_).low, sum_range(filter_).high) < 0x1p24)) {
      arithmetic_ = Arithmetic::floats;
    } else if (arithmetic_ == Arithmetic::pairs && filter_.mask.empty()) {
      arithmetic_ = Arithmetic::words;
    }
    tiles_.define_arithmetic(filter_, arithmetic_, "");
    tiles_.define_tables(filter_);
    tiles_.define("ROWS", rows);
    tiles_.define("TILE_ELEMENTS", tile_width * tiles_.channels);
    tiles_.add_filter(filter_);
    launch.parameters.insert(launch.parameters.end(),
                             {window_.width, window_.height, window_.left, window_.top, piece_width,
                              piece_height, static_cast<int>(4 * tiles_.shape.descriptor_quads)});
  }

  PatternWork finish(int row_alignment, const std::function<void(Tiling&)>& tile) {
    PatternWork work = tiles_.finish(arena_bytes_, row_alignment, tile);
    work.constants = kernel_weights(filter_, arithmetic_);
    return work;
  }

  /// A smaller arena lets more work-groups run at once. Each size is compiled, so they are few.
  void use_only(int bytes) {
    arena_bytes_ = std::min(static_cast<int>(round_up(bytes + kSlack, 2048)), arena_bytes_);
  }

  /// Bytes of a staged row, whose ends may each have most of a unit more.
  int pitch_for(int tile_width, int piece_width, int multiple) const {
    const int elements = (tile_width + piece_width - 1) * tiles_.channels + 2 * tiles_.unit;
    return static_cast<int>(round_up(elements * tiles_.source_size, multiple));
  }

  /// As many groups of `rows` as there are threads for, up to `most` rows in all.
  void set_height(Tiling& tiling, int columns, int rows, int most) const {
    const std::int64_t result_pitch =
        round_up(tiling.tile_width * tiles_.channels * tiles_.result_size, 16);
    const std::int64_t groups =
        std::min<std::int64_t>({threads_ / columns, divide_up(tiling.height, rows), most / rows,
                                bytes_ / result_pitch / rows});
    tiling.tile_height = rows * static_cast<int>(std::max<std::int64_t>(groups, 1));
  }

  /// Chooses the widest piece that leaves a tile room for `groups` of `rows`; or for fewer, down to
  /// one. It gives their number.
  int fit_pieces(int tile_width, int rows, int groups, int most_piece_rows) {
    const int pixel = tiles_.channels * tiles_.source_size;
    const int piece_rows = std::min(window_.height, most_piece_rows);
    for (;; groups /= 2) {
      const int pitch = bytes_ / (groups * rows + piece_rows - 1) / 16 * 16;
      piece_width_ = std::min((pitch - pitch_for(tile_width, 1, 16)) / pixel + 1, window_.width);
      if (piece_width_ >= std::min(window_.width, 8) || groups == 1) break;
    }
    piece_width_ =
        static_cast<int>(divide_up(window_.width, divide_up(window_.width, piece_width_)));
    return groups;
  }

  /// A thread's column is `column_bytes` of the source wide, and a tile has about `columns`.
  PatternWork in_pieces(std::string entry, std::initializer_list<std::string_view> files, int rows,
                        int column_bytes, int columns, int most_piece_rows) {
    const int pixel = tiles_.channels * tiles_.source_size;
    const int most = tiles_.even_width(1 << 20, columns * column_bytes / pixel, 1);
    const int piece_rows = std::min(window_.height, most_piece_rows);
    fit_pieces(most, rows, threads_ / (most * pixel / column_bytes), most_piece_rows);
    const int pitch = pitch_for(most, piece_width_, 16);
    if (entry == "dense") tiles_.define("PITCH", pitch);
    begin(std::move(entry), files, most, rows, piece_width_, most_piece_rows);
    return finish(16, [&](Tiling& tiling) {
      tiling.tile_width = tiles_.even_width(tiling.width, most, 1);
      tiling.stage_pitch = pitch;
      set_height(tiling, static_cast<int>(divide_up(tiling.tile_width * pixel, column_bytes)), rows,
                 bytes_ / tiling.stage_pitch - piece_rows + 1);
    });
  }

  /// The elements that are staged before those of a piece that starts in column `left`.
  int skipped_at(int left) const {
    const int first = (left - window_.left) * tiles_.channels;
    return (first % tiles_.unit + tiles_.unit) % tiles_.unit;
  }

  /// Of the piece that starts at (left, top).
  std::vector<Chord> chords_of(int left, int top, int pitch) const {
    const int skipped = skipped_at(left);
    std::vector<Chord> chords;
    for (int x = left; x < std::min(left + piece_width_, window_.width); ++x) {
      const int byte = (skipped + (x - left) * tiles_.channels) * tiles_.source_size;
      const auto is_set = [&](int y) { return filter_.mask[(top + y) * window_.width + x]; };
      const auto add = [&](int y, int length) { chords.push_back({y * pitch + byte, length}); };
      stencil::for_each_chord(0, std::min(window_.height - top, kPieceRows), is_set, add);
    }
    return chords;
  }

  Tiles& tiles_;
  const Filter& filter_;
  const Window& window_;
  int bytes_;
  int arena_bytes_ = tiles_.most_bytes;
  Arithmetic arithmetic_ = arithmetic_of(filter_);
  int piece_width_ = 1;
  int threads_ = kThreads;
};

}  // namespace

std::optional<PatternWork> shape_matrices(Tiles& tiles, const Filter& filter) {
  return PiecedLaunch(tiles, filter).matrices();
}

PatternWork shape_pieces(Tiles& tiles, const Filter& filter) {
  if (filter.separable && filter.window.width == 1 && !filter.has_tables() &&
      filter.weights.front() == 1) {
    // With nothing to do across, it is a dense column.
    Filter column = filter;
    column.separable = false;
    column.weights.erase(column.weights.begin());
    if (arithmetic_of(column) != Arithmetic::halves) return PiecedLaunch(tiles, column).dense();
  }
  PiecedLaunch launch(tiles, filter);
  if (filter.kind == Filter::Kind::median)
    return filter.window.width <= kMaxBitPlanes ? launch.bit_planes() : launch.rank();
  if (filter.kind == Filter::Kind::bilateral) return launch.bilateral();
  if (filter.kind == Filter::Kind::sum && filter.exact) return launch.running();
  if (!filter.mask.empty()) return launch.chords();
  return filter.is_rectangle() || filter.separable ? launch.separable() : launch.dense();
}

}  // namespace foveal::gpu
