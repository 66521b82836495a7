// The overlapped stages. Each worker takes one image from decoding to encoding on streams of its
// own, so while one waits for a copy or a kernel the others decode, and an image stays in one
// core's cache. No more images are in memory than there are workers.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "foveal/pipeline.hpp"

namespace foveal::cli {

class Workers {
 public:
  /// Uploads an image, runs the pipeline, and downloads the result.
  using Apply = std::function<Tensor(const Tensor&)>;

  /// With `cpu_stands_in`, the CPU works until the devices have started and made their first
  /// result.
  Workers(Pipeline pipeline, const std::vector<Device>& devices, bool cpu_stands_in);

  const Pipeline& pipeline() const { return pipeline_; }

  /// Calls `step` on every worker until it returns false there, or stopping(). An exception stops
  /// all, and is thrown from here. `at_least` and `at_most` bound the number of workers.
  void run(std::int64_t at_least, std::int64_t at_most,
           const std::function<bool(const Apply&)>& step);

  /// After a worker's exception, Ctrl-C or SIGTERM.
  bool stopping() const;
  /// Such as " (10 on cpu, 32 on cuda:0)", or nothing if one device did all.
  std::string shares() const;

 private:
  struct Share {
    explicit Share(Device device) : device(device) {}
    Device device;
    std::atomic<std::int64_t> images = 0;
  };

  Apply on(Share& share) const;

  Pipeline pipeline_;
  std::deque<Share> shares_;
  std::optional<Share> stand_in_;
  std::atomic<bool> failed_ = false;
};

/// If a signal stopped the workers, ends the process by it, so that a shell's loop stops too.
void pass_on_signal();

}  // namespace foveal::cli
