#include "cpu/threads.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "core/fail.hpp"
#include "core/fork.hpp"
#include "foveal/device.hpp"

namespace foveal {
namespace cpu {
namespace {

constexpr int kMaxThreads = 1024;
/// Waking a thread costs about this much, so one polls as long for the next frame before it sleeps.
constexpr std::chrono::microseconds kPollTime{100};

int available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

std::atomic<int>& thread_limit() {
  static std::atomic<int> limit = available_cores();
  return limit;
}

class Job final : public Tasks {
 public:
  Job(std::int64_t count, const std::function<void(Tasks&)>& worker)
      : count_(count), worker_(worker) {}

  bool next(std::int64_t& task) override {
    task = next_++;
    return task < count_;
  }

  void work() noexcept {
    try {
      worker_(*this);
    } catch (...) {
      next_ = count_;
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::int64_t count_;
  const std::function<void(Tasks&)>& worker_;
  std::atomic<std::int64_t> next_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

class ThreadPool {
 public:
  const int forks = fork_count();

  void run(Job& job, int helpers) {
    const std::unique_lock turn(caller_, std::try_to_lock);
    if (!turn) {
      job.work();
      return;
    }
    for (; threads_ < helpers; ++threads_) std::thread([this] { serve(); }).detach();
    job_ = &job;
    {
      const std::lock_guard lock(sleep_);
      unfinished_ = helpers;
      seats_ = helpers;
    }
    for (int i = 0; i < std::min<int>(helpers, sleepers_); ++i) wake_.notify_one();
    job.work();
    // Helpers that have not started by now are not needed.
    unfinished_ -= seats_.exchange(0);
    while (unfinished_ != 0) std::this_thread::yield();
  }

 private:
  bool take_seat() {
    int seats = seats_;
    while (seats > 0 && !seats_.compare_exchange_weak(seats, seats - 1)) {
    }
    return seats > 0;
  }

  [[noreturn]] void serve() {
    auto idle_since = std::chrono::steady_clock::now();
    while (true) {
      if (take_seat()) {
        job_->work();
        --unfinished_;
      } else if (std::chrono::steady_clock::now() - idle_since < kPollTime) {
        std::this_thread::yield();
        continue;
      } else {
        std::unique_lock lock(sleep_);
        ++sleepers_;
        wake_.wait(lock, [&] { return seats_ > 0; });
        --sleepers_;
      }
      idle_since = std::chrono::steady_clock::now();
    }
  }

  std::mutex caller_;
  std::mutex sleep_;
  std::condition_variable wake_;
  int threads_ = 0;
  Job* job_ = nullptr;
  std::atomic<int> unfinished_ = 0;
  std::atomic<int> seats_ = 0;
  std::atomic<int> sleepers_ = 0;
};

/// A forked child has none of its parent's threads, so it abandons their pool and starts its own.
ThreadPool& thread_pool() {
  static std::mutex& mutex = new_fork_safe_mutex();
  static ThreadPool* pool = nullptr;
  const std::lock_guard lock(mutex);
  if (pool == nullptr || pool->forks != fork_count()) pool = new ThreadPool;
  return *pool;
}

}  // namespace

void run_tasks(std::int64_t count, const std::function<void(Tasks&)>& worker) {
  Job job(count, worker);
  const auto threads = static_cast<int>(std::min<std::int64_t>(count, num_threads()));
  if (threads > 1) {
    thread_pool().run(job, threads - 1);
  } else {
    job.work();
  }
  job.rethrow();
}

}  // namespace cpu

void set_num_threads(int count) {
  if (count < 1 || count > cpu::kMaxThreads) {
    fail("set_num_threads: the count must be 1 to {}, got {}", cpu::kMaxThreads, count);
  }
  cpu::thread_limit() = count;
}

int num_threads() { return cpu::thread_limit(); }

}  // namespace foveal
