// The reduce pattern. Runs are merged in order, so no result depends on the number of threads.
#include <array>
#include <cstring>

#include "core/small_vector.hpp"
#include "cpu/pattern.hpp"
#include "cpu/sums.hpp"
#include "cpu/threads.hpp"

namespace foveal {
namespace cpu {
namespace {

bool adds_floats(const Reduce& reduce) {
  return size_of(reduce.type) == 4 && !finds_extremes(reduce.how) &&
         reduce.how.statistic != dialect::kNonzeros;
}

class Reducer final : public Pattern {
  using Tallies = std::array<dialect::Tally, 4>;

 public:
  Reducer(const Reduce& reduce, const Kernel& kernel)
      : reduce_(reduce),
        kernel_(kernel),
        chain_(kernel, std::vector(reduce.masked ? 2 : 1, reduce.channels)),
        runs_((adds_floats(reduce) || reduce.masked ? cut_into_runs : cut_into_long_runs)(
            kernel,
            reduce.how.statistic == dialect::kNonzeros ? kMaxNonzeroPixels : kMaxTalliedPixels)),
        tallier_(tallier(reduce)) {}

  void run(const Memory& memory) const override {
    SmallVector<Tallies, 16> partials;
    partials.reserve(runs_.size());
    while (partials.size() < runs_.size()) partials.emplace_back();
    run_tasks(std::ssize(runs_), [&](Tasks& tasks) {
      SourceRows rows(chain_, memory, kPiecePixels);
      for (std::int64_t task = 0; tasks.next(task);) {
        tallier_.tally(reduce_, rows, runs_[task], partials[task].data());
      }
    });
    SmallVector<Tallies, 4> totals;
    totals.reserve(kernel_.batch);
    while (std::ssize(totals) < kernel_.batch) totals.emplace_back().fill(empty_tally(reduce_.how));
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      for (int c = 0; c < reduce_.channels; ++c) {
        merge_tally(&totals[runs_[i].image][c], partials[i][c], reduce_.how);
      }
    }
    for (std::int64_t n = 0; n < kernel_.batch; ++n) write_values(memory, n, totals[n]);
    if (reduce_.how.statistic != dialect::kLocatedExtremes) return;
    run_tasks(kernel_.batch, [&](Tasks& tasks) {
      SourceRows rows(chain_, memory, kPiecePixels);
      for (std::int64_t n = 0; tasks.next(n);) write_points(memory, rows, n, totals[n]);
    });
  }

 private:
  void write_values(const Memory& memory, std::int64_t n, const Tallies& tallies) const {
    for (int which = 0; which < reduce_.values(); ++which) {
      const Operand& output = kernel_.outputs[1 + which];
      const int size = size_of(output.type);
      std::uint8_t* values = row_of(memory, output, n, 0).row;
      for (int c = 0; c < reduce_.channels; ++c) {
        const std::int64_t bits =
            result_of(tallies[c], share_of(tallies[c].count, reduce_.how), which, reduce_.how);
        std::memcpy(values + 1L * c * size, &bits, size);
      }
    }
  }

  void write_points(const Memory& memory, SourceRows& rows, std::int64_t n, Tallies tallies) const {
    const int width =
        reduce_.width != 0 ? reduce_.width : static_cast<int>(item(kernel_.extents, n).width);
    for (int which = 0; which < 2; ++which) {
      const Cursor to = row_of(memory, kernel_.outputs[3 + which], n, 0);
      for (int c = 0; c < reduce_.channels; ++c) {
        dialect::Tally& tally = tallies[c];
        std::int64_t& rank = which == 0 ? tally.first : tally.second;
        if (rank != UNRANKED) {
          rank += distance_to(extreme_of(tally, which, reduce_.how), rows, n, c,
                              static_cast<int>(rank));
        }
        const std::array point{coordinate_of(tally, which, 0, width),
                               coordinate_of(tally, which, 1, width)};
        std::memcpy(to.row + c * to.step, point.data(), sizeof(point));
      }
    }
  }

  /// How far from position `first` channel `c` next has the element with these bits.
  std::int64_t distance_to(int bits, SourceRows& rows, std::int64_t n, int c, int first) const {
    const auto [width, height] = item(kernel_.extents, n);
    for (std::int64_t at = first; at < width * height;) {
      const int count = static_cast<int>(std::min<std::int64_t>(width - at % width, kPiecePixels));
      const auto arrays = rows.read(n, at / width, at % width, count);
      const int found = tallier_.find(arrays[0], reduce_.masked ? arrays[1] : nullptr,
                                      count * reduce_.channels, c, reduce_.channels, bits);
      if (found >= 0) return at + found - first;
      at += count;
    }
    return 0;  // another thread changed the image since it was tallied
  }

  const Reduce& reduce_;
  const Kernel& kernel_;
  SourceChain chain_;
  std::vector<Run> runs_;
  Tallier tallier_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<cpu::Pattern> Reduce::on_cpu(const Kernel& kernel) const {
  return std::make_unique<cpu::Reducer>(*this, kernel);
}

}  // namespace foveal
