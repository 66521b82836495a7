// For the kernels in which a thread walks down consecutive rows. It has SPAN columns, LANES apart,
// so that each load and store of a team touches few cache lines.

// The team's part of the tile.
INLINE Region strip_of(const Frame* frame) {
  Region strip = tile_of(frame);
#if NARROW
  // A team is as wide as the tile, and `stage_pitch` has its rows.
  const int rows = frame->tiling.stage_pitch;
  const int team = (u32)THREAD / (u32)frame->tiling.tile_width;
  strip.left += THREAD - team * frame->tiling.tile_width - (u32)THREAD % LANES;
#else
  const int rows = (u32)frame->tiling.tile_height / (THREADS / LANES);
  const int team = (u32)THREAD / LANES;
#endif
  strip.top += team * rows;
  strip.bottom = min(strip.top + rows, strip.bottom);
  return strip;
}

// It may lie past the strip.
INLINE int column_of(Region strip, int k) { return strip.left + (u32)THREAD % LANES + k * LANES; }

// The same for reading, where the last column stands in for those.
INLINE int inner_column(Region strip, int k) { return min(column_of(strip, k), strip.right - 1); }

// One pixel's address in each operand. Stepping these from row to row takes a third of the
// instructions that pixel_at() does.
STRUCT(Cursor) { GLOBAL u8* at[OPERANDS]; };

#define SEEK(i, buffer, format) cursor.at[i] = pixel_at(frame->views[i], format, x, y);
#define STEP(i, buffer, format)                                        \
  if (!shift_y_of(format) || ((y + frame->views[i].phase_y) & 1) != 0) \
    cursor->at[i] += frame->views[i].row;

INLINE Cursor cursor_at(const Frame* frame, int x, int y) {
  Cursor cursor;
  EACH_SOURCE(SEEK)
  EACH_OUTPUT(SEEK)
  return cursor;
}

// These two go from row `y` to the next.
INLINE void step_sources(const Frame* frame, Cursor* cursor, int y){EACH_SOURCE(STEP)} INLINE
    void step_outputs(const Frame* frame, Cursor* cursor, int y){EACH_OUTPUT(STEP)}
// Each row would otherwise cost a thread a trip to memory. The cache keeps up with what earlier
// kernels write, so this need not wait for begin_kernel().
#define ASK_FOR(i, buffer, format)  \
  if (stepping_of(format) != STILL) \
    fetch_ahead(cursor->at[i] + (rows >> shift_y_of(format)) * frame->views[i].row);

INLINE void ask_for(const Frame* frame, const Cursor* cursor, int rows) {
  EACH_SOURCE(ASK_FOR)
}

#define STORE_COLUMN(i, buffer, format)                                       \
  store_pixel(pixels[i],                                                      \
              has_runs(format) ? cursor->at[i] + k* LANES* pixel_size(format) \
                               : pixel_at(frame->views[i], format, x, y),     \
              format);

// `cursor` is at the thread's first column.
INLINE void write_columns(const Frame* frame, const int* parameters, Region strip, int y,
                          const Cursor* cursor, u32 samples[SPAN][4]) {
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    u32 pixels[OPERANDS][4];
    const int x = inner_column(strip, k);
    fill_margin(frame, parameters, x, y, samples[k]);
    EACH_INPUT(LOAD_PIXEL)
    after(pixels, frame->uniforms, 0, samples[k]);
    if (column_of(strip, k) < strip.right) {
      EACH_OUTPUT(STORE_COLUMN)
    }
  }
}
