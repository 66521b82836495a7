// A tile's results, from the sums that the tiles above it and to its left have in the scratch.

// The rows of the bands' scratch that add up to all above a tile.
STRUCT(Above) {
  int first;
  int count;
};

// Of `count` elements that lie `stride` bytes apart, with several loads in flight.
INLINE Sum sum_scratch(GLOBAL const Sum* from, i64 stride, int count) {
  Sum sum = 0;
  NO_UNROLL
  for (; count > 0; count -= 8) {
    Sum terms[8];
    UNROLL
    for (int i = 0; i < 8; ++i, from = (GLOBAL const Sum*)((GLOBAL const u8*)from + stride)) {
      terms[i] = i < count ? *from : 0;
    }
    UNROLL
    for (int i = 0; i < 8; ++i) sum += terms[i];
  }
  return sum;
}

INLINE Sum sum_above(const Frame* frame, const Tile* tile, Above above, int track) {
  return sum_scratch(own_column_at(frame, tile, track, above.first), BANDS(track).row,
                     tile->walks ? above.count : 0);
}

INLINE void gather_left(const Frame* frame, const Tile* tile, Above above,
                        LOCAL_POINTER Shared* shared) {
  const int each = (BAND_ROWS + above.count) * SAMPLES;
  for (int item = THREAD; ACROSS && tile->in_image && item < TRACKS * each; item += THREADS) {
    const bool second = TRACKS == 2 && item >= each;
    const int at = second ? item - each : item;
    const int row = at / SAMPLES;
    const View edges = second ? EDGES((TRACKS - 1)) : EDGES(0);
    const View bands = second ? BANDS((TRACKS - 1)) : BANDS(0);
    const bool beside = row < BAND_ROWS;
    GLOBAL const Sum* from = beside ? scratch_at(edges, 0, (u32)tile->top * SAMPLES + at)
                                    : scratch_at(bands, above.first + row - BAND_ROWS,
                                                 (TILE_WIDTH - 1) * SAMPLES + at % SAMPLES);
    shared->left[second ? 1 : 0][row][at % SAMPLES] =
        sum_scratch(from, beside ? edges.row : TILE_ELEMENTS * (i64)sizeof(Sum),
                    beside && tile->top + row >= frame->tiling.height ? 0 : tile->column);
  }
}

INLINE int result_bytes(int track) { return track == 0 ? sizeof(Result0) : sizeof(Result1); }

INLINE GLOBAL u8* result_at(const Frame* frame, int track, int x, int y, int c) {
  const View view = RESULT(track);
  return view.start + y * view.row + x * view.step + c * result_bytes(track);
}

INLINE void store_result(Sum sum, int track, GLOBAL u8* to) {
#if PASSING
  // The cache need not keep results that are too large for it.
  if (track == 0) __stcs((Result0*)to, (Result0)sum);
  if (track == 1) __stcs((Result1*)to, (Result1)sum);
#else
  if (track == 0) *(GLOBAL Result0*)to = (Result0)sum;
  if (track == 1) *(GLOBAL Result1*)to = (Result1)sum;
#endif
}

INLINE void write_zeros(const Frame* frame, const Tile* tile, int track) {
  const int own = THREAD / SAMPLES;
  const int c = THREAD % SAMPLES;
  if (tile->band == 0 && tile->walks) {
    store_result(0, track, result_at(frame, track, tile->left + own + 1, 0, c));
  }
  if (tile->column != 0 || !tile->in_image) return;
  if (own < BAND_ROWS && tile->top + own < frame->tiling.height) {
    store_result(0, track, result_at(frame, track, 0, tile->top + own + 1, c));
  }
  if (tile->band + own == 0) store_result(0, track, result_at(frame, track, 0, 0, c));
}

// Whether what lies to the left is added along the rows, and not on the way down.
#define STARTS_ROWS (sizeof(Part) == sizeof(Sum))

// Walks down the rows in `parts`, the first of which is row `first` of the tile.
INLINE void write_rows(const Frame* frame, const Tile* tile, int track, int first, Sum* sum,
                       LOCAL_POINTER Shared* shared) {
  const int c = THREAD % SAMPLES;
  const int y = tile->top + first;
  GLOBAL u8* to = result_at(frame, track, tile->left + THREAD / SAMPLES + ACROSS, y + ACROSS, c);
  const int rows = frame->tiling.height - y;
  UNROLL
  for (int row = 0; row < STEP_ROWS; ++row, to += RESULT(track).row) {
    *sum += shared->parts[row][OWN_COLUMN];
    if (ACROSS && !STARTS_ROWS) *sum += shared->left[track][first + row][c];
    if (row < rows) store_result(*sum, track, to);
  }
}

// `sums` are those of the thread's column above the tile, and `shared->left` is complete.
INLINE void write_tile(const Frame* frame, Tile* tile, Above above, Sum* sums,
                       LOCAL_POINTER Shared* shared) {
  FOR_EACH_TRACK {
    if (ACROSS) write_zeros(frame, tile, track);
    for (int i = 0; ACROSS && tile->walks && i < above.count; ++i) {
      sums[track] += shared->left[track][BAND_ROWS + i][THREAD % SAMPLES];
    }
  }
  NO_UNROLL
  for (int top = 0; top < BAND_ROWS; top += LAYER_ROWS) {
    FOR_EACH_TRACK {
      Part terms[SEGMENT_ELEMENTS];
      get_terms(tile->words[0], track, terms);
      Part start[SAMPLES];
      UNROLL
      for (int c = 0; c < SAMPLES; ++c) {
        start[c] = ACROSS && STARTS_ROWS ? (Part)shared->left[track][top + OWN_ROW][c] : 0;
      }
      sum_across(terms, start, shared);
      NO_UNROLL
      for (int first = 0; first < LAYER_ROWS; first += STEP_ROWS) {
        share_rows(terms, first, shared);
        if (tile->walks) write_rows(frame, tile, track, top + first, sums + track, shared);
        BARRIER();
      }
    }
    UNROLL
    for (int i = 0; i < (LAYERS - 1) * SPAN_WORDS; ++i) {
      const int word = i % SPAN_WORDS;
      if (4 * word >= SEGMENT_ELEMENTS * SAMPLE_BYTES) continue;
      tile->words[i / SPAN_WORDS][word] = tile->words[i / SPAN_WORDS + 1][word];
    }
  }
}
