// The patterns of ops/moves.hpp that go row by row.
#include "ops/moves.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/small_vector.hpp"
#include "cpu/after_rows.hpp"
#include "cpu/bands.hpp"
#include "cpu/move_rows.hpp"
#include "cpu/row_finder.hpp"
#include "cpu/source_rows.hpp"
#include "cpu/sweep.hpp"
#include "gpu/kernels/border.h"

namespace foveal::cpu {
namespace {

/// How rows grow at their ends, in pixels.
struct Ends {
  int left;
  int right;
  std::int64_t width;
  /// Where each added pixel lies in its row, in bytes.
  const std::int64_t* offsets;
  /// Or if this is not null, enough of them.
  const std::uint8_t* constants;
  /// The pixels of one end are all the same.
  bool repeats;
};

/// Fills the ends of rows and, if `whole`, copies what lies between them.
template <std::size_t kBytes>
void extend_rows(RowPairs rows, Ends ends, bool whole) {
  const auto fill = [&](const std::int64_t* offsets, std::uint8_t* to, int count) {
    if (ends.constants != nullptr) {
      std::memcpy(to, ends.constants, count * kBytes);
    } else if (ends.repeats && count > 32) {
      repeat_pixel(rows.from + offsets[0], to, count, kBytes);
    } else {
#pragma GCC unroll 4
      for (std::ptrdiff_t x = 0; x < count; ++x)
        std::memcpy(to + x * kBytes, rows.from + offsets[x], kBytes);
    }
  };
  const std::int64_t* right_offsets = ends.offsets + (ends.constants != nullptr ? 0 : ends.left);
  for (; rows.count > 0; rows.next()) {
    std::uint8_t* inner = rows.to + ends.left * kBytes;
    fill(ends.offsets, rows.to, ends.left);
    if (whole) std::memcpy(inner, rows.from, ends.width * kBytes);
    fill(right_offsets, inner + ends.width * kBytes, ends.right);
  }
}

class ExtendRows final : public Pattern {
 public:
  ExtendRows(const Kernel& kernel, const moves::Extend& how)
      : kernel_(kernel),
        how_(how),
        streamed_(kernel.writes_plainly() && is_streamed(kernel)),
        plain_(kernel.reads_plainly() && kernel.writes_plainly() && !streamed_),
        chain_(kernel, {kernel.samples.front().channels}),
        after_(kernel),
        bands_(kernel, 1, how.top + how.bottom),
        bytes_(kernel.samples.front().pixel_bytes()) {
    const std::size_t size = size_of(kernel.samples.front().type);
    for (std::size_t c = 0; c < how.value.size(); ++c)
      std::memcpy(&constant_[c * size], &how.value[c], size);
    with_pixel_bytes(bytes_, [&]<std::size_t kBytes>() { extend_ = extend_rows<kBytes>; });
  }

  void run(const Memory& memory) const override {
    const std::int64_t longest = bands_.widest() + how_.left + how_.right;
    const bool constant = how_.border == Border::constant;
    bands_.run([&] {
      Workspace own(streamed_ || constant ? longest * bytes_ : 0);
      if (constant) repeat_pixel(constant_.data(), own.data(), longest, bytes_);
      return [&, source = SourceRows(chain_, memory, bands_.widest()),
              results = AfterRows(after_, memory, longest), own = std::move(own),
              streamer = Streamer()](const Band& band) mutable {
        if (band.size.width != 0) run_band(band, source, results, own.data(), streamer);
      };
    });
  }

 private:
  /// `own` is a row of the constant, or room for the ends of a streamed row.
  void run_band(const Band& band, SourceRows& source, AfterRows& results, std::uint8_t* own,
                Streamer& streamer) const {
    const auto [width, height] = band.size;
    const bool constant = how_.border == Border::constant;
    SmallVector<std::int64_t, 64> offsets;
    for (std::int64_t x = 0; !constant && x < how_.left + how_.right; ++x)
      offsets.emplace_back(1L * source_of(x - how_.left + (x < how_.left ? 0 : width), width) *
                           bytes_);
    const Ends ends{how_.left,
                    how_.right,
                    width,
                    offsets.begin(),
                    constant ? own : nullptr,
                    how_.border == Border::replicate};
    for (std::int64_t y = band.first, count = 1; y < band.end; y += count) {
      const bool inside = y >= how_.top && y - how_.top < height;
      const std::int64_t row = inside ? y - how_.top : source_of(y - how_.top, height);
      RowPairs rows{row < 0 ? own : source.read(band.image, row, 0, width)[0], 0,
                    results.open(band.image, y, 0)[0], 0, 1};
      if (plain_ && inside) {
        rows.from_pitch = item(kernel_.before.inputs[0].places, band.image).row;
        rows.to_pitch = item(kernel_.outputs[0].places, band.image).row;
        rows.count = std::min(band.end - y, height - row);
      }
      count = rows.count;
      if (streamed_) {
        if (!constant) extend_({rows.from, 0, own, 0, 1}, ends, false);
        const std::int64_t left = 1L * how_.left * bytes_;
        const std::int64_t right = left + width * bytes_;
        streamer.copy(rows.to, own, left);
        streamer.copy(rows.to + left, rows.from, right - left);
        streamer.copy(rows.to + right, own + right, 1L * how_.right * bytes_);
      } else {
        extend_(rows, ends, true);
      }
      results.close(width + how_.left + how_.right);
    }
  }

  int source_of(std::int64_t i, std::int64_t length) const {
    return dialect::border_index(static_cast<int>(i), static_cast<int>(length),
                                 static_cast<int>(how_.border));
  }

  const Kernel& kernel_;
  moves::Extend how_;
  bool streamed_;
  /// Rows are read and written where they lie, so many go at once.
  bool plain_;
  SourceChain chain_;
  AfterChain after_;
  Bands bands_;
  int bytes_;
  std::array<std::uint8_t, 16> constant_{};
  decltype(&extend_rows<1>) extend_ = nullptr;
};

class MosaicRows final : public Pattern {
 public:
  MosaicRows(const Kernel& kernel, const moves::Mosaic& how)
      : kernel_(kernel),
        how_(how),
        plain_(kernel.writes_plainly()),
        chain_(kernel),
        after_(kernel, !plain_),
        bands_(kernel, 16),
        size_(size_of(kernel.samples.front().type)),
        pitch_(round_up(bands_.widest() * size_, kMargin) + 3 * kMargin),
        interpolate_(mosaic_interpolator(size_)),
        join_(joiner(size_, kernel.samples.front().channels)) {}

  void run(const Memory& memory) const override {
    bands_.run([&] {
      // Three source rows, three planes and the opaque one.
      Workspace lines(7 * pitch_);
      std::memset(lines.data(), 0xff, 7 * pitch_);
      return [&, source = SourceRows(chain_, memory, bands_.widest()),
              result = AfterRows(after_, memory, bands_.widest(), is_streamed(kernel_)),
              lines = std::move(lines)](const Band& band) mutable {
        run_band(band, source, result, lines);
      };
    });
  }

 private:
  static constexpr std::int64_t kMargin = 64;

  void run_band(const Band& band, SourceRows& source, AfterRows& result,
                const Workspace& lines) const {
    const auto line = [&](std::int64_t i) { return lines.data() + i * pitch_ + kMargin; };
    const std::int64_t width = band.size.width;
    const std::int64_t bytes = plain_ ? kernel_.samples.front().pixel_bytes() : size_;
    std::int64_t unread = 0;
    for (std::int64_t row = band.first; row < band.end; ++row) {
      // The outermost pixels repeat their inner neighbours.
      const std::int64_t y = std::clamp<std::int64_t>(row, 1, band.size.height - 2);
      for (unread = std::max(unread, y - 1); unread <= y + 1; ++unread) {
        copy_(source.read(band.image, unread, 0, width)[0],
              std::array<void*, 1>{line(unread % 3)}.data(), static_cast<int>(width));
      }
      const std::int64_t swapped = (y ^ how_.y) & 1;
      const std::int64_t early = (how_.x ^ swapped) * size_;
      interpolate_({line((y - 1) % 3) - early, line(y % 3) - early, line((y + 1) % 3) - early},
                   {line(3 + 2 * swapped) - early, line(4) - early, line(5 - 2 * swapped) - early},
                   width + 1);
      const std::array<const void*, 4> planes{line(3), line(4), line(5), line(6)};
      const auto arrays = result.open(band.image, row, 0);
      for (std::size_t k = 0; k < arrays.size(); ++k) {
        std::uint8_t* to = arrays[k];
        if (plain_) join_(planes.data(), to, static_cast<int>(width));
        if (!plain_) std::memcpy(to, planes[k], width * size_);
        with_pixel_bytes(bytes, [=]<std::int64_t kBytes>() {
          std::memcpy(to, to + kBytes, kBytes);
          std::memcpy(to + (width - 1) * kBytes, to + (width - 2) * kBytes, kBytes);
        });
      }
      result.close(width);
    }
  }

  const Kernel& kernel_;
  moves::Mosaic how_;
  bool plain_;
  SourceChain chain_;
  AfterChain after_;
  Bands bands_;
  int size_;
  std::int64_t pitch_;
  /// Unlike memcpy(), it asks for the rows that follow.
  Split copy_ = splitter(size_, 1, false);
  MosaicRow interpolate_;
  Join join_;
};

class PickedRows final : public Pattern {
 public:
  PickedRows(const Kernel& kernel, const moves::PickRows& how)
      : kernel_(kernel), how_(how), bands_(kernel) {}

  void run(const Memory& memory) const override {
    bands_.run([&] {
      return [&, streamer = Streamer()](const Band& band) mutable {
        run_band(memory, band, streamer);
      };
    });
  }

 private:
  void run_band(const Memory& memory, const Band& band, Streamer& streamer) const {
    const Operand& table = kernel_.after.inputs[0];
    const Operand& indices = kernel_.after.inputs[1];
    const int bytes = table.pixel_bytes();
    RowFinder index_rows(memory, indices);
    RowFinder sources(memory, table);
    RowFinder targets(memory, kernel_.outputs.front());
    std::array<std::uint8_t, 8> zero{};
    const auto source_of = [&](std::int64_t group, std::int64_t pick) {
      // A negative one is too large.
      const std::uint8_t* entry = index_rows.row(0, pick);
      const std::uint64_t index = indices.type == DType::int32 ? element<std::uint32_t>(entry, 0)
                                                               : element<std::uint64_t>(entry, 0);
      return index < static_cast<std::uint64_t>(how_.length)
                 ? sources.cursor(0, group * how_.length + static_cast<std::int64_t>(index))
                 : Cursor{zero.data(), 0, 0};
    };
    // The hardware cannot guess the next rows, and finds a short one's end too late.
    const std::int64_t asked = std::min<std::int64_t>(band.size.width * bytes, 512);
    const std::int64_t lead = std::min<std::int64_t>(1 + 2048 / (asked + 64), how_.count);
    auto [group, pick] = std::div(band.first, std::int64_t{how_.count});
    for (std::int64_t y = band.first; y < band.end; ++y, ++pick) {
      if (pick == how_.count) pick = 0, ++group;
      if (const int wraps = pick + lead >= how_.count ? 1 : 0; y + lead < band.end)
        prefetch_bytes(source_of(group + wraps, pick + lead - 1L * wraps * how_.count).row, asked);
      const Cursor from = source_of(group, pick);
      const Cursor to = targets.cursor(0, y);
      if (streamed_ && from.step == bytes && to.step == bytes) {
        streamer.copy(to.row, from.row, band.size.width * bytes);
      } else {
        copy_pixels(from.row, from.step, to.row, to.step, band.size.width, bytes);
      }
    }
  }

  const Kernel& kernel_;
  moves::PickRows how_;
  bool streamed_ = is_streamed(kernel_);
  Bands bands_;
};

}  // namespace

std::unique_ptr<Pattern> make_move(const Kernel& kernel, const moves::Extend& how) {
  return std::make_unique<ExtendRows>(kernel, how);
}

std::unique_ptr<Pattern> make_move(const Kernel& kernel, const moves::Mosaic& how) {
  return std::make_unique<MosaicRows>(kernel, how);
}

std::unique_ptr<Pattern> make_move(const Kernel& kernel, const moves::PickRows& how) {
  return std::make_unique<PickedRows>(kernel, how);
}

}  // namespace foveal::cpu
