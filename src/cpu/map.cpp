// The map pattern: a program at every position.
#include <algorithm>
#include <optional>

#include "core/arithmetic.hpp"
#include "cpu/pattern.hpp"
#include "cpu/row_finder.hpp"
#include "cpu/shuffle.hpp"
#include "cpu/threads.hpp"
#include "plan/graph.hpp"

namespace foveal::cpu {
namespace {

class Map final : public Pattern {
 public:
  explicit Map(const Kernel& kernel) : kernel_(kernel) {
    if (!shuffle_) chain_.emplace(kernel.after, kernel.outputs, kernel.uniforms);
    std::int64_t bytes = 0;
    Kernel::for_each_operand(kernel, [&](const Operand& one) { bytes += one.pixel_bytes(); });
    task_size_ = round_up(kTaskBytes / bytes, kStageBlock);
    starts_.push_back(0);
    for (const Extent& size : kernel.extents) {
      starts_.push_back(starts_.back() +
                        size.width * size.height * (kernel.ragged ? 1 : kernel.batch));
    }
  }

  void run(const Memory& memory) const override {
    run_tasks(divide_up(starts_.back(), task_size_), [&](Tasks& tasks) {
      shuffle_ ? run_shuffle(memory, tasks) : run_chain(memory, tasks);
    });
  }

 private:
  void run_chain(const Memory& memory, Tasks& tasks) const {
    Strips strips(*chain_, streamed_);
    for_each_piece(tasks, [&](std::int64_t n, std::int64_t y, std::int64_t x, std::int64_t count) {
      memory.seek(kernel_.after.inputs, n, y, strips.inputs.data());
      memory.seek(kernel_.outputs, n, y, strips.outputs.data());
      strips.run(x, count);
    });
  }

  void run_shuffle(const Memory& memory, Tasks& tasks) const {
    std::optional<Streamer> streamer;
    if (streamed_) streamer.emplace();
    const Operand& input = kernel_.after.inputs[0];
    RowFinder sources(memory, input);
    RowFinder targets(memory, kernel_.outputs[0]);
    for_each_piece(tasks, [&](std::int64_t n, std::int64_t y, std::int64_t x, std::int64_t count) {
      shuffle_->run(sources.cursor(n, y), targets.cursor(n, y),
                    {x, count, item(kernel_.extents, n).width, item(input.places, n).row},
                    streamer ? &*streamer : nullptr);
    });
  }

  /// Calls `use(image, y, x, count)`. Tasks are equal runs of the positions of all images, in
  /// order.
  template <class Use>
  void for_each_piece(Tasks& tasks, Use use) const {
    for (std::int64_t task = 0; tasks.next(task);) {
      const std::int64_t end = std::min(starts_.back(), (task + 1) * task_size_);
      for (std::int64_t at = task * task_size_; at < end;) {
        const auto extent = std::ranges::upper_bound(starts_, at) - starts_.begin() - 1;
        const auto [width, height] = kernel_.extents[extent];
        const std::int64_t row = (at - starts_[extent]) / width;
        std::int64_t x = (at - starts_[extent]) % width;
        for (std::int64_t y = row % height; y < height && at < end; ++y, x = 0) {
          const std::int64_t count = std::min(width - x, end - at);
          use(extent + row / height, y, x, count);
          at += count;
        }
      }
    }
  }

  const Kernel& kernel_;
  /// It has one of these.
  std::optional<Shuffle> shuffle_ = Shuffle::of(kernel_);
  std::optional<Chain> chain_;
  bool streamed_ = is_streamed(kernel_);
  std::int64_t task_size_;
  /// The first position of each extent, and then the total.
  std::vector<std::int64_t> starts_;
};

}  // namespace

std::unique_ptr<Pattern> make_map(const Kernel& kernel) { return std::make_unique<Map>(kernel); }

}  // namespace foveal::cpu
