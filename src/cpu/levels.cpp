#include "cpu/levels.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "cpu/pattern.hpp"
#include "cpu/running_loops.hpp"
#include "cpu/threads.hpp"

namespace foveal {
namespace cpu {
namespace {

int best_split(std::span<const int> counts) {
  const int total = std::accumulate(counts.begin(), counts.end(), 0);
  std::int64_t total_sum = 0;
  for (int v = 0; v < std::ssize(counts); ++v) total_sum += 1L * v * counts[v];
  double top = 0;
  int best = 0;
  for (std::int64_t v = 0, upto = 0, sum = 0; v < std::ssize(counts); ++v) {
    if (counts[v] == 0) continue;
    upto += counts[v];
    sum += v * counts[v];
    const double score = dialect::split_score(upto, sum, total, total_sum);
    if (score > top) top = score, best = static_cast<int>(v);
  }
  return best;
}

class Leveller final : public Pattern {
 public:
  Leveller(const Levels& levels, const Kernel& kernel) : levels_(levels), kernel_(kernel) {}

  void run(const Memory& memory) const override {
    const std::int64_t rows = kernel_.extents.front().height;
    const std::int64_t each = divide_up(kTaskBytes, 4L * levels_.levels);
    run_tasks(divide_up(kernel_.batch * rows, each), [&](Tasks& tasks) {
      for (std::int64_t task = 0; tasks.next(task);) {
        const std::int64_t end = std::min((task + 1) * each, kernel_.batch * rows);
        for (std::int64_t at = task * each; at < end; ++at) {
          const std::uint8_t* counts =
              row_of(memory, kernel_.after.inputs[0], at / rows, at % rows).row;
          write_levels(levels_, reinterpret_cast<const int*>(counts),
                       row_of(memory, kernel_.outputs[0], at / rows, at % rows).row);
        }
      }
    });
  }

 private:
  const Levels& levels_;
  const Kernel& kernel_;
};

}  // namespace

void write_levels(const Levels& how, const int* counts, std::uint8_t* to) {
  if (how.levelling != dialect::kBestSplit)
    return running_loops().make_levels[how.level_bytes() - 1](how, counts, to, 0, how.levels);
  const int best = best_split({counts, counts + how.levels});
  if (how.levels == BYTE_LEVELS) {
    *to = static_cast<std::uint8_t>(best);
  } else {
    *reinterpret_cast<std::uint16_t*>(to) = static_cast<std::uint16_t>(best);
  }
}

}  // namespace cpu

std::unique_ptr<cpu::Pattern> Levels::on_cpu(const Kernel& kernel) const {
  return std::make_unique<cpu::Leveller>(*this, kernel);
}

}  // namespace foveal
