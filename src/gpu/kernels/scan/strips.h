// The scan pattern for both ways over one channel of bytes, in CUDA only, with half the
// instructions. A work-group takes one track of a tile, a warp 16 rows of that, and a lane a word
// of each. PHASE 0 leaves each tile's sums in the scratch, and PHASE 2 writes the results.
//
// Rows of results seldom start on a sector of memory, and a store that fills part of one is slow.
// So a lane also sums the three pixels after its word, and stores whichever four are aligned; and
// tiles overlap by a sector. The first starts in zeros left of the image, which gives the first
// column.

#define WARPS (THREADS / 32)
#define WARP ((int)(threadIdx.x / 32))
#define LANE ((int)(threadIdx.x % 32))
#define WARP_ROWS (TILE_ROWS / WARPS)
#define OWN_LANES (TILE_STRIDE / 4)
// In a row of the bands' scratch, a tile has the sums of its 128 columns and then its own total.
#define TILE_WORDS 132

struct Shared {
  u32 words[TILE_ROWS][33];
  Quad own[WARPS][32];
  Quad above[WARPS][32];
  u32 left[TILE_ROWS];
  i64 corners[WARPS];
  i64 lefts[WARPS];
};

struct Tile {
  int column;
  int band;
  // Of the lane's word, and of the warp's first row.
  int x;
  int top;
};

// `sum` plus the terms of the bytes of `word` that are set in `mask`.
template <bool kSquares>
INLINE u32 add_terms(u32 word, u32 mask, u32 sum) {
  return dot_bytes(word, (kSquares ? word : 0x01010101) & mask, false, sum);
}

template <class T>
INLINE T sum_of_lanes(T value) {
#if PTX_ARCH >= 80
  if constexpr (sizeof(T) == 4) return __reduce_add_sync(~0u, value);
#endif
  UNROLL
  for (int distance = 16; distance > 0; distance /= 2)
    value += __shfl_xor_sync(~0u, value, distance);
  return value;
}

template <class T>
INLINE T lanes_before(T value) {
  T sum = value;
  UNROLL
  for (int distance = 1; distance < 32; distance *= 2) {
    if constexpr (sizeof(T) == 4) {
      // The shuffle's own predicate saves an instruction.
      asm volatile(
          "{.reg .pred p; .reg .u32 r; shfl.sync.up.b32 r|p, %0, %1, 0, -1; @p add.u32 %0, %0, r;}"
          : "+r"(sum)
          : "r"(distance));
    } else {
      const T other = __shfl_up_sync(~0u, sum, distance);
      if (LANE >= distance) sum += other;
    }
  }
  return sum - value;
}

INLINE void add_quad(Quad* sum, Quad other) {
  sum->x += other.x, sum->y += other.y, sum->z += other.z, sum->w += other.w;
}

// With fewer registers than these leave, it spills.
#define GROUPS_PER_UNIT (sizeof(Sum0) + sizeof(Sum1) > 8 ? 3 : PTX_ARCH >= 80 ? 5 : 4)
// While a launch of one wave runs, about so many work-groups of the next find room. They ask for
// the tiles of all.
#define FETCHERS (GROUPS_PER_UNIT > 3 ? 96 : 1 << 20)

INLINE void fetch_tiles(const Frame* frame) {
  const int end = GROUP_X < FETCHERS ? min((int)gridDim.x, WAVE_GROUPS(EACH_SOURCE) * 2 / 3) : 0;
  int number = GROUP_X;
  NO_UNROLL
  do {
    const int band = row_of(frame, number);
    const int column = number - band * frame->tiling.columns;
    const int x = min(column * TILE_STRIDE + THREAD % 2 * 64, frame->tiling.width - 1);
    const int y = min(band * TILE_ROWS + THREAD / 2, frame->tiling.height - 1);
    EACH_SOURCE(FETCH_SPAN)
  } while ((number += FETCHERS) < end);
}

// Past the right and lower edges any pixels serve, as no result depends on them.
INLINE void read_words(const Frame* frame, Tile tile, u32* words) {
  const int x = max(min(tile.x, frame->tiling.width - 4), 0);
#if PLAIN
  // Stepping one address takes a third of the instructions.
  const int top = min(tile.top, frame->tiling.height - 1);
#define READ_ROWS(i, buffer, format)                                       \
  const u8* from = pixel_at(frame->views[i], format, x, top);              \
  UNROLL                                                                   \
  for (int row = 0; row < WARP_ROWS; ++row) {                              \
    load_bytes(words + row, from, 4, alignment_of(format));                \
    if (row + 1 < frame->tiling.height - top) from += frame->views[i].row; \
  }
  EACH_SOURCE(READ_ROWS)
#else
  UNROLL
  for (int row = 0; row < WARP_ROWS; ++row) {
    u32 word[SPAN_WORDS];
    read_source_words(frame, x, min(tile.top + row, frame->tiling.height - 1),
                      FORMAT(UINT8, 1, DENSE, 0, 0, 1), word);
    words[row] = word[0];
  }
#endif
}

// Keeps the words in local memory, and the sums of the warp's columns.
template <bool kSquares>
INLINE void share_words(const Frame* frame, Tile tile, const u32* words, Shared* shared) {
  const u32 picks =
      tile.x < 0 ? 0x4444 : 0x3210 + 0x1111 * min(max(tile.x + 4 - frame->tiling.width, 0), 4);
  Quad sums = {0, 0, 0, 0};
  UNROLL
  for (int row = 0; row < WARP_ROWS; ++row) {
    const u32 word = pick_bytes(words[row], 0, picks);
    shared->words[WARP * WARP_ROWS + row][LANE] = word;
    sums = make_quad(
        add_terms<kSquares>(word, 0xff, sums.x), add_terms<kSquares>(word, 0xff00, sums.y),
        add_terms<kSquares>(word, 0xff0000, sums.z), add_terms<kSquares>(word, 0xff000000, sums.w));
  }
  shared->own[WARP][LANE] = sums;
}

INLINE u32* tile_scratch(View bands, int band, int column) {
  return (u32*)advance(bands.start, band * (u32)bands.row + 4 * TILE_WORDS * column, 1);
}

template <bool kSquares>
INLINE void total_tile(const Frame* frame, Tile tile, const u32* words, View bands, View edges,
                       Shared* shared) {
  share_words<kSquares>(frame, tile, words, shared);
  BARRIER();
  if (WARP == 0) {
    Quad sums = shared->own[0][LANE];
    UNROLL
    for (int warp = 1; warp < WARPS; ++warp) add_quad(&sums, shared->own[warp][LANE]);
    u32* to = tile_scratch(bands, tile.band, tile.column);
    ((Quad*)to)[LANE] = sums;
    const u32 total = sum_of_lanes(LANE < OWN_LANES ? sums.x + sums.y + sums.z + sums.w : 0);
    if (LANE == 0) to[128] = total;
  }
  const int row = THREAD - (THREADS - TILE_ROWS);
  const int y = tile.band * TILE_ROWS + row;
  const bool last = tile.x - 4 * LANE + TILE_STRIDE >= frame->tiling.width;
  if (row < 0 || y >= frame->tiling.height || last) return;
  u32 sum = 0;
  UNROLL
  for (int i = 0; i < OWN_LANES; ++i) sum = add_terms<kSquares>(shared->words[row][i], ~0u, sum);
  ((u32*)edges.start)[tile.column * frame->tiling.height + y] = sum;
}

// The warps share out what lies above the tile, and each takes what lies left of its own rows.
template <class Sum>
INLINE void gather(const Frame* frame, Tile tile, View bands, View edges, Shared* shared) {
  const int height = frame->tiling.height;
  const int half = LANE / WARP_ROWS;
  u8* from = advance(edges.start, half * height + min(tile.top + LANE % WARP_ROWS, height - 1), 4);
  Quad above = {0, 0, 0, 0};
  Sum corner = 0;
  u32 left = 0;
  // One round serves a 4K image, with all its loads in flight.
  NO_UNROLL
  for (int round = 0; round * 2 * WARPS < tile.band || round * 32 < tile.column; ++round) {
    u32 lefts[16];
    UNROLL
    for (int i = 0; i < 16; ++i) {
      const u32* own = (const u32*)advance(from, height, 8 * i);
      lefts[i] = 2 * i < tile.column - round * 32 - half ? *own : 0;
    }
    from = advance(from, height, 4 * 32);
    Quad quads[2] = {};
    u32 totals[2] = {};
    UNROLL
    for (int i = 0; i < 2; ++i) {
      const int band = (2 * round + i) * WARPS + WARP;
      if (band < tile.band) quads[i] = ((const Quad*)tile_scratch(bands, band, tile.column))[LANE];
      if (band < tile.band && LANE < tile.column) totals[i] = tile_scratch(bands, band, LANE)[128];
    }
    UNROLL
    for (int i = 0; i < 2; ++i) {
      const int band = (2 * round + i) * WARPS + WARP;
      add_quad(&above, quads[i]);
      corner += totals[i];
      NO_UNROLL
      for (int column = 32 + LANE; band < tile.band && column < tile.column; column += 32) {
        corner += tile_scratch(bands, band, column)[128];
      }
    }
    UNROLL
    for (int i = 0; i < 16; ++i) left += lefts[i];
  }
  shared->above[WARP][LANE] = above;
  const Sum lefts = sum_of_lanes((Sum)left);
  corner = sum_of_lanes(corner);
  left += __shfl_xor_sync(~0u, left, WARP_ROWS);
  if (LANE < WARP_ROWS) shared->left[WARP * WARP_ROWS + LANE] = left;
  if (LANE == 0) shared->corners[WARP] = corner, shared->lefts[WARP] = lefts;
}

// Stores those of a vector's results that lie in the row; the first is that of pixel `x`.
template <bool kInner, class Result>
INLINE void store_vector(const Frame* frame, int x, Result* to, Quad vector) {
  constexpr int kCount = sizeof(Quad) / sizeof(Result);
  if (kInner || (x >= -1 && x + kCount <= frame->tiling.width)) {
    // The cache need not keep results that are too large for it.
    if (PASSING) __stcs((Quad*)to, vector);
    if (!PASSING) *(Quad*)to = vector;
    return;
  }
  Result results[kCount];
  memcpy(results, &vector, sizeof(vector));
  UNROLL
  for (int i = 0; i < kCount; ++i) {
    if (x + i >= -1 && x + i < frame->tiling.width) to[i] = results[i];
  }
}

// `to` is the result of the lane's first pixel. Those of seven are `start` plus `sums`.
template <bool kInner, class Sum, class Result>
INLINE void store_row(const Frame* frame, int x, Result* to, Sum start, const u32* sums) {
  const u32 head = (0 - (u32)(size_t)(to - 4 * LANE)) % 32 / (u32)sizeof(Result);
  u32 five[5];
  UNROLL
  for (int i = 0; i < 5; ++i) five[i] = (head & 2) != 0 ? sums[i + 2] : sums[i];
  Result four[4];
  UNROLL
  for (int i = 0; i < 4; ++i) four[i] = (Result)(start + ((head & 1) != 0 ? five[i + 1] : five[i]));
  Quad vectors[sizeof(Result) / 4];
  memcpy(vectors, four, sizeof(four));
  const bool stores = LANE - head / 4 < OWN_LANES;
  if constexpr (sizeof(Result) == 4) {
    if (stores) store_vector<kInner>(frame, x + head % 4, to + head % 4, vectors[0]);
  } else {
    // Two lanes swap halves, so that together they fill one sector and then the next.
    const bool odd = LANE % 2 != 0;
    Quad swapped = odd ? vectors[0] : vectors[1];
    swapped = make_quad(__shfl_xor_sync(~0u, swapped.x, 1), __shfl_xor_sync(~0u, swapped.y, 1),
                        __shfl_xor_sync(~0u, swapped.z, 1), __shfl_xor_sync(~0u, swapped.w, 1));
    const int first = (int)head - (odd ? 2 : 0);
    if (stores) store_vector<kInner>(frame, x + first, to + first, odd ? swapped : vectors[0]);
    if (stores)
      store_vector<kInner>(frame, x + first + 4, to + first + 4, odd ? vectors[1] : swapped);
  }
}

// `to` and the sums are those of the row above the warp's. With kInner, all lies in the image.
template <bool kInner, bool kSquares, class Result, class Sum>
INLINE void write_rows(const Frame* frame, Tile tile, u8* to, i64 pitch, Sum start, u32* own,
                       u32* next, const Shared* shared) {
  const int end =
      WARP * WARP_ROWS + (kInner ? WARP_ROWS : min(frame->tiling.height - tile.top, WARP_ROWS));
  NO_UNROLL
  for (int first = WARP * WARP_ROWS; first < end; first += 2) {
    const u32 both[2] = {shared->words[first][LANE], shared->words[first + 1][LANE]};
    u32 before[2] = {add_terms<kSquares>(both[0], ~0u, 0), add_terms<kSquares>(both[1], ~0u, 0)};
    if (kSquares) {
      before[0] = lanes_before(before[0]), before[1] = lanes_before(before[1]);
    } else {
      // The plain sums of two rows fit one word.
      const u32 halves = lanes_before(before[0] | before[1] << 16);
      before[0] = halves & 0xffff, before[1] = halves >> 16;
    }
    UNROLL
    for (int k = 0; k < 2; ++k) {
      const u32 after = shared->words[first + k][min(LANE + 1, 31)];
      start += shared->left[first + k] + before[k];
      u32 sums[7];
      UNROLL
      for (int i = 0; i < 4; ++i)
        sums[i] = own[i] = add_terms<kSquares>(both[k], ~0u >> 8 * (3 - i), own[i]);
      UNROLL
      for (int i = 0; i < 3; ++i) {
        next[i] = add_terms<kSquares>(after, ~0u >> 8 * (3 - i), next[i]);
        sums[4 + i] = own[3] + next[i];
      }
      to += pitch;
      if (kInner || first + k < end) store_row<kInner>(frame, tile.x, (Result*)to, start, sums);
    }
  }
}

template <class Sum, class Result, bool kSquares>
INLINE void write_tile(const Frame* frame, Tile tile, const u32* words, View result, View bands,
                       View edges, Shared* shared) {
  share_words<kSquares>(frame, tile, words, shared);
  gather<Sum>(frame, tile, bands, edges, shared);
  BARRIER();
  Quad columns = {0, 0, 0, 0};
  Sum start = 0;
  UNROLL
  for (int warp = 0; warp < WARPS; ++warp) {
    add_quad(&columns, shared->above[warp][LANE]);
    start += (Sum)shared->corners[warp];
    if (warp >= WARP) continue;
    add_quad(&columns, shared->own[warp][LANE]);
    start += (Sum)shared->lefts[warp];
  }
  // From the lane's first pixel on, and then from that of the next lane.
  u32 own[4] = {columns.x, columns.x + columns.y, columns.x + columns.y + columns.z};
  own[3] = own[2] + columns.w;
  u32 next[3];
  UNROLL
  for (int i = 0; i < 3; ++i) next[i] = __shfl_down_sync(~0u, own[i], 1);
  start += lanes_before((Sum)own[3]);

  u8* to = result.start + tile.top * result.row + (tile.x + 1) * (i64)sizeof(Result);
  const u32 zeros[7] = {0};
  if (tile.top == 0) store_row<false>(frame, tile.x, (Result*)to, (Sum)0, zeros);
  const int left = tile.x - 4 * LANE;
  if (left >= 0 && left + 4 * 32 <= frame->tiling.width &&
      tile.top + WARP_ROWS <= frame->tiling.height) {
    write_rows<true, kSquares, Result>(frame, tile, to, result.row, start, own, next, shared);
  } else {
    write_rows<false, kSquares, Result>(frame, tile, to, result.row, start, own, next, shared);
  }
}

template <int kTrack, class Sum, class Result>
INLINE void run_track(const Frame* frame, Tile tile, const u32* words, Shared* shared) {
  constexpr bool kSquares = (SQUARES >> kTrack & 1) != 0;
  const View* views = frame->views + FIRST_OUTPUT + 3 * kTrack;
  if (PHASE == 0) total_tile<kSquares>(frame, tile, words, views[1], views[2], shared);
  if (PHASE == 2)
    write_tile<Sum, Result, kSquares>(frame, tile, words, views[0], views[1], views[2], shared);
}

extern "C" __global__ __launch_bounds__(THREADS, GROUPS_PER_UNIT) void scan(KERNEL_PARAMETERS) {
  LOCAL Shared shared;
  OPEN_FRAME_EARLY
  // Both tracks are totalled together, but write apart.
  const int number = PHASE == 0 ? GROUP_X : GROUP_X / TRACKS;
  const int band = row_of(&frame, number);
  const int column = number - band * frame.tiling.columns;
  const int left = column * TILE_STRIDE - TILE_MARGIN;
  const Tile tile = {column, band, left + 4 * LANE, band * TILE_ROWS + WARP * WARP_ROWS};
  const bool in_image = left < frame.tiling.width && band * TILE_ROWS < frame.tiling.height;
  if (PHASE == 0 && in_image && IN_FIRST_WAVE(EACH_SOURCE)) fetch_tiles(&frame);
  begin_kernel();
  if (!in_image) return;
  u32 words[WARP_ROWS];
  read_words(&frame, tile, words);
  if (PHASE == 0 || GROUP_X % TRACKS == 0)
    run_track<0, Sum0, Result0>(&frame, tile, words, &shared);
#if TRACKS == 2
  if (PHASE == 0) BARRIER();
  if (PHASE == 0 || GROUP_X % TRACKS == 1)
    run_track<1, Sum1, Result1>(&frame, tile, words, &shared);
#endif
}
