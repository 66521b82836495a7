// Finds each pixel's best block along the other image's row. Sums of differences down each column
// of the tile stay in local memory as the work-group moves down; they have 16 bits, eight
// candidates to a quad. A thread adds up eight candidates' blocks for SEGMENT adjacent pixels. With
// NARROW, a block's cost fits 16 bits too.
#define COST_WORDS (NARROW ? 4 : 8)
// A key is a cost above a candidate's number.
#define KEY_BITS (NARROW ? 16 : 9)
#define NO_KEY 0xffffffffu

// The tile's columns, with half a block on each side.
STRUCT(Columns) {
  LOCAL_POINTER Quad* sums;
  LOCAL_POINTER int* texture;
  int left;
  int count;
};

// Each pixel of the tile's row.
STRUCT(Choice) {
  u32 key[THREADS];
  int before[THREADS];
  int after[THREADS];
  int rivals[THREADS];
};

// For bytes below 128.
INLINE u32 byte_distances(u32 a, u32 b) {
#if PTX_ARCH
  asm("vabsdiff4.u32.u32.u32 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(0));
  return a;
#else
  const u32 biased = (a | 0x80808080) - b;
  const u32 less = ~biased >> 7 & 0x01010101;
  return ((biased ^ 0x80808080) ^ less * 255) + less;
#endif
}

// Of 16 candidates from `first` on. Row -1 has none.
INLINE void read_distances(const Frame* frame, int x, int first, int y, u32* distances) {
  const u32 own = *TABLE_AT(u8, 0, x, max(y, 0)) * 0x01010101u;
  load_bytes(distances, TABLE_AT(u8, 1, first, max(y, 0)), 16, 1);
  UNROLL
  for (int i = 0; i < 4; ++i) distances[i] = y < 0 ? 0 : byte_distances(distances[i], own);
}

// Adds one row to the columns' sums, and takes another away. Either may be -1.
INLINE void move_columns(const Frame* frame, RowSearchParameters search, Columns columns, int added,
                         int removed) {
  const int last = frame->tiling.width - 1;
  for (int c = THREAD; c < columns.count; c += THREADS) {
    const int x = max(min(columns.left + c, last), 0);
    if (added >= 0) columns.texture[c] += abs(*TABLE_AT(u8, 0, x, added) - search.level);
    if (removed >= 0) columns.texture[c] -= abs(*TABLE_AT(u8, 0, x, removed) - search.level);
  }
  int c = THREAD % columns.count;
  for (int sixteen = THREAD / columns.count; 16 * sixteen < search.candidates;) {
    const int x = max(min(columns.left + c, last), 0);
    const int first = first_candidate(search, x, last + 1) + 16 * sixteen;
    u32 more[4];
    u32 less[4];
    read_distances(frame, x, first, added, more);
    read_distances(frame, x, first, removed, less);
    UNROLL
    for (int i = 0; i < 2; ++i) {
      LOCAL_POINTER Quad* sums = columns.sums + (2 * sixteen + i) * columns.count + c;
      const u32 low = more[2 * i] + 0x80808080 - less[2 * i];
      const u32 high = more[2 * i + 1] + 0x80808080 - less[2 * i + 1];
      const Quad old = *sums;
      *sums = make_quad(old.x + pick_bytes(low, 0, 0x4140) - 0x00800080,
                        old.y + pick_bytes(low, 0, 0x4342) - 0x00800080,
                        old.z + pick_bytes(high, 0, 0x4140) - 0x00800080,
                        old.w + pick_bytes(high, 0, 0x4342) - 0x00800080);
    }
    c += THREADS % columns.count;
    sixteen += THREADS / columns.count;
    if (c >= columns.count) c -= columns.count, ++sixteen;
  }
}

INLINE void add_column(u32* costs, Quad sums, u32 sign) {
  const u32 words[4] = {sums.x, sums.y, sums.z, sums.w};
  UNROLL
  for (int i = 0; i < COST_WORDS; ++i) {
    costs[i] += sign * (NARROW ? words[i] : get_element(words, i, 2));
  }
}

INLINE int cost_of(const u32* costs, int i) { return get_element(costs, i, NARROW ? 2 : 4); }

// The same for an `i` that is not a constant, with the costs still in registers.
INLINE int cost_at(const u32* costs, int i) {
  u32 quarters[4];
  UNROLL
  for (int k = 0; k < 4; ++k) {
    quarters[k] =
        NARROW ? costs[k] : pick_bytes(costs[2 * k], costs[2 * k + 1], (i & 1) * 0x4444 + 0x3210);
  }
  const u32 picks = (i & 2) * 0x2222 + 0x3210;
  const u32 word =
      pick_bytes(pick_bytes(quarters[0], quarters[1], picks),
                 pick_bytes(quarters[2], quarters[3], picks), (i & 4) * 0x1111 + 0x3210);
  return NARROW ? word >> 16 * (i & 1) & 0xffff : word;
}

INLINE void add_blocks(LOCAL_POINTER const Quad* sums, int block, u32 costs[][COST_WORDS]) {
  u32 running[COST_WORDS] = {0};
  add_column(running, sums[0], 1);
#pragma unroll 2
  for (int c = 1; c < block; c += 2) {
    add_column(running, sums[c], 1);
    add_column(running, sums[c + 1], 1);
  }
  UNROLL
  for (int s = 0; s < SEGMENT; ++s) {
    UNROLL
    for (int i = 0; i < COST_WORDS; ++i) costs[s][i] = running[i];
    if (s == SEGMENT - 1) break;
    add_column(running, sums[s + block], 1);
    add_column(running, sums[s], -1);
  }
}

INLINE u32 least_key(const u32* costs, int first) {
  u32 key = NO_KEY;
  UNROLL
  for (u32 i = 0; i < 8; ++i) {
    key = min(key, NARROW ? pick_bytes(costs[i / 2], i, i % 2 == 0 ? 0x1054 : 0x3254)
                          : costs[i] << KEY_BITS | i);
  }
  return key + first;
}

// Tells `choice` of the best candidate's neighbours and rivals among these eight.
INLINE void compare_with_best(RowSearchParameters search, const u32* costs, u32 own_key, int first,
                              LOCAL_POINTER Choice* choice, int pixel) {
  const u32 key = choice->key[pixel];
  const int rival = rival_cost(search, key >> KEY_BITS);
  const int best = (int)(key & ((1 << KEY_BITS) - 1)) - first;
  bool rivalled = (int)(own_key >> KEY_BITS) <= rival;
  if (best >= -1 && best <= 8) {
    u32 close = 0;
    UNROLL
    for (int i = 7; i >= 0; --i) close = close << 1 | (u32)(cost_of(costs, i) - rival - 1) >> 31;
    rivalled = (close << 2 & ~(7u << (best + 1))) != 0;
    if (best > 0) choice->before[pixel] = cost_at(costs, best - 1);
    if (best < 7) choice->after[pixel] = cost_at(costs, best + 1);
  }
  if (rivalled) atomic_or(&choice->rivals[pixel], 1);
}

KERNEL void search_rows(KERNEL_PARAMETERS) {
  LOCAL Quad sums[SUM_QUADS];
  LOCAL int texture[2 * THREADS];
  LOCAL Choice choice;
  OPEN_TILE(RowSearchParameters)
  const int width = frame->tiling.tile_width;
  const int height = frame->tiling.height;
  const int radius = parameters.block / 2;
  const int left = tile_left(frame);
  const int x = left + THREAD;
  const bool writes = THREAD < width && x < frame->tiling.width;
  const int begin = first_searched(parameters);
  const int end = end_searched(parameters, frame->tiling.width);
  const int bottom = min(tile_top(frame) + frame->tiling.tile_height, height);
  const int first = max(tile_top(frame), radius);
  const int last = max(left, begin) < min(left + width, end) ? min(bottom, height - radius) : 0;
  for (int y = tile_top(frame); writes && y < bottom; ++y) {
    if (y < first || y >= last) *RESULT_AT(u16, 0, x, y) = (u16)no_disparity(parameters);
  }

  const Columns columns = {sums, texture, left - radius, width + 2 * radius};
  for (int i = THREAD; i < SUM_QUADS; i += THREADS) sums[i] = make_quad(0, 0, 0, 0);
  texture[THREAD] = texture[THREAD + THREADS] = 0;
  choice.key[THREAD] = NO_KEY;
  choice.before[THREAD] = choice.after[THREAD] = choice.rivals[THREAD] = 0;
  BARRIER();
  const int pixel = THREAD % (width / SEGMENT) * SEGMENT;
  const int eight = THREAD / (width / SEGMENT);
  const bool adds = 8 * eight < parameters.candidates;
  NO_UNROLL
  for (int y = first < last ? first - 2 * radius : last; y < last; ++y) {
    const int added = y + radius < textured_rows(parameters, height) ? y + radius : -1;
    move_columns(frame, parameters, columns, added, y > first ? y - radius - 1 : -1);
    if (y < first) continue;
    BARRIER();
    u32 costs[SEGMENT][COST_WORDS];
    u32 keys[SEGMENT];
    if (adds) {
      add_blocks(sums + eight * columns.count + pixel, parameters.block, costs);
      UNROLL
      for (int s = 0; s < SEGMENT; ++s) {
        keys[s] = least_key(costs[s], 8 * eight);
        atomic_min(&choice.key[pixel + s], keys[s]);
      }
    }
    BARRIER();
    int textured = 0;
#pragma unroll 4
    for (int c = 0; c < (writes ? parameters.block : 0); ++c) textured += texture[THREAD + c];
    UNROLL
    for (int s = 0; s < SEGMENT; ++s) {
      if (adds) compare_with_best(parameters, costs[s], keys[s], 8 * eight, &choice, pixel + s);
    }
    BARRIER();
    if (writes) {
      const u32 key = choice.key[THREAD];
      const bool found =
          x >= begin && x < end && textured >= parameters.texture && choice.rivals[THREAD] == 0;
      *RESULT_AT(u16, 0, x, y) =
          (u16)(found ? disparity_of(parameters, key & ((1 << KEY_BITS) - 1), choice.before[THREAD],
                                     key >> KEY_BITS, choice.after[THREAD])
                      : no_disparity(parameters));
    }
    choice.key[THREAD] = NO_KEY;
    choice.rivals[THREAD] = 0;
  }
}
