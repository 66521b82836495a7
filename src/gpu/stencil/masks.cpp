#include "gpu/stencil/masks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

namespace foveal::gpu {

/// Rows grow outwards from the middle, so that nested ones share their work.
MaskParts parts_of(const stencil::Filter& filter) {
  const int width = filter.window.width;
  MaskParts parts;
  std::map<std::pair<int, int>, int> known;
  for (int y = 0; y < filter.window.height; ++y) {
    int part = -1;
    for (int i = 0; i <= width; ++i) {
      const int x = width / 2 + (i % 2 == 0 ? i / 2 : -1 - i / 2);
      if (x < 0 || x >= width || !filter.mask[y * width + x]) continue;
      const auto [entry, is_new] = known.try_emplace({part, x}, parts.count);
      if (is_new) {
        parts.steps += part < 0 ? fmt::format("FIRST({}, {}) ", parts.count, x)
                                : fmt::format("MORE({}, {}, {}) ", parts.count, x, part);
        ++parts.count;
      }
      part = entry->second;
    }
    parts.rows.push_back(part);
  }
  return parts;
}

void add_levels(std::vector<std::uint32_t>& program, std::vector<Chord> chords, int pitch,
                int phases) {
  std::ranges::sort(chords, {}, &Chord::length);
  const std::size_t levels = program.size();
  program.push_back(0);
  int span = 1;
  for (auto chord = chords.begin(); chord != chords.end();) {
    if (program[levels]++ > 0) {
      const int before = std::exchange(span, std::min(3 * span, chord->length));
      program.push_back(span | before << 16);
    }
    std::vector<std::vector<std::uint32_t>> lists(phases);
    for (; chord != chords.end() && chord->length <= 2 * span; ++chord) {
      std::vector<std::uint32_t>& taps = lists[chord->byte % 4 * phases / 4];
      taps.push_back(chord->byte / 4 * 4);
      if (chord->length > span) taps.push_back(taps.back() + (chord->length - span) * pitch);
    }
    for (std::vector<std::uint32_t>& taps : lists) {
      if (taps.size() % 2 != 0) taps.push_back(taps.back());
      program.push_back(taps.size() / 2);
      for (std::size_t i = 0; i < taps.size(); i += 2)
        program.push_back(taps[i] | taps[i + 1] << 16);
    }
  }
}

}  // namespace foveal::gpu
