// The pattern of ops/geometry/octave.hpp. Threads take bands of result rows, a plane per channel,
// and keep the few source rows that they have blurred across.
#include "ops/geometry/octave.hpp"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.hpp"
#include "cpu/after_rows.hpp"
#include "cpu/bands.hpp"
#include "cpu/octave/lines.hpp"
#include "cpu/pattern.hpp"
#include "cpu/source_rows.hpp"
#include "cpu/threads.hpp"
#include "gpu/kernels/octave/binomial.h"

namespace foveal {
namespace cpu::octave {
namespace {

constexpr int kLines = 5;
/// Each band blurs three of its neighbours' source rows again.
constexpr std::int64_t kLeastBandRows = 16;
/// Of a band's longer rows. Blurring a byte costs several times as much as moving it.
constexpr std::int64_t kLeastBandBytes = kTaskBytes / 4;

struct Shared {
  const Kernel& kernel;
  bool doubles;
  int border;
  /// Channels in each array of a row.
  int packed;
  SourceChain source;
  AfterChain after;
  std::int64_t widest;
};

/// One thread's memory.
class Lines {
 public:
  Lines(const Shared& shared, const Memory& memory)
      : shared_(shared),
        memory_(memory),
        type_(shared.kernel.samples[0].type),
        halves_(type_ == DType::float16),
        channels_(shared.kernel.samples[0].channels / shared.packed),
        routines_(line_routines(halves_ ? DType::float32 : type_, shared.packed, shared.doubles)),
        pitch_(round_up((shared.widest + 1) * shared.packed * routines_.sum_bytes, 64) + 64),
        source_(shared.source, memory, shared.widest),
        after_(shared.after, memory, shared.widest),
        sums_(pitch_ * kLines * channels_),
        narrow_(halves_ ? 2 * round_up(shared.widest, kStageBlock) : 0),
        floats_(halves_ ? 4 * round_up(shared.widest, kStageBlock) : 0) {}

  void run(std::int64_t image, int first, int end) {
    const Kernel& kernel = shared_.kernel;
    const bool doubles = shared_.doubles;
    const Extent& source = item(kernel.extents, image);
    const std::int64_t width = item(kernel.result_extents, image).width;
    const int taps = doubles ? 4 : 5;
    const Steps steps = steps_of(source.width);
    int unread = dialect::tap_position(doubles, first, 0);
    for (int y = first; y < end; ++y) {
      for (; unread <= dialect::tap_position(doubles, y, taps - 1); ++unread) {
        const auto planes = source_.read(image, index_of(unread, source.height), 0, source.width);
        const std::uint8_t* ahead =
            row_at(kernel.before.inputs, image, index_of(unread + 2, source.height));
        for (int c = 0; c < channels_; ++c)
          routines_.across(widened(planes[c], source.width), line(unread, c), steps,
                           ahead + c * source.width * size_of(type_));
      }
      const auto planes = after_.open(image, y, 0);
      const std::uint8_t* ahead = row_at(kernel.outputs, image, std::min(y + 1, end - 1));
      for (int c = 0; c < channels_; ++c) {
        std::array<const void*, kLines> lines{};
        for (int tap = 0; tap < taps; ++tap)
          lines[tap] = line(dialect::tap_position(doubles, y, tap), c);
        routines_.down(lines, halves_ ? floats_.data() : planes[c], width * shared_.packed,
                       ahead + c * width * size_of(type_));
        if (!halves_) continue;
        convert(narrower(DType::float32, type_), floats_, narrow_, width);
        std::memcpy(planes[c], narrow_.data(), 2 * width);
      }
      after_.close(width);
    }
  }

 private:
  /// A row of the first operand, to ask for. Where it has no packed pixels, that is only wasted.
  const std::uint8_t* row_at(const std::vector<Operand>& operands, std::int64_t image,
                             int y) const {
    return operands.empty() ? sums_.data() : row_of(memory_, operands.front(), image, y).row;
  }

  int index_of(std::int64_t i, std::int64_t length) const {
    return dialect::source_index(shared_.doubles, static_cast<int>(i), static_cast<int>(length),
                                 shared_.border);
  }

  std::uint8_t* line(int row, int channel) const {
    return sums_.data() + ((row + kLines) % kLines * channels_ + channel) * pitch_;
  }

  static void convert(Stage stage, const Workspace& from, const Workspace& to, std::int64_t count) {
    const void* input = from.data();
    void* result = to.data();
    stage(&input, &result, static_cast<int>(round_up(count, kStageBlock)));
  }

  const std::uint8_t* widened(const std::uint8_t* row, std::int64_t count) const {
    if (!halves_) return row;
    std::memcpy(narrow_.data(), row, 2 * count);
    convert(widener(type_, DType::float32), narrow_, floats_, count);
    return floats_.data();
  }

  Steps steps_of(std::int64_t width) const {
    const std::int64_t taken = shared_.doubles ? 1 : 2;
    Steps steps{std::max<std::int64_t>(width / taken - 1, 1), {}, 0};
    for (std::int64_t step = 0; step < divide_up(width, taken);
         step = std::max(step + 1, steps.inner_end)) {
      Steps::Outer& outer = steps.outer[steps.outer_count++];
      outer.step = step;
      for (int i = 0; i < kLines; ++i) outer.taps[i] = index_of((step - 1) * taken + i, width);
    }
    return steps;
  }

  const Shared& shared_;
  const Memory& memory_;
  DType type_;
  /// float16 goes through rows of float32.
  bool halves_;
  /// Or 1, if they are packed.
  int channels_;
  LineRoutines routines_;
  std::int64_t pitch_;
  SourceRows source_;
  AfterRows after_;
  Workspace sums_;
  Workspace narrow_;
  Workspace floats_;
};

std::int64_t widest_of(const Kernel& kernel) {
  std::int64_t widest = 1;
  for (const auto* extents : {&kernel.extents, &kernel.result_extents}) {
    for (const Extent& size : *extents) widest = std::max(widest, size.width);
  }
  return widest;
}

/// Parting the channels of floats would cost more than blurring them.
int packing_of(const Kernel& kernel) {
  const Operand& samples = kernel.samples[0];
  return samples.type == DType::float32 && samples.channels >= 3 ? samples.channels : 1;
}

class OctaveBands final : public Pattern {
 public:
  OctaveBands(const Kernel& kernel, bool doubles, Border border)
      : shared_{
            kernel,
            doubles,
            static_cast<int>(border),
            packing_of(kernel),
            SourceChain(kernel, std::vector<int>(kernel.samples[0].channels / packing_of(kernel),
                                                 packing_of(kernel))),
            AfterChain(kernel, packing_of(kernel) == 1),
            widest_of(kernel)} {}

  void run(const Memory& memory) const override {
    const Kernel& kernel = shared_.kernel;
    std::int64_t tallest = 1;
    for (const Extent& size : kernel.result_extents) tallest = std::max(tallest, size.height);
    const std::int64_t least = std::max(
        kLeastBandRows, kLeastBandBytes / (shared_.widest * kernel.samples[0].pixel_bytes()));
    const std::int64_t wanted =
        num_threads() == 1 ? 1 : divide_up(4L * num_threads(), kernel.batch);
    const std::int64_t bands = std::clamp<std::int64_t>(tallest / least, 1, wanted);
    run_tasks(kernel.batch * bands, [&](Tasks& tasks) {
      Lines lines(shared_, memory);
      for (std::int64_t task = 0; tasks.next(task);) {
        const std::int64_t height = item(kernel.result_extents, task / bands).height;
        lines.run(task / bands, static_cast<int>(task % bands * height / bands),
                  static_cast<int>((task % bands + 1) * height / bands));
      }
    });
  }

 private:
  Shared shared_;
};

}  // namespace
}  // namespace cpu::octave

std::unique_ptr<cpu::Pattern> Octave::on_cpu(const Kernel& kernel) const {
  return std::make_unique<cpu::octave::OctaveBands>(kernel, doubles_, border_);
}

}  // namespace foveal
