#pragma once

#include <cstdint>
#include <functional>

namespace foveal::cpu {

/// Hands out the numbers of a job's tasks, each to one thread.
class Tasks {
 public:
  virtual ~Tasks() = default;
  /// False when none is left.
  virtual bool next(std::int64_t& task) = 0;
};

/// Runs `worker` on up to num_threads() threads, this one included, until `count` tasks are done.
/// While another caller has the threads, this one works alone.
void run_tasks(std::int64_t count, const std::function<void(Tasks&)>& worker);
/// A std::function would copy a closure to the heap.
template <class Worker>
void run_tasks(std::int64_t count, const Worker& worker) {
  run_tasks(count, std::function<void(Tasks&)>(std::cref(worker)));
}

}  // namespace foveal::cpu
