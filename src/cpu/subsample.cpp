// The move that packs planes into a video frame. See ops/moves.hpp.
#include <algorithm>
#include <array>
#include <optional>

#include "cpu/move_rows.hpp"
#include "cpu/sweep.hpp"
#include "gpu/kernels/packing.h"
#include "ops/moves.hpp"

namespace foveal::cpu {
namespace {

/// The kernel without the steps that only its other source planes need.
Kernel with_planes(Kernel kernel, int first, int count) {
  Program& program = kernel.before;
  program.results = {program.results.begin() + first, program.results.begin() + first + count};
  std::vector<int> needed = program.results;
  for (auto i = std::ssize(program.steps) - 1; i >= 0; --i) {
    const Step& step = program.steps[i];
    if (std::find_first_of(needed.begin(), needed.end(), step.results.begin(),
                           step.results.end()) == needed.end()) {
      program.steps.erase(program.steps.begin() + i);
    } else {
      needed.insert(needed.end(), step.inputs.begin(), step.inputs.end());
    }
  }
  return kernel;
}

/// Whether every other column of the sources is just a longer step.
bool can_skip_columns(const Kernel& kernel) {
  const auto is_plain = [](const Operand& input) { return !input.mosaic && input.shift_x == 0; };
  const auto is_number = [](const Uniform& uniform) { return uniform.period == 1; };
  return std::ranges::all_of(kernel.before.inputs, is_plain) &&
         std::ranges::all_of(kernel.uniforms, is_number);
}

Kernel even_columns(Kernel kernel) {
  for (Operand& input : kernel.before.inputs) {
    for (Place& place : input.places) place.step *= 2;
  }
  return kernel;
}

/// One thread's way to write the planes of a frame, whatever its step.
class FrameRows {
 public:
  FrameRows(const Kernel& kernel, const Memory& memory)
      : result_(kernel.outputs.front()), memory_(memory), streamed_(is_streamed(kernel)) {}

  void write(int plane, std::int64_t image, std::int64_t y, std::int64_t x, const void* pixels,
             std::int64_t count) {
    const int bytes = result_.pixel_bytes();
    const Cursor to = row_of(memory_, result_, image, y);
    if (streamed_ && to.step == bytes)
      return streamers_[plane].copy(to.row + x * bytes, pixels, count * bytes);
    copy_pixels(static_cast<const std::uint8_t*>(pixels), bytes, to.row + x * to.step, to.step,
                count, bytes);
  }

 private:
  const Operand& result_;
  const Memory& memory_;
  bool streamed_;
  std::array<Streamer, 3> streamers_;
};

class SubsampleRows final : public Pattern {
 public:
  SubsampleRows(const Kernel& kernel, const moves::Subsample& how)
      : kernel_(kernel),
        packing_(how.packing),
        skips_rows_(packing_ == PACK_QUARTERS || packing_ == PACK_PAIRS),
        skips_columns_(skips_rows_ && can_skip_columns(kernel)),
        chroma_kernel_(skips_columns_ ? even_columns(with_planes(kernel, 1, 2))
                       : skips_rows_  ? with_planes(kernel, 1, 2)
                                      : kernel),
        chroma_(chroma_kernel_),
        runs_(cut_into_runs(kernel, kTaskBytes / 4)),
        size_(size_of(kernel.outputs.front().type)),
        split_(splitter(size_, 2, false)),
        join_(joiner(size_, 2)),
        sum_(pair_summer()) {
    if (skips_rows_)
      luma_.emplace(with_planes(kernel, 0, 1).before, kernel.outputs, kernel.uniforms);
  }

  void run(const Memory& memory) const override {
    run_tasks(std::ssize(runs_), [&](Tasks& tasks) {
      std::optional<Strips> luma;
      if (luma_) luma.emplace(*luma_, is_streamed(kernel_));
      SourceRows chroma(chroma_, memory, kPiecePixels);
      FrameRows result(kernel_, memory);
      const Workspace lines(3 * kLineBytes);
      for (std::int64_t task = 0; tasks.next(task);) {
        const std::int64_t image = runs_[task].image;
        runs_[task].for_each_piece([&](std::int64_t x, std::int64_t y, int count) {
          if (!luma)
            return pack_all(image, y, x, count, chroma.read(image, y, x, count), result,
                            lines.data());
          memory.seek(kernel_.before.inputs, image, y, luma->inputs.data());
          memory.seek(kernel_.outputs, image, y, luma->outputs.data());
          luma->run(x, count);
          if (y % 2 != 0) return;
          const int shift = skips_columns_ ? 1 : 0;
          pack_chroma(image, y, x, count, chroma.read(image, y, x >> shift, count >> shift), result,
                      lines.data());
        });
      }
    });
  }

 private:
  static constexpr std::int64_t kLineBytes = 2L * kPiecePixels;

  void pack_all(std::int64_t image, std::int64_t y, std::int64_t x, int count,
                std::span<const std::uint8_t* const> planes, FrameRows& result,
                std::uint8_t* lines) const {
    if (packing_ == PACK_WHOLE) {
      for (int i = 0; i < 3; ++i)
        result.write(i, image, y + i * item(kernel_.extents, image).height, x, planes[i], count);
      return;
    }
    sum_(reinterpret_cast<const std::int32_t*>(planes[1]),
         reinterpret_cast<const std::int32_t*>(planes[2]), lines, count);
    std::array<const void*, 2> halves{planes[0], lines};
    if (packing_ == PACK_FIRST_ODD) std::swap(halves[0], halves[1]);
    join_(halves.data(), lines + kLineBytes, count);
    result.write(0, image, y, x, lines + kLineBytes, count);
  }

  void pack_chroma(std::int64_t image, std::int64_t y, std::int64_t x, int count,
                   std::span<const std::uint8_t* const> planes, FrameRows& result,
                   std::uint8_t* lines) const {
    const auto [width, height] = item(kernel_.extents, image);
    std::array<const void*, 2> even{planes[0], planes[1]};
    for (int i = 0; i < 2 && !skips_columns_; ++i) {
      const std::array<void*, 2> even_and_odd{lines + (i + 1) * kLineBytes, lines};
      split_(planes[i], even_and_odd.data(), count / 2);
      even[i] = even_and_odd[0];
    }
    if (packing_ == PACK_PAIRS) {
      join_(even.data(), lines, count / 2);
      return result.write(0, image, height + y / 2, x, lines, count);
    }
    for (int i = 0; i < 2; ++i) {
      const std::int64_t half_row = (y + i * height) / 2;
      result.write(i, image, height + half_row / 2, (x + half_row % 2 * width) / 2, even[i],
                   count / 2);
    }
  }

  const Kernel& kernel_;
  int packing_;
  bool skips_rows_;
  bool skips_columns_;
  std::optional<Chain> luma_;
  /// Unless it skips rows, this gives the luma too.
  Kernel chroma_kernel_;
  SourceChain chroma_;
  std::vector<Run> runs_;
  int size_;
  Split split_;
  Join join_;
  PairSums sum_;
};

}  // namespace

std::unique_ptr<Pattern> make_move(const Kernel& kernel, const moves::Subsample& how) {
  return std::make_unique<SubsampleRows>(kernel, how);
}

}  // namespace foveal::cpu
