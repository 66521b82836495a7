// Launches of the stencil kernels whose window size is an argument; see kernels/stencil/pieces.h.
#include <algorithm>
#include <bit>

#include "core/arithmetic.hpp"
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
    begin("separable", {"kernels/stencil/line.h", "kernels/stencil/separable.h"}, most, kLineRows,
          window_.width, kPieceRows);
    return finish(4, [&](Tiling& tiling) {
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
  }

  PatternWork dense() {
    return in_pieces("dense", {"kernels/stencil/line.h", "kernels/stencil/dense.h"}, kLineRows,
                     tiles_.source_size, 64, stencil::kBandRows);
  }

  PatternWork bilateral() {
    return in_pieces("bilateral", {"kernels/stencil/likeness.h", "kernels/stencil/bilateral.h"}, 8,
                     4 * tiles_.channels, 32, stencil::kBandRows);
  }

  PatternWork chords() {
    PatternWork work =
        in_pieces("chords", {"kernels/stencil/chords.h"}, kLineRows, 4, 64, kPieceRows);
    for (int y = 0; y < window_.height; y += kPieceRows) {
      for (int x = 0; x < window_.width; x += piece_width_) add_chords(work.constants, x, y);
    }
    return work;
  }

  PatternWork rank() {
    const int bits = window_.width * window_.height < 256 ? 8 : 16;
    const int threads = (tiles_.most_bytes > 40 << 10 ? 1024 : 512) / bits;
    const int histograms = threads * 32 * bits;
    const int most =
        std::max(threads / tiles_.channels / tiles_.unit_pixels, 1) * tiles_.unit_pixels;
    const int pitch = pitch_for(most, window_.width, 16);
    const int batch = std::min((bytes_ - histograms) / (2 * pitch + threads), 16);
    threads_ = threads;
    tiles_.define("COUNTER_BITS", bits);
    begin("rank", {"kernels/stencil/rank.h"}, most, 1, window_.width, batch);
    return finish(16, [&](Tiling& tiling) {
      tiling.tile_width = tiles_.even_width(tiling.width, most, 1);
      tiling.tile_height = std::max(2 * window_.height, 64);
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
    if (filter_.kind == Filter::Kind::weighted &&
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
    PatternWork work = tiles_.finish(tiles_.most_bytes, row_alignment, tile);
    work.constants = weight_bits(filter_, arithmetic_);
    return work;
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
        std::min<std::int64_t>({kThreads / columns, divide_up(tiling.height, rows), most / rows,
                                bytes_ / result_pitch / rows});
    tiling.tile_height = rows * static_cast<int>(std::max<std::int64_t>(groups, 1));
  }

  /// A thread's column is `column_bytes` of the source wide, and a tile has about `columns`.
  PatternWork in_pieces(std::string entry, std::initializer_list<std::string_view> files, int rows,
                        int column_bytes, int columns, int most_piece_rows) {
    const int pixel = tiles_.channels * tiles_.source_size;
    const int most = tiles_.even_width(1 << 20, columns * column_bytes / pixel, 1);
    const int piece_rows = std::min(window_.height, most_piece_rows);
    // The widest piece that leaves a tile rows for all its threads; or for fewer, down to one
    // group.
    for (int groups = kThreads / (most * pixel / column_bytes); groups > 0; groups /= 2) {
      const int pitch = bytes_ / (groups * rows + piece_rows - 1) / 16 * 16;
      piece_width_ = std::min((pitch - pitch_for(most, 1, 16)) / pixel + 1, window_.width);
      if (piece_width_ >= std::min(window_.width, 8)) break;
    }
    piece_width_ =
        static_cast<int>(divide_up(window_.width, divide_up(window_.width, piece_width_)));
    begin(std::move(entry), files, most, rows, piece_width_, most_piece_rows);
    return finish(16, [&](Tiling& tiling) {
      tiling.tile_width = tiles_.even_width(tiling.width, most, 1);
      tiling.stage_pitch = pitch_for(tiling.tile_width, piece_width_, 16);
      set_height(tiling, static_cast<int>(divide_up(tiling.tile_width * pixel, column_bytes)), rows,
                 bytes_ / tiling.stage_pitch - piece_rows + 1);
    });
  }

  /// The program of kernels/stencil/chords.h for the piece that starts at (left, top).
  void add_chords(std::vector<std::uint32_t>& program, int left, int top) const {
    std::vector<std::vector<int>> levels;
    for (int x = left; x < std::min(left + piece_width_, window_.width); ++x) {
      const auto is_set = [&](int y) { return filter_.mask[y * window_.width + x]; };
      stencil::for_each_chord(top, std::min(top + kPieceRows, window_.height), is_set,
                              [&](int y, int length) {
                                const std::size_t level = stencil::chord_level(length);
                                levels.resize(std::max(levels.size(), level + 1));
                                levels[level].insert(levels[level].end(), {x - left, y - top});
                                if (length > 1)
                                  levels[level].insert(levels[level].end(),
                                                       {x - left, y - top + length - (1 << level)});
                              });
    }
    program.push_back(levels.size());
    for (const std::vector<int>& taps : levels) {
      program.push_back(taps.size() / 2);
      program.insert(program.end(), taps.begin(), taps.end());
    }
  }

  Tiles& tiles_;
  const Filter& filter_;
  const Window& window_;
  int bytes_;
  Arithmetic arithmetic_ = arithmetic_of(filter_);
  int piece_width_ = 1;
  int threads_ = kThreads;
};

}  // namespace

PatternWork shape_pieces(Tiles& tiles, const Filter& filter) {
  PiecedLaunch launch(tiles, filter);
  if (filter.kind == Filter::Kind::median) return launch.rank();
  if (filter.kind == Filter::Kind::bilateral) return launch.bilateral();
  if (!filter.mask.empty()) return launch.chords();
  return filter.is_rectangle() || filter.separable ? launch.separable() : launch.dense();
}

}  // namespace foveal::gpu
