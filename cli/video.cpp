#include "video.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <condition_variable>
#include <limits>
#include <mutex>

#include "core/fail.hpp"
#include "progress.hpp"
#include "report.hpp"

namespace foveal::cli {
namespace {

struct PixelFormat {
  std::string_view name;
  DType dtype;
  int channels;
  /// Planes lie one under another, so 4:2:0 has three rows for every two of the picture.
  int rows_per_two = 2;
  bool even_width = false;
};

constexpr auto kPixelFormats = std::to_array<PixelFormat>({
    {"gray", DType::uint8, 1},
    {"gray16le", DType::uint16, 1},
    {"grayf32le", DType::float32, 1},
    {"rgb24", DType::uint8, 3},
    {"bgr24", DType::uint8, 3},
    {"rgba", DType::uint8, 4},
    {"bgra", DType::uint8, 4},
    {"rgb48le", DType::uint16, 3},
    {"rgba64le", DType::uint16, 4},
    {"nv12", DType::uint8, 1, 3, true},
    {"nv21", DType::uint8, 1, 3, true},
    {"p010le", DType::uint16, 1, 3, true},
    {"yuv420p", DType::uint8, 1, 3, true},
    {"yuv444p", DType::uint8, 1, 6},
    {"yuyv422", DType::uint8, 2, 2, true},
    {"uyvy422", DType::uint8, 2, 2, true},
});

/// One reads, one computes and one writes.
constexpr int kFewestVideoWorkers = 3;
/// The most that Linux lets anyone ask for, by default. A pipe's usual 64 KiB costs many switches.
constexpr int kPipeBytes = 1 << 20;

std::int64_t bytes_of(const Tensor& frame) {
  return frame.shape().product() * size_of(frame.dtype());
}

/// Hands out frames with their numbers, and writes the results in that order.
class Frames {
 public:
  explicit Frames(const Workers& workers) : workers_(workers) {
    for (const int end : {STDIN_FILENO, STDOUT_FILENO}) fcntl(end, F_SETPIPE_SZ, kPipeBytes);
  }

  /// The frame's number, or none at the end.
  std::optional<std::int64_t> read(const Tensor& frame) {
    const std::lock_guard lock(reading_);
    for (std::int64_t filled = 0; filled < bytes_of(frame);) {
      if (ended_ || workers_.stopping()) return {};
      // A live source may be silent for long, and must not keep the command from stopping.
      pollfd input{STDIN_FILENO, POLLIN, 0};
      if (poll(&input, 1, /*milliseconds*/ 100) < 1) continue;
      const ssize_t count =
          ::read(STDIN_FILENO, static_cast<char*>(frame.data()) + filled, bytes_of(frame) - filled);
      if (count < 0) fail<FileError>("cannot read the video: {}", last_error());
      filled += count;
      ended_ = count == 0;
      if (ended_) left_over_ = filled;
    }
    return read_++;
  }

  /// Waits for the frames before it. No `result` means that it failed, and so must all after it.
  bool write(std::int64_t number, const Tensor& result) {
    std::unique_lock lock(writing_);
    turn_.wait(lock, [&] { return written_ == number || broken_; });
    if (broken_) return false;
    turn_.notify_all();
    broken_ = true;  // until the frame is out
    if (!result) return false;
    if (number == 0)
      say("Frames: {} {}, of {} bytes", result.dtype(), result.shape(), bytes_of(result));
    for (std::int64_t sent = 0; sent < bytes_of(result);) {
      // A reader may have made the pipe one that does not block.
      pollfd output{STDOUT_FILENO, POLLOUT, 0};
      if (poll(&output, 1, -1) < 1) continue;
      const ssize_t count = ::write(STDOUT_FILENO, static_cast<const char*>(result.data()) + sent,
                                    bytes_of(result) - sent);
      if (count < 0) {
        fail<FileError>("cannot write the video after {}: {}", counted(number, "frame"),
                        last_error());
      }
      sent += count;
    }
    broken_ = false;
    ++written_;
    return true;
  }

  std::int64_t written() const { return written_; }
  /// The bytes of a last frame that is not whole.
  std::int64_t left_over() const { return left_over_; }

 private:
  const Workers& workers_;
  std::mutex reading_;
  std::int64_t read_ = 0;
  bool ended_ = false;
  std::int64_t left_over_ = 0;
  std::mutex writing_;
  std::condition_variable turn_;
  std::int64_t written_ = 0;
  bool broken_ = false;
};

}  // namespace

std::string pixel_format_names() {
  std::string names;
  for (const PixelFormat& format : kPixelFormats) {
    names += fmt::format("{}{}", names.empty() ? "" : ", ", format.name);
  }
  return names;
}

Tensor new_frame(const std::string& size, std::string_view pixel_format) {
  const auto* format = std::find_if(kPixelFormats.begin(), kPixelFormats.end(),
                                    [&](const auto& known) { return known.name == pixel_format; });
  if (format == kPixelFormats.end()) {
    fail("--pixel-format must be one of {}, got '{}'", pixel_format_names(), pixel_format);
  }
  std::int64_t width = 0;
  std::int64_t height = 0;
  const char* end = size.data() + size.size();
  const char* cross = std::from_chars(size.data(), end, width).ptr;
  if (*cross != 'x' || std::from_chars(cross + 1, end, height).ptr != end || width < 1 ||
      height < 1 || width > kMaxImagePixels / height) {
    fail("raw video needs its --size, such as 1920x1080, of up to {} pixels; got '{}'",
         kMaxImagePixels, size);
  }
  if ((format->even_width && width % 2 != 0) || height * format->rows_per_two % 2 != 0) {
    fail("the subsampled sides of {} must be even, got {}", format->name, size);
  }
  Dims shape{height * format->rows_per_two / 2, width};
  if (format->channels > 1) shape.push_back(format->channels);
  return Tensor::empty(shape, format->dtype);
}

bool run_on_video(const RunOptions& options, Workers& workers) {
  const Tensor model = new_frame(options.size, options.pixel_format);
  if (isatty(STDIN_FILENO) != 0 || isatty(STDOUT_FILENO) != 0) {
    fail("raw video comes from, and goes to, a pipe or a file, not a terminal");
  }
  std::error_code unlike;
  if (std::filesystem::is_regular_file("/dev/stdin", unlike) &&
      std::filesystem::equivalent("/dev/stdin", "/dev/stdout", unlike)) {
    fail("the video would be written to the file that it is read from");
  }
  // A pipeline that does not fit the frames is refused before any is waited for.
  workers.pipeline().function().plan({model});

  Frames frames(workers);
  Progress progress("frame", {});
  workers.run(kFewestVideoWorkers, std::numeric_limits<std::int64_t>::max(),
              [&](const Workers::Apply& apply) {
                const Tensor frame = Tensor::empty(model.shape(), model.dtype());
                const std::optional<std::int64_t> number = frames.read(frame);
                if (!number) return false;
                Tensor result;
                try {
                  result = apply(frame).contiguous();
                } catch (...) {
                  frames.write(*number, {});
                  throw;
                }
                if (!frames.write(*number, result)) return false;
                progress.advance();
                return true;
              });
  progress.clear();
  say("Wrote {} in {:.2f} s{}", counted(frames.written(), "frame"), progress.seconds(),
      workers.shares());
  if (workers.stopping()) return false;
  if (frames.left_over() != 0) {
    fail<FileError>("the video ends {} bytes into a frame of {}; check --size and --pixel-format",
                    frames.left_over(), bytes_of(model));
  }
  if (frames.written() == 0) fail<FileError>("the video has no frames");
  return true;
}

}  // namespace foveal::cli
