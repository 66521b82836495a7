// The vector loops of the row search and follow patterns.
#pragma once

#include <cstdint>

#include "plan/search.hpp"

namespace foveal::cpu {

/// A row of each image. Null pointers stand for rows with no texture.
struct RowPair {
  const std::uint8_t* left = nullptr;
  const std::uint8_t* right = nullptr;
};

/// One step down a strip of columns.
struct RowStep {
  dialect::RowSearchParameters how;
  int width;
  /// The strip's results, which all have a whole block.
  int first, end;
  RowPair added, removed;
  /// For each candidate of each column under a block, and room for two more columns.
  void* sums;
  int* texture;
  /// For the result at `first` on. Null while the first blocks are still filling.
  std::int16_t* results;
};

/// The old window of a Follower: 32-bit numbers, in rows of kPitch.
struct FollowedWindow {
  static constexpr int kPitch = 80;
  static constexpr int kPixels = kPitch * (MAX_FOLLOWED_SIDE + 1);
  alignas(64) std::int32_t pixels[kPixels];
  alignas(64) std::int32_t dx[kPixels];
  alignas(64) std::int32_t dy[kPixels];
  int width, height;
};

struct SearchLoops {
  void (*step_narrow)(const RowStep& step);
  void (*step_wide)(const RowStep& step);

  /// `from` is the window's first pixel. From one pixel above and left of it, kPitch bytes may be
  /// read in each of three rows more than its own.
  dialect::WindowSums (*take_window)(const std::uint8_t* from, std::int64_t pitch,
                                     const dialect::WindowSampling& at, dialect::LevelSize size,
                                     FollowedWindow& window);
  dialect::WindowSums (*compare_window)(const std::uint8_t* from, std::int64_t pitch,
                                        const dialect::WindowSampling& at,
                                        const FollowedWindow& window, bool absolute);
};

const SearchLoops& search_loops();

}  // namespace foveal::cpu
