#include "ops/routine/ordering.hpp"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.hpp"
#include "gpu/kernels/routine/compact.h"
#include "gpu/kernels/routine/sort.h"

namespace foveal {
namespace dialect {
namespace {

void mark_span(const CompactArrays* a, const CompactNumbers* n, int span) {
  const int length = count_of(a->limit, a->source.rows);
  reinterpret_cast<u16*>(a->marks.start)[span] = marks_of(a, n->size, span, length);
}

void move_in_order(const CompactArrays* a, const CompactNumbers* n, int /*row*/) {
  const int length = count_of(a->limit, a->source.rows);
  int found = 0;
  for (int span = 0; span * MARKED < length; ++span) {
    u32 marks = reinterpret_cast<const u16*>(a->marks.start)[span];
    for (; marks != 0; marks &= marks - 1, ++found) {
      if (found >= n->capacity) continue;
      const int position = ints(a->positions)[found] = span * MARKED + lowest_bit(marks);
      words(a->values)[found] = bits_at(a->source, position, n->size);
    }
  }
  store_counts(a, n, found);
}

/// By the bytes of the key, from the lowest.
void sort_by_digits(const SortArrays* a, const SortNumbers* n, int /*row*/) {
  const int count = count_of(a->limit, n->capacity);
  i64* from = sort_half(a, n, 0);
  i64* to = sort_half(a, n, 1);
  std::array<std::array<int, 256>, 4> starts{};
  for (int i = 0; i < count; ++i) {
    from[i] = sort_entry(a, i);
    for (int k = 0; k < 4; ++k) ++starts[k][digit_of(from[i], k)];
  }
  for (int k = 0; k < 4 && count != 0; ++k) {
    if (starts[k][digit_of(from[0], k)] == count) continue;
    std::exclusive_scan(starts[k].begin(), starts[k].end(), starts[k].begin(), 0);
    for (int i = 0; i < count; ++i) to[starts[k][digit_of(from[i], k)]++] = from[i];
    std::swap(from, to);
  }
  for (int i = 0; i < count; ++i) store_sorted(a, from[i], i);
}

}  // namespace
}  // namespace dialect

Compacted compact(Batch batch, const NodeRef& values, std::int64_t capacity,
                  const RoutineInput& count) {
  constexpr std::int64_t kMostGroups = 1024;
  const std::int64_t spans = divide_up(values->shape().back(), MARKED);
  const std::int64_t groups = std::min(spans / 256 + 1, kMostGroups);
  Routine routine("Compact", {"kernels/routine/compact.h"},
                  dialect::CompactNumbers{size_of(values->dtype), static_cast<int>(capacity)});
  routine.on_host<dialect::mark_span>(spans);
  routine.on_host<dialect::move_in_order>();
  routine.over_groups("mark_spans", "MarkingRoom", groups);
  routine.over_groups("move_spans", "CompactRoom", groups);
  const std::vector<NodeRef> made = routine.apply(batch, {{values, 1}, count},
                                                  {{DType::int32, {capacity}},
                                                   {DType::int32, {capacity}},
                                                   {DType::int32, {}},
                                                   {DType::int32, {}},
                                                   {DType::uint16, {spans}},
                                                   {DType::int32, {groups}}});
  return {made[0], made[1], made[2], made[3]};
}

Sorted sort_by_key(Batch batch, const NodeRef& keys, const RoutineInput& count,
                   SortOptions options) {
  constexpr std::int64_t kShortestPart = 1024;
  constexpr std::int64_t kMostParts = 1024;
  constexpr std::int64_t kMostMerged = 1 << 22;
  const std::int64_t length = keys->shape().back();
  // Merging takes fewer launches, but more than linear time. Short keys need few passes.
  const bool by_digits = length > std::int64_t{SORT_WAYS} * LONG_TILE && !options.mostly_unused &&
                         (options.key_bits < 32 || batch.size * length > kMostMerged);
  const std::int64_t most_parts = divide_up(kMostParts, std::max<std::int64_t>(batch.size, 1));
  const std::int64_t parts = by_digits ? std::min(divide_up(length, kShortestPart), most_parts) : 0;
  dialect::SortNumbers numbers{static_cast<int>(length), static_cast<int>(parts),
                               static_cast<int>(divide_up(options.key_bits, 8)), 0};
  Routine routine("Sort", {"kernels/routine/sort.h", "kernels/routine/radix.h"}, numbers);
  routine.on_host<dialect::sort_by_digits>();
  for (; by_digits && numbers.pass < numbers.passes; ++numbers.pass) {
    routine.set_numbers(numbers);
    routine.over_groups("count_digits", "RadixRoom", parts);
    if (parts > FEW_PARTS) routine.over_groups("sum_parts", "RadixRoom", 256);
    routine.over_groups("move_by_digit", "RadixRoom", parts);
  }
  const std::int64_t groups =
      std::min(divide_up(length, SORT_LANES), options.mostly_unused ? kFewGroups : length);
  std::int64_t merged = dialect::tile_for(static_cast<int>(length));
  for (int step = 0; !by_digits && (step == 0 || merged / SORT_WAYS < length);
       ++step, merged *= SORT_WAYS) {
    routine.over_groups("rank_entries", "SortRoom", groups,
                        fmt::format("#define SORT_STEP {}\n", step));
  }
  const RoutineResult row{DType::int32, {length}};
  const std::vector<NodeRef> made =
      routine.apply(batch, {{keys, 1}, count},
                    {row, row, row, {DType::int64, {2, length}}, {DType::int32, {256, parts + 1}}});
  return {made[0], made[1], made[2]};
}

}  // namespace foveal
