// A stable merge sort in few launches, whatever the count turns out to be. The first step ranks
// each entry within its tile, by counting. Each further one merges many runs at once, by searching
// all of them for every entry. The step that leaves one run writes the results; those after it do
// nothing.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/routine/arrays.h"
namespace foveal::dialect {
#endif

#define SORT_LANES 32  // entries that a work-group places at a time
#define SORT_WAYS 32   // runs that a step merges
#define LONG_TILE 1024
#define FEW_PARTS 16  // radix.h needs no sum_parts() for so many

// Counting costs a tile's length for each entry, which only a few entries can afford.
INLINE int tile_for(int count) { return count <= SORT_WAYS * LONG_TILE ? LONG_TILE : 256; }

STRUCT(SortArrays) {
  Array source, limit;
  Array order, ranks, keys;
  Array entries;  // twice: steps go from one half to the other
  Array tallies;  // for radix.h
};

STRUCT(SortNumbers) {
  int capacity;
  int parts, passes, pass;  // for radix.h
};

// The key above the position, so that no two are equal.
INLINE i64 sort_entry(const SortArrays* a, int position) {
  return (i64)(int_at(a->source, position, 0) ^ (int)0x80000000) * 0x100000000 + position;
}

// Byte k of its key.
INLINE int digit_of(i64 entry, int k) { return (int)(entry >> (32 + 8 * k) ^ k / 3 * 128) & 255; }

INLINE GLOBAL i64* sort_half(const SortArrays* a, const SortNumbers* n, int step) {
  return (GLOBAL i64*)a->entries.start + (step & 1) * n->capacity;
}

INLINE void store_sorted(const SortArrays* a, i64 entry, int rank) {
  ints(a->order)[rank] = (int)entry;
  ints(a->ranks)[(int)entry] = rank;
  words(a->keys)[rank] = (u32)(entry >> 32) ^ 0x80000000;
}

#ifdef SORT_STEP
// Each slice of the work-group takes a share of the other entries.
#define SORT_SLICES (THREADS / SORT_LANES)
#define SEARCHES 4

STRUCT(SortRoom) {
#if SORT_STEP == 0
  i64 tile[LONG_TILE];
#endif
  int smaller[SORT_SLICES][SORT_LANES];
};

#if SORT_STEP == 0
// How many entries from `start` up to `end` are smaller than `entry`, in this slice's share.
INLINE int count_smaller(const SortArrays* a, const SortNumbers* n, LOCAL_POINTER SortRoom* room,
                         int start, int end, int run, i64 entry) {
  i64 entries[LONG_TILE / THREADS];
  UNROLL
  for (int k = 0; k < LONG_TILE / THREADS; ++k)
    entries[k] = sort_entry(a, min(start + k * THREADS + THREAD, end - 1));
  UNROLL
  for (int k = 0; k < LONG_TILE / THREADS; ++k) {
    const int i = k * THREADS + THREAD;
    room->tile[i] = start + i < end ? entries[k] : 0x7fffffffffffffff;
  }
  BARRIER();
  int smaller = 0;
  for (int first = THREAD / SORT_LANES * 8; first < end - start; first += 8 * SORT_SLICES) {
    UNROLL
    for (int i = 0; i < 8; ++i) smaller += room->tile[first + i] < entry;
  }
  return smaller;
}
#else
INLINE int count_smaller(const SortArrays* a, const SortNumbers* n, LOCAL_POINTER SortRoom* room,
                         int start, int end, int run, i64 entry) {
  GLOBAL const i64* entries = sort_half(a, n, SORT_STEP - 1);
  int smaller = 0;
  for (i64 first = start + THREAD / SORT_LANES * (i64)run; first < end;
       first += SEARCHES * SORT_SLICES * (i64)run) {
    // The searches advance together, so that their loads overlap.
    int at[SEARCHES], ends[SEARCHES];
    UNROLL
    for (int k = 0; k < SEARCHES; ++k) {
      at[k] = (int)min(first + k * SORT_SLICES * (i64)run, (i64)end);
      ends[k] = min(at[k] + run, end);
      smaller -= at[k];
    }
    NO_UNROLL
    for (int step = run; step != 0; step /= 2) {
      UNROLL
      for (int k = 0; k < SEARCHES; ++k) {
        const i64 other = entries[min(at[k] + step, ends[k]) - 1];
        if (at[k] + step <= ends[k] && other < entry) at[k] += step;
      }
    }
    UNROLL
    for (int k = 0; k < SEARCHES; ++k) smaller += at[k];
  }
  return smaller;
}
#endif

INLINE void rank_entries(const SortArrays* a, const SortNumbers* n, LOCAL_POINTER SortRoom* room,
                         int groups) {
  const int limit = count_of(a->limit, n->capacity);
  // The lengths of runs before and after this step, which are powers of two.
  i64 run = 0, merged = tile_for(limit);
  for (int step = 0; step < SORT_STEP; ++step) run = merged, merged *= SORT_WAYS;
  const int count = limit > run ? limit : 0;
  const int lane = THREAD % SORT_LANES;
  for (int first = GROUP_X * SORT_LANES; first < count; first += groups * SORT_LANES) {
    const int own = min(first + lane, count - 1);
    const i64 entry = SORT_STEP == 0 ? sort_entry(a, own) : sort_half(a, n, SORT_STEP - 1)[own];
    int rank = (int)(first & -merged);
    const int end = (int)min(rank + merged, (i64)count);
    room->smaller[THREAD / SORT_LANES][lane] =
        count_smaller(a, n, room, rank, end, (int)run, entry);
    BARRIER();
    if (THREAD < SORT_LANES && first + lane < count) {
      for (int slice = 0; slice < SORT_SLICES; ++slice) rank += room->smaller[slice][lane];
      if (count <= merged) store_sorted(a, entry, rank);
      if (count > merged) sort_half(a, n, SORT_STEP)[rank] = entry;
    }
    BARRIER();
  }
}
#endif

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
