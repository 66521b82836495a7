// Vector routines that move and convert runs of elements.
#pragma once

#include <cstdint>

#include "foveal/dtype.hpp"
#include "plan/formula.hpp"

namespace foveal::cpu {

/// Packed pixels to one array per channel, and back. `count` is any number of pixels.
using Split = void (*)(const void* pixels, void* const* planes, int count);
using Join = void (*)(const void* const* planes, void* pixels, int count);

/// With `twice`, each of the `count` pixels fills two positions.
Split splitter(int element_size, int channels, bool twice);
Join joiner(int element_size, int channels);

using Reverse = void (*)(void* elements, int count);
Reverse reverser(int element_size);

/// Copies whole cache lines to aligned memory, around the caches; null if this CPU cannot. Other
/// threads see them after finish_streaming().
using StreamLines = void (*)(const std::uint8_t* from, std::uint8_t* to, std::int64_t bytes);
StreamLines line_streamer();
void finish_streaming();
/// The same for a Split or a Join, of whole blocks.
Split streaming_splitter(int element_size, int channels);
Join streaming_joiner(int element_size, int channels);

/// A stage from `type` to int32 or float32, or from bytes to int16.
Stage widener(DType type, DType wide);
/// A stage back to `type`: half to even, saturated, and NaN to the integer 0.
Stage narrower(DType wide, DType type);

}  // namespace foveal::cpu
