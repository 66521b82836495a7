#include "progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "report.hpp"

namespace foveal::cli {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";
constexpr int kBarWidth = 24;
constexpr std::chrono::milliseconds kDrawingPeriod{100};

}  // namespace

Progress::Progress(std::string_view noun, std::optional<std::int64_t> total)
    : noun_(noun), total_(total), on_terminal_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() { clear(); }

void Progress::advance() {
  const std::lock_guard lock(mutex_);
  ++done_;
  draw();
}

void Progress::skip() {
  const std::lock_guard lock(mutex_);
  ++skipped_;
  draw();
}

void Progress::report(const std::exception& error) {
  const std::lock_guard lock(mutex_);
  clear();
  cli::report(error);
  next_drawing_ = start_;
}

void Progress::clear() {
  if (on_terminal_) std::fputs(kClearLine, stderr);
}

double Progress::seconds() const {
  return std::chrono::duration<double>(Clock::now() - start_).count();
}

void Progress::draw() {
  if (!on_terminal_ || Clock::now() < next_drawing_) return;
  next_drawing_ = Clock::now() + kDrawingPeriod;
  const std::int64_t count = done_ + skipped_;
  const double rate = static_cast<double>(done_) / seconds();
  std::string line = counted(count, noun_);
  if (total_) {
    const std::string bar(kBarWidth * count / *total_, '#');
    line = fmt::format("[{:<{}}] {}/{}", bar, kBarWidth, count, counted(*total_, noun_));
  }
  if (done_ > 0) line += fmt::format(", {:.0f} a second", rate);
  if (done_ > 0 && total_) {
    const auto left = static_cast<std::int64_t>(static_cast<double>(*total_ - count) / rate);
    line += fmt::format(", {}:{:02} left", left / 60, left % 60);
  }
  // A line that wraps cannot be drawn over.
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) {
    line.resize(std::min<std::size_t>(line.size(), window.ws_col - 1));
  }
  std::fputs((kClearLine + line).c_str(), stderr);
}

}  // namespace foveal::cli
