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
  Scanner(const Scan& scan, const Kernel& kernel)
      : scan_(scan),
        kernel_(kernel),
        channels_(kernel.outputs[0].channels),
        chain_(kernel, {channels_}),
        add_terms_(sums().add_terms(scan)) {}

  void run(const Memory& memory) const override {
    std::vector<Band> bands = cut_into_bands();
    if (std::ssize(bands) > kernel_.batch) start_bands(memory, bands);
    run_tasks(std::ssize(bands), [&](Tasks& tasks) {
      SourceRows rows(chain_, memory, kPiecePixels);
      for (std::int64_t task = 0; tasks.next(task);) {
        Band band = std::move(bands[task]);
        band.columns.resize(item(kernel_.extents, band.image).width * channels_);
        if (scan_.across && band.top == 0) write_row(memory, band, 0);
        for (std::int64_t y = band.top; y < band.bottom; ++y) {
          add_row(rows, band.image, y, band.columns);
          write_row(memory, band, scan_.across ? y + 1 : y);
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

  void write_row(const Memory& memory, const Band& band, std::int64_t y) const {
    const Cursor to = row_of(memory, kernel_.outputs[0], band.image, y);
    auto* results = reinterpret_cast<Result*>(to.row);
    const std::int64_t step = to.step / static_cast<int>(sizeof(Result));
    const std::int64_t channels = channels_;
    const std::int64_t count = std::ssize(band.columns);
    const Sum* columns = band.columns.data();
    if (scan_.across) {
      std::fill_n(results, channels, 0);
      results += step;
    } else if (step == channels) {
      std::transform(columns, columns + count, results,
                     [](Sum sum) { return static_cast<Result>(sum); });
      return;
    }
    if constexpr (std::is_same_v<Sum, std::uint32_t>) {
      if (step == 1) return sums().sum_across(columns, results, count);
    }
    const bool across = scan_.across;
    for (int c = 0; c < channels; ++c) {
      Sum sum = 0;
#pragma GCC unroll 4
      for (std::int64_t i = c, at = c; i < count; i += channels, at += step) {
        prefetch_ahead(results + at);
        sum = across ? sum + columns[i] : columns[i];
        results[at] = static_cast<Result>(sum);
      }
    }
  }

  const Scan& scan_;
  const Kernel& kernel_;
  int channels_;
  SourceChain chain_;
  AddTerms add_terms_;
};

template <class Sum, class Result = Sum>
std::unique_ptr<Pattern> make_scanner(const Scan& scan, const Kernel& kernel) {
  return std::make_unique<Scanner<Sum, Result>>(scan, kernel);
}

}  // namespace
}  // namespace cpu

std::unique_ptr<cpu::Pattern> Scan::on_cpu(const Kernel& kernel) const {
  using cpu::make_scanner;
  const DType result = kernel.outputs[0].type;
  if (sums == DType::int32) return make_scanner<std::uint32_t>(*this, kernel);
  if (sums == DType::float64) {
    return result == sums ? make_scanner<double>(*this, kernel)
                          : make_scanner<double, float>(*this, kernel);
  }
  if (result == sums) return make_scanner<std::int64_t>(*this, kernel);
  return result == DType::float64 ? make_scanner<std::int64_t, double>(*this, kernel)
                                  : make_scanner<std::int64_t, float>(*this, kernel);
}

}  // namespace foveal
