#include "cpu/tiles/search_loops.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "cpu/highway.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/tiles/search_loops.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {
namespace rows {

/// Lanes are candidates.
template <class Tag, class Cost = hn::TFromD<Tag>>
HWY_INLINE int best_disparity(Tag tag, const dialect::RowSearchParameters& how, const Cost* costs,
                              hn::Vec<Tag> least) {
  constexpr int kMost = std::numeric_limits<Cost>::max();
  least = hn::MinOfLanes(tag, least);
  const int best = hn::GetLane(least);
  const int rival = std::min(dialect::rival_cost(how, best), kMost);
  const int lanes = static_cast<int>(hn::Lanes(tag));
  auto place = hn::Set(tag, kMost);
  auto numbers = hn::Add(hn::Iota(tag, 0), hn::Set(tag, static_cast<Cost>(how.candidates)));
  std::int64_t rivals = how.candidates;
  for (int i = how.candidates - lanes; i >= 0; i -= lanes) {
    const auto own = hn::LoadU(tag, costs + i);
    numbers = hn::Sub(numbers, hn::Set(tag, static_cast<Cost>(lanes)));
    place = hn::IfThenElse(hn::Eq(own, least), numbers, place);
    rivals -= hn::CountTrue(tag, hn::Gt(own, hn::Set(tag, static_cast<Cost>(rival))));
  }
  const int at = hn::GetLane(hn::MinOfLanes(tag, place));
  const int before = costs[std::max(at - 1, 0)];
  const int after = costs[std::min(at + 1, how.candidates - 1)];
  rivals -= 1 + ((at > 0) & (before <= rival)) + ((at + 1 < how.candidates) & (after <= rival));
  const int found = dialect::disparity_of(how, at, before, best, after);
  return rivals > 0 ? dialect::no_disparity(how) : found;
}

template <class Tag>
void step_in(const RowStep& given) {
  using Cost = hn::TFromD<Tag>;
  const Tag tag;
  const RowStep step = given;
  const int count = step.how.candidates;
  const int block = step.how.block;
  const int lanes = static_cast<int>(hn::Lanes(tag));
  // Each array starts with the running cost and then a column of zeros.
  Cost* costs = static_cast<Cost*>(step.sums);
  std::fill_n(costs, count, 0);
  int texture = 0;
  for (int c = 0; c < step.end - step.first + block - 1; ++c) {
    const int x = step.first - block / 2 + c;
    const int first = dialect::first_candidate(step.how, x, step.width);
    const auto distances = [&](const RowPair& row, auto own, int i) HWY_ATTR {
      const auto bytes = hn::LoadU(hn::Rebind<std::uint8_t, Tag>(), row.right + first + i);
      return hn::Abs(hn::Sub(hn::PromoteTo(tag, bytes), own));
    };
    const int more = step.added.left ? step.added.left[x] : step.how.level;
    const int less = step.removed.left ? step.removed.left[x] : step.how.level;
    step.texture[c] += std::abs(more - step.how.level) - std::abs(less - step.how.level);
    texture += step.texture[c] - (c >= block ? step.texture[c - block] : 0);

    Cost* sums = costs + (c + 2) * count;
    const Cost* leaving = c >= block ? sums - block * count : costs + count;
    const auto more_lanes = hn::Set(tag, static_cast<Cost>(more));
    const auto less_lanes = hn::Set(tag, static_cast<Cost>(less));
    auto least = hn::Set(tag, std::numeric_limits<Cost>::max());
    for (int i = 0; i < count; i += lanes) {
      auto sum = hn::LoadU(tag, sums + i);
      if (step.added.left) sum = hn::Add(sum, distances(step.added, more_lanes, i));
      if (step.removed.left) sum = hn::Sub(sum, distances(step.removed, less_lanes, i));
      hn::StoreU(sum, tag, sums + i);
      const auto cost =
          hn::Add(hn::LoadU(tag, costs + i), hn::Sub(sum, hn::LoadU(tag, leaving + i)));
      hn::StoreU(cost, tag, costs + i);
      least = hn::Min(least, cost);
    }
    if (step.results == nullptr || c < block - 1) continue;
    step.results[c - (block - 1)] = static_cast<std::int16_t>(
        texture < step.how.texture ? dialect::no_disparity(step.how)
                                   : best_disparity(tag, step.how, costs, least));
  }
}

template <class Cost>
void step(const RowStep& row) {
  const bool whole = row.how.candidates % hn::Lanes(hn::ScalableTag<Cost>()) == 0;
  whole ? step_in<hn::ScalableTag<Cost>>(row) : step_in<hn::CappedTag<Cost, 16>>(row);
}

}  // namespace rows

namespace windows {

constexpr int kPitch = FollowedWindow::kPitch;

/// Two 16-bit numbers in each lane.
HWY_INLINE IntVector paired(Int low, Int high) { return ((low & 0xffff) | high << 16).v; }

HWY_INLINE IntVector paired_pixels(const std::uint8_t* from) {
  return (Int(load_widened(from)) | Int(load_widened(from + 1)) << 16).v;
}

/// As dialect::between(), on pairs.
struct Weights {
  explicit Weights(const dialect::WindowSampling& at)
      : upper(paired(at.weights[0], at.weights[1])), lower(paired(at.weights[2], at.weights[3])) {}

  template <int kBits>
  HWY_INLINE Int between(IntVector above, IntVector below) const {
    const Int sum = Int(multiply_pairs(above, upper)) + multiply_pairs(below, lower) +
                    (1 << (WEIGHT_BITS - kBits - 1));
    return hn::ShiftRight<WEIGHT_BITS - kBits>(sum.v);
  }

  IntVector upper, lower;
};

HWY_INLINE std::int64_t total(Int lanes) {
  const auto sum = [](Int part) HWY_ATTR { return hn::GetLane(hn::SumOfLanes(IntTag(), part.v)); };
  return std::int64_t{sum(lanes >> 16)} * 65536 + sum(lanes & 0xffff);
}

HWY_INLINE Mask columns_within(int first, int end) {
  const Int column = hn::Iota(IntTag(), first);
  return (-1 < column) & (column < end);
}

/// Scharr's derivatives at the window's whole pixels, with zeros outside the image.
void find_slopes(const std::uint8_t* from, std::int64_t pitch, const dialect::WindowSampling& at,
                 dialect::LevelSize size, FollowedWindow& window) {
  for (int x = 0; x <= window.width; x += kLanes) {
    const Int inside = select(columns_within(at.x + x, size.width), Int(0xffff), Int(0));
    std::array<Int, 3> across{0, 0, 0};
    std::array<Int, 3> smooth{0, 0, 0};
    for (int y = -2; y <= window.height; ++y) {
      const std::uint8_t* row = from + (y + 1) * pitch + x;
      const Int left = load_widened(row - 1);
      const Int right = load_widened(row + 1);
      const auto scharr = [](Int before, Int here, Int after) HWY_ATTR {
        return Int(multiply_pairs(paired(before + after, here), paired(3, 10)));
      };
      across = {across[1], across[2], right - left};
      smooth = {smooth[1], smooth[2], scharr(left, load_widened(row), right)};
      if (y < 0) continue;
      const Int kept = at.y + y >= 0 && at.y + y < size.height ? inside : 0;
      hn::Store((scharr(across[0], across[1], across[2]) & kept).v, IntTag(),
                window.dx + y * kPitch + x);
      hn::Store(((smooth[2] - smooth[0]) & kept).v, IntTag(), window.dy + y * kPitch + x);
    }
  }
}

dialect::WindowSums take(const std::uint8_t* from, std::int64_t pitch,
                         const dialect::WindowSampling& at, dialect::LevelSize size,
                         FollowedWindow& window) {
  find_slopes(from, pitch, at, size, window);
  const Weights weights(at);
  const auto pairs = [](const std::int32_t* slopes) HWY_ATTR {
    return (Int(load_widened(slopes)) | Int(load_widened(slopes + 1)) << 16).v;
  };
  dialect::WindowSums totals{};
  for (int x = 0; x < window.width; x += kLanes) {
    // Slopes keep only their low halves, and are zero past the window.
    const Int kept = select(columns_within(x, window.width), Int(0xffff), Int(0));
    std::array<Int, 3> sums{0, 0, 0};
    std::array upper{paired_pixels(from + x), pairs(window.dx + x), pairs(window.dy + x)};
    for (int y = 0, i = x; y < window.height; ++y, i += kPitch) {
      const std::array lower{paired_pixels(from + (y + 1) * pitch + x),
                             pairs(window.dx + i + kPitch), pairs(window.dy + i + kPitch)};
      const IntVector dx = (weights.between<0>(upper[1], lower[1]) & kept).v;
      const IntVector dy = (weights.between<0>(upper[2], lower[2]) & kept).v;
      hn::Store(weights.between<PIXEL_FRACTION_BITS>(upper[0], lower[0]).v, IntTag(),
                window.pixels + i);
      hn::Store(dx, IntTag(), window.dx + i);
      hn::Store(dy, IntTag(), window.dy + i);
      sums = {sums[0] + multiply_pairs(dx, dx), sums[1] + multiply_pairs(dx, dy),
              sums[2] + multiply_pairs(dy, dy)};
      upper = lower;
    }
    for (int k = 0; k < 3; ++k) totals.sums[k] += total(sums[k]);
  }
  return totals;
}

dialect::WindowSums compare(const std::uint8_t* from, std::int64_t pitch,
                            const dialect::WindowSampling& at, const FollowedWindow& window,
                            bool absolute) {
  const Weights weights(at);
  dialect::WindowSums totals{};
  for (int x = 0; x < window.width; x += kLanes) {
    Int across = 0;
    Int down = 0;
    IntVector upper = paired_pixels(from + x);
    for (int y = 0, i = x; y < window.height; ++y, i += kPitch) {
      const IntVector lower = paired_pixels(from + (y + 1) * pitch + x);
      const Int difference =
          weights.between<PIXEL_FRACTION_BITS>(upper, lower) - load_widened(window.pixels + i);
      if (absolute) {
        across = across + hn::Abs(difference.v);
      } else {
        across = across + multiply_pairs(difference.v, load_widened(window.dx + i));
        down = down + multiply_pairs(difference.v, load_widened(window.dy + i));
      }
      upper = lower;
    }
    totals.sums[0] += total(select(columns_within(x, window.width), across, Int(0)));
    totals.sums[1] += total(down);
  }
  return totals;
}

}  // namespace windows
}  // namespace

const SearchLoops& own_search_loops() {
  static constexpr SearchLoops kLoops{rows::step<std::int16_t>, rows::step<std::int32_t>,
                                      windows::take, windows::compare};
  return kLoops;
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {

const SearchLoops& search_loops() { return FOVEAL_DISPATCH(own_search_loops)(); }

}  // namespace foveal::cpu
#endif
