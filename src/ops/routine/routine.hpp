// Routines: logic with real control flow, over arrays of any shape, for each item of a batch.
//
// A routine named Scale is a file in the kernel dialect, which the host compiler includes too:
//
//   STRUCT(ScaleArrays) { Array x, count, y; };  // the inputs and then the results, in order
//   STRUCT(ScaleNumbers) { float factor; };      // of 32 bits each
//   INLINE void scale_row(const ScaleArrays* a, const ScaleNumbers* n, int row) { ... }
//
// and its operator runs it:
//
//   Routine routine("Scale", {"kernels/family/scale.h"}, dialect::ScaleNumbers{2});
//   routine.over_rows<dialect::scale_row>("scale_row", rows);
//   return routine.apply(batch, {{x, 2}, {count, 0}}, {{DType::float32, {rows, 3}}});
//
// Steps run in order and share the arrays. Write `multiply32(a, b) + c` or fma(), so that all
// devices round alike. gpu/kernels/routine/arrays.h has the accessors.
#pragma once

#include <cstring>
#include <string>

#include "cpu/instruction_set.hpp"
#include "gpu/kernels/routine/arrays.h"
#include "plan/operator.hpp"
#include "plan/pattern.hpp"

namespace foveal {

/// The most rows of an array, or of a step.
inline constexpr std::int64_t kMaxRows = std::int64_t{1} << 30;

/// The first axis of a call's arrays, if they have one for the batch.
struct Batch {
  std::int64_t size = 1;
  bool present = false;

  /// That of `x`, whose items have `rank` axes.
  static Batch of(const Node& x, int rank) {
    return x.rank() > rank ? Batch{x.shape()[0], true} : Batch{};
  }
  /// `item` with this axis in front.
  Dims with(const Dims& item) const;
};

/// An array at any strides, or a list. Without the batch's axis, all items share it.
struct RoutineInput {
  /// An absent one.
  RoutineInput() = default;
  /// `rank` is an item's, up to 3. `node` may be null.
  RoutineInput(NodeRef node, int rank) : node(std::move(node)), rank(rank) {}
  /// A tensor, or host numbers in `shape`, as `dtype`: int32, float32 or float64. Only the low word
  /// of a 64-bit integer tensor counts.
  RoutineInput(const Given& given, const Dims& shape, int rank, DType dtype);

  NodeRef node;
  int rank = 0;
};

/// Packed and uninitialised. One that nothing reads serves as scratch.
struct RoutineResult {
  DType dtype;
  /// Of an item.
  Dims shape;
};

struct RowOptions {
  /// The position among the arrays of a count, past which no row runs.
  int counted = -1;
  /// The fewest rows that are worth a CPU thread.
  int grain = 1 << 13;
};

class Routine final : public Pattern {
 public:
  using HostRows = void (*)(const dialect::Array* arrays, const void* numbers, int first, int last);
  struct HostStep {
    HostRows run;
    std::int64_t rows;
    RowOptions options;
  };
  struct GpuStep {
    std::string_view function;
    /// Empty for a step over rows.
    std::string_view room;
    /// Rows, or work-groups.
    std::int64_t size;
    int counted;
    int threads;
    std::string options;
    std::vector<int> numbers;
  };

  /// `files` are paths under src/gpu. They follow kernels/bits.h and kernels/routine/arrays.h.
  template <class Numbers>
  Routine(std::string_view name, std::vector<std::string_view> files, const Numbers& numbers)
      : name_(name), files_(std::move(files)) {
    set_numbers(numbers);
  }

  /// For the GPU steps that follow, and for all on the host.
  template <class Numbers>
  void set_numbers(const Numbers& numbers) {
    static_assert(alignof(Numbers) == 4);
    numbers_.resize(sizeof(Numbers) / 4);
    std::memcpy(numbers_.data(), &numbers, sizeof(Numbers));
  }

  /// Calls `function(arrays, numbers, row)` for each row, in any order, on every device.
  template <auto kFunction>
  void over_rows(std::string_view function, std::int64_t rows, RowOptions options = {}) {
    on_host<kFunction>(rows, options);
    over_gpu_rows(function, rows, options.counted);
  }
  /// The same on the CPU alone. With one row, it is a sequential algorithm.
  template <auto kFunction>
  void on_host(std::int64_t rows = 1, RowOptions options = {}) {
    host_steps_.push_back({host_rows<kFunction>(kFunction), checked(rows), options});
  }
  void over_gpu_rows(std::string_view function, std::int64_t rows, int counted = -1,
                     int threads = 256);
  /// On GPUs alone: calls `function(arrays, numbers, LOCAL_POINTER room*, groups)` in each thread
  /// of `groups` work-groups. Those are at most `most`, and about as many as the device runs at
  /// once, so it should loop: `for (i = GROUP_X; i < wanted; i += groups)`. Only CUDA
  /// gives more than 256 `threads`.
  void over_groups(std::string_view function, std::string_view room, std::int64_t most,
                   std::string options = {}, int threads = 256);

  std::vector<NodeRef> apply(Batch batch, const std::vector<RoutineInput>& inputs,
                             const std::vector<RoutineResult>& results);

  /// Lines of #define for all GPU steps.
  std::string options;
  /// Kernel text of the formulas that it calls.
  std::vector<const std::string*> formulas;
  bool needs_float64 = false;

  std::string_view name() const override { return name_; }
  bool takes_arrays() const override { return true; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;

  const std::vector<HostStep>& host_steps() const { return host_steps_; }
  const std::vector<int>& numbers() const { return numbers_; }
  /// In the order of the struct.
  std::vector<Operand> arrays(const Kernel& kernel) const;

 private:
  static std::int64_t checked(std::int64_t rows);

  template <auto kFunction, class Arrays, class Numbers>
  [[gnu::flatten]] static void run_rows(const dialect::Array* arrays, const void* numbers,
                                        int first, int last) {
    // Copies, which the compiler knows that the rows' stores cannot change.
    Arrays a;
    Numbers n;
    std::memcpy(&a, arrays, sizeof(a));
    std::memcpy(&n, numbers, sizeof(n));
    for (int row = first; row < last; ++row) kFunction(&a, &n, row);
  }
#ifdef __x86_64__
  template <auto kFunction, class Arrays, class Numbers>
  [[gnu::flatten, gnu::target("avx2,fma,bmi,bmi2")]] static void run_rows_avx2(
      const dialect::Array* arrays, const void* numbers, int first, int last) {
    run_rows<kFunction, Arrays, Numbers>(arrays, numbers, first, last);
  }
#endif
  template <auto kFunction, class Arrays, class Numbers>
  static HostRows host_rows(void (* /*function*/)(const Arrays*, const Numbers*, int)) {
#ifdef __x86_64__
    if (cpu::instruction_set() >= cpu::InstructionSet::avx2)
      return run_rows_avx2<kFunction, Arrays, Numbers>;
#endif
    return run_rows<kFunction, Arrays, Numbers>;
  }

  std::string_view name_;
  std::vector<std::string_view> files_;
  std::vector<int> numbers_;
  std::vector<HostStep> host_steps_;
  std::vector<GpuStep> gpu_steps_;
  /// For each input, whether it is there.
  std::vector<bool> given_;
};

/// The parameter `name`, of Kind::array: how many rows count, for all items or for each.
RoutineInput count_input(const Call& call, Batch batch, std::string_view name = "count");

}  // namespace foveal
