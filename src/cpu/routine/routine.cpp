// Runs a routine's steps, each over the rows of all items, across threads.
#include "ops/routine/routine.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"
#include "cpu/pattern.hpp"
#include "cpu/threads.hpp"

namespace foveal {
namespace cpu::routine {
namespace {

class Steps final : public Pattern {
 public:
  Steps(const Routine& routine, const Kernel& kernel)
      : routine_(routine), batch_(kernel.batch), operands_(routine.arrays(kernel)) {}

  void run(const Memory& memory) const override {
    std::vector<dialect::Array> arrays;
    arrays.reserve(batch_ * operands_.size());
    for (std::int64_t n = 0; n < batch_; ++n) {
      for (const Operand& operand : operands_) arrays.push_back(open(memory, operand, n));
    }
    for (const Routine::HostStep& step : routine_.host_steps())
      run(step, arrays, routine_.numbers().data());
  }

 private:
  static dialect::Array open(const Memory& memory, const Operand& operand, std::int64_t n) {
    const Address& address = memory.addresses[memory.plan.buffers[operand.buffer].address(n)];
    const Place& place = item(operand.places, n);
    return {static_cast<std::uint8_t*>(address.handle) + address.offset + place.offset +
                n * place.batch,
            {place.row, place.step, place.phase_y},
            place.phase_x};
  }

  void run(const Routine::HostStep& step, const std::vector<dialect::Array>& arrays,
           const int* numbers) const {
    const auto arrays_of = [&](std::int64_t n) { return &arrays[n * operands_.size()]; };
    const auto rows_of = [&](std::int64_t n) -> std::int64_t {
      const int counted = step.options.counted;
      return counted < 0 ? step.rows : count_of(arrays_of(n)[counted], static_cast<int>(step.rows));
    };
    std::int64_t longest = 0;
    for (std::int64_t n = 0; n < batch_; ++n) longest = std::max(longest, rows_of(n));
    const std::int64_t grain = step.options.grain;
    const std::int64_t parts = divide_up(longest, grain);
    if (parts == 0) return;
    run_tasks(batch_ * parts, [&](Tasks& tasks) {
      for (std::int64_t task = 0; tasks.next(task);) {
        const std::int64_t n = task / parts;
        const std::int64_t first = task % parts * grain;
        step.run(arrays_of(n), numbers, static_cast<int>(first),
                 static_cast<int>(std::min(first + grain, rows_of(n))));
      }
    });
  }

  const Routine& routine_;
  std::int64_t batch_;
  std::vector<Operand> operands_;
};

}  // namespace
}  // namespace cpu::routine

std::unique_ptr<cpu::Pattern> Routine::on_cpu(const Kernel& kernel) const {
  return std::make_unique<cpu::routine::Steps>(*this, kernel);
}

}  // namespace foveal
