// The move that transposes. See ops/moves.hpp.
#include <algorithm>
#include <vector>

#include "cpu/after_rows.hpp"
#include "cpu/bands.hpp"
#include "cpu/move_rows.hpp"
#include "cpu/prefetch.hpp"
#include "cpu/source_rows.hpp"
#include "ops/moves.hpp"

namespace foveal::cpu {
namespace {

/// Tiles go down a stripe of the source, so that the pages of the stripe's result stay mapped.
class TurnTiles final : public Pattern {
 public:
  explicit TurnTiles(const Kernel& kernel)
      : kernel_(kernel),
        bytes_(kernel.samples.front().pixel_bytes()),
        group_(std::max(64 / bytes_ / 16 * 16, 16)),
        columns_(round_up(kTileRowBytes / bytes_, group_)),
        chain_(kernel, {kernel.samples.front().channels}),
        after_(kernel),
        turn_(block_turner(bytes_)) {
    std::int64_t bytes = 0;
    for (const Extent& size : kernel.extents)
      bytes += size.width * size.height * bytes_ * (kernel.ragged ? 1 : kernel.batch);
    streamed_ = bytes > kStreamedResult && writes_plainly_ && line_streamer() != nullptr;
    // A column is whole cache lines. It is short if the next tile has to fit the cache as well.
    rows_ = round_up((streamed_ && in_place_ ? 192 : 512) / bytes_, 64 / (bytes_ & -bytes_));
    overlap_ = streamed_ ? round_up(divide_up(63, bytes_), 8) : 0;
    for (std::int64_t n = 0; n < kernel.batch; ++n) cut_into_tiles(n);
    task_tiles_ = 1 + kTaskBytes * std::ssize(tiles_) / (2 * bytes + 1);
  }

  void run(const Memory& memory) const override {
    // The odd cache line keeps the rows of a tile out of each other's cache sets.
    const std::int64_t pitch = round_up((columns_ + group_) * bytes_, 128) + 64;
    run_tasks(divide_up(std::ssize(tiles_), task_tiles_), [&](Tasks& tasks) {
      SourceRows source(chain_, memory, columns_ + group_);
      AfterRows results(after_, memory, rows_, false, 2 * static_cast<int>(group_));
      const Workspace computed(in_place_ ? 0 : (rows_ + overlap_) * pitch);
      const Workspace turned(streamed_ ? 2 * group_ * column_pitch() : 0);
      for (std::int64_t task = 0; tasks.next(task);) {
        const std::int64_t end = std::min((task + 1) * task_tiles_, std::ssize(tiles_));
        for (std::int64_t k = task * task_tiles_; k < end; ++k) {
          const Tile& tile = tiles_[k];
          const Rows<const std::uint8_t> from = read(tile, source, {computed.data(), pitch});
          if (!writes_plainly_) {
            turn_to_steps(tile, from, results);
            continue;
          }
          const Rows<std::uint8_t> to{results.open(tile.image, tile.left, tile.top)[0],
                                      item(kernel_.outputs.front().places, tile.image).row};
          streamed_ ? turn_streaming(tile, from, turned.data(), to) : turn_plainly(tile, from, to);
        }
      }
    });
  }

 private:
  static constexpr std::int64_t kTileRowBytes = 2048;
  /// Scattered stores that miss the cache are slow, so this is far less than for other patterns.
  static constexpr std::int64_t kStreamedResult = 4 << 20;

  /// Of the source.
  struct Tile {
    std::int64_t image;
    Extent size;
    std::int64_t top;
    std::int64_t left;
    std::int64_t rows_below;
  };
  template <class Byte>
  struct Rows {
    Byte* operator[](std::int64_t y) const { return first + y * pitch; }
    Byte* first;
    std::int64_t pitch;
  };

  void cut_into_tiles(std::int64_t image) {
    const auto [width, height] = item(kernel_.extents, image);
    for (std::int64_t left = 0, right = 0; left < width; left = right) {
      right = left + columns_ + group_ > width ? width : left + columns_;
      for (std::int64_t top = 0; top < height; top += rows_) {
        const std::int64_t bottom = std::min(top + rows_, height);
        tiles_.push_back({image, {right - left, bottom - top}, top, left, height - bottom});
      }
    }
  }

  std::int64_t column_pitch() const { return round_up((rows_ + overlap_) * bytes_, 64); }

  /// The tile and its overlap with the next.
  Rows<const std::uint8_t> read(const Tile& tile, SourceRows& source,
                                Rows<std::uint8_t> room) const {
    const auto [width, height] = tile.size;
    if (in_place_) {
      return {source.read(tile.image, tile.top, tile.left, width)[0],
              item(kernel_.before.inputs[0].places, tile.image).row};
    }
    source.read_into(tile.image, tile.top,
                     static_cast<int>(height + std::min(overlap_, tile.rows_below)), tile.left,
                     width, room.first, room.pitch);
    return {room.first, room.pitch};
  }

  /// Calls `use(x, count)` for groups of columns, which are about a cache line wide.
  template <class Use>
  void for_each_group(const Tile& tile, Use use) const {
    for (std::int64_t x = 0, end = 0; x < tile.size.width; x = end) {
      end = x + 2 * group_ > tile.size.width ? tile.size.width : x + group_;
      use(x, static_cast<int>(end - x));
    }
  }

  void turn_plainly(const Tile& tile, Rows<const std::uint8_t> from, Rows<std::uint8_t> to) const {
    for_each_group(tile, [&](std::int64_t x, int count) {
      turn_({from.first + x * bytes_, from.pitch, to[x], to.pitch, count,
             static_cast<int>(tile.size.height)});
    });
  }

  /// A cache line of the result belongs to the tile in which it starts, so that it is written
  /// whole.
  void turn_streaming(const Tile& tile, Rows<const std::uint8_t> from, std::uint8_t* turned,
                      Rows<std::uint8_t> to) const {
    const auto to_line = [](const std::uint8_t* at) {
      return static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(at) % 64);
    };
    const bool aligned = to_line(to.first) == 0 && to.pitch % 64 == 0;
    const std::int64_t height =
        tile.size.height + (aligned ? 0 : std::min(overlap_, tile.rows_below));
    const std::int64_t pitch = column_pitch();
    const std::int64_t own = tile.size.height * bytes_;
    const std::int64_t next_rows =
        in_place_ ? std::min(rows_, tile.size.height + tile.rows_below - height) : 0;
    std::int64_t asked = 0;
    Streamer streamer;
    for_each_group(tile, [&](std::int64_t x, int count) {
      // The hardware cannot follow so many rows at once, so the next tile is fetched row by row.
      for (; asked * tile.size.width < next_rows * (x + count); ++asked)
        prefetch_bytes(from[height + asked], tile.size.width * bytes_);
      turn_({from.first + x * bytes_, from.pitch, turned, pitch, count, static_cast<int>(height)});
      for (std::int64_t i = 0; i < count; ++i) {
        std::uint8_t* row = to[x + i];
        const std::int64_t first = tile.top == 0 ? 0 : to_line(row);
        const std::int64_t end = std::min(own + to_line(row + own), height * bytes_);
        if (first < end) streamer.copy(row + first, turned + i * pitch + first, end - first);
      }
    });
  }

  void turn_to_steps(const Tile& tile, Rows<const std::uint8_t> from, AfterRows& results) const {
    const std::int64_t height = tile.size.height;
    for_each_group(tile, [&](std::int64_t x, int count) {
      std::uint8_t* to = results.open(tile.image, tile.left + x, tile.top)[0];
      turn_({from.first + x * bytes_, from.pitch, to, results.pitch(0), count,
             static_cast<int>(height)});
      results.close(height, count);
    });
  }

  const Kernel& kernel_;
  bool in_place_ = kernel_.reads_plainly();
  bool writes_plainly_ = kernel_.writes_plainly();
  int bytes_;
  std::int64_t group_;
  std::int64_t columns_;
  SourceChain chain_;
  AfterChain after_;
  TurnBlock turn_;
  bool streamed_;
  std::int64_t rows_;
  /// The rows of the next tile that reach into this one's last cache lines.
  std::int64_t overlap_;
  std::vector<Tile> tiles_;
  std::int64_t task_tiles_;
};

}  // namespace

std::unique_ptr<Pattern> make_move(const Kernel& kernel, const moves::Turn& /*how*/) {
  return std::make_unique<TurnTiles>(kernel);
}

}  // namespace foveal::cpu
