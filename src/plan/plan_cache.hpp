// Plans by the arguments that they were made for, so that a warm call only looks one up.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/backend.hpp"
#include "core/small_vector.hpp"
#include "plan/operator.hpp"
#include "plan/plan.hpp"

namespace foveal {

class Storage;
class Trace;

/// The form of one result: a tensor, or a list with a shape per image.
struct ResultSpec {
  DType dtype;
  bool list;
  std::vector<Dims> shapes;
  Order order = Order::packed;
};

/// What a caller that times a plan's first runs has found.
struct Pace {
  int timed_runs = 0;
  bool brief = false;
};

struct CachedPlan {
  Plan plan;
  std::vector<ResultSpec> results;
  /// Weak, so that a dead function's captured tensors are freed.
  std::weak_ptr<const Trace> trace;
  bool ragged = false;
  // These are made by the first run.
  std::shared_ptr<Storage> constants;
  std::unique_ptr<Executable> executable;
  std::unique_ptr<Prepared> prepared;
  Pace pace;
};

/// All that a plan depends on: every number but those of the `live` arguments, and of tensors all
/// but their addresses' high bits.
class PlanKey {
 public:
  PlanKey(std::uint64_t callee, std::uint64_t live, const Queue& queue, bool staged,
          std::span<const Argument> arguments, std::span<const Tensor> out);

  std::span<const std::uint64_t> words() const { return words_; }

 private:
  void add(std::uint64_t word) { words_.emplace_back(word); }
  void add(const Tensor& tensor);

  SmallVector<std::uint64_t, 128> words_;
};

// Each thread has its own bounded cache, so a lookup takes no lock.
std::shared_ptr<CachedPlan> find_plan(const PlanKey& key);
void keep_plan(const PlanKey& key, std::shared_ptr<CachedPlan> plan);

}  // namespace foveal
