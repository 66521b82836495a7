// The patterns in which each result pixel samples the source at a position of its own. Their
// kernels are in gpu/kernels/warp, their launch shapes in gpu/warp and their CPU loops in cpu/warp.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "foveal/border.hpp"
#include "plan/pattern.hpp"

namespace foveal::warping {

/// Floors are taken by adding 1.5 * 2^23, so positions are first clamped to this.
inline constexpr float kFarPosition = 4e6F;
/// So that a clamped position lies outside every source.
inline constexpr std::int64_t kMaxSourceSide = std::int64_t{1} << 21;
/// The float32 entries of a matrix from result to source, affine or not.
inline constexpr int kMatrixWords = 9;

/// The centre and the shift of a rotation.
inline constexpr std::size_t kPivotNumbers = 4;

using Matrix = std::array<double, kMatrixWords>;
inline constexpr Matrix kIdentity{1, 0, 0, 0, 1, 0, 0, 0, 1};
/// Whether the determinant is lost in the rounding of its own terms.
bool is_singular(const Matrix& m);

enum class Positions : std::uint8_t { affine, perspective, maps };

struct Sampler {
  Positions positions;
  /// Along each axis: 1, 2 or 4.
  int taps;
  Border border;
  /// The bits of each channel of the constant.
  std::array<std::uint32_t, 4> value;
  /// How many matrices the call's live words hold: one, or one per image. With none, table 0 has
  /// each image's matrix, or tables 0 and 1 its maps.
  std::int64_t matrices = 0;
  int live_slot = -1;
};

class Warp final : public Pattern {
 public:
  explicit Warp(const Sampler& how) : how_(how) {}

  std::string_view name() const override { return "warp"; }
  /// A matrix warp computes the source under a tile once, unless it shrinks.
  std::optional<int> reads_per_pixel() const override {
    return how_.positions == Positions::maps ? how_.taps * how_.taps : 2;
  }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;

 private:
  Sampler how_;
};

/// Makes the (N, 3, 3, 1) matrices that a Warp reads from table 0, which has float32 or float64.
class Matrices final : public Pattern {
 public:
  /// `form` is one of gpu/kernels/warp/matrices.h. Angles find their centre and shift in the live
  /// words, as float64.
  Matrices(int form, int rows, int live_slot) : form_(form), rows_(rows), live_slot_(live_slot) {}

  std::string_view name() const override { return "matrices"; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;

 private:
  int form_;
  int rows_;
  int live_slot_;
};

}  // namespace foveal::warping
