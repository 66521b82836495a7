// The resample pattern where each output pixel fetches its own one or four taps. A thread keeps
// from each row what the next can use.
//
// Where BOXES is defined, a work-group finds its box and then works out the taps by itself. The
// fifth parameter is then the number of boxes in each source image.

#ifdef BOXES

// Here the axes are those of the box, with its first pixel in `table`.
INLINE Taps taps_of(GLOBAL const Quad* tables, Axis axis, int index, bool across) {
  Taps taps = taps_at(axis, position_of(axis, index), WEIGHTING, across, BYTES);
  if (SAMPLING != NEAREST && across && axis.source == 1) {
    // The other tap has no weight, but must lie in the image.
    if (axis.table > 0) taps.index = -1;
    if (axis.table == 0) taps.weights = BYTES ? taps.weights >> 16 : 0;
  }
  if (across) taps.index += axis.table;
  return taps;
}

INLINE int source_row(Axis axis, int index) {
  return axis.table + max(min(index, axis.source - 1), 0);
}

#define READ_SIDE(i, buffer, format)                                   \
  if (i == box_inputs[k]) {                                            \
    GLOBAL const u8* from = frame->views[i].start;                     \
    sides[k] = load_element(from + box * frame->views[i].row, format); \
  }

// A box with no pixels becomes all margin.
INLINE void open_box(Frame* frame, int box) {
  const int box_inputs[5] = {BOXES};
  u32 sides[5] = {0, 0, 0, 0, 0x7fffffff};
  UNROLL
  for (int k = 0; k < 5; ++k) {
    EACH_SOURCE(READ_SIDE)
  }
  Tiling* tiling = &frame->tiling;
  tiling->x = boxed(tiling->x, bits_float(sides[0]), bits_float(sides[2]));
  tiling->y = boxed(tiling->y, bits_float(sides[1]), bits_float(sides[3]));
  if (tiling->x.source == 0 || tiling->y.source == 0 || box >= (int)sides[4]) {
    tiling->x.source = tiling->y.source = 1;
    tiling->y.first = tiling->y.target;
  }
}

#define SEEK_SOURCE(i, buffer, format) \
  if (!RAGGED) frame.views[i] = view_of(buffer, arguments.places[i], image);

#endif

#if SAMPLING == NEAREST

STRUCT(Kept) {
  int index;
  u32 samples[SPAN][4];
};

// Three bytes take fewer loads as words.
#define LOAD_TAP(i, buffer, format)                                                  \
  if (pixel_size(format) == 3 && !IS_MOSAIC(format)) {                               \
    u32 words[1];                                                                    \
    load_bytes(words, pixel_at(frame->views[i], format, columns[k].index, y), 3, 1); \
    get_pixel(pixels[i], words, 0, format);                                          \
  } else {                                                                           \
    read_pixel(pixels[i], frame->views[i], format, columns[k].index, y);             \
  }

INLINE void sample_span(const Frame* frame, const Taps* columns, Taps down, Kept* kept,
                        u32 samples[SPAN][4]) {
  if (down.index != kept->index) {
    const int y = source_row(frame->tiling.y, down.index);
    UNROLL
    for (int k = 0; k < SPAN; ++k) {
      u32 pixels[OPERANDS][4];
      EACH_SOURCE(LOAD_TAP)
      before(pixels, frame->uniforms, kept->samples[k]);
    }
    kept->index = down.index;
  }
  UNROLL
  for (int i = 0; i < SPAN * SAMPLES; ++i)
    samples[i / SAMPLES][i % SAMPLES] = kept->samples[i / SAMPLES][i % SAMPLES];
}

#else

// Source rows `index` and the next, blended across.
STRUCT(Kept) {
  int index;
  u32 sums[2][SPAN][4];
};

// Where `before` only picks channels, both taps of bytes pass through it as one `left`, in the form
// that the dot product takes.
#define PAIRED (BYTES && SOURCE_STEPS == 0 && SAMPLES > 1)

// Two adjacent pixels of a mosaic, from the four columns that they share. At either end of a row,
// they are the same.
INLINE void demosaic_pair(u32* left, u32* right, View view, int size, int x, int y) {
  const int column = inner_position(x, view.phase_x);
  const bool same = inner_position(x + 1, view.phase_x) == column;
  y = inner_position(y, view.phase_y);
  GLOBAL const u8* first = advance(view.start + (u32)y * view.row, column - 1, size);
  u32 middle[4];
  u32 outer[4];
  UNROLL
  for (int i = 0; i < 4; ++i) {
    GLOBAL const u8* at = first + (i == 3 && same ? 2 : i) * size;
    middle[i] = mosaic_sample(at, size);
    outer[i] = mosaic_sample(at - view.row, size) + mosaic_sample(at + view.row, size);
  }
  UNROLL
  for (int k = 0; k < 2; ++k) {
    mix_colours(k == 0 ? left : right, middle[k + 1], middle[k] + middle[k + 2], outer[k + 1],
                outer[k] + outer[k + 2], size, parity_of(column + k, view.phase_x),
                parity_of(y, view.phase_y));
  }
  UNROLL
  for (int c = 0; c < 3; ++c) right[c] = same ? left[c] : right[c];
}

// Two adjacent pixels. Those that would take many narrow loads come in a few whole words.
INLINE void load_pair(u32* left, u32* right, View view, int format, int x, int y) {
  GLOBAL const u8* from = pixel_at(view, format, x, y);
  const int bytes = pixel_size(format);
  if (has_runs(format) && channels_of(format) >= 3 && element_size(format) < 4 &&
      unit_of(bytes, alignment_of(format)) < 4) {
    u32 words[4];
    load_bytes(words, from, 2 * bytes, 1);
    get_pixel(left, words, 0, format);
    get_pixel(right, words, 1, format);
    UNROLL
    for (int c = 0; PAIRED && c < channels_of(format); ++c) {
      left[c] = pick_bytes(words[0], words[1], c | (c + channels_of(format)) << 4);
    }
  } else {
    if (IS_MOSAIC(format)) {
      demosaic_pair(left, right, view, element_size(format), x, y);
    } else {
      read_pixel(left, view, format, x, y);
      has_runs(format) ? load_pixel(right, from + bytes, format)
                       : read_pixel(right, view, format, x + 1, y);
    }
    UNROLL
    for (int c = 0; PAIRED && c < channels_of(format); ++c)
      left[c] = pick_bytes(left[c], right[c], 0x40);
  }
}

#define LOAD_PAIR(i, buffer, format) \
  load_pair(pairs[k][0][i], pairs[k][1][i], frame->views[i], format, columns[k].index, y);

INLINE void load_row(const Frame* frame, const Taps* columns, int index,
                     u32 pairs[SPAN][2][OPERANDS][4]) {
  const int y = source_row(frame->tiling.y, index);
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    EACH_SOURCE(LOAD_PAIR)
  }
}

INLINE void blend_row(const Frame* frame, const Taps* columns, u32 pairs[SPAN][2][OPERANDS][4],
                      u32 sums[SPAN][4]) {
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    u32 left[4];
    u32 right[4];
    before(pairs[k][0], frame->uniforms, left);
    before(pairs[k][1], frame->uniforms, right);
    UNROLL
    for (int c = 0; c < SAMPLES; ++c)
      sums[k][c] = blend_across(left[c], right[c], PAIRED, columns[k]);
  }
}

INLINE void sample_span(const Frame* frame, const Taps* columns, Taps down, Kept* kept,
                        u32 samples[SPAN][4]) {
  u32 pairs[2][SPAN][2][OPERANDS][4];
  // A first row of no weight is left as it is. Later outputs on these rows give it none either.
  const bool one_row = down.index == kept->index + 1 || (BYTES && (down.weights & 0xffff) == 0);
  if (down.index != kept->index) {
    if (one_row) {
      load_row(frame, columns, down.index + 1, pairs[1]);
      UNROLL
      for (int i = 0; i < SPAN * SAMPLES; ++i)
        kept->sums[0][i / SAMPLES][i % SAMPLES] = kept->sums[1][i / SAMPLES][i % SAMPLES];
      blend_row(frame, columns, pairs[1], kept->sums[1]);
    } else {
      load_row(frame, columns, down.index, pairs[0]);
      load_row(frame, columns, down.index + 1, pairs[1]);
      blend_row(frame, columns, pairs[0], kept->sums[0]);
      blend_row(frame, columns, pairs[1], kept->sums[1]);
    }
  }
  kept->index = down.index;
  UNROLL
  for (int i = 0; i < SPAN * SAMPLES; ++i) {
    const int k = i / SAMPLES;
    const int c = i % SAMPLES;
    samples[k][c] = blend_down(kept->sums[0][k][c], kept->sums[1][k][c], down);
  }
}

#endif

// Between them, the lanes' columns span the strip.
INLINE void ask_for_strip(const Frame* frame, GLOBAL const Quad* tables, Region strip, Taps first) {
  const Axis axis = frame->tiling.y;
  const int column =
      min(strip.left + (int)((u32)THREAD % LANES) * SPAN + SPAN / 2, strip.right - 1);
  const int last = taps_of(tables, axis, strip.bottom - 1, false).index + (SAMPLING != NEAREST);
  int y = source_row(axis, first.index);
  Cursor cursor = cursor_at(frame, taps_of(tables, frame->tiling.x, column, true).index, y);
  NO_UNROLL
  for (; y <= source_row(axis, last); step_sources(frame, &cursor, y++)) ask_for(frame, &cursor, 0);
}

// A mosaic's colours come from the rows on either side too.
#define ASK_FOR_TAPS(i, buffer, format)                                                          \
  if (stepping_of(format) != STILL) {                                                            \
    const int around = IS_MOSAIC(format) ? 1 : 0;                                                \
    UNROLL                                                                                       \
    for (int row = -around; row <= (SAMPLING != NEAREST ? 1 : 0) + around; ++row) {              \
      fetch_ahead(pixel_at(frame->views[i], format, columns[k].index,                            \
                           source_row(frame->tiling.y, down.index + max(row, first - around)))); \
    }                                                                                            \
  }

// The same for one row of the result, where most of the source is skipped.
INLINE void ask_for_taps(const Frame* frame, const Taps* columns, Taps down) {
  const int first = SAMPLING != NEAREST && BYTES && (down.weights & 0xffff) == 0 ? 1 : 0;
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    EACH_SOURCE(ASK_FOR_TAPS)
  }
}

// Left alone, CUDA's compiler saves registers on some pixels by waiting for each load.
#if __CUDA_ARCH__ >= 800 && LEAST_GROUPS
#undef KERNEL
#define KERNEL extern "C" __global__ __launch_bounds__(THREADS, LEAST_GROUPS)
#endif

KERNEL void gather(KERNEL_PARAMETERS) {
  OPEN_FRAME_EARLY
  const Region strip = strip_of(&frame);
  if (strip.top >= strip.bottom) return;
#ifdef BOXES
  begin_kernel();
  const int image = IMAGE / arguments.parameters[4];
  EACH_SOURCE(SEEK_SOURCE)
  open_box(&frame, IMAGE - image * arguments.parameters[4]);
#endif
  const Axis y_axis = frame.tiling.y;
  Taps next = taps_of(tables, y_axis, strip.top, false);
  Taps columns[SPAN];
  UNROLL
  for (int k = 0; k < SPAN; ++k)
    columns[k] = taps_of(tables, frame.tiling.x, inner_column(strip, k), true);
#ifndef BOXES
  if (frame.tiling.ring_groups == ASKS_FOR_STRIP) ask_for_strip(&frame, tables, strip, next);
  if (frame.tiling.ring_groups == ASKS_FOR_TAPS) ask_for_taps(&frame, columns, next);
  begin_kernel();
#endif

  Kept kept = {-4};
  NO_UNROLL
  for (int y = strip.top; y < strip.bottom; ++y) {
    const Taps down = next;
    next = taps_of(tables, y_axis, min(y + 1, strip.bottom - 1), false);
    u32 samples[SPAN][4];
    if (!in_margin(y_axis, y)) sample_span(&frame, columns, down, &kept, samples);
    const Cursor output = cursor_at(&frame, column_of(strip, 0), y);
    write_columns(&frame, arguments.parameters, strip, y, &output, samples);
  }
}
