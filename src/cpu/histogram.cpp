// The histogram pattern. Each thread counts by itself, and then adds its counts to the result.
#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <mutex>
#include <optional>

#include "cpu/byte_counts.hpp"
#include "cpu/levels.hpp"
#include "cpu/pattern.hpp"
#include "cpu/running_loops.hpp"
#include "cpu/threads.hpp"
#include "cpu/tile_grid.hpp"

namespace foveal {
namespace cpu {
namespace {

/// Element i counts in table i % `tables`, of which kWays is a multiple.
template <class Bin, int kWays>
void count_bins(const void* elements, int count, std::uint32_t* counts, int tables,
                std::int64_t pitch) {
  const auto* bins = static_cast<const std::uint8_t*>(elements);
  std::array<std::uint32_t*, kWays> own;
  for (int k = 0; k < kWays; ++k) own[k] = counts + k % tables * pitch;
  for (; count >= 4 * kWays; count -= 4 * kWays, bins += sizeof(Bin) * 4 * kWays) {
    if constexpr (sizeof(Bin) == 2) prefetch_ahead(bins);
#pragma GCC unroll 16
    for (int k = 0; k < 4 * kWays; ++k) ++own[k % kWays][element<Bin>(bins, k)];
  }
  for (int k = 0; k < count; ++k) ++own[k % kWays][element<Bin>(bins, k)];
}

class Counter final : public Pattern {
 public:
  Counter(const Histogram& histogram, const Kernel& kernel)
      : histogram_(histogram),
        kernel_(kernel),
        chain_(kernel, std::vector(histogram.masked ? 2 : 1, histogram.channels)) {
    if (in_parts()) runs_ = cut_into_runs(kernel, std::max(kTaskBytes / 4, 4L * histogram.bins));
    if (histogram.binning == dialect::kEvenBins) {
      even_ = dialect::even_bins(histogram.bins, histogram.edges[0], histogram.edges[1]);
    }
  }

  void run(const Memory& memory) const override {
    const int tiles = histogram_.tiles();
    if (in_parts()) clear(memory);
    const std::vector<float> edges = read_edges(memory);
    // Threads take turns to add, since an atomic for each of many bins costs more than counting.
    std::array<std::mutex, 16> turns;
    run_tasks(in_parts() ? std::ssize(runs_) : kernel_.batch * tiles, [&](Tasks& tasks) {
      SourceRows rows(chain_, memory, kPiecePixels);
      Counts counts(4L * tables_ * pitch());
      if (by_value()) counts.of_bytes.emplace(histogram_.channels, tile_pixels_);
      std::int64_t task = 0;
      for (bool more = tasks.next(task); more;) {
        const std::int64_t n = in_parts() ? runs_[task].image : task / tiles;
        const int tile = static_cast<int>(task % tiles);
        const int across = histogram_.tiles_x;
        const TileGrid grid(item(kernel_.extents, n), across, histogram_.tiles_y);
        for (int k = 0; k < tables_; ++k) std::fill_n(table(counts, k), histogram_.bins, 0);
        if (counts.of_bytes) counts.of_bytes->clear();
        do {
          const auto count = [&](auto arrays, int pixels) {
            if (!counts.of_bytes)
              return count_piece(arrays, pixels * histogram_.channels, edges, counts);
            counts.of_bytes->add(arrays[0], histogram_.masked ? arrays[1] : nullptr, pixels);
          };
          const auto count_row = [&](std::int64_t x, std::int64_t y, int pixels) {
            count(rows.read(n, y, x, pixels), pixels);
          };
          in_parts()
              ? runs_[task].read(rows, count)
              : grid.for_each_piece(tile / across, tile % across, tile % across + 1, count_row);
          more = tasks.next(task);
        } while (more && in_parts() && runs_[task].image == n);
        counts.of_bytes ? put_in_bins(*counts.of_bytes, counts, edges) : merge_tables(counts);
        std::unique_lock turn(turns[n % turns.size()], std::defer_lock);
        if (in_parts()) turn.lock();
        write(memory, counts, n, tile);
      }
    });
  }

 private:
  struct Counts {
    explicit Counts(std::int64_t bytes) : binned(bytes) {}

    std::optional<ByteCounts> of_bytes;
    /// The first tables are the channels'. What is left out counts on either side of their bins,
    /// where nothing is cleared or read.
    Workspace binned;
    /// The bin of each element of a piece.
    std::vector<int> found;
  };

  /// Whether an image is counted in parts, which add up. Otherwise each tile is counted whole.
  bool in_parts() const { return histogram_.tiles() == 1 && !histogram_.levelled; }
  std::int64_t pitch() const { return kLeftOutCounters + (direct_ ? 1 << 16 : histogram_.bins); }
  std::uint32_t* table(const Counts& counts, int k) const {
    return counts.binned.data<std::uint32_t>() + kLeftOutCounters + k * pitch();
  }
  bool by_value() const { return histogram_.type == DType::uint8; }

  void clear(const Memory& memory) const {
    for (std::int64_t n = 0; n < kernel_.batch; ++n) {
      for (int c = 0; c < histogram_.channels; ++c) {
        const Cursor to = row_of(memory, kernel_.outputs[0], n, c);
        const std::int64_t run = to.step == 4 ? histogram_.bins : 1;
        for (std::int64_t bin = 0; bin < histogram_.bins; bin += run)
          std::memset(to.row + bin * to.step, 0, 4 * run);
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
    if (histogram_.binning == dialect::kBinPerValue) return static_cast<int>(value);
    if (histogram_.binning == dialect::kEvenBins) return even_bin(value, even_);
    const auto reached =
        std::partition_point(edges.begin(), edges.end(), [&](float edge) { return edge <= value; });
    return reached == edges.end() ? -1 : static_cast<int>(reached - edges.begin()) - 1;
  }

  void write(const Memory& memory, const Counts& counts, std::int64_t n, int tile) const {
    for (int c = 0; c < histogram_.channels; ++c) {
      const Cursor to = row_of(memory, kernel_.outputs[0], n, tile * histogram_.channels + c);
      const std::uint32_t* own = table(counts, c);
      if (histogram_.levelled) {
        write_levels(*histogram_.levelled, reinterpret_cast<const int*>(own), to.row);
        continue;
      }
      if (!in_parts()) {
        copy_pixels(reinterpret_cast<const std::uint8_t*>(own), 4, to.row, to.step, histogram_.bins,
                    4);
        continue;
      }
      auto* sums = reinterpret_cast<std::uint32_t*>(to.row);
      for (std::int64_t bin = 0, bins = histogram_.bins, step = to.step / 4; bin < bins; ++bin)
        sums[bin * step] += own[bin];
    }
  }

  void put_in_bins(ByteCounts& of_bytes, const Counts& counts,
                   const std::vector<float>& edges) const {
    of_bytes.finish();
    for (int c = 0; c < histogram_.channels; ++c) {
      const std::uint32_t* own = of_bytes.of_channel(c);
      if (histogram_.binning == dialect::kBinPerValue) {
        std::copy_n(own, BYTE_LEVELS, table(counts, c));
        continue;
      }
      for (int value = 0; value < BYTE_LEVELS; ++value)
        table(counts, c)[bin_of(value, edges)] += own[value];
    }
  }

  void find_bins(const std::uint8_t* elements, const std::vector<float>& edges, int* found,
                 int count) const {
    const DType type = histogram_.type;
    if (histogram_.binning == dialect::kEvenBins)
      return running_loops().find_bins(elements, type, even_, found, count);
    if (histogram_.binning == dialect::kBinPerValue) {
      for (int i = 0; i < count; ++i) found[i] = element<std::uint16_t>(elements, i);
      return;
    }
    for (int i = 0; i < count; ++i) {
      found[i] = bin_of(type == DType::float32  ? element<float>(elements, i)
                        : type == DType::uint16 ? element<std::uint16_t>(elements, i)
                                                : element<std::int16_t>(elements, i),
                        edges);
    }
  }

  void count_piece(std::span<const std::uint8_t* const> arrays, int count,
                   const std::vector<float>& edges, Counts& counts) const {
    if (direct_) return count_in_tables<std::uint16_t>(arrays[0], count, counts);
    counts.found.resize(std::max<std::size_t>(counts.found.size(), count));
    int* found = counts.found.data();
    find_bins(arrays[0], edges, found, count);
    for (int i = 0; histogram_.masked && i < count; ++i)
      found[i] = arrays[1][i] != 0 ? found[i] : left_out(i);
    count_in_tables<int>(found, count, counts);
  }

  template <class Bin>
  void count_in_tables(const void* bins, int count, const Counts& counts) const {
    (tables_ == 3 ? count_bins<Bin, 3> : count_bins<Bin, 4>)(bins, count, table(counts, 0), tables_,
                                                             pitch());
  }

  /// Whether each element is a uint16 that names its bin.
  bool is_direct() const {
    if (histogram_.type != DType::uint16 || histogram_.masked) return false;
    return histogram_.binning == dialect::kBinPerValue ||
           (histogram_.binning == dialect::kEvenBins && histogram_.bins <= 1 << 16 &&
            histogram_.edges[0] == 0 && histogram_.edges[1] == static_cast<float>(histogram_.bins));
  }

  /// For elements that are not bytes: several if they fit the first cache, and are worth adding up.
  /// Direct ones take room there past their bins too.
  int choose_tables() const {
    constexpr std::int64_t kMostCounters = 6400;
    const std::int64_t most = std::min(kMostCounters, tile_pixels_ / 4);
    if (by_value() || histogram_.channels > 2 || 4L * histogram_.bins > most)
      return histogram_.channels;
    return direct_ ? 2 : 4;
  }

  void merge_tables(const Counts& counts) const {
    for (int k = histogram_.channels; k < tables_; ++k) {
      std::uint32_t* sums = table(counts, k % histogram_.channels);
      std::transform(sums, sums + histogram_.bins, table(counts, k), sums, std::plus());
    }
  }

  const Histogram& histogram_;
  const Kernel& kernel_;
  SourceChain chain_;
  std::int64_t tile_pixels_ =
      kernel_.largest().width * kernel_.largest().height / histogram_.tiles();
  bool direct_ = is_direct();
  int tables_ = choose_tables();
  std::vector<Run> runs_;
  dialect::EvenBins even_{};
};

}  // namespace
}  // namespace cpu

std::unique_ptr<cpu::Pattern> Histogram::on_cpu(const Kernel& kernel) const {
  return std::make_unique<cpu::Counter>(*this, kernel);
}

}  // namespace foveal
