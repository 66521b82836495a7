// How a warp reaches the pixels of its fused source.
#pragma once

#include <optional>
#include <vector>

#include "cpu/pixels.hpp"
#include "cpu/source_rows.hpp"
#include "cpu/warp/runs.hpp"
#include "gpu/kernels/border.h"
#include "ops/geometry/warping.hpp"

namespace foveal::cpu::warp {

/// The border rule along one axis. Near the image it is looked up, which saves a division.
class Indices {
 public:
  Indices(std::int64_t length, Border border);

  int operator()(int i, int length) const {
    if (i >= 0 && i < length) return i;
    const auto entry = static_cast<std::size_t>(std::int64_t{i} + length);
    return entry < near_.size() ? near_[entry] : dialect::border_index(i, length, border_);
  }

 private:
  int border_;
  std::vector<int> near_;
};

/// What all threads share.
struct SourcePlan {
  SourcePlan(const Kernel& of, const warping::Sampler& sampler);

  const Kernel& kernel;
  warping::Sampler how;
  int pixel_bytes;
  std::array<std::uint8_t, 16> constant{};
  Indices column_at;
  Indices row_at;
  SourceChain rows;
  /// The same steps over pixels that were fetched into lists. Absent if there are none to run.
  std::optional<Chain> lists;
};

/// One thread's memory for reading the source.
class Source {
 public:
  Source(const SourcePlan& plan, const Memory& memory);

  void open(std::int64_t image);
  /// Whether the whole image can be a window, as it lies in memory.
  bool is_direct() const { return direct_; }
  /// A window on as much of `wanted` as is worth computing, whose rows of taps are read in
  /// `run_bytes`. It lasts until the next call.
  Window window(const Rectangle& wanted, int pixels_made, int run_bytes);
  /// The packed taps of each stray, row by row, with room to read on. They last until the next
  /// call.
  const std::uint8_t* fetch_strays(const Spots& spots);

 private:
  template <class Visit>
  void for_each_tap(const Spots& spots, Visit visit) const;
  void copy_taps(const Spots& spots, std::size_t k, std::uint8_t* to) const;

  const SourcePlan& plan_;
  const Memory& memory_;
  std::int64_t image_ = 0;
  int width_ = 0;
  int height_ = 0;
  bool direct_ = false;
  /// Each input's first row.
  std::vector<Cursor> inputs_;

  std::optional<SourceRows> rows_;
  Workspace window_;

  std::optional<Strips> lists_;
  std::vector<Workspace> fetched_;
  std::optional<Workspace> strays_;
};

}  // namespace foveal::cpu::warp
