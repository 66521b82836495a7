#include "core/fork.hpp"

#include <pthread.h>

#include <list>

namespace foveal {
namespace {

int forks = 0;

struct Registry {
  std::mutex own;
  std::list<std::mutex> mutexes;
};

Registry& registry() {
  static auto& registry = *new Registry;
  return registry;
}

void lock_all() {
  registry().own.lock();
  for (std::mutex& mutex : registry().mutexes) mutex.lock();
}

void unlock_all() {
  for (std::mutex& mutex : registry().mutexes) mutex.unlock();
  registry().own.unlock();
}

void enter_child() {
  ++forks;
  unlock_all();
}

[[maybe_unused]] const int kHandlers = pthread_atfork(lock_all, unlock_all, enter_child);

}  // namespace

std::mutex& new_fork_safe_mutex() {
  const std::lock_guard lock(registry().own);
  return registry().mutexes.emplace_back();
}

int fork_count() { return forks; }

}  // namespace foveal
