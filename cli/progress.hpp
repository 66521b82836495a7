#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <string_view>

namespace foveal::cli {

/// A bar on the standard error, if that is a terminal. Threads may share it.
class Progress {
 public:
  /// Without a total there is only a count.
  Progress(std::string_view noun, std::optional<std::int64_t> total);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void advance();
  /// For an item that took no work, and so says nothing of the time left.
  void skip();
  /// On a line of its own, above the bar.
  void report(const std::exception& error);
  /// Takes the bar away.
  void clear();
  double seconds() const;

 private:
  using Clock = std::chrono::steady_clock;

  void draw();

  std::string_view noun_;
  std::optional<std::int64_t> total_;
  bool on_terminal_;
  std::mutex mutex_;
  std::int64_t done_ = 0;
  std::int64_t skipped_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_drawing_ = start_;
};

}  // namespace foveal::cli
