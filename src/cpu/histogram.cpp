// The histogram pattern. Each task counts by itself, and then adds its counts to the result.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "cpu/pattern.hpp"
#include "cpu/sums.hpp"
#include "cpu/threads.hpp"
#include "gpu/kernels/border.h"

namespace foveal {
namespace cpu {
namespace {

/// Neighbouring bytes are often equal, and would wait for each other at one counter. So byte i
/// counts in table i % kByteTables, which belongs to one channel however many there are.
constexpr int kByteTables = 12;
/// The padding keeps equal values of different tables from sharing a 4 KiB offset.
using ByteCounts = std::array<std::array<std::uint32_t, BYTE_LEVELS + 16>, kByteTables>;

void count_bytes(const std::uint8_t* bytes, int count, ByteCounts& counts) {
  constexpr int kBlock = 4 * kByteTables;
  for (; count >= kBlock; count -= kBlock, bytes += kBlock) {
    prefetch_ahead(bytes);
#pragma GCC unroll 48
    for (int i = 0; i < kBlock; ++i) ++counts[i % kByteTables][bytes[i]];
  }
  for (int i = 0; i < count; ++i) ++counts[i % kByteTables][bytes[i]];
}

void count_kept_bytes(const std::uint8_t* bytes, const std::uint8_t* mask, int count,
                      ByteCounts& counts) {
  for (int first = 0; first < count; first += kByteTables) {
    for (int i = 0; i < std::min(kByteTables, count - first); ++i) {
      counts[i][bytes[first + i]] += mask[first + i] != 0 ? 1 : 0;
    }
  }
}

class Counter final : public Pattern {
 public:
  Counter(const Histogram& histogram, const Kernel& kernel)
      : histogram_(histogram),
        kernel_(kernel),
        chain_(kernel, std::vector(histogram.masked ? 2 : 1, histogram.channels)) {
    if (histogram.tiles() == 1)
      runs_ = cut_into_runs(kernel, std::max(kTaskBytes * 2, 16L * histogram.bins));
    if (histogram.binning == dialect::kEvenBins) {
      even_ = dialect::even_bins(histogram.bins, histogram.edges[0], histogram.edges[1]);
    }
  }

  void run(const Memory& memory) const override {
    const int tiles = histogram_.tiles();
    clear(memory);
    const std::vector<float> edges = read_edges(memory);
    run_tasks(tiles == 1 ? std::ssize(runs_) : kernel_.batch * tiles, [&](Tasks& tasks) {
      SourceRows rows(chain_, memory, kPiecePixels);
      for (std::int64_t task = 0; tasks.next(task);) {
        if (tiles > 1) {
          count_tile(memory, rows, task / tiles, static_cast<int>(task % tiles));
        } else if (histogram_.type == DType::uint8) {
          count_by_value(memory, rows, runs_[task], edges);
        } else {
          count_by_bin(memory, rows, runs_[task], edges);
        }
      }
    });
  }

 private:
  void clear(const Memory& memory) const {
    for (std::int64_t n = 0; n < kernel_.batch; ++n) {
      for (int row = 0; row < histogram_.tiles() * histogram_.channels; ++row) {
        const Cursor to = row_of(memory, kernel_.outputs[0], n, row);
        for (int bin = 0; bin < histogram_.bins; ++bin) std::memset(to.row + bin * to.step, 0, 4);
      }
    }
  }

  std::vector<float> read_edges(const Memory& memory) const {
    if (histogram_.binning != dialect::kStoredEdges) return histogram_.edges;
    const Cursor from = row_of(memory, kernel_.after.inputs[0], 0, 0);
    std::vector<float> edges(histogram_.bins + 1);
    for (int i = 0; i <= histogram_.bins; ++i)
      edges[i] = element<float>(from.row + i * from.step, 0);
    return edges;
  }

  /// -1 if there is none.
  int bin_of(float value, const std::vector<float>& edges) const {
    if (histogram_.binning == dialect::kBinPerByte) return static_cast<int>(value);
    if (histogram_.binning == dialect::kEvenBins) return even_bin(value, even_);
    const auto reached =
        std::partition_point(edges.begin(), edges.end(), [&](float edge) { return edge <= value; });
    return reached == edges.end() ? -1 : static_cast<int>(reached - edges.begin()) - 1;
  }

  static void add(const Cursor& to, int bin, std::uint32_t count) {
    if (count == 0 || bin < 0) return;
    std::atomic_ref(*reinterpret_cast<std::uint32_t*>(to.row + bin * to.step))
        .fetch_add(count, std::memory_order_relaxed);
  }

  void add_bytes(const Memory& memory, const ByteCounts& counts, std::int64_t n, int tile,
                 const std::vector<float>& edges) const {
    const int channels = histogram_.channels;
    for (int c = 0; c < channels; ++c) {
      const Cursor to = row_of(memory, kernel_.outputs[0], n, tile * channels + c);
      for (int value = 0; value < BYTE_LEVELS; ++value) {
        std::uint32_t count = 0;
        for (int i = c; i < kByteTables; i += channels) count += counts[i][value];
        add(to, bin_of(value, edges), count);
      }
    }
  }

  void count_by_value(const Memory& memory, SourceRows& rows, const Run& run,
                      const std::vector<float>& edges) const {
    ByteCounts counts{};
    run.for_each_piece([&](std::int64_t x, std::int64_t y, int pixels) {
      const auto arrays = rows.read(run.image, y, x, pixels);
      if (histogram_.masked) {
        count_kept_bytes(arrays[0], arrays[1], pixels * histogram_.channels, counts);
      } else {
        count_bytes(arrays[0], pixels * histogram_.channels, counts);
      }
    });
    add_bytes(memory, counts, run.image, 0, edges);
  }

  void find_bins(const std::uint8_t* elements, const std::vector<float>& edges, int* found,
                 int count) const {
    const DType type = histogram_.type;
    if (histogram_.binning == dialect::kEvenBins)
      return sums().find_bins(elements, type, even_, found, count);
    for (int i = 0; i < count; ++i) {
      found[i] = bin_of(type == DType::float32  ? element<float>(elements, i)
                        : type == DType::uint16 ? element<std::uint16_t>(elements, i)
                                                : element<std::int16_t>(elements, i),
                        edges);
    }
  }

  void count_by_bin(const Memory& memory, SourceRows& rows, const Run& run,
                    const std::vector<float>& edges) const {
    const int channels = histogram_.channels;
    // Each channel's bins follow a counter for what is left out.
    const int pitch = histogram_.bins + 1;
    std::vector<std::uint32_t> counts(1L * channels * pitch);
    std::vector<int> found(1L * kPiecePixels * channels);
    run.for_each_piece([&](std::int64_t x, std::int64_t y, int pixels) {
      const auto arrays = rows.read(run.image, y, x, pixels);
      const int count = pixels * channels;
      find_bins(arrays[0], edges, found.data(), count);
      for (int i = 0; histogram_.masked && i < count; ++i) found[i] |= arrays[1][i] != 0 ? 0 : -1;
      for (int c = 0; c < channels; ++c) {
        std::uint32_t* own = counts.data() + c * pitch + 1;
        for (int i = c; i < count; i += channels) ++own[found[i]];
      }
    });
    for (int c = 0; c < channels; ++c) {
      const Cursor to = row_of(memory, kernel_.outputs[0], run.image, c);
      for (int bin = 0; bin < histogram_.bins; ++bin) add(to, bin, counts[c * pitch + 1 + bin]);
    }
  }

  void count_tile(const Memory& memory, SourceRows& rows, std::int64_t n, int tile) const {
    const auto padded_source = [](int at, int length) {
      return dialect::border_index(at, length, BORDER_REFLECT101);
    };
    const int width = static_cast<int>(item(kernel_.extents, n).width);
    const int height = static_cast<int>(item(kernel_.extents, n).height);
    const bool padded = dialect::pads_tiles(width, height, histogram_.tiles_x, histogram_.tiles_y);
    const int tile_width = dialect::tile_side(width, histogram_.tiles_x, padded);
    const int tile_height = dialect::tile_side(height, histogram_.tiles_y, padded);
    const int left = tile % histogram_.tiles_x * tile_width;
    ByteCounts counts{};
    for (int row = 0; row < tile_height; ++row) {
      const int y = padded_source(tile / histogram_.tiles_x * tile_height + row, height);
      for (int x = left; x < left + tile_width;) {
        const int count = std::clamp(std::min(left + tile_width, width) - x, 1, kPiecePixels);
        count_bytes(rows.read(n, y, padded_source(x, width), count)[0], count * histogram_.channels,
                    counts);
        x += count;
      }
    }
    add_bytes(memory, counts, n, tile, {});
  }

  const Histogram& histogram_;
  const Kernel& kernel_;
  SourceChain chain_;
  std::vector<Run> runs_;
  dialect::EvenBins even_{};
};

}  // namespace
}  // namespace cpu

std::unique_ptr<cpu::Pattern> Histogram::on_cpu(const Kernel& kernel) const {
  return std::make_unique<cpu::Counter>(*this, kernel);
}

}  // namespace foveal
