#include "plan/plan_cache.hpp"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "core/tensor_data.hpp"

namespace foveal {
namespace {

/// Per generation, in ordinary plans; those with long lists or tables count as several.
constexpr std::int64_t kCapacity = 128;

using Words = std::span<const std::uint64_t>;

struct KeyHash {
  using is_transparent = void;
  std::size_t operator()(Words key) const {
    // No product waits for another.
    std::uint64_t hash = 0;
    for (const std::uint64_t word : key) hash = std::rotl(hash, 5) + word * 0x9e3779b97f4a7c15;
    return hash;
  }
};

struct KeyEqual {
  using is_transparent = void;
  bool operator()(Words a, Words b) const {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
};

using Plans =
    std::unordered_map<std::vector<std::uint64_t>, std::shared_ptr<CachedPlan>, KeyHash, KeyEqual>;

/// When `recent` is full it replaces `older`, whose plans move back when they are used.
struct Cache {
  Plans recent;
  Plans older;
  std::int64_t load = 0;
  /// What was last found in `recent`. A loop asks for it again, and hashing takes longer.
  const Plans::value_type* last = nullptr;
};

thread_local Cache cache;

std::int64_t weight(const Plan& plan) {
  std::int64_t total = 1;
  for (const Kernel& kernel : plan.kernels) {
    total += std::ssize(kernel.extents) / 16;
    if (!kernel.resampling) continue;
    for (const ResampledAxis& axis : {kernel.resampling->x[0], kernel.resampling->y[0]}) {
      total += (axis.source + axis.count) / 8192;
    }
  }
  return total;
}

}  // namespace

void PlanKey::add(const Tensor& tensor) {
  const TensorData& whole = tensor.internal();
  add(reinterpret_cast<std::uintptr_t>(whole.backend));
  add(whole.items.size());
  for (const Tensor& part : parts_of(tensor)) {
    const TensorData& data = part.internal();
    const std::uint64_t low_bits = data.storage ? data.address_bits() & 15 : 16;
    add(low_bits | static_cast<std::uint64_t>(data.dtype) << 8 |
        static_cast<std::uint64_t>(data.shape.size()) << 16);
    for (int axis = 0; axis < data.shape.size(); ++axis) {
      add(data.shape[axis]);
      add(data.strides[axis]);
    }
  }
}

PlanKey::PlanKey(std::uint64_t callee, std::uint64_t live, const Queue& queue, bool staged,
                 std::span<const Argument> arguments, std::span<const Tensor> out) {
  add(callee);
  add(live);
  add(queue.id());
  add(arguments.size() << 1 | (staged ? 1 : 0));
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    if (argument.tensor()) {
      add(*argument.tensor());
      continue;
    }
    const Dims* shape = argument.shape();
    add(argument.numbers().size() | (shape ? shape->size() + 1ULL : 0) << 56);
    for (int axis = 0; shape && axis < shape->size(); ++axis) add((*shape)[axis]);
    if ((live & argument_bit(i)) != 0) continue;
    for (const Number& number : argument.numbers()) {
      add(std::bit_cast<std::uint64_t>(number.value()));
      add(number.is_integer() ? 1 : 0);
    }
  }
  for (const Tensor& tensor : out) add(tensor);
}

std::shared_ptr<CachedPlan> find_plan(const PlanKey& key) {
  Cache& mine = cache;
  if (mine.last && KeyEqual()(mine.last->first, key.words())) return mine.last->second;
  if (const auto found = mine.recent.find(key.words()); found != mine.recent.end()) {
    mine.last = &*found;
    return found->second;
  }
  const auto found = mine.older.find(key.words());
  if (found == mine.older.end()) return nullptr;
  std::shared_ptr<CachedPlan> plan = std::move(mine.older.extract(found).mapped());
  keep_plan(key, plan);
  return plan;
}

void keep_plan(const PlanKey& key, std::shared_ptr<CachedPlan> plan) {
  Cache& mine = cache;
  if (mine.load >= kCapacity) {
    mine.older.swap(mine.recent);
    mine.recent.clear();
    mine.load = 0;
    mine.last = nullptr;
  }
  const Words words = key.words();
  mine.load += weight(plan->plan) + std::ssize(words) / 4096;
  mine.recent.insert_or_assign({words.begin(), words.end()}, std::move(plan));
}

}  // namespace foveal
