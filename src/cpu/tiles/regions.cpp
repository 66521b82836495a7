// The regions pattern. Each band labels and measures its own runs; the bands' pieces are then
// joined across the seams, and the runs painted.
#include "plan/regions.hpp"

#include <bit>

#include "cpu/tiles/forest.hpp"
#include "cpu/tiles/plane_loops.hpp"
#include "cpu/tiles/tiles.hpp"

namespace foveal {
namespace cpu::regions {
namespace {

struct Measures {
  void add(const Measures& other) {
    area += other.area;
    sum_x += other.sum_x;
    sum_y += other.sum_y;
    left = std::min(left, other.left);
    right = std::max(right, other.right);
    bottom = std::max(bottom, other.bottom);
  }

  std::int64_t sum_x, sum_y;
  /// The first run of a region is in its top row.
  int area, left, top, right, bottom;
};

/// `next` is a piece of set `set`; sets arrive in order.
void add_piece(std::vector<Measures>& sets, int set, const Measures& next) {
  set == std::ssize(sets) ? sets.push_back(next) : sets[set].add(next);
}

struct BandRuns {
  int start(int run) const { return ends[2 * run]; }
  int end(int run) const { return ends[2 * run + 1]; }

  /// Of each run, its first column and the one after its last.
  std::vector<int> ends;
  /// The first run of each row, and then their number.
  std::vector<int> rows{0};
  /// The piece that each run is in, and each piece's measures and label.
  std::vector<int> piece_of;
  std::vector<Measures> pieces;
  std::vector<int> labels;
};

/// Calls `link(upper run, lower run)` for the runs of two rows that touch.
template <class Link>
void link_rows(const BandRuns& upper, std::size_t upper_row, const BandRuns& lower,
               std::size_t lower_row, int reach, Link link) {
  int a = upper.rows[upper_row];
  int b = lower.rows[lower_row];
  const int a_end = upper.rows[upper_row + 1];
  const int b_end = lower.rows[lower_row + 1];
  while (a < a_end && b < b_end) {
    if (std::max(upper.start(a), lower.start(b)) < std::min(upper.end(a), lower.end(b)) + reach) {
      link(a, b);
    }
    const int upper_ends_first = upper.end(a) < lower.end(b) ? 1 : 0;
    a += upper_ends_first;
    b += 1 - upper_ends_first;
  }
}

void find_runs(const Band& band, SourceRows& source, BandRuns& runs) {
  const std::int64_t width = band.size.width;
  // A last word of zeros ends a run that reaches the end of the row.
  std::vector<std::uint64_t> bits(width / 64 + 1);
  std::vector<int> ends(width + 1);
  for (std::int64_t y = band.first; y < band.end; ++y) {
    plane_loops().pack(source.read(band.image, y, 0, width)[0], width, bits.data());
    int* next = ends.data();
    std::uint64_t carry = 0;
    for (int word = 0; word < std::ssize(bits); ++word) {
      for (auto changes = bits[word] ^ (bits[word] << 1 | carry); changes != 0;
           changes &= changes - 1) {
        *next++ = 64 * word + std::countr_zero(changes);
      }
      carry = bits[word] >> 63;
    }
    runs.ends.insert(runs.ends.end(), ends.data(), next);
    runs.rows.push_back(static_cast<int>(runs.ends.size() / 2));
  }
}

void find_pieces(const Band& band, int reach, BandRuns& runs) {
  Forest forest(runs.rows.back());
  for (std::size_t row = 1; row + 1 < runs.rows.size(); ++row) {
    link_rows(runs, row - 1, runs, row, reach, [&](int a, int b) { forest.unite(a, b); });
  }
  runs.piece_of = std::move(forest).sets();
  for (std::size_t row = 0; row + 1 < runs.rows.size(); ++row) {
    const int y = static_cast<int>(band.first + row);
    for (int run = runs.rows[row]; run < runs.rows[row + 1]; ++run) {
      const int start = runs.start(run);
      const int end = runs.end(run);
      const std::int64_t length = end - start;
      add_piece(runs.pieces, runs.piece_of[run],
                {length * (start + end - 1) / 2, length * y, end - start, start, y, end, y + 1});
    }
  }
}

/// Labels the pieces of one image's bands, and returns each region's measures.
std::vector<Measures> join_bands(std::span<BandRuns> bands, int reach) {
  std::vector<int> firsts{0};
  for (const BandRuns& band : bands) {
    firsts.push_back(firsts.back() + static_cast<int>(band.pieces.size()));
  }
  Forest forest(firsts.back());
  for (std::size_t k = 1; k < bands.size(); ++k) {
    const BandRuns& upper = bands[k - 1];
    link_rows(upper, upper.rows.size() - 2, bands[k], 0, reach, [&](int a, int b) {
      forest.unite(firsts[k - 1] + upper.piece_of[a], firsts[k] + bands[k].piece_of[b]);
    });
  }
  const std::vector<int> sets = std::move(forest).sets();
  auto set = sets.begin();
  std::vector<Measures> regions;
  for (BandRuns& band : bands) {
    for (const Measures& piece : band.pieces) {
      add_piece(regions, *set, piece);
      band.labels.push_back(*set++ + 1);
    }
  }
  return regions;
}

void paint(const Kernel& kernel, const Memory& memory, const Band& band, const BandRuns& runs) {
  constexpr int kChunk = 8;
  const std::int64_t width = band.size.width;
  const ResultRows result(kernel, memory, width);
  for (std::int64_t y = band.first; y < band.end; ++y) {
    result.write(band.image, y, 0, width, [&](std::uint8_t* bytes) {
      int* labels = reinterpret_cast<int*>(bytes);
      int x = 0;
      // Whole chunks, which what comes next overwrites, spare short runs a loop's branches.
      const auto fill = [&](std::int64_t end, int label) {
        if (end + kChunk > width) std::fill(labels + x, labels + end, label);
        for (; end + kChunk <= width && x < end; x += kChunk)
          std::fill_n(labels + x, kChunk, label);
        x = static_cast<int>(end);
      };
      for (int run = runs.rows[y - band.first]; run < runs.rows[y - band.first + 1]; ++run) {
        fill(runs.start(run), 0);
        fill(runs.end(run), runs.labels[runs.piece_of[run]]);
      }
      fill(width, 0);
    });
  }
}

/// Each band writes a share of the rows.
void write_measures(const Kernel& kernel, const Memory& memory, const Band& band,
                    const std::vector<Measures>& regions, std::int64_t capacity) {
  const auto result = [&](int k) { return Pixels(memory, kernel.outputs[k], band.image); };
  const auto share = [&](std::int64_t rows) {
    return std::pair(rows * band.first / band.size.height, rows * band.end / band.size.height);
  };
  const std::int64_t count = std::min(std::ssize(regions), capacity);
  const Pixels areas = result(Regions::kAreas);
  const Pixels boxes = result(Regions::kBoxes);
  const Pixels centroids = result(Regions::kCentroids);
  for (auto [row, end] = share(count); row < end; ++row) {
    const Measures& region = regions[row];
    *areas.at<int>(row) = region.area;
    const std::array box{region.left, region.top, region.right - region.left,
                         region.bottom - region.top};
    std::copy(box.begin(), box.end(), boxes.at<int>(row));
    centroids.at<float>(row)[0] = dialect::mean_position(region.sum_x, region.area);
    centroids.at<float>(row)[1] = dialect::mean_position(region.sum_y, region.area);
  }
  const auto [first, end] = share(capacity - count);
  for (const int k : {Regions::kAreas, Regions::kBoxes, Regions::kCentroids}) {
    result(k).clear(count + first, count + end, kernel.outputs[k].pixel_bytes());
  }
  if (band.first > 0) return;
  *result(Regions::kCount).at<int>(0) = static_cast<int>(count);
  *result(Regions::kFound).at<int>(0) = static_cast<int>(regions.size());
}

void label(const Regions& how, const Kernel& kernel, const SourceChain& chain,
           const Memory& memory) {
  constexpr int kBandRows = 16;
  const int reach = how.diagonals ? 1 : 0;
  const std::vector<Band> bands = cut_into_bands(kernel, kBandRows);
  std::vector<BandRuns> runs(bands.size());
  for_each_task(std::ssize(bands), [&](std::int64_t k) {
    SourceRows source(chain, memory, bands[k].size.width);
    find_runs(bands[k], source, runs[k]);
    find_pieces(bands[k], reach, runs[k]);
  });
  std::vector<std::vector<Measures>> regions(kernel.batch);
  for_each_task(kernel.batch, [&](std::int64_t image) {
    const auto own = std::ranges::equal_range(bands, image, {}, &Band::image);
    regions[image] =
        join_bands(std::span(runs).subspan(own.begin() - bands.begin(), own.size()), reach);
  });
  for_each_task(std::ssize(bands), [&](std::int64_t k) {
    paint(kernel, memory, bands[k], runs[k]);
    write_measures(kernel, memory, bands[k], regions[bands[k].image], how.capacity);
  });
}

}  // namespace
}  // namespace cpu::regions

std::unique_ptr<cpu::Pattern> Regions::on_cpu(const Kernel& kernel) const {
  const auto chain = std::make_shared<cpu::SourceChain>(kernel);
  return cpu::pattern_of([this, &kernel, chain](const cpu::Memory& memory) {
    cpu::regions::label(*this, kernel, *chain, memory);
  });
}

}  // namespace foveal
