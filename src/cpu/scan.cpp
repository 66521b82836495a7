// The scan pattern. A row of column sums moves down the image, and each row of results is that row
// or its running sum. An image is cut into a band per thread, which starts from the sums of the
// rows above it. Floats add those in the order of the rows, so that no result depends on the bands.
#include <algorithm>
#include <bit>
#include <memory>
#include <type_traits>

#include "cpu/pattern.hpp"
#include "cpu/row_finder.hpp"
#include "cpu/running_loops.hpp"
#include "cpu/threads.hpp"
#include "foveal/device.hpp"

namespace foveal {
namespace cpu {
namespace {

template <class Sum>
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
        add_terms_(running_loops().add_terms(scan)),
        write_sums_(running_loops().write_sums(scan, result.type, channels_)),
        add_across_(running_loops().add_across(scan, result.type, channels_)) {}

  void run(const Memory& memory) const override {
    std::vector<Band> bands = cut_into_bands();
    if (std::ssize(bands) > kernel_.batch)
      std::is_integral_v<Sum> ? start_bands(memory, bands) : start_bands_in_order(memory, bands);
    run_tasks(std::ssize(bands), [&](Tasks& tasks) {
      SourceRows rows(chain_, memory, kPiecePixels);
      const auto streamer = streamed_ ? std::make_unique<Streamer>() : nullptr;
      for (std::int64_t task = 0; tasks.next(task);) {
        Band band = std::move(bands[task]);
        band.columns.resize(item(kernel_.extents, band.image).width * channels_);
        if (scan_.across && band.top == 0) write_row(memory, band, 0, streamer.get());
        if (add_across_ != nullptr && item(kernel_.extents, band.image).width <= kWidestAcross) {
          add_rows_across(memory, band, rows, streamer.get());
          continue;
        }
        for (std::int64_t y = band.top; y < band.bottom; ++y) {
          add_row(rows, band.image, y, band.columns);
          write_row(memory, band, scan_.across ? y + 1 : y, streamer.get());
        }
      }
    });
  }

 private:
  std::vector<Band> cut_into_bands() const {
    const std::int64_t most = divide_up(num_threads(), kernel_.batch);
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

  /// The same, with a thread for each range of columns. On 16 cores, the scan then takes a fifth
  /// longer.
  void start_bands_in_order(const Memory& memory, std::vector<Band>& bands) const {
    for (Band& band : bands)
      band.columns.resize(item(kernel_.extents, band.image).width * channels_);
    const std::int64_t ranges = num_threads();
    run_tasks(ranges, [&](Tasks& tasks) {
      SourceRows rows(chain_, memory, kPiecePixels);
      for (std::int64_t task = 0; tasks.next(task);) {
        for (std::size_t k = 1; k < bands.size(); ++k) {
          Band& band = bands[k];
          if (band.top == 0) continue;
          const std::int64_t width = item(kernel_.extents, band.image).width;
          const std::int64_t first = width * task / ranges;
          const std::int64_t end = width * (task + 1) / ranges;
          // Of its own, since neighbouring ranges share cache lines.
          const Sum* above = bands[k - 1].columns.data();
          std::vector<Sum> sums(above + first * channels_, above + end * channels_);
          for (std::int64_t y = bands[k - 1].top; y < band.top; ++y)
            add_row(rows, band.image, y, sums, first);
          std::ranges::copy(sums, band.columns.data() + first * channels_);
        }
      }
    });
  }

  /// `columns` start at `left`.
  void add_row(SourceRows& rows, std::int64_t n, std::int64_t y, std::vector<Sum>& columns,
               std::int64_t left = 0) const {
    const std::int64_t width = std::ssize(columns) / channels_;
    for (std::int64_t x = 0; x < width; x += kPiecePixels) {
      const int count = static_cast<int>(std::min<std::int64_t>(width - x, kPiecePixels));
      add_terms_(rows.read(n, y, left + x, count)[0], columns.data() + x * channels_,
                 count * channels_);
    }
  }

  /// Large results go to `streamer` in pieces that stay in the first cache.
  void write_row(const Memory& memory, const Band& band, std::int64_t y, Streamer* streamer) const {
    const Cursor to = row_of(memory, result_, band.image, y);
    const int bytes = result_.pixel_bytes();
    const std::int64_t width = std::ssize(band.columns) / channels_;
    const bool direct = to.step == bytes && !streamed_;
    std::array<Sum, 4> earlier{};
    alignas(64) std::array<std::uint8_t, kPieceBytes> piece;
    const std::int64_t most = direct ? kPiecePixels : kPieceBytes / std::bit_ceil(1U * bytes);
    for (std::int64_t x = scan_.across ? -1 : 0; x < width;) {
      const int count = x < 0 ? 1 : static_cast<int>(std::min(width - x, most));
      std::uint8_t* target = to.row + (x + (scan_.across ? 1 : 0)) * to.step;
      std::uint8_t* results = direct ? target : piece.data();
      if (x < 0) {
        std::memset(results, 0, bytes);
      } else {
        write_sums_(band.columns.data() + x * channels_, results, count * channels_,
                    earlier.data());
      }
      if (to.step != bytes) {
        copy_pixels(results, bytes, target, to.step, count, bytes);
      } else if (streamed_) {
        streamer->copy(target, results, count * to.step);
      }
      x += count;
    }
  }

  /// Bytes add up across in narrow lanes, so here it is the row of results that moves down.
  void add_rows_across(const Memory& memory, const Band& band, SourceRows& rows,
                       Streamer* streamer) const {
    const int bytes = result_.pixel_bytes();
    const std::int64_t width = std::ssize(band.columns) / channels_;
    const Workspace room(kStageBlock + width * bytes);
    std::uint8_t* sums = room.data() + kStageBlock;
    std::uint8_t* row = sums - bytes;
    std::memset(row, 0, bytes);
    write_sums_(band.columns.data(), sums, static_cast<int>(width * channels_),
                std::array<Sum, 4>{}.data());
    const std::int64_t most = streamed_ ? kPieceBytes / std::bit_ceil(1U * bytes) : kPiecePixels;
    RowFinder targets(memory, result_);
    if (!streamed_ && width <= kPiecePixels && targets.cursor(band.image, 0).step == bytes) {
      const Run whole{band.image, width, band.top * width, band.bottom * width};
      whole.for_each_block([&](std::int64_t /*x*/, std::int64_t y, int count, int height) {
        std::uint8_t* to = targets.row(band.image, y + 1) + bytes;
        add_across_({rows.read_rows(band.image, y, height, 0, count)[0], count * channels_, height,
                     y == band.top ? sums : to - targets.pitch(), to, targets.pitch(), nullptr});
      });
      return;
    }
    for (std::int64_t y = band.top; y < band.bottom; ++y) {
      const Cursor to = targets.cursor(band.image, y + 1);
      const bool streams = streamed_ && to.step == bytes;
      std::array<std::uint32_t, 4> earlier{};
      const std::uint8_t* source = nullptr;
      for (std::int64_t x = 0, sent = 0; x < width; x += most) {
        if (x % kPiecePixels == 0)
          source = rows.read(band.image, y, x, std::min<std::int64_t>(width - x, kPiecePixels))[0];
        const std::int64_t count = std::min(width - x, most);
        add_across_({source + x % kPiecePixels * channels_, static_cast<int>(count * channels_), 1,
                     sums + x * bytes, sums + x * bytes, 0, earlier.data()});
        if (!streams) continue;
        std::int64_t end = (1 + x + count) * bytes;
        if (x + count < width)
          end -= static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(to.row + end) % 64);
        streamer->copy(to.row + sent, row + sent, end - sent);
        sent = end;
      }
      if (!streams) copy_pixels(row, bytes, to.row, to.step, 1 + width, bytes);
    }
  }

  static constexpr std::int64_t kPieceBytes = 2048;
  /// So many squares of bytes add up to less than 2^31.
  static constexpr std::int64_t kWidestAcross = 1 << 15;

  const Scan& scan_;
  const Kernel& kernel_;
  const Operand& result_;
  int channels_;
  SourceChain chain_;
  AddTerms add_terms_;
  WriteSums write_sums_;
  AddAcross add_across_;
  /// Its other outputs are scratch for GPUs.
  bool streamed_ = is_streamed(kernel_, channels_* size_of(scan_.type) + result_.pixel_bytes());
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
  if (scan.sums == DType::int32)
    return std::make_unique<Scanner<std::uint32_t>>(scan, kernel, result);
  if (scan.sums == DType::int64)
    return std::make_unique<Scanner<std::int64_t>>(scan, kernel, result);
  return std::make_unique<Scanner<double>>(scan, kernel, result);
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
