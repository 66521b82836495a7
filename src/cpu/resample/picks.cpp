#include "cpu/resample/picks.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"
#include "plan/formula.hpp"

namespace foveal::cpu {

Picks Picks::of_bytes(std::vector<int> left, int length, int apart, int pairs) {
  Picks picks;
  picks.stays_inside_ = length >= 16;
  left.resize(round_up(std::ssize(left), kStageBlock), left.back());
  picks.offsets_.resize(left.size() / 4);
  picks.picks_.resize(left.size());
  for (std::size_t i = 0; i < left.size(); i += 4) {
    const int offset =
        std::min({left[i], left[i + 1], left[i + 2], left[i + 3], std::max(length - 16, 0)});
    picks.offsets_[i / 4] = offset;
    for (std::size_t k = i; k < i + 4; ++k) {
      const std::uint32_t tap = left[k] - offset;
      picks.usable_ = picks.usable_ && tap + (2 * pairs - 1) * apart < 16;
      picks.picks_[k] = 0x80008000 | tap | (tap + apart) << 16;
    }
  }
  return picks;
}

Picks Picks::of_floats(std::vector<int> left, int length) {
  Picks picks;
  picks.stays_inside_ = length >= 4;
  const std::size_t count = round_up(std::ssize(left), kStageBlock);
  left.resize(count, left.back());
  picks.offsets_.resize(count / 2);
  picks.picks_.resize(2 * count);
  for (std::size_t i = 0; i < count; i += 2) {
    const int offset = std::min(left[i], std::max(length - 4, 0));
    const std::size_t block = i / kFloatPickRun * kFloatPickRun / 2 +
                              i / 2 % 2 * kFloatPickRun / 4 + i % kFloatPickRun / 4;
    picks.offsets_[block] = 4 * offset;
    for (std::size_t k = 0; k < 4; ++k) {
      const std::uint32_t tap = left[i + k % 2] + k / 2 - offset;
      picks.usable_ = picks.usable_ && tap < 4;
      picks.picks_[4 * block + k] = 0x03020100 + tap * 0x04040404;
    }
  }
  return picks;
}

}  // namespace foveal::cpu
