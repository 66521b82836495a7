// The edges pattern. It finds the planes of peaks, and then spreads the strong through the weak.
#include "cpu/tiles/plane_loops.hpp"
#include "cpu/tiles/tiles.hpp"
#include "plan/regions.hpp"

namespace foveal {
namespace cpu::ridges {
namespace {

constexpr int kBandRows = 16;

std::int64_t blocks_in(std::int64_t width) { return divide_up(width, 64); }

/// One thread's three rows of gradients.
class Walker {
 public:
  Walker(const Edges& how, const Kernel& kernel, const SourceChain& chain, const Memory& memory)
      : how_(how),
        kernel_(kernel),
        memory_(memory),
        source_(kernel, chain, memory, Border::replicate, how.radius, 2 * how.radius + 1),
        pitch_(64 * blocks_in(widest(kernel)) + 2 * kMargin),
        slopes_(6 * pitch_),
        magnitudes_(3 * pitch_) {}

  void walk(const Band& band) {
    std::array levels{how_.low, how_.high};
    if (!kernel_.after.inputs.empty()) {
      std::copy_n(Pixels(memory_, kernel_.after.inputs[0], band.image).at<int>(0), 2,
                  levels.data());
    }
    const Pixels weak(memory_, kernel_.outputs[Edges::kWeak], band.image);
    const Pixels strong(memory_, kernel_.outputs[Edges::kStrong], band.image);
    fill(band, band.first - 1);
    fill(band, band.first);
    for (std::int64_t y = band.first; y < band.end; ++y) {
      fill(band, y + 1);
      plane_loops().peaks(row(y - 1).magnitude, row(y), row(y + 1).magnitude,
                          blocks_in(band.size.width), levels[0], levels[1],
                          weak.at<std::uint64_t>(0, y), strong.at<std::uint64_t>(0, y));
    }
  }

 private:
  static constexpr int kMargin = 32;

  GradientRow row(std::int64_t y) {
    const std::int64_t at = (y + 1) % 3 * pitch_ + kMargin;
    return {&slopes_[at], &slopes_[at + 3 * pitch_], &magnitudes_[at]};
  }

  /// Magnitudes outside the image are 0.
  void fill(const Band& band, std::int64_t y) {
    const bool inside = y >= 0 && y < band.size.height;
    const std::int64_t blocks = blocks_in(band.size.width);
    for (int c = 0; inside && c < std::ssize(kernel_.before.results); ++c) {
      std::array<const std::uint8_t*, 7> rows{};
      for (int i = 0; i <= 2 * how_.radius; ++i) {
        rows[i] = source_.row(band.image, y + i - how_.radius, c);
      }
      plane_loops().gradients(how_.radius, how_.squared)(rows.data(), blocks, c == 0, row(y));
    }
    std::int32_t* magnitude = row(y).magnitude;
    std::fill(magnitude + (inside ? band.size.width : 0), magnitude + 64 * blocks + 1, 0);
  }

  const Edges& how_;
  const Kernel& kernel_;
  const Memory& memory_;
  PaddedRows source_;
  std::int64_t pitch_;
  std::vector<std::int16_t> slopes_;
  std::vector<std::int32_t> magnitudes_;
};

/// Spreads seeds through the rows of `band`, 64 pixels at a time. A word is looked at again only
/// when a neighbour gains a pixel, so the work is linear.
class Spreader {
 public:
  Spreader(const Kernel& kernel, const Memory& memory, const Band& band)
      : band_(band),
        across_(blocks_in(band.size.width)),
        open_(Pixels(memory, kernel.outputs[Edges::kWeak], band.image).at<std::uint64_t>(0)),
        reached_(Pixels(memory, kernel.outputs[Edges::kStrong], band.image).at<std::uint64_t>(0)) {}

  void spread_from_row(std::int64_t y) {
    for (std::int64_t x = 0; x < across_; ++x) {
      if (pending(x, y) == 0) continue;
      grow(x, y);
      while (!stack_.empty()) {
        const auto [next_x, next_y] = stack_.back();
        stack_.pop_back();
        grow(next_x, next_y);
      }
    }
  }

 private:
  std::uint64_t pending(std::int64_t x, std::int64_t y) const {
    return open_[y * across_ + x] & ~reached_[y * across_ + x];
  }

  void grow(std::int64_t x, std::int64_t y) {
    const std::int64_t top = std::max(y - 1, band_.first);
    const std::int64_t bottom = std::min(y + 1, band_.end - 1);
    const auto column = [&](std::int64_t at) -> std::uint64_t {
      if (at < 0 || at >= across_) return 0;
      return reached_[top * across_ + at] | reached_[y * across_ + at] |
             reached_[bottom * across_ + at];
    };
    std::uint64_t gained =
        pending(x, y) & (column(x - 1) >> 63 | widened(column(x)) | column(x + 1) << 63);
    // An edge that goes on up or down is followed without the stack.
    while (gained != 0) {
      gained = whole_runs(gained, pending(x, y));
      reached_[y * across_ + x] |= gained;
      if ((gained << 63 | gained >> 63) != 0) note_sides(x, y, gained);
      const std::uint64_t above = y > band_.first ? pending(x, y - 1) & widened(gained) : 0;
      const std::uint64_t below = y + 1 < band_.end ? pending(x, y + 1) & widened(gained) : 0;
      if (above != 0 && below != 0) stack_.emplace_back(x, y - 1);
      y += below != 0 ? 1 : -1;
      gained = below != 0 ? below : above;
    }
  }

  void note_sides(std::int64_t x, std::int64_t y, std::uint64_t gained) {
    for (auto row = std::max(y - 1, band_.first); row < std::min(y + 2, band_.end); ++row) {
      if (x > 0 && (gained << 63 & pending(x - 1, row)) != 0) stack_.emplace_back(x - 1, row);
      if (x + 1 < across_ && (gained >> 63 & pending(x + 1, row)) != 0)
        stack_.emplace_back(x + 1, row);
    }
  }

  static std::uint64_t widened(std::uint64_t bits) { return bits << 1 | bits | bits >> 1; }

  /// The runs of bits in `open` that have a seed.
  static std::uint64_t whole_runs(std::uint64_t seeds, std::uint64_t open) {
    if ((widened(seeds) & open) == seeds) return seeds;
    // A carry fills each run upwards, and doubling steps fill it downwards.
    seeds |= ((open + seeds) ^ open) & open;
    for (int step = 1; step < 64; open &= open >> step, step *= 2) seeds |= seeds >> step & open;
    return seeds;
  }

  Band band_;
  std::int64_t across_;
  const std::uint64_t* open_;
  std::uint64_t* reached_;
  std::vector<std::pair<std::int64_t, std::int64_t>> stack_;
};

/// Each band spreads by itself; then what crosses their seams spreads through the whole image.
void flood(const Kernel& kernel, const Memory& memory) {
  const std::vector<Band> bands = cut_into_bands(kernel, 2 * kBandRows);
  for_each_task(std::ssize(bands), [&](std::int64_t k) {
    const Band& band = bands[k];
    Spreader spreader(kernel, memory, band);
    for (std::int64_t y = band.first; y < band.end; ++y) spreader.spread_from_row(y);
  });
  for (const Band& band : bands) {
    if (band.first == 0) continue;
    Spreader spreader(kernel, memory, {band.image, band.size, 0, band.size.height});
    spreader.spread_from_row(band.first - 1);
    spreader.spread_from_row(band.first);
  }
  for_each_task(std::ssize(bands), [&](std::int64_t k) {
    const Band& band = bands[k];
    const Pixels reached(memory, kernel.outputs[Edges::kStrong], band.image);
    const ResultRows result(kernel, memory, band.size.width);
    for (std::int64_t y = band.first; y < band.end; ++y) {
      result.write(band.image, y, 0, band.size.width, [&](std::uint8_t* to) {
        plane_loops().unpack(reached.at<std::uint64_t>(0, y), band.size.width, to);
      });
    }
  });
}

}  // namespace
}  // namespace cpu::ridges

std::unique_ptr<cpu::Pattern> Edges::on_cpu(const Kernel& kernel) const {
  using namespace cpu;
  return pattern_of(
      [this, &kernel, chain = std::make_shared<SourceChain>(kernel)](const Memory& memory) {
        const std::vector<Band> bands = cut_into_bands(kernel, ridges::kBandRows);
        run_tasks(std::ssize(bands), [&](Tasks& tasks) {
          ridges::Walker walker(*this, kernel, *chain, memory);
          for (std::int64_t k = 0; tasks.next(k);) walker.walk(bands[k]);
        });
        ridges::flood(kernel, memory);
      });
}

}  // namespace foveal
