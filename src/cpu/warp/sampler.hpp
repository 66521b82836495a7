// Makes a run of a warp's result from the taps at its spots.
#pragma once

#include <vector>

#include "cpu/warp/source.hpp"

namespace foveal::cpu::warp {

/// One thread's memory. Taps are copied out a row of them at a time, which needs no gather
/// instruction, and then parted into words that vectors take.
class RunSampler {
 public:
  /// If `planar`, its results are wanted as an array for each channel.
  RunSampler(const SourcePlan& plan, bool planar);

  const RunRoutines& routines() const { return routines_; }
  /// What is read of a window for each row of a pixel's taps.
  int run_bytes() const;

  /// For one tap: exactly `count` packed pixels.
  void pick(const Window& window, const Spots& spots, const std::uint8_t* strays, int count,
            std::uint8_t* pixels) const;
  /// For more: each channel into a Workspace.
  void blend(const Window& window, const Spots& spots, const std::uint8_t* strays, int count,
             std::span<std::uint8_t* const> planes) const;
  /// Whether blend_pixels() serves instead, which makes exactly `count` packed pixels.
  bool blends_pixels() const { return blends_pixels_; }
  void blend_pixels(const Window& window, const Spots& spots, const std::uint8_t* strays, int count,
                    std::uint8_t* pixels) const;

 private:
  std::uint8_t* chunks_of(int chunk, int row) const;
  std::uint32_t* words_of(int row, int word) const;
  void copy_taps(const Window& window, const Spots& spots, const std::uint8_t* strays) const;
  void fetch_words(const Window& window, const Spots& spots, const std::uint8_t* strays) const;
  void widen_halves(const Spots& spots) const;

  const SourcePlan& plan_;
  DType type_;
  int size_;
  int taps_;
  RunRoutines routines_;
  bool blends_pixels_;
  int chunk_bytes_;
  int chunks_;
  /// Words that each chunk gives: float16 is widened first.
  int chunk_words_;
  Split split_;
  Workspace copied_;
  Workspace words_;
  Workspace floats_;
  std::vector<Channel> channels_;
};

}  // namespace foveal::cpu::warp
