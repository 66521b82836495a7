// The launches of the scan pattern.
#include <algorithm>

#include "core/arithmetic.hpp"
#include "gpu/sweeps.hpp"
#include "plan/scan.hpp"

namespace foveal {
namespace gpu::scans {
namespace {

using sweeps::option;

// Measured on an H100.
/// Up to this many bands, a tile adds up those above it, which saves a launch.
constexpr int kFewBands = 40;
constexpr int kTallGroupsPerUnit = 3;
constexpr std::int64_t kCachedBytes = 24 << 20;

// The tiles of kernels/scan/strips.h, and the sides up to which its sums fit 32 bits.
constexpr int kStripRows = 128;
constexpr int kStripStride = 120;
constexpr int kStripMargin = 8;
constexpr Extent kMaxStripped{16384, 8192};

std::string_view kernel_type(DType type) {
  if (type == DType::int32) return "u32";  // which may wrap
  return type == DType::int64 ? "i64" : type == DType::float32 ? "float" : "double";
}

/// The launches of one scan, or of two that share their source.
class Launches {
 public:
  Launches(const Scan& scan, const Plan& plan, const Kernel& kernel, const Traits& traits)
      : scans_{&scan, scan.second ? scan.second.get() : &scan},
        results_{&kernel.outputs.front(), &kernel.outputs[scan.second ? 3 : 0]},
        tracks_(scan.second ? 2 : 1),
        kernel_(kernel),
        traits_(traits),
        size_(kernel.largest()),
        work_{span_shape(plan, kernel, traits), {}},
        options_(option("PLAIN", +kernel.reads_plainly()) + option("TRACKS", tracks_) +
                 option("SQUARES", scan.squares + 2 * scans_[1]->squares)) {
    for (int k = 0; k < 2; ++k) {
      sweeps::require_float64(
          traits, scans_[k]->sums == DType::float64 || results_[k]->type == DType::float64);
      options_ += option(fmt::format("Result{}", k), kernel_type(results_[k]->type));
    }
  }

  PatternWork finish() {
    fits_strips() ? add_strips() : add_tiles();
    return std::move(work_);
  }

 private:
  bool subsampled() const {
    return std::any_of(kernel_.before.inputs.begin(), kernel_.before.inputs.end(),
                       [](const Operand& source) { return source.shift_x != 0; });
  }

  template <class Test>
  bool all_widths(Test test) const {
    return std::all_of(kernel_.extents.begin(), kernel_.extents.end(),
                       [&](const Extent& size) { return test(size.width); });
  }

  bool fits_strips() const {
    const auto gray = [](const Operand* one) {
      return one->channels == 1 && stepping_of(*one) == Stepping::dense;
    };
    return traits_.hand_offs && scans_[0]->across && scans_[0]->type == DType::uint8 &&
           gray(results_[0]) && gray(results_[1]) && work_.shape.span >= 4 && !subsampled() &&
           all_widths([](std::int64_t width) { return width >= 4; }) &&
           size_.width <= kMaxStripped.width && size_.height <= kMaxStripped.height;
  }

  void add(std::vector<std::string_view> files, int phase, std::int64_t groups,
           std::vector<int> parameters) {
    const bool large =
        kernel_.batch * size_.width * size_.height * results_[0]->pixel_bytes() > kCachedBytes;
    files.insert(files.begin(), "kernels/source_span.h");
    work_.launches.push_back({"scan", std::move(files),
                              options_ + option("PHASE", phase) +
                                  option("PASSING", +(traits_.hand_offs && large && phase == 2)),
                              groups, std::move(parameters)});
  }

  void add_strips() {
    work_.shape.span = 4;
    // The last word of a row then overlaps the one before.
    if (!all_widths([](std::int64_t width) { return width % 4 == 0; })) {
      for (std::size_t i = 0; i < kernel_.before.inputs.size(); ++i) {
        int& alignment = work_.shape.alignments[i];
        alignment = std::min(alignment, size_of(kernel_.before.inputs[i].type));
      }
    }
    options_ += option("Sum0", kernel_type(scans_[0]->sums)) +
                option("Sum1", kernel_type(scans_[1]->sums)) + option("TILE_ROWS", kStripRows) +
                option("TILE_STRIDE", kStripStride) + option("TILE_MARGIN", kStripMargin);
    const int columns = static_cast<int>(divide_up(size_.width + kStripMargin, kStripStride));
    const std::int64_t tiles = columns * divide_up(size_.height, kStripRows);
    for (dialect::Tiling& tiling : work_.shape.tilings)
      tiling = tiling_of({tiling.width, tiling.height}, columns);
    if (tiles > 1) add({"kernels/scan/strips.h"}, 0, tiles, {});
    add({"kernels/scan/strips.h"}, 2, tiles * tracks_, {});
  }

  void add_tiles() {
    const Scan& scan = *scans_[0];
    const int channels = results_[0]->channels;
    const int segment = Scan::segment_pixels(channels);
    // A shorter span of subsampled pixels may not fill a word, so those are read one by one.
    if (!subsampled()) work_.shape.span = std::min(work_.shape.span, segment);
    const DType sums = size_of(scans_[1]->sums) > size_of(scan.sums) ? scans_[1]->sums : scan.sums;
    const bool narrow_parts =
        sums == DType::int32 || size_of(scan.type) <= (scan.squares || scans_[1]->squares ? 1 : 2);
    const int columns = static_cast<int>(divide_up(size_.width, Scan::tile_width(channels)));
    const bool tall = size_of(scan.type) == 1 &&
                      kernel_.batch * columns * size_.height >=
                          2L * Scan::kBandRows * kTallGroupsPerUnit * traits_.compute_units;
    const int band_rows = Scan::kBandRows * (tall ? 2 : 1);
    options_ += option("Sum", kernel_type(sums)) +
                option("Part", narrow_parts && sums != DType::int32 ? "int" : kernel_type(sums)) +
                option("ACROSS", +scan.across) + option("SEGMENT", segment) +
                option("BAND_ROWS", band_rows) + option("STEP_ROWS", narrow_parts ? 16 : 8) +
                option("FEW_BANDS", kFewBands);
    const std::int64_t bands = divide_up(size_.height, band_rows);
    const bool summed = bands > kFewBands;
    for (int phase = 0; phase < 3; phase += summed ? 1 : 2) {
      add({"kernels/scan/tile.h", "kernels/scan/results.h", "kernels/scan/launches.h"}, phase,
          phase == 1 ? divide_up(size_.width * channels, 32) : columns * bands,
          {columns, summed ? 1 : 0});
    }
  }

  std::array<const Scan*, 2> scans_;
  std::array<const Operand*, 2> results_;
  int tracks_;
  const Kernel& kernel_;
  const Traits& traits_;
  Extent size_;
  PatternWork work_;
  std::string options_;
};

}  // namespace
}  // namespace gpu::scans

gpu::PatternWork Scan::on_gpu(const Plan& plan, const Kernel& kernel,
                              const gpu::Traits& traits) const {
  return gpu::scans::Launches(*this, plan, kernel, traits).finish();
}

}  // namespace foveal
