// Ordered compaction: mark the elements that stay, and then move them.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/routine/arrays.h"
namespace foveal::dialect {
#endif

#define MARKED 16  // elements of a span, which has a bit for each

STRUCT(CompactArrays) {
  Array source, limit;
  Array positions, values, count, found;
  Array marks;   // of each span
  Array totals;  // of each work-group
};

STRUCT(CompactNumbers) {
  int size;  // of an element
  int capacity;
};

INLINE u32 bits_at(Array a, int i, int size) {
  GLOBAL const u8* at = element_at(a, i, 0, 0);
  return size == 4 ? *(GLOBAL const u32*)at : size == 2 ? *(GLOBAL const u16*)at : *at;
}

INLINE u32 mark_dense(GLOBAL const u8* from, int size) {
  u32 loaded[MARKED];
  u32 any = 0;
  UNROLL
  for (int i = 0; i < size; ++i) {
    const Quad quad = load_quad(from + 16 * i);
    loaded[4 * i] = quad.x, loaded[4 * i + 1] = quad.y;
    loaded[4 * i + 2] = quad.z, loaded[4 * i + 3] = quad.w;
    any |= quad.x | quad.y | quad.z | quad.w;
  }
  if (any == 0) return 0;
  u32 marks = 0;
  UNROLL
  for (int i = 0; i < MARKED; ++i) {
    const u32 element = 0xffffffffu >> (32 - 8 * size) << 8 * (i * size % 4);
    if ((loaded[i * size / 4] & element) != 0) marks |= 1 << i;
  }
  return marks;
}

INLINE u32 marks_of(const CompactArrays* a, int size, int span, int length) {
  const int first = span * MARKED;
  GLOBAL const u8* from = element_at(a->source, first, 0, 0);
  if (first + MARKED <= length && a->source.strides[0] == size && is_aligned(from, 16)) {
    return size == 4 ? mark_dense(from, 4) : size == 2 ? mark_dense(from, 2) : mark_dense(from, 1);
  }
  u32 marks = 0;
  for (int i = 0; i < min(MARKED, length - first); ++i) {
    if (bits_at(a->source, first + i, size) != 0) marks |= 1 << i;
  }
  return marks;
}

INLINE void store_counts(const CompactArrays* a, const CompactNumbers* n, int found) {
  *ints(a->count) = min(found, n->capacity);
  *ints(a->found) = found;
}

#ifdef FOVEAL_KERNEL
STRUCT(MarkingRoom) { int scan[SCAN_WORDS]; };
STRUCT(CompactRoom) {
  int scan[SCAN_WORDS];
  u16 staying[MARKED * THREADS];
};

// Each work-group takes one stretch of the spans, in both steps.
INLINE int spans_per_group(int length, int groups) {
  return (length / (MARKED * THREADS) / groups + 1) * THREADS;
}

INLINE void mark_spans(const CompactArrays* a, const CompactNumbers* n,
                       LOCAL_POINTER MarkingRoom* room, int groups) {
  const int length = count_of(a->limit, a->source.rows);
  const int spans = spans_per_group(length, groups);
  int found = 0;
  for (int span = GROUP_X * spans + THREAD; span < (GROUP_X + 1) * spans; span += THREADS) {
    if (span * MARKED >= length) break;
    const u32 marks = marks_of(a, n->size, span, length);
    ((GLOBAL u16*)a->marks.start)[span] = marks;
    found += count_bits(marks);
  }
  scan_group(found, room->scan, &found);
  if (THREAD == 0) ints(a->totals)[GROUP_X] = found;
}

// Neighbouring threads write neighbouring places, each several at a time so that its loads overlap.
INLINE void move_staying(const CompactArrays* a, LOCAL_POINTER CompactRoom* room, int start,
                         int count, int to, int size) {
  NO_UNROLL
  for (int first = THREAD; first < count; first += 4 * THREADS) {
    int positions[4];
    u32 values[4];
    UNROLL
    for (int k = 0; k < 4; ++k) {
      positions[k] = start + room->staying[min(first + k * THREADS, count - 1)];
      values[k] = bits_at(a->source, positions[k], size);
    }
    UNROLL
    for (int k = 0; k < 4; ++k) {
      const int i = first + k * THREADS;
      if (i < count)
        ints(a->positions)[to + i] = positions[k], words(a->values)[to + i] = values[k];
    }
  }
}

INLINE void move_spans(const CompactArrays* a, const CompactNumbers* n,
                       LOCAL_POINTER CompactRoom* room, int groups) {
  const int length = count_of(a->limit, a->source.rows);
  const int spans = spans_per_group(length, groups);
  int before = 0;
  for (int group = THREAD; group < GROUP_X; group += THREADS) before += ints(a->totals)[group];
  scan_group(before, room->scan, &before);
  for (int first = GROUP_X * spans; first < (GROUP_X + 1) * spans; first += THREADS) {
    const int span = first + THREAD;
    u32 marks = span * MARKED < length ? ((GLOBAL const u16*)a->marks.start)[span] : 0;
    int here;
    int place = scan_group(count_bits(marks), room->scan, &here);
    for (; marks != 0; marks &= marks - 1)
      room->staying[place++] = THREAD * MARKED + lowest_bit(marks);
    BARRIER();
    const int count = min(here, n->capacity - before);
    if (n->size == 4) move_staying(a, room, first * MARKED, count, before, 4);
    if (n->size != 4) move_staying(a, room, first * MARKED, count, before, n->size);
    before += here;
  }
  if (GROUP_X == groups - 1 && THREAD == 0) store_counts(a, n, before);
}
#else
}  // namespace foveal::dialect
#endif
