// The pattern of ops/geometry/octave.hpp. Threads take bands of result rows, a plane per channel,
// and keep the few source rows that they have blurred across.
#include "ops/geometry/octave.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "core/arithmetic.hpp"
#include "cpu/after_rows.hpp"
#include "cpu/bands.hpp"
#include "cpu/octave/lines.hpp"
#include "cpu/pattern.hpp"
#include "cpu/rows.hpp"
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
  /// Whether the source's rows are parted here, and the result's joined. For pixels that only move,
  /// that takes a fraction of a chain's set-up.
  bool splits;
  bool joins;
  SourceChain source;
  AfterChain after;
  std::int64_t widest;
};

/// One thread's memory.
class Lines {
 public:
  Lines(const Shared& shared, const Memory& memory)
      : shared_(shared),
        type_(shared.kernel.samples[0].type),
        halves_(type_ == DType::float16),
        channels_(shared.kernel.samples[0].channels / shared.packed),
        routines_(line_routines(halves_ ? DType::float32 : type_, shared.packed, shared.doubles)),
        pitch_(round_up((shared.widest + 1) * shared.packed * routines_.sum_bytes, 64) + 64),
        source_(shared.source, memory, shared.widest),
        after_(shared.after, memory, shared.widest),
        sums_(pitch_ * kLines * channels_),
        planes_(shared.splits || shared.joins ? pitch_ * channels_ : 0),
        split_(shared.splits ? splitter(size_of(type_), channels_, false) : nullptr),
        join_(shared.joins ? joiner(size_of(type_), channels_) : nullptr),
        target_(memory, shared.kernel.outputs.front()) {
    const std::vector<Operand>& inputs = shared.kernel.before.inputs;
    if (!inputs.empty() && !inputs.front().mosaic) first_input_.emplace(memory, inputs.front());
    for (int c = 0; c < channels_; ++c) own_[c] = planes_.data() + c * pitch_;
    if (!halves_) return;
    narrow_.emplace(2 * round_up(shared.widest, kStageBlock));
    floats_.emplace(4 * round_up(shared.widest, kStageBlock));
  }

  void run(std::int64_t image, int first, int end) {
    const Kernel& kernel = shared_.kernel;
    const bool doubles = shared_.doubles;
    const Extent source = item(kernel.extents, image);
    const auto width = static_cast<int>(item(kernel.result_extents, image).width);
    const std::int64_t size = size_of(type_);
    const Steps steps = steps_of(source.width);
    int unread = dialect::tap_position(doubles, first, 0);
    // The lines of the latest source rows, from the newest back.
    std::array<std::uint8_t*, kLines> lines;
    for (int k = 0; k < kLines; ++k) lines[k] = sums_.data() + pitch_ * channels_ * k;
    for (int y = first; y < end; ++y) {
      for (; unread <= dialect::tap_position(doubles, y, doubles ? 3 : 4); ++unread) {
        lines = {lines[4], lines[0], lines[1], lines[2], lines[3]};
        const auto arrays = source_.read(image, index_of(unread, source.height), 0, source.width);
        if (split_) split_(arrays[0], own_.data(), static_cast<int>(source.width));
        // Where the input has no packed pixels, asking for them is only wasted.
        const std::uint8_t* ahead =
            first_input_ ? first_input_->row(image, index_of(unread + 2, source.height)) : lines[0];
        for (int c = 0; c < channels_; ++c) {
          routines_.across(widened(split_ ? own_[c] : arrays[c], source.width),
                           lines[0] + c * pitch_, steps, ahead + c * source.width * size);
        }
      }
      std::array<const std::uint8_t*, kLines> taps;
      for (int tap = 0; tap < kLines; ++tap)
        taps[tap] = lines[std::max(unread - 1 - dialect::tap_position(doubles, y, tap), 0)];
      const auto arrays = after_.open(image, y, 0);
      const std::uint8_t* ahead = target_.row(image, std::min(y + 1, end - 1));
      for (int c = 0; c < channels_; ++c) {
        void* plane = join_ ? own_[c] : arrays[c];
        routines_.down(taps, c * pitch_, halves_ ? floats_->data() : plane,
                       1L * width * shared_.packed, ahead + c * size * width);
        if (!halves_) continue;
        convert(narrower(DType::float32, type_), *floats_, *narrow_, width);
        std::memcpy(plane, narrow_->data(), 2L * width);
      }
      if (join_) join_(own_.data(), arrays[0], width);
      after_.close(width);
    }
  }

 private:
  int index_of(std::int64_t i, std::int64_t length) const {
    return dialect::source_index(shared_.doubles, static_cast<int>(i), static_cast<int>(length),
                                 shared_.border);
  }

  static void convert(Stage stage, const Workspace& from, const Workspace& to, std::int64_t count) {
    const void* input = from.data();
    void* result = to.data();
    stage(&input, &result, static_cast<int>(round_up(count, kStageBlock)));
  }

  const void* widened(const void* row, std::int64_t count) const {
    if (!halves_) return row;
    std::memcpy(narrow_->data(), row, 2 * count);
    convert(widener(type_, DType::float32), *narrow_, *floats_, count);
    return floats_->data();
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
  /// A row on its way in or out, if it is parted or joined here.
  Workspace planes_;
  std::array<void*, 4> own_{};
  Split split_;
  Join join_;
  std::optional<RowFinder> first_input_;
  RowFinder target_;
  std::optional<Workspace> narrow_;
  std::optional<Workspace> floats_;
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

Shared shared_of(const Kernel& kernel, bool doubles, Border border) {
  const int channels = kernel.samples[0].channels;
  const int packed = packing_of(kernel);
  const bool splits = packed < channels && kernel.reads_plainly();
  const bool joins = packed < channels && kernel.writes_plainly();
  const int each = splits ? channels : packed;
  return {kernel,
          doubles,
          static_cast<int>(border),
          packed,
          splits,
          joins,
          SourceChain(kernel, std::vector<int>(channels / each, each)),
          AfterChain(kernel, packed == 1 && !joins),
          widest_of(kernel)};
}

class OctaveBands final : public Pattern {
 public:
  OctaveBands(const Kernel& kernel, bool doubles, Border border)
      : shared_(shared_of(kernel, doubles, border)) {}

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
