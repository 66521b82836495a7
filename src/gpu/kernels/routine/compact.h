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

// Moves a span's marked elements to the places from `to` on.
INLINE void move_marked(const CompactArrays* a, const CompactNumbers* n, int span, u32 marks,
                        int to) {
  while (marks != 0 && to < n->capacity) {
    // Several at a time, so that their loads overlap.
    int positions[8];
    u32 values[8];
    const int count = min(min(count_bits(marks), n->capacity - to), 8);
    UNROLL
    for (int k = 0; k < 8; ++k) {
      positions[k] = span * MARKED + (k < count ? lowest_bit(marks) : 0);
      marks &= marks - 1;
    }
    if (n->size == 4) {
      UNROLL
      for (int k = 0; k < 8; ++k) values[k] = bits_at(a->source, positions[k], 4);
    } else {
      UNROLL
      for (int k = 0; k < 8; ++k) values[k] = bits_at(a->source, positions[k], n->size);
    }
    UNROLL
    for (int k = 0; k < 8; ++k) {
      if (k < count)
        ints(a->positions)[to + k] = positions[k], words(a->values)[to + k] = values[k];
    }
    to += count;
  }
}

INLINE void store_counts(const CompactArrays* a, const CompactNumbers* n, int found) {
  *ints(a->count) = min(found, n->capacity);
  *ints(a->found) = found;
}

#ifdef FOVEAL_KERNEL
STRUCT(CompactRoom) { int scan[SCAN_WORDS]; };

// Each work-group takes one stretch of the spans, in both steps.
INLINE int spans_per_group(int length, int groups) {
  return (length / (MARKED * THREADS) / groups + 1) * THREADS;
}

INLINE void mark_spans(const CompactArrays* a, const CompactNumbers* n,
                       LOCAL_POINTER CompactRoom* room, int groups) {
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

INLINE void move_spans(const CompactArrays* a, const CompactNumbers* n,
                       LOCAL_POINTER CompactRoom* room, int groups) {
  const int length = count_of(a->limit, a->source.rows);
  const int spans = spans_per_group(length, groups);
  int before = 0;
  for (int group = THREAD; group < GROUP_X; group += THREADS) before += ints(a->totals)[group];
  scan_group(before, room->scan, &before);
  for (int first = GROUP_X * spans; first < (GROUP_X + 1) * spans; first += THREADS) {
    const int span = first + THREAD;
    const u32 marks = span * MARKED < length ? ((GLOBAL const u16*)a->marks.start)[span] : 0;
    int here;
    const int to = before + scan_group(count_bits(marks), room->scan, &here);
    move_marked(a, n, span, marks, to);
    before += here;
  }
  if (GROUP_X == groups - 1 && THREAD == 0) store_counts(a, n, before);
}
#else
}  // namespace foveal::dialect
#endif
