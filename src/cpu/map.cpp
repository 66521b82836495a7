// The map pattern: a program at every position.
#include <algorithm>
#include <cstring>

#include "core/arithmetic.hpp"
#include "cpu/pattern.hpp"
#include "cpu/threads.hpp"

namespace foveal::cpu {
namespace {

/// The bytes per position, if the kernel only copies single elements; else 0.
int copied_bytes(const Kernel& kernel) {
  const Program& program = kernel.after;
  const bool copies = program.results.size() == 1 && program.input_holding(program.results) == 0;
  return copies ? program.inputs[0].pixel_bytes() : 0;
}

class Map final : public Pattern {
 public:
  explicit Map(const Kernel& kernel)
      : kernel_(kernel), chain_(kernel.after, kernel.outputs, kernel.uniforms) {
    std::int64_t bytes = 0;
    Kernel::for_each_operand(kernel, [&](const Operand& one) { bytes += one.pixel_bytes(); });
    task_size_ = round_up(kTaskBytes / bytes, kStageBlock);
    starts_.push_back(0);
    for (const Extent& size : kernel.extents) {
      starts_.push_back(starts_.back() +
                        size.width * size.height * (kernel.ragged ? 1 : kernel.batch));
    }
  }

  // Tasks are equal runs of the positions of all images, in order.
  void run(const Memory& memory) const override {
    const std::int64_t total = starts_.back();
    run_tasks(divide_up(total, task_size_), [&](Tasks& tasks) {
      Strips strips(chain_, streamed_);
      for (std::int64_t task = 0; tasks.next(task);) {
        const std::int64_t end = std::min(total, (task + 1) * task_size_);
        for (std::int64_t at = task * task_size_; at < end;) at += run_row(memory, strips, at, end);
      }
    });
  }

 private:
  /// Runs from position `at` to the end of its row, or to `end`, and returns how far that is.
  std::int64_t run_row(const Memory& memory, Strips& strips, std::int64_t at,
                       std::int64_t end) const {
    const auto image = std::upper_bound(starts_.begin(), starts_.end(), at) - starts_.begin() - 1;
    const Extent& size = kernel_.extents[image];
    const std::int64_t row = (at - starts_[image]) / size.width;
    const std::int64_t x = (at - starts_[image]) % size.width;
    const std::int64_t n = image + row / size.height;
    memory.seek(kernel_.after.inputs, n, row % size.height, strips.inputs.data());
    memory.seek(kernel_.outputs, n, row % size.height, strips.outputs.data());
    const std::int64_t count = std::min(size.width - x, end - at);
    if (const std::int64_t size = copied_bytes_;
        size != 0 && !streamed_ && strips.outputs[0].step == size) {
      std::memmove(strips.outputs[0].row + x * size, strips.inputs[0].row + x * size, count * size);
    } else {
      strips.run(x, count);
    }
    return count;
  }

  const Kernel& kernel_;
  Chain chain_;
  int copied_bytes_ = copied_bytes(kernel_);
  bool streamed_ = is_streamed(kernel_);
  std::int64_t task_size_;
  /// The first position of each extent, and then the total.
  std::vector<std::int64_t> starts_;
};

}  // namespace

std::unique_ptr<Pattern> make_map(const Kernel& kernel) { return std::make_unique<Map>(kernel); }

}  // namespace foveal::cpu
