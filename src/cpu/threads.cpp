#include "cpu/threads.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <span>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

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

/// For a thread that works alone. A Job's allocation and atomics would show on small images.
class InOrder final : public Tasks {
 public:
  explicit InOrder(std::int64_t count) : count_(count) {}

  bool next(std::int64_t& task) override { return (task = next_++) < count_; }

 private:
  std::int64_t count_;
  std::int64_t next_ = 0;
};

/// Each thread starts on adjacent tasks of its own, so that what it fetches ahead is its own too,
/// and it meets the same pixels in the next job. It then helps with those of the others.
class Job {
 public:
  Job(std::int64_t count, int threads, const std::function<void(Tasks&)>& worker)
      : shares_(threads), worker_(worker) {
    for (int i = 0; i < threads; ++i) {
      shares_[i].next = count * i / threads;
      shares_[i].end = count * (i + 1) / threads;
    }
  }

  void work(int thread) noexcept {
    try {
      Round round(shares_, thread);
      worker_(round);
    } catch (...) {
      for (Share& share : shares_) share.next = share.end;
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  struct alignas(64) Share {
    std::atomic<std::int64_t> next;
    std::int64_t end;
  };

  class Round final : public Tasks {
   public:
    Round(std::span<Share> shares, std::size_t first)
        : shares_(shares), at_(first), end_(first + shares.size()) {}

    bool next(std::int64_t& task) override {
      for (; at_ < end_; ++at_) {
        Share& share = shares_[at_ % shares_.size()];
        if (share.next >= share.end) continue;
        task = share.next++;
        if (task < share.end) return true;
      }
      return false;
    }

   private:
    std::span<Share> shares_;
    std::size_t at_;
    std::size_t end_;
  };

  std::vector<Share> shares_;
  const std::function<void(Tasks&)>& worker_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

/// Keeps the threads on cores of their own. When the machine has just been busy, Linux wakes
/// several on one core, and as they then poll, it can leave them there for tens of milliseconds.
class Cores {
 public:
  /// Whether no other thread has been on this one's core during `job`.
  bool claim_own(std::uint64_t job) {
    const int core = sched_getcpu();
    return core < 0 || core >= CPU_SETSIZE || last_jobs_[core].job.exchange(job) != job;
  }

  /// Moves this thread to a core that has been free for two jobs, if any. It does not pin it there.
  void move_to_free(std::uint64_t job) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return;
    const int own = sched_getcpu();
    for (int i = 1; i < CPU_SETSIZE; ++i) {
      const int core = (own + i) % CPU_SETSIZE;
      if (!CPU_ISSET(core, &allowed)) continue;
      std::uint64_t last = last_jobs_[core].job;
      if (last + 1 >= job || !last_jobs_[core].job.compare_exchange_strong(last, job)) continue;
      cpu_set_t one{};
      CPU_SET(core, &one);
      if (sched_setaffinity(0, sizeof(one), &one) == 0)
        sched_setaffinity(0, sizeof(allowed), &allowed);
      return;
    }
  }

 private:
  struct alignas(64) Last {
    std::atomic<std::uint64_t> job = 0;
  };
  std::array<Last, CPU_SETSIZE> last_jobs_;
};

class ThreadPool {
 public:
  const int forks = fork_count();

  void run(Job& job, int helpers) {
    const std::unique_lock turn(caller_, std::try_to_lock);
    if (!turn) {
      job.work(0);
      return;
    }
    helpers = start_threads(helpers);
    job_ = &job;
    cores_.claim_own(jobs_ + 1);
    ++jobs_;
    {
      const std::lock_guard lock(sleep_);
      unfinished_ = helpers;
      seats_ = helpers;
    }
    for (int i = 0; i < std::min<int>(helpers, sleepers_); ++i) wake_.notify_one();
    job.work(0);
    // Helpers that have not started by now are not needed.
    unfinished_ -= seats_.exchange(0);
    while (unfinished_ != 0) std::this_thread::yield();
  }

 private:
  /// How many of them there are: a container may allow fewer.
  int start_threads(int wanted) {
    try {
      for (; threads_ < wanted; ++threads_)
        std::thread(&ThreadPool::serve, this, threads_ + 1).detach();
      return wanted;
    } catch (const std::system_error&) {
      return threads_;
    }
  }

  bool take_seat() {
    int seats = seats_;
    while (seats > 0 && !seats_.compare_exchange_weak(seats, seats - 1)) {
    }
    return seats > 0;
  }

  [[noreturn]] void serve(int thread) {
    auto idle_since = std::chrono::steady_clock::now();
    std::uint64_t seen = 0;
    while (true) {
      const std::uint64_t job = jobs_;
      if (std::exchange(seen, job) != job && !cores_.claim_own(job)) cores_.move_to_free(job);
      if (take_seat()) {
        job_->work(thread);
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
  Cores cores_;
  Job* job_ = nullptr;
  /// It starts where all cores count as free.
  std::atomic<std::uint64_t> jobs_ = 1;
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
  const auto threads = static_cast<int>(std::clamp<std::int64_t>(count, 1, num_threads()));
  if (threads == 1) {
    InOrder tasks(count);
    return worker(tasks);
  }
  Job job(count, threads, worker);
  thread_pool().run(job, threads - 1);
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
