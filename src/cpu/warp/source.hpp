// How a warp reaches the pixels of its fused source.
#pragma once

#include <optional>
#include <vector>

#include "cpu/source_rows.hpp"
#include "cpu/warp/runs.hpp"
#include "ops/geometry/warping.hpp"

namespace foveal::cpu::warp {

/// What all threads share.
struct SourcePlan {
  SourcePlan(const Kernel& of, const warping::Sampler& sampler);

  const Kernel& kernel;
  warping::Sampler how;
  int pixel_bytes;
  std::array<std::uint8_t, 16> constant{};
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
  struct Tap {
    int x, y;
  };
  void find_taps(const Spots& spots);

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
  std::vector<Tap> taps_;
  std::vector<const std::uint8_t*> addresses_;
  std::vector<Workspace> fetched_;
  Workspace strays_;
};

}  // namespace foveal::cpu::warp
