#include "core/backend.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <cstdlib>

#include "core/arithmetic.hpp"
#include "cpu/instruction_set.hpp"
#include "cpu/pattern.hpp"
#include "cpu/volume/channel_map.hpp"
#include "plan/pattern.hpp"

namespace foveal {
namespace {

/// Fresh pages fault on first touch, which costs more than most operators.
constexpr std::int64_t kCacheLimit = std::int64_t{512} << 20;
constexpr std::int64_t kHugePage = std::int64_t{2} << 20;

std::unique_ptr<cpu::Pattern> pattern_for(const Kernel& kernel) {
  if (kernel.pattern) return kernel.pattern->on_cpu(kernel);
  if (kernel.resampling) return cpu::make_resample(kernel);
  auto by_channel = cpu::make_channel_map(kernel);
  return by_channel ? std::move(by_channel) : cpu::make_map(kernel);
}

class CpuExecutable final : public Executable {
 public:
  explicit CpuExecutable(const Plan& plan) : plan_(plan) {
    for (const Kernel& kernel : plan.kernels) patterns_.push_back(pattern_for(kernel));
  }

  std::unique_ptr<Prepared> prepare(std::span<const Address> /*buffers*/,
                                    Queue& /*queue*/) const override {
    return nullptr;
  }

  void launch(std::span<const Address> buffers, const Prepared* /*prepared*/,
              Queue& /*queue*/) const override {
    for (const auto& pattern : patterns_) pattern->run({plan_, buffers});
  }

 private:
  const Plan& plan_;
  std::vector<std::unique_ptr<cpu::Pattern>> patterns_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend() : Backend(DeviceKind::cpu, 0, kCacheLimit) {}

  std::string description() const override {
    return fmt::format("{}, {} thread{}",
                       cpu::kInstructionSetNames[static_cast<int>(cpu::instruction_set())],
                       num_threads(), num_threads() == 1 ? "" : "s");
  }
  bool is_gpu() const override { return false; }

  void* allocate(std::int64_t bytes) override {
    const std::int64_t alignment = bytes >= 2 * kHugePage ? kHugePage : 64;
    void* memory = std::aligned_alloc(alignment, round_up(bytes, alignment));
    if (memory && alignment == kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
  }
  void free(void* handle) noexcept override { std::free(handle); }

  // Work is done when its call returns, so all streams can be one.
  Queue& default_queue() override { return *queue_; }
  std::shared_ptr<Queue> make_queue() override { return queue_; }

  std::unique_ptr<Executable> compile(const Plan& plan) override {
    return std::make_unique<CpuExecutable>(plan);
  }

 private:
  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>(*this);
};

}  // namespace

Backend& cpu_backend() {
  static auto& backend = *new CpuBackend;
  return backend;
}

}  // namespace foveal
