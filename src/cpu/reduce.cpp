// The reduce pattern. Runs are merged in order, so no result depends on the number of threads.
#include <array>
#include <cstring>

#include "cpu/pattern.hpp"
#include "cpu/sums.hpp"
#include "cpu/threads.hpp"

namespace foveal {
namespace cpu {
namespace {

class Reducer final : public Pattern {
  using Tallies = std::array<dialect::Tally, 4>;

 public:
  Reducer(const Reduce& reduce, const Kernel& kernel)
      : reduce_(reduce),
        kernel_(kernel),
        chain_(kernel, std::vector(reduce.masked ? 2 : 1, reduce.channels)),
        runs_(cut_into_runs(kernel, kMaxTalliedPixels)),
        tally_run_(sums().tally_run(reduce)) {}

  void run(const Memory& memory) const override {
    std::vector<Tallies> partials(runs_.size());
    run_tasks(std::ssize(runs_), [&](Tasks& tasks) {
      SourceRows rows(chain_, memory, kPiecePixels);
      for (std::int64_t task = 0; tasks.next(task);) {
        tally_run_(reduce_, rows, runs_[task], partials[task].data());
      }
    });
    std::vector<Tallies> totals(kernel_.batch);
    for (Tallies& tallies : totals) tallies.fill(empty_tally(reduce_.how));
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
      for (int c = 0; c < reduce_.channels; ++c) {
        const std::int64_t bits =
            result_of(tallies[c], share_of(tallies[c].count, reduce_.how), which, reduce_.how);
        std::memcpy(row_of(memory, output, n, 0).row + c * size, &bits, size);
      }
    }
  }

  void write_points(const Memory& memory, SourceRows& rows, std::int64_t n, Tallies tallies) const {
    const int width = static_cast<int>(item(kernel_.extents, n).width);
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
    if (reduce_.how.float_pixels) return search(std::bit_cast<float>(bits), rows, n, c, first);
    const int size = size_of(reduce_.type);
    if (size == 1) return search(static_cast<std::uint8_t>(bits), rows, n, c, first);
    if (size == 2) return search(static_cast<std::uint16_t>(bits), rows, n, c, first);
    return search(bits, rows, n, c, first);
  }

  template <class T>
  std::int64_t search(T value, SourceRows& rows, std::int64_t n, int c, int first) const {
    const std::int64_t width = item(kernel_.extents, n).width;
    for (std::int64_t at = first;;) {
      const std::int64_t count = std::min<std::int64_t>(width - at % width, kPiecePixels);
      const auto arrays = rows.read(n, at / width, at % width, count);
      for (std::int64_t i = c; i < count * reduce_.channels; i += reduce_.channels, ++at) {
        if (element<T>(arrays[0], i) == value && (!reduce_.masked || arrays[1][i] != 0))
          return at - first;
      }
      // Another thread changed the image since it was tallied.
      if (at == width * item(kernel_.extents, n).height) return 0;
    }
  }

  const Reduce& reduce_;
  const Kernel& kernel_;
  SourceChain chain_;
  std::vector<Run> runs_;
  TallyRun tally_run_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<cpu::Pattern> Reduce::on_cpu(const Kernel& kernel) const {
  return std::make_unique<cpu::Reducer>(*this, kernel);
}

}  // namespace foveal
