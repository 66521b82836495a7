// The map pattern: a program at every position.
#include <algorithm>
#include <memory>
#include <optional>

#include "core/arithmetic.hpp"
#include "cpu/pattern.hpp"
#include "cpu/row_finder.hpp"
#include "cpu/shuffle.hpp"
#include "cpu/threads.hpp"
#include "foveal/device.hpp"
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
    // Where a task ends, pixels take a slower way, so a thread that is alone has just one.
    const std::int64_t size = num_threads() == 1 ? starts_.back() + 1 : task_size_;
    run_tasks(divide_up(starts_.back(), size), [&](Tasks& tasks) {
      shuffle_ ? run_shuffle(memory, tasks, size) : run_chain(memory, tasks, size);
    });
  }

 private:
  /// Positions `x` up to `x + count` of `rows` rows from `y` on.
  struct Piece {
    std::int64_t image, y, rows, x, count;
  };

  void run_chain(const Memory& memory, Tasks& tasks, std::int64_t task_size) const {
    Strips strips(*chain_, streamed_);
    for_each_piece(tasks, task_size, [&](const Piece& piece) {
      strips.run_rows(piece.x, piece.count, piece.rows, [&](std::int64_t k) {
        memory.seek(kernel_.after.inputs, piece.image, piece.y + k, strips.inputs.data());
        memory.seek(kernel_.outputs, piece.image, piece.y + k, strips.outputs.data());
      });
    });
  }

  void run_shuffle(const Memory& memory, Tasks& tasks, std::int64_t task_size) const {
    const auto streamer = streamed_ ? std::make_unique<Streamer>() : nullptr;
    const Operand& input = kernel_.after.inputs[0];
    const Operand& output = kernel_.outputs[0];
    RowFinder sources(memory, input);
    RowFinder targets(memory, output);
    for_each_piece(tasks, task_size, [&](const Piece& piece) {
      const std::int64_t n = piece.image;
      shuffle_->run({sources.row(n, piece.y), item(input.places, n).row, targets.row(n, piece.y),
                     item(output.places, n).row, piece.rows},
                    piece.x, piece.count, item(kernel_.extents, n).width, streamer.get());
    });
  }

  /// Tasks are equal runs of the positions of all images, in order.
  template <class Use>
  void for_each_piece(Tasks& tasks, std::int64_t task_size, Use use) const {
    for (std::int64_t task = 0; tasks.next(task);) {
      const std::int64_t end = std::min(starts_.back(), (task + 1) * task_size);
      for (std::int64_t at = task * task_size; at < end;) {
        const auto extent = std::ranges::upper_bound(starts_, at) - starts_.begin() - 1;
        const auto [width, height] = kernel_.extents[extent];
        const std::int64_t row = (at - starts_[extent]) / width;
        const std::int64_t x = (at - starts_[extent]) % width;
        const std::int64_t y = row % height;
        const std::int64_t count = std::min(width - x, end - at);
        const std::int64_t rows = count < width ? 1 : std::min(height - y, (end - at) / width);
        use(Piece{extent + row / height, y, rows, x, count});
        at += rows * count;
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
