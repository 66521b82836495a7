#include "workers.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>
#include <exception>
#include <thread>

namespace foveal::cli {
namespace {

std::atomic<int> caught_signal = 0;

/// The first lets the images in hand be finished, and a second ends the process at once.
void catch_signals() {
  struct sigaction action {};
  action.sa_handler = [](int number) { caught_signal = number; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  // The write then fails, with a message.
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);
}

}  // namespace

Workers::Workers(Pipeline pipeline, const std::vector<Device>& devices)
    : pipeline_(std::move(pipeline)) {
  for (const Device device : devices) shares_.emplace_back(device);
}

void Workers::run(std::int64_t at_least, std::int64_t at_most,
                  const std::function<bool(const Apply&)>& step) {
  const int cores = num_threads();
  // A GPU has two workers, so that one feeds it while the other decodes or encodes.
  std::int64_t for_devices = 0;
  for (const Share& share : shares_) for_devices += share.device == Device() ? 1 : 2;
  const auto count = std::min(std::max<std::int64_t>({cores, for_devices, at_least}), at_most);
  // Operators split an image between cores only if the images are too few to go round.
  set_num_threads(count < cores ? cores : 1);
  catch_signals();

  std::exception_ptr error;
  const auto or_stop = [&](const auto& work) {
    try {
      work();
    } catch (...) {
      if (!failed_.exchange(true)) error = std::current_exception();
    }
  };
  const auto work_on = [&](Share& share) {
    const Stream stream(share.device);
    const StreamScope scope(stream);
    const Apply apply = [&](const Tensor& image) {
      Tensor result = pipeline_(image.to(share.device)).to(Device());
      ++share.images;
      return result;
    };
    while (!stopping() && step(apply)) {
    }
  };
  std::vector<std::jthread> threads;
  or_stop([&] {
    for (std::int64_t i = 0; i < count; ++i) {
      threads.emplace_back([&, i] { or_stop([&] { work_on(shares_[i % shares_.size()]); }); });
    }
  });
  threads.clear();
  if (error) std::rethrow_exception(error);
}

bool Workers::stopping() const { return failed_ || caught_signal != 0; }

std::string Workers::shares() const {
  std::vector<std::string> parts;
  parts.reserve(shares_.size());
  for (const Share& share : shares_) {
    parts.push_back(fmt::format("{} on {}", share.images.load(), share.device.name()));
  }
  return parts.size() == 1 ? "" : fmt::format(" ({})", fmt::join(parts, ", "));
}

void pass_on_signal() {
  if (caught_signal != 0) std::raise(caught_signal);
}

}  // namespace foveal::cli
