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

Workers::Workers(Pipeline pipeline, const std::vector<Device>& devices, bool cpu_stands_in)
    : pipeline_(std::move(pipeline)) {
  for (const Device device : devices) shares_.emplace_back(device);
  if (cpu_stands_in) stand_in_.emplace(Device());
}

Workers::Apply Workers::on(Share& share) const {
  return [this, &share](const Tensor& image) {
    Tensor result = pipeline_(image.to(share.device)).to(Device());
    ++share.images;
    return result;
  };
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
  const auto or_stop = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      if (!failed_.exchange(true)) error = std::current_exception();
    }
  };
  const auto work = [&](std::size_t worker) {
    Share& share = shares_[worker % shares_.size()];
    // A device's first worker starts it.
    while (stand_in_ && worker >= shares_.size() && share.images == 0) {
      if (stopping() || !step(on(*stand_in_))) return;
    }
    const Stream stream(share.device);
    const StreamScope scope(stream);
    while (!stopping() && step(on(share))) {
    }
  };
  std::vector<std::jthread> threads;
  or_stop([&] {
    for (std::int64_t i = 0; i < count; ++i) {
      threads.emplace_back([&, i] { or_stop([&] { work(i); }); });
    }
  });
  threads.clear();
  if (error) std::rethrow_exception(error);
}

bool Workers::stopping() const { return failed_ || caught_signal != 0; }

std::string Workers::shares() const {
  std::vector<std::string> parts;
  const auto add = [&](const Share& share) {
    parts.push_back(fmt::format("{} on {}", share.images.load(), share.device.name()));
  };
  if (stand_in_ && stand_in_->images != 0) add(*stand_in_);
  for (const Share& share : shares_) add(share);
  return parts.size() == 1 ? "" : fmt::format(" ({})", fmt::join(parts, ", "));
}

void pass_on_signal() {
  if (caught_signal != 0) std::raise(caught_signal);
}

}  // namespace foveal::cli
