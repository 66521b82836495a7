// The launches of a routine: one for each step.
#include "ops/routine/routine.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "gpu/pattern_launch.hpp"

namespace foveal {
namespace gpu::routine {

/// Steps loop, so that a large capacity with few rows in use starts few work-groups.
constexpr std::int64_t kThreadsPerUnit = 2048;
/// Rows need no loop in common, so shorter ones leave less idle at the end.
constexpr std::int64_t kRowWaves = 4;

}  // namespace gpu::routine

gpu::PatternWork Routine::on_gpu(const Plan& /*plan*/, const Kernel& kernel,
                                 const gpu::Traits& traits) const {
  if (needs_float64 && !traits.float64) {
    fail<DeviceUnavailable>("this device has no float64, which {} needs; use another",
                            fmt::join(kernel.origins, ", "));
  }
  gpu::PatternWork work;
  work.arrays = arrays(kernel);
  const std::int64_t count = std::ssize(work.arrays);
  work.shape.tilings.resize(kernel.ragged ? kernel.batch : 1);
  if (kernel.ragged) {
    const std::int64_t item_bytes = sizeof(dialect::Tiling) + count * sizeof(Place);
    work.shape.descriptor_quads = divide_up(kernel.batch * item_bytes, sizeof(dialect::Quad));
  }
  work.shape.table_quads = work.shape.descriptor_quads;

  std::string shared = fmt::format(
      "#define ARRAYS {0}Arrays\n#define NUMBERS {0}Numbers\n#define OPERANDS {1}\n"
      "#define RAGGED {2:d}\n{3}#define EACH_ARRAY(DO)",
      name_, count, kernel.ragged, options);
  for (int i = 0; i < count; ++i) shared += fmt::format(" DO({})", i);

  for (const GpuStep& step : gpu_steps_) {
    gpu::PatternLaunch& launch = work.launches.emplace_back();
    launch.entry = fmt::format("run_{}", step.function);
    launch.files = {"kernels/bits.h", "kernels/routine/arrays.h"};
    launch.files.insert(launch.files.end(), files_.begin(), files_.end());
    launch.files.emplace_back("kernels/routine/entry.h");
    launch.formulas = formulas;
    launch.threads = traits.large_groups ? step.threads : std::min(step.threads, gpu::kThreads);
    launch.options = fmt::format("{}\n#define ENTRY {}\n#define STEP {}\n{}", shared, launch.entry,
                                 step.function, step.options);
    if (!step.room.empty()) launch.options += fmt::format("#define ROOM {}\n", step.room);
    if (step.counted >= 0) launch.options += fmt::format("#define COUNTED {}\n", step.counted);

    const bool rows = step.room.empty();
    const std::int64_t resident =
        traits.compute_units * gpu::routine::kThreadsPerUnit / launch.threads;
    const std::int64_t waves = rows && step.counted < 0 ? gpu::routine::kRowWaves : 1;
    launch.groups = std::min(rows ? divide_up(step.size, step.threads) : step.size,
                             divide_up(resident * waves, kernel.batch));
    launch.parameters = step.numbers;
    launch.parameters.push_back(static_cast<int>(step.size));
    launch.parameters.push_back(static_cast<int>(launch.groups));
  }
  return work;
}

}  // namespace foveal
