// A stable merge sort in few launches, whatever the count turns out to be: work-groups sort tiles,
// and each further step merges up to 32 runs, by searching all of them for every entry. The step
// that leaves one run writes the results, and those after it do nothing.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/routine/arrays.h"
namespace foveal::dialect {
#endif

#define SORT_TILE 256
#define SORT_WAYS 32
#define SORT_LANES 32  // entries that a work-group places at a time

STRUCT(SortArrays) {
  Array source, limit;
  Array order, ranks, keys;
  Array entries;  // twice: steps go from one half to the other
};

STRUCT(SortNumbers) { int capacity; };

// The key above the position, so that no two are equal.
INLINE i64 sort_entry(const SortArrays* a, int position) {
  return (i64)(int_at(a->source, position, 0) ^ (int)0x80000000) * 0x100000000 + position;
}

INLINE GLOBAL i64* sort_half(const SortArrays* a, const SortNumbers* n, int step) {
  return (GLOBAL i64*)a->entries.start + (step & 1) * n->capacity;
}

INLINE void store_sorted(const SortArrays* a, i64 entry, int rank) {
  ints(a->order)[rank] = (int)entry;
  ints(a->ranks)[(int)entry] = rank;
  words(a->keys)[rank] = (u32)(entry >> 32) ^ 0x80000000;
}

#ifdef FOVEAL_KERNEL
STRUCT(TileRoom) { i64 entries[SORT_TILE]; };

INLINE void sort_tiles(const SortArrays* a, const SortNumbers* n, LOCAL_POINTER TileRoom* room,
                       int groups) {
  const int count = count_of(a->limit, n->capacity);
  for (int first = GROUP_X * SORT_TILE; first < count; first += groups * SORT_TILE) {
    const bool inside = first + THREAD < count;
    const i64 entry = inside ? sort_entry(a, first + THREAD) : 0x7fffffffffffffff;
    room->entries[THREAD] = entry;
    BARRIER();
    int rank = first;
    for (int i = 0; i < SORT_TILE; ++i) rank += room->entries[i] < entry;
    if (inside && count <= SORT_TILE) store_sorted(a, entry, rank);
    if (inside && count > SORT_TILE) sort_half(a, n, 0)[rank] = entry;
    BARRIER();
  }
}

#ifdef MERGE
#define SLICES (THREADS / SORT_LANES)
#define SEARCHES (SORT_WAYS / SLICES)
#define RUN (SORT_TILE << 5 * MERGE)

STRUCT(MergeRoom) { int smaller[SLICES][SORT_LANES]; };

// How many entries are smaller than `entry` in this thread's share of the runs from `start` on.
INLINE int count_smaller(GLOBAL const i64* entries, int start, int count, i64 entry) {
  const int slice = THREAD / SORT_LANES;
  if (slice * (i64)RUN >= count - start) return 0;
  // The searches advance together, so that their loads overlap.
  int at[SEARCHES], end[SEARCHES];
  int smaller = 0;
  UNROLL
  for (int k = 0; k < SEARCHES; ++k) {
    at[k] = (int)min(start + (slice + k * SLICES) * (i64)RUN, (i64)count);
    end[k] = min(at[k] + RUN, count);
    smaller -= at[k];
  }
  NO_UNROLL
  for (int step = RUN; step != 0; step /= 2) {
    UNROLL
    for (int k = 0; k < SEARCHES; ++k) {
      const i64 other = entries[min(at[k] + step, end[k]) - 1];
      if (at[k] + step <= end[k] && other < entry) at[k] += step;
    }
  }
  UNROLL
  for (int k = 0; k < SEARCHES; ++k) smaller += at[k];
  return smaller;
}

INLINE void merge_runs(const SortArrays* a, const SortNumbers* n, LOCAL_POINTER MergeRoom* room,
                       int groups) {
  const int limit = count_of(a->limit, n->capacity);
  const int count = limit > RUN ? limit : 0;
  const i64 merged = (i64)RUN * SORT_WAYS;
  GLOBAL const i64* from = sort_half(a, n, MERGE);
  const int lane = THREAD % SORT_LANES;
  for (int first = GROUP_X * SORT_LANES; first < count; first += groups * SORT_LANES) {
    const i64 entry = from[min(first + lane, count - 1)];
    int rank = (int)(first / merged * merged);
    room->smaller[THREAD / SORT_LANES][lane] = count_smaller(from, rank, count, entry);
    BARRIER();
    if (THREAD < SORT_LANES && first + lane < count) {
      for (int slice = 0; slice < SLICES; ++slice) rank += room->smaller[slice][lane];
      if (count <= merged) store_sorted(a, entry, rank);
      if (count > merged) sort_half(a, n, MERGE + 1)[rank] = entry;
    }
    BARRIER();
  }
}
#endif
#else
}  // namespace foveal::dialect
#endif
