// Vector routines over a run of adjacent result pixels of a warp. They read and write whole
// vectors, past the run's count.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "foveal/dtype.hpp"

namespace foveal::cpu::warp {

/// The most pixels in a run.
inline constexpr int kRun = 256;

template <class T>
struct alignas(64) Lanes : std::array<T, kRun> {};

struct Rectangle {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
};

/// Source pixels that lie packed in memory, each less than 2^31 bytes from the first.
struct Window {
  const std::uint8_t* first = nullptr;
  int pitch = 0;
  int pixel_bytes = 0;
  /// Where a pixel's first tap may be for all of its reads to stay in the window.
  Rectangle reach;
};

/// Where a run's pixels lie in the source.
struct Spots {
  /// Of each pixel's top left tap.
  Lanes<std::int32_t> x, y;
  /// Of that tap in the window, or 0 for the strays.
  Lanes<std::int32_t> offsets;
  Lanes<float> across, down;
  /// The pixels before `first` and from `end` on have only the constant as taps.
  int first, end;
  /// The pixels between them whose taps are not all in the window.
  std::array<int, kRun> strays;
  int stray_count;
};

/// For each row and column of taps, the words that hold one channel, and its first byte in them.
struct Channel {
  std::array<std::array<const std::uint32_t*, 4>, 4> words;
  std::array<int, 4> bytes;
};

/// The taps of `count` pixels of three or four channels, where they lie in their rows.
struct PixelTaps {
  const std::uint8_t* from;
  std::ptrdiff_t pitch;
  int channels;
  /// As in Spots, and for a multiple of four pixels.
  const std::int32_t* offsets;
  const float* across;
  const float* down;
  int count;
};
/// It reads 16 bytes at a time, from the start of a pixel.
using BlendPixels = void (*)(const PixelTaps& taps, void* pixels);

struct RunRoutines {
  /// The source positions of `count` pixels from (x, y). An affine matrix has no third row.
  void (*project)(const float* matrix, bool affine, int x, int y, int count, float* xs, float* ys);
  /// A pixel whose first tap is outside `touching` has only the constant as taps.
  void (*locate)(const float* xs, const float* ys, int count, const Window& window,
                 const Rectangle& touching, Spots& spots);
  /// The two words at `from` plus each offset from `spots.first` to `spots.end`, in two rows that
  /// are `pitch` bytes apart. They go to `words[2 * row + word]`.
  void (*fetch_pairs)(const std::uint8_t* from, std::ptrdiff_t pitch, const Spots& spots,
                      std::uint32_t* const* words);
  /// Makes the elements from `spots.first` to `spots.end`. Null for one tap.
  void (*blend)(const Channel& channel, const Spots& spots, void* plane);
  /// For wide pixels, which take too long to part into words. Null for bytes, and without vectors.
  BlendPixels blend_pixels = nullptr;
};

/// `type` is not float16.
RunRoutines run_routines(DType type, int taps);

}  // namespace foveal::cpu::warp
