// The scan pattern. A row of column sums moves down the image, and each row of results is that row
// or its running sum. Integers are cut into a band per thread, which starts from the bands above
// it. Floats are not, so that their order never changes.
#include <algorithm>
#include <type_traits>

#include "cpu/pattern.hpp"
#include "cpu/sums.hpp"
#include "cpu/threads.hpp"
#include "foveal/device.hpp"

namespace foveal {
namespace cpu {
namespace {

template <class Sum, class Result>
class Scanner final : public Pattern {
  struct Band {
    std::int64_t image;
    std::int64_t top;
    std::int64_t bottom;
    std::vector<Sum> columns;
  };

 public:
  Scanner(const Scan& scan, const Kernel& kernel, const Operand& result)
      : scan_(scan),
        kernel_(kernel),
        result_(result),
        channels_(kernel.outputs[0].channels),
        chain_(kernel, {channels_}),
        add_terms_(sums().add_terms(scan)) {}

  void run(const Memory& memory) const override {
    std::vector<Band> bands = cut_into_bands();
    if (std::ssize(bands) > kernel_.batch) start_bands(memory, bands);
    run_tasks(std::ssize(bands), [&](Tasks& tasks) {
      SourceRows rows(chain_, memory, kPiecePixels);
      Streamer streamer;
      for (std::int64_t task = 0; tasks.next(task);) {
        Band band = std::move(bands[task]);
        band.columns.resize(item(kernel_.extents, band.image).width * channels_);
        if (scan_.across && band.top == 0) write_row(memory, band, 0, streamer);
        for (std::int64_t y = band.top; y < band.bottom; ++y) {
          add_row(rows, band.image, y, band.columns);
          write_row(memory, band, scan_.across ? y + 1 : y, streamer);
        }
      }
    });
  }

 private:
  std::vector<Band> cut_into_bands() const {
    const std::int64_t most = std::is_integral_v<Sum> ? divide_up(num_threads(), kernel_.batch) : 1;
    std::vector<Band> bands;
    for (std::int64_t n = 0; n < kernel_.batch; ++n) {
      const Extent& size = item(kernel_.extents, n);
      const std::int64_t count = std::clamp<std::int64_t>(
          std::min(size.width * size.height / kTaskBytes, size.height / Scan::kBandRows), 1, most);
      for (std::int64_t k = 0; k < count; ++k) {
        bands.push_back({n, size.height * k / count, size.height * (k + 1) / count, {}});
      }
    }
    return bands;
  }

  /// Gives each band the column sums of all rows above it.
  void start_bands(const Memory& memory, std::vector<Band>& bands) const {
    run_tasks(std::ssize(bands), [&](Tasks& tasks) {
      SourceRows rows(chain_, memory, kPiecePixels);
      for (std::int64_t task = 0; tasks.next(task);) {
        Band& band = bands[task];
        if (band.top == 0) continue;
        band.columns.resize(item(kernel_.extents, band.image).width * channels_);
        for (std::int64_t y = bands[task - 1].top; y < band.top; ++y)
          add_row(rows, band.image, y, band.columns);
      }
    });
    for (std::size_t k = 1; k < bands.size(); ++k) {
      if (bands[k].top == 0) continue;
      const std::vector<Sum>& above = bands[k - 1].columns;
      for (std::size_t i = 0; i < above.size(); ++i) bands[k].columns[i] += above[i];
    }
  }

  void add_row(SourceRows& rows, std::int64_t n, std::int64_t y, std::vector<Sum>& columns) const {
    const std::int64_t width = item(kernel_.extents, n).width;
    for (std::int64_t x = 0; x < width; x += kPiecePixels) {
      const int count = static_cast<int>(std::min<std::int64_t>(width - x, kPiecePixels));
      add_terms_(rows.read(n, y, x, count)[0], columns.data() + x * channels_, count * channels_);
    }
  }

  /// Large results go to `streamer` in pieces that stay in the first cache.
  void write_row(const Memory& memory, const Band& band, std::int64_t y, Streamer& streamer) const {
    const Cursor to = row_of(memory, result_, band.image, y);
    const std::int64_t step = to.step / static_cast<int>(sizeof(Result));
    const std::int64_t width = std::ssize(band.columns) / channels_;
    const bool streamed = streamed_ && step == channels_;
    std::array<Sum, 4> earlier{};
    std::array<Result, 4L * kStreamedPixels> piece;
    for (std::int64_t x = scan_.across ? -1 : 0; x < width;) {
      const std::int64_t count =
          x < 0 ? 1 : std::min(width - x, streamed ? kStreamedPixels : width);
      std::uint8_t* target = to.row + (x + (scan_.across ? 1 : 0)) * to.step;
      Result* results = streamed ? piece.data() : reinterpret_cast<Result*>(target);
      if (x < 0) std::fill_n(results, channels_, 0);
      if (x >= 0) write_piece(band.columns.data() + x * channels_, count, results, step, earlier);
      if (streamed) streamer.copy(target, results, count * to.step);
      x += count;
    }
  }

  void write_piece(const Sum* columns, std::int64_t pixels, Result* results, std::int64_t step,
                   std::array<Sum, 4>& earlier) const {
    const std::int64_t channels = channels_;
    const std::int64_t count = pixels * channels;
    const bool across = scan_.across;
    if (!across && step == channels) {
      std::transform(columns, columns + count, results,
                     [](Sum sum) { return static_cast<Result>(sum); });
      return;
    }
    if constexpr (std::is_same_v<Sum, std::uint32_t>) {
      if (step == 1) return sums().sum_across(columns, results, count, earlier[0]);
    }
    for (int c = 0; c < channels; ++c) {
      Sum sum = earlier[c];
#pragma GCC unroll 4
      for (std::int64_t i = c, at = c; i < count; i += channels, at += step) {
        prefetch_ahead(results + at);
        sum = across ? sum + columns[i] : columns[i];
        results[at] = static_cast<Result>(sum);
      }
      earlier[c] = sum;
    }
  }

  static constexpr std::int64_t kStreamedPixels = 256;

  const Scan& scan_;
  const Kernel& kernel_;
  const Operand& result_;
  int channels_;
  SourceChain chain_;
  AddTerms add_terms_;
  bool streamed_ = is_streamed(kernel_);
};

/// Writing the results takes far longer than reading the source, so two scans just take turns.
class TwoScans final : public Pattern {
 public:
  std::array<std::unique_ptr<Pattern>, 2> scans;

  void run(const Memory& memory) const override {
    for (const auto& scan : scans) scan->run(memory);
  }
};

std::unique_ptr<Pattern> make_scanner(const Scan& scan, const Kernel& kernel,
                                      const Operand& result) {
  const auto make = [&]<class Sum, class Result>(Sum, Result) -> std::unique_ptr<Pattern> {
    return std::make_unique<Scanner<Sum, Result>>(scan, kernel, result);
  };
  if (scan.sums == DType::int32) return make(std::uint32_t{}, std::uint32_t{});
  if (scan.sums == DType::float64)
    return result.type == scan.sums ? make(double{}, double{}) : make(double{}, float{});
  if (result.type == scan.sums) return make(std::int64_t{}, std::int64_t{});
  return result.type == DType::float64 ? make(std::int64_t{}, double{})
                                       : make(std::int64_t{}, float{});
}

}  // namespace
}  // namespace cpu

std::unique_ptr<cpu::Pattern> Scan::on_cpu(const Kernel& kernel) const {
  auto first = cpu::make_scanner(*this, kernel, kernel.outputs[0]);
  if (!second) return first;
  auto both = std::make_unique<cpu::TwoScans>();
  both->scans = {std::move(first), cpu::make_scanner(*second, kernel, kernel.outputs[3])};
  return both;
}

}  // namespace foveal
