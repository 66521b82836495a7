// Patterns that put pixels in other places. Each has a kernel file of its name, a launch shape in
// gpu/moves.cpp, and a CPU loop in cpu/moves.cpp.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include "cpu/pattern.hpp"
#include "foveal/border.hpp"
#include "gpu/pattern_launch.hpp"
#include "plan/pattern.hpp"

namespace foveal {
namespace moves {

/// The source inside a border.
struct Extend {
  static constexpr std::string_view kName = "extend";
  int top, bottom, left, right;
  Border border;
  /// The bits of each channel of the constant.
  std::array<std::uint32_t, 4> value;
};

/// The source with rows and columns exchanged.
struct Turn {
  static constexpr std::string_view kName = "turn";
};

/// Three channels, and perhaps an opaque fourth, from a uint8 or uint16 mosaic of 2x2 cells.
struct Mosaic {
  static constexpr std::string_view kName = "mosaic";
  /// Where in a cell the first channel lies. The third is diagonally opposite.
  int x, y;
};

/// Three source planes in one image.
struct Subsample {
  static constexpr std::string_view kName = "subsample";
  /// One of gpu/kernels/packing.h.
  int packing;
};

/// From each block of `length` rows of table 0, the `count` rows that table 1 names.
struct PickRows {
  static constexpr std::string_view kName = "pick rows";
  int length, count;
};

}  // namespace moves

namespace cpu {
std::unique_ptr<Pattern> make_move(const Kernel& kernel, const moves::Extend& how);
std::unique_ptr<Pattern> make_move(const Kernel& kernel, const moves::Turn& how);
std::unique_ptr<Pattern> make_move(const Kernel& kernel, const moves::Mosaic& how);
std::unique_ptr<Pattern> make_move(const Kernel& kernel, const moves::Subsample& how);
std::unique_ptr<Pattern> make_move(const Kernel& kernel, const moves::PickRows& how);
}  // namespace cpu

namespace gpu {
struct MoveRequest {
  const Plan& plan;
  const Kernel& kernel;
  const Traits& traits;
};
PatternWork shape_move(const MoveRequest& request, const moves::Extend& how);
PatternWork shape_move(const MoveRequest& request, const moves::Turn& how);
PatternWork shape_move(const MoveRequest& request, const moves::Mosaic& how);
PatternWork shape_move(const MoveRequest& request, const moves::Subsample& how);
PatternWork shape_move(const MoveRequest& request, const moves::PickRows& how);
}  // namespace gpu

namespace moves {

template <class How>
class Move final : public Pattern {
 public:
  explicit Move(const How& how) : how_(how) {}

  std::string_view name() const override { return How::kName; }
  std::optional<int> reads_per_pixel() const override {
    return std::is_same_v<How, Subsample> ? std::optional(1) : std::nullopt;
  }
  std::optional<std::array<int, 2>> mosaic_cell() const override {
    if constexpr (std::is_same_v<How, Mosaic>) return std::array{how_.x, how_.y};
    return std::nullopt;
  }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override {
    return cpu::make_move(kernel, how_);
  }
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override {
    return gpu::shape_move({plan, kernel, traits}, how_);
  }

 private:
  How how_;
};

/// The pattern's result, which has the type of the first source and is a list if that is one.
template <class How>
NodeRef apply(const How& how, const std::vector<NodeRef>& sources, std::vector<Dims> shapes) {
  const Node& first = *sources.front();
  auto pattern = std::make_shared<Move<How>>(how);
  PatternResult result{first.dtype, std::move(shapes), first.list};
  // A frame's planes have different sizes, so it has no positions for later steps to fuse at.
  if constexpr (std::is_same_v<How, Subsample>) {
    return apply_pattern(std::move(pattern), sources, {}, {result})[0];
  } else {
    return apply_fusing(std::move(pattern), sources, {}, std::move(result));
  }
}

}  // namespace moves
}  // namespace foveal
