// Routines that turn the windows that were hit into boxes, and group those that are alike as
// OpenCV's groupRectangles does. It follows regions/forest.h.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/regions/forest.h"
#include "gpu/kernels/routine/arrays.h"
namespace foveal::dialect {
#endif

// A level's row of the table starts with these. Then come the x of each column of windows, and from
// `first_y` on the y of each row. A level that an image lacks has boxes of no size.
#define LEVEL_COLUMNS 0
#define LEVEL_BOX 1    // width and height
#define LEVEL_IMAGE 3  // likewise
#define LEVEL_FIRST_X 5

STRUCT(Box) { int x, y, width, height; };

STRUCT(Hit) {
  Box box;      // of a root, in the end its group's mean
  u32 sums[8];  // of the group's boxes, two words for each member
  int members;
  u32 key;  // of the group's best score
};

STRUCT(GroupArrays) {
  Array positions, keys, count, levels;
  Array hits, parents, kept;
};

STRUCT(GroupNumbers) {
  int level_windows;
  int first_y;
  int capacity;  // a multiple of 16
  int threshold;
};

INLINE GLOBAL Hit* hit_at(Array hits, int row) { return (GLOBAL Hit*)hits.start + row; }

INLINE Forest hit_forest(const GroupArrays* a, const GroupNumbers* n) {
  const Forest forest = {ints(a->parents), n->capacity / 16};
  return forest;
}

INLINE void place_hit(const GroupArrays* a, const GroupNumbers* n, int row) {
  const int level = ints(a->positions)[row] / n->level_windows;
  const int window = ints(a->positions)[row] % n->level_windows;
  const int columns = int_at(a->levels, level, LEVEL_COLUMNS);
  const Hit hit = {{int_at(a->levels, level, LEVEL_FIRST_X + window % columns),
                    int_at(a->levels, level, n->first_y + window / columns),
                    int_at(a->levels, level, LEVEL_BOX), int_at(a->levels, level, LEVEL_BOX + 1)},
                   {0, 0, 0, 0, 0, 0, 0, 0},
                   0,
                   words(a->keys)[row]};
  *hit_at(a->hits, row) = hit;
  *parent_of(hit_forest(a, n), row) = row;
}

INLINE int apart(int a, int b) { return max(a - b, b - a); }

// Each side lies within a fifth of the smaller box's mean side.
INLINE bool are_alike(Box a, Box b) {
  const int most = max(max(apart(a.x, b.x), apart(a.x + a.width, b.x + b.width)),
                       max(apart(a.y, b.y), apart(a.y + a.height, b.y + b.height)));
  return 10 * most <= min(a.width, b.width) + min(a.height, b.height);
}

// With every `step`th earlier hit. Those are no larger, so the search ends at one that is too
// small.
INLINE void link_hit(const GroupArrays* a, const GroupNumbers* n, int row, int first, int step) {
  const Box box = hit_at(a->hits, row)->box;
  for (int other = row - 1 - first; other >= 0; other -= step) {
    const Box earlier = hit_at(a->hits, other)->box;
    if (5 * (box.width - earlier.width) > earlier.width + earlier.height) break;
    if (are_alike(box, earlier)) unite(hit_forest(a, n), row, other);
  }
}

INLINE void add_hit(const GroupArrays* a, const GroupNumbers* n, int row) {
  const Box box = hit_at(a->hits, row)->box;
  GLOBAL Hit* root = hit_at(a->hits, find_root(hit_forest(a, n), row));
  add_wide(root->sums, box.x);
  add_wide(root->sums + 2, box.y);
  add_wide(root->sums + 4, box.width);
  add_wide(root->sums + 6, box.height);
  atomic_add(&root->members, 1);
  atomic_min(&root->key, words(a->keys)[row]);
}

// Half to even.
INLINE int rounded_mean(GLOBAL const u32* sum, int count) {
  const i64 total = (i64)(int)sum[1] * 0x100000000 + sum[0];
  const i64 twice = 2 * (total < 0 ? -total : total) + count;
  const int size = (int)(twice / (2 * count)) & (twice % (2 * count) == 0 ? ~1 : ~0);
  return total < 0 ? -size : size;
}

INLINE void average_group(const GroupArrays* a, const GroupNumbers* n, int row) {
  GLOBAL Hit* hit = hit_at(a->hits, row);
  if (hit->members <= n->threshold) return;
  const Box mean = {
      rounded_mean(hit->sums, hit->members), rounded_mean(hit->sums + 2, hit->members),
      rounded_mean(hit->sums + 4, hit->members), rounded_mean(hit->sums + 6, hit->members)};
  hit->box = mean;
}

// Whether a group lies in a stronger one that is grown by a fifth on each side.
INLINE bool is_swallowed(const GroupArrays* a, const GroupNumbers* n, int row) {
  const Box own = hit_at(a->hits, row)->box;
  const int members = hit_at(a->hits, row)->members;
  const int rival = members < 3 ? n->threshold : max(members, 3);
  const int count = *ints(a->count);
  for (int first = 0; first < count; first += 16) {
    // Few hits are strong groups, and with no branch their loads overlap.
    u32 rivals = 0;
    UNROLL
    for (int k = 0; k < 16; ++k) {
      const int other = min(first + k, count - 1);
      rivals |= (u32)((hit_at(a->hits, other)->members > rival) & (other != row)) << k;
    }
    for (; rivals != 0; rivals &= rivals - 1) {
      const Box box = hit_at(a->hits, min(first + lowest_bit(rivals), count - 1))->box;
      const int dx = (box.width + 2) / 5;
      const int dy = (box.height + 2) / 5;
      if (own.x >= box.x - dx && own.x + own.width <= box.x + box.width + dx &&
          own.y >= box.y - dy && own.y + own.height <= box.y + box.height + dy) {
        return true;
      }
    }
  }
  return false;
}

INLINE Box within_image(Array levels, Box box) {
  const int x = max(box.x, 0);
  const int y = max(box.y, 0);
  const Box cut = {x, y, min(box.x + box.width, int_at(levels, 0, LEVEL_IMAGE)) - x,
                   min(box.y + box.height, int_at(levels, 0, LEVEL_IMAGE + 1)) - y};
  return cut;
}

INLINE void keep_group(const GroupArrays* a, const GroupNumbers* n, int row) {
  GLOBAL const Hit* hit = hit_at(a->hits, row);
  const Box cut = within_image(a->levels, hit->box);
  const bool stands =
      n->threshold == 0 || (hit->members > n->threshold && !is_swallowed(a, n, row));
  words(a->kept)[row] = stands && cut.width > 0 && cut.height > 0 ? hit->key : 0;
}

STRUCT(DetectedArrays) {
  Array rows, keys, count, levels, hits;
  Array boxes, scores;
};

STRUCT(DetectedNumbers) { int unused; };

INLINE void write_detection(const DetectedArrays* a, const DetectedNumbers* n, int row) {
  (void)n;
  Box box = {0, 0, 0, 0};
  u32 score = 0;
  if (row < *ints(a->count)) {
    box = within_image(a->levels, hit_at(a->hits, ints(a->rows)[row])->box);
    // Undoes descending_key().
    const u32 key = words(a->keys)[row];
    score = key >> 31 != 0 ? key : key ^ 0x7fffffff;
  }
  ((GLOBAL Box*)a->boxes.start)[row] = box;
  words(a->scores)[row] = score;
}

#ifdef FOVEAL_KERNEL
STRUCT(NoRoom) { int unused; };

INLINE void link_hits(const GroupArrays* a, const GroupNumbers* n, LOCAL_POINTER NoRoom* room,
                      int groups) {
  for (int row = GROUP_X; row < *ints(a->count); row += groups)
    link_hit(a, n, row, THREAD, THREADS);
}
#else
inline void link_hits(const GroupArrays* a, const GroupNumbers* n, int row) {
  link_hit(a, n, row, 0, 1);
}

}  // namespace foveal::dialect
#endif
