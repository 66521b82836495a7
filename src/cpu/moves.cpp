// The patterns of ops/moves.hpp that go row by row.
#include "ops/moves.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "cpu/after_rows.hpp"
#include "cpu/bands.hpp"
#include "cpu/move_rows.hpp"
#include "cpu/row_finder.hpp"
#include "cpu/source_rows.hpp"
#include "cpu/sweep.hpp"
#include "gpu/kernels/border.h"

namespace foveal::cpu {
namespace {

class ExtendRows final : public Pattern {
 public:
  ExtendRows(const Kernel& kernel, const moves::Extend& how)
      : how_(how),
        streamed_(kernel.writes_plainly() && is_streamed(kernel)),
        chain_(kernel, {kernel.samples.front().channels}),
        after_(kernel),
        bands_(kernel, 1, how.top + how.bottom),
        bytes_(kernel.samples.front().pixel_bytes()) {
    const std::size_t size = size_of(kernel.samples.front().type);
    for (std::size_t c = 0; c < how.value.size(); ++c)
      std::memcpy(&constant_[c * size], &how.value[c], size);
  }

  void run(const Memory& memory) const override {
    const std::int64_t ends = how_.left + how_.right;
    bands_.run([&] {
      return [&, source = SourceRows(chain_, memory, bands_.widest()),
              results = AfterRows(after_, memory, bands_.widest() + ends),
              own = Workspace(streamed_ ? (bands_.widest() + ends) * bytes_ : 0),
              streamer = Streamer()](const Band& band) mutable {
        for (std::int64_t y = band.first; y < band.end && band.size.width != 0; ++y) {
          std::uint8_t* to = results.open(band.image, y, 0)[0];
          std::uint8_t* row = streamed_ ? own.data() : to;
          const std::uint8_t* inner = fill_ends(band, y, source, row);
          const std::int64_t left = 1L * how_.left * bytes_;
          const std::int64_t length = band.size.width * bytes_;
          if (streamed_) {
            streamer.copy(to, row, left);
            streamer.copy(to + left, inner ? inner : row + left, length);
            streamer.copy(to + left + length, row + left + length, 1L * how_.right * bytes_);
          } else if (inner) {
            std::memcpy(to + left, inner, length);
          }
          results.close(band.size.width + ends);
        }
      };
    });
  }

 private:
  /// Returns the pixels between the ends, or null if it has filled them too.
  const std::uint8_t* fill_ends(const Band& band, std::int64_t y, SourceRows& source,
                                std::uint8_t* to) const {
    const int width = static_cast<int>(band.size.width);
    const int row = source_of(y - how_.top, band.size.height);
    if (row < 0) {
      repeat_pixel(constant_.data(), to, width + how_.left + how_.right, bytes_);
      return nullptr;
    }
    const std::uint8_t* from = source.read(band.image, row, 0, width)[0];
    fill_end(from, width, -how_.left, how_.left, to);
    fill_end(from, width, width, how_.right, to + 1L * (how_.left + width) * bytes_);
    return from;
  }

  int source_of(std::int64_t i, std::int64_t length) const {
    return dialect::border_index(static_cast<int>(i), static_cast<int>(length),
                                 static_cast<int>(how_.border));
  }

  void fill_end(const std::uint8_t* row, int width, int first, int count, std::uint8_t* to) const {
    const auto pixel = [&](std::int64_t x) {
      return row + 1L * source_of(first + x, width) * bytes_;
    };
    if (how_.border == Border::constant) return repeat_pixel(constant_.data(), to, count, bytes_);
    if (how_.border == Border::replicate) return repeat_pixel(pixel(0), to, count, bytes_);
    with_pixel_bytes(bytes_, [&]<std::size_t kBytes>() {
      for (std::int64_t x = 0; x < count; ++x) std::memcpy(to + x * kBytes, pixel(x), kBytes);
    });
  }

  moves::Extend how_;
  bool streamed_;
  SourceChain chain_;
  AfterChain after_;
  Bands bands_;
  int bytes_;
  std::array<std::uint8_t, 16> constant_{};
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
        std::memcpy(line(unread % 3), source.read(band.image, unread, 0, width)[0], width * size_);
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
        std::memcpy(to, to + bytes, bytes);
        std::memcpy(to + (width - 1) * bytes, to + (width - 2) * bytes, bytes);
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
    auto [group, pick] = std::div(band.first, std::int64_t{how_.count});
    for (std::int64_t y = band.first; y < band.end; ++y, ++pick) {
      if (pick == how_.count) pick = 0, ++group;
      // A negative one is too large.
      const std::uint8_t* entry = index_rows.row(0, pick);
      const std::uint64_t index = indices.type == DType::int32 ? element<std::uint32_t>(entry, 0)
                                                               : element<std::uint64_t>(entry, 0);
      std::array<std::uint8_t, 8> zero{};
      const Cursor from =
          index < static_cast<std::uint64_t>(how_.length)
              ? sources.cursor(0, group * how_.length + static_cast<std::int64_t>(index))
              : Cursor{zero.data(), 0, 0};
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
