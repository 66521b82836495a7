#include "ops/boxes/suppress.hpp"

#include <algorithm>
#include <bit>

#include "core/arithmetic.hpp"
#include "ops/routine/ordering.hpp"

namespace foveal {
namespace dialect {
namespace {

/// The candidates that can rule out later ones, in a hashed grid.
class Rivals {
 public:
  Rivals(float cell, int candidates)
      : scale_(1 / cell), heads_(std::bit_ceil(4 * static_cast<std::size_t>(candidates) + 1), -1) {}

  void add(const Bounds& reach, int rank) {
    all_.push_back({reach, rank, -1});
    const bool large = over_cells(reach, kMostAdded, [&](std::size_t cell) {
      entries_.push_back({reach, rank, heads_[cell]});
      heads_[cell] = static_cast<int>(entries_.size()) - 1;
    });
    if (large) large_.push_back(all_.back());
  }

  /// Whether `test(rank)` holds for any whose reach meets this one.
  template <class Test>
  bool any(const Bounds& reach, Test test) const {
    const auto hits = [&](const Entry& entry) {
      return meet(entry.reach, reach) && test(entry.rank);
    };
    bool hit = false;
    const bool large = over_cells(reach, kMostSearched, [&](std::size_t cell) {
      for (int i = heads_[cell]; i >= 0 && !hit; i = entries_[i].next) hit = hits(entries_[i]);
    });
    const std::vector<Entry>& rest = large ? all_ : large_;
    return hit || std::any_of(rest.begin(), rest.end(), hits);
  }

 private:
  static constexpr float kMostAdded = 64;
  static constexpr float kMostSearched = 256;
  struct Entry {
    Bounds reach;
    int rank;
    int next;
  };

  /// Visits the cells of `reach`, or returns true if they are more than `most`.
  template <class Visit>
  bool over_cells(const Bounds& reach, float most, Visit visit) const {
    const auto cell = [&](float at) {
      return static_cast<int>(std::floor(clamped(at * scale_, -0x1p29F, 0x1p29F)));
    };
    const int left = cell(reach.left), right = cell(reach.right);
    const int top = cell(reach.top), bottom = cell(reach.bottom);
    if (static_cast<float>(right - left + 1) * static_cast<float>(bottom - top + 1) > most)
      return true;
    for (int y = top; y <= bottom; ++y) {
      for (int x = left; x <= right; ++x)
        visit((static_cast<u32>(x) + (static_cast<u32>(y) * 0x9e3779b1 >> 4)) &
              (heads_.size() - 1));
    }
    return false;
  }

  float scale_;
  std::vector<int> heads_;
  std::vector<Entry> entries_, large_, all_;
};

/// The longer side of a typical reach, from a sample.
float typical_side(const std::vector<Bounds>& reaches) {
  std::vector<float> sides;
  for (std::size_t i = 0; i < reaches.size(); i += reaches.size() / 64 + 1) {
    const Bounds& reach = reaches[i];
    const float side = std::max(reach.right - reach.left, reach.bottom - reach.top);
    if (std::isnormal(side)) sides.push_back(side);
  }
  std::sort(sides.begin(), sides.end());
  return sides.empty() ? 1 : sides[sides.size() / 2];
}

void suppress_in_order(const SuppressArrays* a, const SuppressNumbers* n, int /*row*/) {
  const int count = min(*ints(a->candidates), n->ranks);
  const Rule rule = rule_of(a, n);
  const auto position = [&](int rank) { return ints(a->positions)[ints(a->order)[rank]]; };
  std::vector<Shape> shapes(count);
  std::vector<Bounds> reaches(count);
  for (int rank = 0; rank < count; ++rank) {
    shapes[rank] = shape_at(a, n, position(rank));
    reaches[rank] = reach_of(rule, shapes[rank]);
  }
  Rivals rivals(typical_side(reaches), count);
  int found = 0;
  for (int rank = 0; rank < count; ++rank) {
    if (!takes_part(a, n, position(rank))) continue;
    const Bounds& reach = reaches[rank];
    const bool reaches_any = reach.left <= reach.right;
    const bool out = reaches_any && rivals.any(reach, [&](int better) {
      return conflict(rule, shapes[better], shapes[rank]);
    });
    if (reaches_any && (!out || n->greedy == 0)) rivals.add(reach, rank);
    if (!out && found++ < n->capacity) ints(a->indices)[found - 1] = position(rank);
  }
  *ints(a->count) = min(found, n->capacity);
  *ints(a->found) = found;
  std::fill(ints(a->indices) + *ints(a->count), ints(a->indices) + n->capacity, -1);
}

}  // namespace
}  // namespace dialect

std::vector<NodeRef> ops::suppress(Suppression work) {
  const std::int64_t rows = work.keys->shape().back();
  if (rows > kMaxRows / 4) fail("one batch item has at most 2^28 boxes, got {}", rows);
  const Compacted candidates = compact(work.batch, work.keys, rows);
  const RoutineInput count{candidates.count, 0};
  const Sorted sorted = sort_by_key(work.batch, candidates.values, count, {.mostly_unused = true});

  const std::int64_t slots = round_up(rows + 1, RANK_BLOCK);
  work.how.ranks = static_cast<int>(std::min<std::int64_t>(work.how.ranks, rows));
  const std::int64_t ranks = round_up(work.how.ranks, RANK_BLOCK);
  Routine routine = box_routine(
      "Suppress",
      {"kernels/boxes/conflict.h", "kernels/boxes/suppress.h", "kernels/boxes/settle.h"}, work.how);
  const char* measures = work.how.measure == FOOTPRINT_IOU ? "" : "#define NO_FOOTPRINTS\n";
  routine.on_host<dialect::suppress_in_order>();
  routine.over_groups("place_shapes", "PlacingRoom", std::min(slots / RANK_BLOCK, kFewGroups));
  routine.over_groups("link_conflicts", "LinkingRoom", std::min(slots / CHUNK, kFewGroups),
                      measures, 512);
  routine.over_groups("settle_blocks", "SettlingRoom", 1, measures);
  std::vector<NodeRef> results = routine.apply(work.batch,
                                               {work.boxes,
                                                work.labels,
                                                work.threshold,
                                                work.search_distance,
                                                {candidates.positions, 1},
                                                {sorted.order, 1},
                                                {sorted.ranks, 1},
                                                count},
                                               {{DType::int32, {work.how.capacity}},
                                                {DType::int32, {}},
                                                {DType::int32, {}},
                                                {DType::float32, {slots, 8}},
                                                {DType::float32, {slots, 4}},
                                                {DType::float32, {slots / CHUNK, 4}},
                                                {DType::int32, {ranks, LINK_WORDS}},
                                                {DType::int32, {ranks / 32}},
                                                {DType::int32, {ranks}}});
  results.resize(3);
  return results;
}

}  // namespace foveal
