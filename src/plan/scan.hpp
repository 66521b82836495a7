// The scan pattern: running sums down the columns, and perhaps along the rows too.
#pragma once

#include "plan/pattern.hpp"

namespace foveal {

/// Its source is uint8, uint16, int16, int32 or float32. Its results are the sums, which with
/// `across` have a first row and column of zeros; then, as scratch of 64 bits, a row for each band,
/// (N, bands, tiles * tile_width, C), and columns of (N, tiles * 9 / 8 + 1, H, C). Those of
/// `second` follow.
struct Scan final : Pattern {
  /// A GPU may take twice as many.
  static constexpr int kBandRows = 32;
  /// A tile is 16 segments wide.
  static constexpr int segment_pixels(int channels) { return channels > 2 ? 4 : 16 / channels; }
  static constexpr int tile_width(int channels) { return 16 * segment_pixels(channels); }

  DType type = DType::uint8;
  /// int32, which wraps, int64 or float64.
  DType sums = DType::int32;
  bool across = false;
  bool squares = false;
  /// Another scan of the same source.
  std::shared_ptr<const Scan> second;

  std::string_view name() const override { return "scan"; }
  std::shared_ptr<const Pattern> beside(const Pattern& other) const override {
    const auto* next = dynamic_cast<const Scan*>(&other);
    if (!next || second || next->across != across || is_float(next->sums) != is_float(sums))
      return nullptr;
    auto both = std::make_shared<Scan>(*this);
    both->second = std::make_shared<Scan>(*next);
    return both;
  }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

}  // namespace foveal
