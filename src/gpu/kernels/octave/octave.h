// Halves or, with DOUBLES, doubles an image. The parameter is the border rule.
//
// A thread makes MADE pixels in each of ROWS rows, from READ source pixels and their neighbours: it
// blurs each source row across, and keeps the few sums that the rows below need. The frame of
// pixels whose taps may lie outside goes to the first work-groups, a pixel to a thread.
// The inner part starts at (x.first, y.first), and has x.count by y.count pixels.

#define TAPS (DOUBLES ? 4 : 5)
#define MADE (DOUBLES ? 2 * SPAN : SPAN)
#define READ (DOUBLES ? SPAN : 2 * SPAN)
#define SIZE (SAMPLE_TYPE == UINT8 ? 1 : SAMPLE_TYPE == FLOAT32 ? 4 : 2)
#define PIXEL (SIZE * SAMPLES)
// With TRADES, results go through local memory, since rows that are not aligned would take several
// times as many stores, each to part of a cache sector.
#define MADE_WORDS (MADE * PIXEL / 4)
#define TRADED_WORDS (THREADS * MADE_WORDS)

// A source row in packed words: some for the neighbours to the left, the pixels, and some more.
#define NEIGHBOURS (DOUBLES ? 1 : 2)
#define LEFT_WORDS ((NEIGHBOURS * PIXEL + 3) / 4)
#define OWN_WORDS (READ * PIXEL / 4)
#define RIGHT_WORDS ((PIXEL + 3) / 4)
#define ROW_WORDS (LEFT_WORDS + OWN_WORDS + RIGHT_WORDS)

#if SAMPLE_TYPE < FLOAT16
#if SAMPLE_TYPE == INT16
typedef int Sum;
#else
typedef u32 Sum;
#endif
#define TIMES PRODUCT
INLINE Sum to_sum(u32 bits) { return to_int(bits, SAMPLE_TYPE); }
INLINE u32 from_sum(Sum sum) {
  const int bits = GAINED_BITS(DOUBLES);
  return (sum + (1 << (bits - 1))) >> bits & (SIZE == 1 ? 0xff : 0xffff);
}
#else
typedef float Sum;
#define TIMES multiply32
INLINE Sum to_sum(u32 bits) { return to_float(bits, SAMPLE_TYPE); }
INLINE u32 from_sum(Sum sum) {
  return from_float(multiply32(sum, 1.0f / (1 << GAINED_BITS(DOUBLES))), SAMPLE_TYPE);
}
#endif

#if DOUBLES
#define BLUR(TAP) BLUR_FOUR(TAP(0), TAP(1), TAP(2), TAP(3), TIMES)
#else
#define BLUR(TAP) BLUR_FIVE(TAP(0), TAP(1), TAP(2), TAP(3), TAP(4), TIMES)
#endif

INLINE void make_pixel(const Frame* frame, int border, int x, int y) {
  int columns[TAPS];
  UNROLL
  for (int i = 0; i < TAPS; ++i)
    columns[i] = source_index(DOUBLES, tap_position(DOUBLES, x, i), frame->tiling.x.source, border);
  Sum lines[TAPS][SAMPLES] = {{0}};
#if SOURCE_STEPS > 0
  NO_UNROLL
#else
  UNROLL
#endif
  for (int row = 0; row < TAPS; ++row) {
    const int line =
        source_index(DOUBLES, tap_position(DOUBLES, y, row), frame->tiling.y.source, border);
    u32 taps[TAPS][SAMPLES];
    UNROLL
    for (int i = 0; i < TAPS; ++i) read_source(frame, columns[i], line, taps[i]);
    UNROLL
    for (int c = 0; c < SAMPLES; ++c) {
      UNROLL
      for (int i = 1; i < TAPS; ++i) lines[i - 1][c] = lines[i][c];
#define TAP_OF_PIXEL(i) to_sum(taps[i][c])
      lines[TAPS - 1][c] = BLUR(TAP_OF_PIXEL);
    }
  }
  u32 samples[SAMPLES];
#define LINE_OF_PIXEL(i) lines[i][c]
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) samples[c] = from_sum(BLUR(LINE_OF_PIXEL));
  write_pixel(frame, frame->uniforms, x, y, samples);
}

// Pixel `index` of the frame: the whole rows come first, and then the ends of the others.
INLINE void make_frame(const Frame* frame, int border, int index) {
  const Tiling tiling = frame->tiling;
  const int whole = (tiling.height - tiling.y.count) * tiling.width;
  const bool is_end = index >= whole;
  const int length = is_end ? max(tiling.width - tiling.x.count, 1) : tiling.width;
  if (is_end) index -= whole;
  int y = (u32)index / (u32)length;
  int x = index - y * length;
  if (is_end && y >= tiling.y.count) return;
  if (is_end && x >= tiling.x.first) x += tiling.x.count;
  y += is_end ? tiling.y.first : y >= tiling.y.first ? tiling.y.count : 0;
  make_pixel(frame, border, x, y);
}

#if INNER

INLINE void read_row(const Frame* frame, int x, int y, u32* row) {
#if PLAIN
#define LOAD_ROW(i, buffer, format)                                               \
  GLOBAL const u8* from = pixel_at(frame->views[i], format, x, y);                \
  load_bytes(row + LEFT_WORDS, from, 4 * OWN_WORDS, alignment_of(format));        \
  load_bytes(row, from - 4 * LEFT_WORDS, 4 * LEFT_WORDS, alignment_of(format));   \
  load_bytes(row + LEFT_WORDS + OWN_WORDS, from + 4 * OWN_WORDS, 4 * RIGHT_WORDS, \
             alignment_of(format));
  EACH_SOURCE(LOAD_ROW)
#else
  u32 pixels[NEIGHBOURS + READ + 1][SAMPLES];
  UNROLL
  for (int k = 0; k < NEIGHBOURS; ++k) read_source(frame, x - NEIGHBOURS + k, y, pixels[k]);
  UNROLL
  for (int k = 0; k < READ; k += SPAN) read_source_span(frame, x + k, y, pixels + NEIGHBOURS + k);
  read_source(frame, x + READ, y, pixels[NEIGHBOURS + READ]);
  row[0] = 0;
  UNROLL
  for (int i = 0; i < (NEIGHBOURS + READ + 1) * SAMPLES; ++i) {
    put_element(row, 4 * LEFT_WORDS / SIZE - NEIGHBOURS * SAMPLES + i, SIZE,
                pixels[i / SAMPLES][i % SAMPLES]);
  }
#endif
}

// Where in a row tap `tap` of the thread's element `element` lies.
INLINE int element_of_tap(int element, int tap) {
  return 4 * LEFT_WORDS / SIZE + tap_position(DOUBLES, element / SAMPLES, tap) * SAMPLES +
         element % SAMPLES;
}

#if SAMPLE_TYPE == UINT8

// A sum holds two elements, scaled so that each ends up as the high byte of its half.
#define SUMS (MADE * SAMPLES / 2)

INLINE u32 blur_bytes(const u32* row, int element) {
  const int first = element_of_tap(element, 0) / 4;
  int sum = 0;
  UNROLL
  for (int word = 0; word < TAPS; ++word) {
    u32 weights = 0;
    UNROLL
    for (int tap = 0; tap < TAPS; ++tap) {
#define IS_TAP(i) (i == tap ? 1 : 0)
      const int byte = element_of_tap(element, tap);
      if (byte / 4 == first + word) weights += (u32)BLUR(IS_TAP) << (8 * (byte % 4) + 2 * DOUBLES);
    }
    if (weights != 0) sum = dot_bytes(row[first + word], weights, false, sum);
  }
  return sum;
}

INLINE void blur_across(const u32* row, Sum* sums) {
  UNROLL
  for (int i = 0; i < SUMS; ++i)
    sums[i] = blur_bytes(row, 2 * i) + (blur_bytes(row, 2 * i + 1) << 16);
}

INLINE void pack_sums(const Sum* sums, u32* words) {
  UNROLL
  for (int i = 0; i < SUMS / 2; ++i)
    words[i] = pick_bytes(sums[2 * i] + 0x800080, sums[2 * i + 1] + 0x800080, 0x7531);
}

#else

#define SUMS (MADE * SAMPLES)

INLINE void blur_across(const u32* row, Sum* sums) {
#define TAP_OF_ROW(tap) to_sum(get_element(row, element_of_tap(i, tap), SIZE))
  UNROLL
  for (int i = 0; i < SUMS; ++i) sums[i] = BLUR(TAP_OF_ROW);
}

INLINE void pack_sums(const Sum* sums, u32* words) {
  UNROLL
  for (int i = 0; i < SUMS; ++i) put_element(words, i, SIZE, from_sum(sums[i]));
}

#endif

INLINE void store_row(const Frame* frame, int x, int y, const Sum* sums,
                      LOCAL_POINTER u32* traded) {
  u32 words[2 * SPAN_WORDS];
  pack_sums(sums, words);
  if (TRADES) {
    UNROLL
    for (int i = 0; i < MADE_WORDS; ++i) traded[THREAD * MADE_WORDS + i] = words[i];
    return;
  }
  if (PLAIN_RESULT && ALIGNED) {
    store_words(words, pixel_at(frame->views[FIRST_OUTPUT], OUTPUT_FORMAT_0, x, y), MADE * PIXEL,
                unit_of(MADE * PIXEL, alignment_of(OUTPUT_FORMAT_0)));
    return;
  }
  UNROLL
  for (int k = 0; k < MADE; k += SPAN)
    write_words(frame, x + k, y, (u32(*)[SPAN_WORDS])(words + k * PIXEL / 4));
}

// `top` is odd, so when doubling, the first two result rows share their two source rows.
#define SOURCE_ROWS (DOUBLES ? ROWS / 2 + 2 : 2 * ROWS + 3)

INLINE void make_inner(const Frame* frame, int x, int top, LOCAL_POINTER u32* traded) {
  const int bottom = frame->tiling.y.first + frame->tiling.y.count;
  const int first = tap_position(DOUBLES, top, 0);
  u32 rows[SOURCE_ROWS][ROW_WORDS];
  UNROLL
  for (int i = 0; i < SOURCE_ROWS; ++i)
    read_row(frame, DOUBLES ? x / 2 : 2 * x, min(first + i, frame->tiling.y.source - 1), rows[i]);
  Sum lines[SOURCE_ROWS][SUMS];
  UNROLL
  for (int i = 0; i < SOURCE_ROWS; ++i) blur_across(rows[i], lines[i]);
  UNROLL
  for (int row = 0; row < ROWS; ++row) {
    Sum sums[SUMS];
#define LINE_OF_ROW(tap) lines[tap_position(DOUBLES, 1 + row, tap) - tap_position(DOUBLES, 1, 0)][i]
    UNROLL
    for (int i = 0; i < SUMS; ++i) sums[i] = BLUR(LINE_OF_ROW);
    if (top + row < bottom) store_row(frame, x, top + row, sums, traded + row * TRADED_WORDS);
  }
}

// Stores what the work-group has made as aligned pairs of words, neighbours by neighbouring
// threads. Only the ends of its part of a row are left for single bytes.
INLINE void store_traded(const Frame* frame, int group, LOCAL_POINTER const u32* traded) {
  const Tiling tiling = frame->tiling;
  const u32 made = MADE_WORDS / 2;
  NO_UNROLL
  for (u32 at = THREAD; at < THREADS * made; at += THREADS) {
    const int index = group * THREADS + at / made;
    const int band = row_of(frame, index);
    const u32 along = (index - band * tiling.columns) * made + at % made;
    const bool first = at == 0 || along == 0;
    const bool last = at + 1 == THREADS * made || along + 1 == tiling.columns * made;
    const View view = frame->views[FIRST_OUTPUT];
    GLOBAL u8* to = advance(
        pixel_at(view, OUTPUT_FORMAT_0, tiling.x.first, tiling.y.first + band * ROWS), along, 8);
    UNROLL
    for (int row = 0; row < ROWS; ++row, to += view.row) {
      if (band * ROWS + row >= tiling.y.count) break;
      LOCAL_POINTER const u32* own = traded + row * TRADED_WORDS + 2 * at;
      const u32 head = (0 - (u32)(size_t)to) & 7;
      if (!last || head == 0) {
        LOCAL_POINTER const u32* from = own + head / 4;
        *(GLOBAL Pair*)(to + head) =
            make_pair(shift_bytes(from[0], from[1], head & 3),
                      shift_bytes(from[1], from[head % 4 != 0 ? 2 : 1], head & 3));
      }
      if (head == 0 || !(first || last)) continue;
      UNROLL
      for (u32 i = 0; i < 8; ++i) {
        if (i < head ? first : last) to[i] = (u8)(own[i / 4] >> 8 * (i % 4));
      }
    }
  }
}

#endif

KERNEL void octave(KERNEL_PARAMETERS) {
  LOCAL u32 traded[TRADES ? ROWS * TRADED_WORDS : 1];
  OPEN_FRAME
  const int group = GROUP_X - frame.tiling.edge_groups;
  if (group < 0) make_frame(&frame, arguments.parameters[0], GROUP_X * THREADS + THREAD);
#if INNER
  const int index = max(group, 0) * THREADS + THREAD;
  const int band = row_of(&frame, index);
  if (group >= 0 && band < (frame.tiling.y.count + ROWS - 1) / ROWS) {
    make_inner(&frame, frame.tiling.x.first + (index - band * frame.tiling.columns) * MADE,
               frame.tiling.y.first + band * ROWS, traded);
  }
#if TRADES
  BARRIER();
  if (group >= 0) store_traded(&frame, group, traded);
#endif
#endif
}
