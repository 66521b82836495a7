#include "plan/plan_cache.hpp"

#include <bit>
#include <unordered_map>

#include "core/tensor_data.hpp"

namespace foveal {
namespace {

/// Per generation, in ordinary plans; those with long lists or tables count as several.
constexpr std::int64_t kCapacity = 128;

struct KeyHash {
  std::size_t operator()(const PlanKey& key) const {
    std::uint64_t hash = 0;
    for (const std::uint64_t word : key) hash = (std::rotl(hash, 5) ^ word) * 0x9e3779b97f4a7c15;
    return hash;
  }
};

/// When `recent` is full it replaces `older`, whose plans move back when they are used.
struct Cache {
  std::unordered_map<PlanKey, std::shared_ptr<CachedPlan>, KeyHash> recent;
  std::unordered_map<PlanKey, std::shared_ptr<CachedPlan>, KeyHash> older;
  std::int64_t load = 0;
  PlanKey key;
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

void append(PlanKey& key, const Tensor& tensor) {
  const TensorData& whole = tensor.internal();
  key.push_back(reinterpret_cast<std::uintptr_t>(whole.backend));
  key.push_back(whole.items.size());
  for (const Tensor& part : parts_of(tensor)) {
    const TensorData& data = part.internal();
    const std::uint64_t low_bits = data.storage ? data.address_bits() & 15 : 16;
    key.push_back(low_bits | static_cast<std::uint64_t>(data.dtype) << 8 |
                  static_cast<std::uint64_t>(data.shape.size()) << 16);
    for (int axis = 0; axis < data.shape.size(); ++axis) {
      key.push_back(data.shape[axis]);
      key.push_back(data.strides[axis]);
    }
  }
}

}  // namespace

const PlanKey& plan_key(std::uint64_t callee, std::uint64_t live, const Queue& queue, bool staged,
                        std::span<const Argument> arguments, std::span<const Tensor> out) {
  PlanKey& key = cache.key;
  key.assign({callee, live, queue.id(), arguments.size() << 1 | (staged ? 1 : 0)});
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    if (argument.tensor()) {
      append(key, *argument.tensor());
      continue;
    }
    const Dims* shape = argument.shape();
    key.push_back(argument.numbers().size() | (shape ? shape->size() + 1ULL : 0) << 56);
    if (shape) key.insert(key.end(), shape->begin(), shape->end());
    if ((live & argument_bit(i)) != 0) continue;
    for (const Number number : argument.numbers()) {
      key.insert(key.end(), {std::bit_cast<std::uint64_t>(number.value()), number.is_integer()});
    }
  }
  for (const Tensor& tensor : out) append(key, tensor);
  return key;
}

std::shared_ptr<CachedPlan> find_plan(const PlanKey& key) {
  Cache& mine = cache;
  if (const auto found = mine.recent.find(key); found != mine.recent.end()) return found->second;
  auto entry = mine.older.extract(key);
  if (entry.empty()) return nullptr;
  keep_plan(std::move(entry.key()), entry.mapped());
  return entry.mapped();
}

void keep_plan(PlanKey key, std::shared_ptr<CachedPlan> plan) {
  Cache& mine = cache;
  if (mine.load >= kCapacity) {
    mine.older.swap(mine.recent);
    mine.recent.clear();
    mine.load = 0;
  }
  mine.load += weight(plan->plan) + std::ssize(key) / 4096;
  mine.recent.insert_or_assign(std::move(key), std::move(plan));
}

}  // namespace foveal
