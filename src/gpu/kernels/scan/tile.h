// A tile of the scan pattern: its pixels, and its own sums along its last row and column.
//
// A thread first sums a segment of a row, and then walks down a column. Sum is the type of the
// sums, and Part of those within a row of a tile. One or two TRACKS share the loads. Each has a
// result, of type Result0 or Result1, and a bit of SQUARES.

#define SEGMENTS 16
#define TILE_WIDTH (SEGMENTS * SEGMENT)
#define SEGMENT_ELEMENTS (SEGMENT * SAMPLES)
#define TILE_ELEMENTS (TILE_WIDTH * SAMPLES)
#define SEGMENT_PITCH (SEGMENT_ELEMENTS + 1)
#define SAMPLE_BYTES size_of(SAMPLE_TYPE)

// The threads hold a layer of rows at a time, which goes through local memory in steps.
#define LAYER_ROWS (THREADS / SEGMENTS)
#define LAYERS (BAND_ROWS / LAYER_ROWS)
#define OWN_ROW (THREAD / SEGMENTS)
#define OWN_SEGMENT (THREAD % SEGMENTS)
// The thread's element in a row of `parts`.
#define OWN_COLUMN (THREAD + THREAD / SEGMENT_ELEMENTS)

#define RESULT(track) frame->views[FIRST_OUTPUT + 3 * track]
#define BANDS(track) frame->views[FIRST_OUTPUT + 3 * track + 1]
#define EDGES(track) frame->views[FIRST_OUTPUT + 3 * track + 2]
#define FOR_EACH_TRACK \
  UNROLL               \
  for (int track = 0; track < TRACKS; ++track)

STRUCT(Shared) {
  Part parts[STEP_ROWS][SEGMENTS * SEGMENT_PITCH];
  // What lies left of the tile in each of its rows, and then in each row of scratch above it.
  Sum left[TRACKS][BAND_ROWS + FEW_BANDS][SAMPLES];
  Part totals[PTX_ARCH >= 70 ? 1 : THREADS];
};

STRUCT(Tile) {
  int column;
  int band;
  int left;
  int top;
  // The images of a list may have fewer tiles than the launch.
  bool in_image;
  // Whether the thread has a column to walk down.
  bool walks;
  // Its segment of each layer, in packed words.
  u32 words[LAYERS][SPAN_WORDS];
};

INLINE void open_tile(const Frame* frame, int number, int columns, Tile* tile) {
  tile->column = number % columns;
  tile->band = number / columns;
  tile->left = tile->column * TILE_WIDTH;
  tile->top = tile->band * BAND_ROWS;
  tile->in_image = tile->top < frame->tiling.height && tile->left < frame->tiling.width;
  tile->walks = tile->in_image && THREAD < TILE_ELEMENTS &&
                tile->left + THREAD / SAMPLES < frame->tiling.width;
}

// Element `index` of a row of scratch.
INLINE GLOBAL Sum* scratch_at(View view, int row, u32 index) {
  return (GLOBAL Sum*)(view.start + row * view.row) + index;
}

INLINE GLOBAL Sum* own_column_at(const Frame* frame, const Tile* tile, int track, int band) {
  return scratch_at(BANDS(track), band, (u32)tile->column * TILE_ELEMENTS + THREAD);
}

// Zeros outside the image. `whole` promises that there are none.
INLINE void read_segment(const Frame* frame, int left, int y, bool whole, u32* packed) {
  const int format = FORMAT(SAMPLE_TYPE, SAMPLES, DENSE, 0, 0, 1);
  const int count = whole ? SEGMENT : y < frame->tiling.height ? frame->tiling.width - left : 0;
  if (SPAN <= SEGMENT && count >= SEGMENT) {
    UNROLL
    for (int x = 0; x < SEGMENT; x += SPAN) {
#if PLAIN
      read_source_words(frame, left + x, y, format, packed + x * pixel_size(format) / 4);
#else
      u32 samples[SPAN][SAMPLES];
      read_source_span(frame, left + x, y, samples);
      UNROLL
      for (int k = 0; k < SPAN; ++k) put_pixel(packed, x + k, samples[k], format);
#endif
    }
    return;
  }
  // Unaligned rows seldom end on a whole segment, so there its loads are worth unrolling.
#define ADD_ALIGNMENT(i, buffer, format) +alignment_of(format)
  if (PLAIN && 0 EACH_SOURCE(ADD_ALIGNMENT) < 16) {
    UNROLL
    for (int k = 0; k < SEGMENT; ++k) {
      u32 samples[SAMPLES] = {0};
      if (k < count) read_source(frame, left + k, y, samples);
      put_pixel(packed, k, samples, format);
    }
    return;
  }
  // The pixels enter at the end and move down, which keeps them in registers.
  const int words = SEGMENT * pixel_size(format) / 4;
  UNROLL
  for (int i = 0; i < words; ++i) packed[i] = 0;
  NO_UNROLL
  for (int k = 0; k < SEGMENT && count > 0; ++k) {
    u32 samples[SAMPLES] = {0};
    if (k < count) read_source(frame, left + k, y, samples);
    UNROLL
    for (int c = 0; c < SAMPLES; ++c) {
      UNROLL
      for (int i = 0; i < words; ++i) {
        const u32 next = i + 1 < words ? packed[i + 1] : samples[c];
        packed[i] = SAMPLE_BYTES == 4 ? next : shift_bytes(packed[i], next, SAMPLE_BYTES);
      }
    }
  }
}

INLINE void fetch_tile(const Frame* frame, const Tile* tile) {
  const int x = tile->left + OWN_SEGMENT * SEGMENT;
  UNROLL
  for (int row = 0; row < BAND_ROWS; row += LAYER_ROWS) {
    const int y = tile->top + row + OWN_ROW;
    if (x >= frame->tiling.width || y >= frame->tiling.height) continue;
    EACH_SOURCE(FETCH_SPAN)
  }
}

INLINE void read_layers(const Frame* frame, bool whole, Tile* tile) {
  UNROLL
  for (int layer = 0; layer < LAYERS; ++layer) {
    read_segment(frame, tile->left + OWN_SEGMENT * SEGMENT,
                 tile->top + layer * LAYER_ROWS + OWN_ROW, whole, tile->words[layer]);
  }
}

INLINE void read_tile(const Frame* frame, Tile* tile) {
  // With no branch between them, a thread's loads are in flight together.
  if (tile->left + (OWN_SEGMENT + 1) * SEGMENT <= frame->tiling.width &&
      tile->top + BAND_ROWS <= frame->tiling.height) {
    read_layers(frame, true, tile);
  } else {
    read_layers(frame, false, tile);
  }
}

INLINE void get_terms(const u32* words, int track, Part* terms) {
  UNROLL
  for (int i = 0; i < SEGMENT_ELEMENTS; ++i) {
    const u32 bits = get_element(words, i, SAMPLE_BYTES);
    const Part value =
        SAMPLE_TYPE == FLOAT32 ? (Part)bits_float(bits) : (Part)to_int(bits, SAMPLE_TYPE);
    terms[i] = (SQUARES >> track & 1) != 0 ? value * value : value;
  }
}

#if PTX_ARCH >= 70
// From the thread `distance` segments to the left; zero if there is none.
INLINE Part from_left(Part value, int distance) {
  union {
    Part part;
    u32 words[2];
  } bits = {value};
  UNROLL
  for (int i = 0; i < sizeof(Part) / 4; ++i) {
    asm volatile("{.reg .pred p; shfl.sync.up.b32 %0|p, %0, %1, 0x1000, -1; @!p mov.b32 %0, 0;}"
                 : "+r"(bits.words[i])
                 : "r"(distance));
  }
  return bits.part;
}
#endif

INLINE Part segment_total(const Part* terms, int c) {
  Part sum = terms[c];
  UNROLL
  for (int k = 1; k < SEGMENT; ++k) sum += terms[k * SAMPLES + c];
  return sum;
}

// Of the totals of the segments left of the thread's. Every thread must call it.
INLINE Part segments_before(Part sum, LOCAL_POINTER Shared* shared) {
#if PTX_ARCH >= 70
  UNROLL
  for (int distance = 1; distance < SEGMENTS; distance *= 2) sum += from_left(sum, distance);
  return from_left(sum, 1);
#else
  BARRIER();
  shared->totals[THREAD] = sum;
  BARRIER();
  sum = 0;
  for (int i = THREAD - OWN_SEGMENT; i < THREAD; ++i) sum += shared->totals[i];
  return sum;
#endif
}

// With ACROSS, turns terms into running sums along the row, from `start`.
INLINE void sum_across(Part* terms, const Part* start, LOCAL_POINTER Shared* shared) {
  UNROLL
  for (int c = 0; c < SAMPLES && ACROSS; ++c) {
    terms[c] += segments_before(segment_total(terms, c), shared) + start[c];
    UNROLL
    for (int k = c + SAMPLES; k < SEGMENT_ELEMENTS; k += SAMPLES) terms[k] += terms[k - SAMPLES];
  }
}

// Fills `parts` with the rows of a layer from `first` on.
INLINE void share_rows(const Part* terms, int first, LOCAL_POINTER Shared* shared) {
  if ((u32)(OWN_ROW - first) < STEP_ROWS) {
    LOCAL_POINTER Part* to = shared->parts[OWN_ROW - first] + OWN_SEGMENT * SEGMENT_PITCH;
    UNROLL
    for (int k = 0; k < SEGMENT_ELEMENTS; ++k) to[k] = terms[k];
  }
  BARRIER();
}

// Leaves the sum of each row in the scratch, and returns that of the thread's column.
INLINE Sum total_tile(const Frame* frame, const Tile* tile, int track,
                      LOCAL_POINTER Shared* shared) {
  // Only the sum of the rows matters, so a thread adds its own before it shares them.
  Part sums[SEGMENT_ELEMENTS] = {0};
  UNROLL
  for (int layer = 0; layer < LAYERS; ++layer) {
    Part terms[SEGMENT_ELEMENTS];
    get_terms(tile->words[layer], track, terms);
    const int y = tile->top + layer * LAYER_ROWS + OWN_ROW;
    UNROLL
    for (int c = 0; c < SAMPLES && ACROSS; ++c) {
      const Part own = segment_total(terms, c);
      const Part row = segments_before(own, shared) + own;
      if (OWN_SEGMENT == SEGMENTS - 1 && tile->in_image && y < frame->tiling.height) {
        *scratch_at(EDGES(track), tile->column, (u32)y * SAMPLES + c) = row;
      }
    }
    UNROLL
    for (int i = 0; i < SEGMENT_ELEMENTS; ++i) sums[i] += terms[i];
  }
  const Part zeros[SAMPLES] = {0};
  sum_across(sums, zeros, shared);
  Sum sum = 0;
  UNROLL
  for (int first = 0; first < LAYER_ROWS; first += STEP_ROWS) {
    if (first > 0 || track > 0) BARRIER();
    share_rows(sums, first, shared);
    if (!tile->walks) continue;
    UNROLL
    for (int row = 0; row < STEP_ROWS; ++row) sum += shared->parts[row][OWN_COLUMN];
  }
  return sum;
}
