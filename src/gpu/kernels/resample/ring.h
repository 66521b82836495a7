// The resample pattern for windows of up to TAPS taps an axis. A thread walks down the source. It
// keeps its last TAPS rows, weighed across, in registers, and weighs those down for each output
// whose window ends there.

// How many rows ahead it asks for. On an H100, 4 is 9% slower and 0 is 30% slower.
#define AHEAD 2

// The words of a run of pixels, or else single pixels.
#define LOAD_TAPS(i, buffer, format)                                                            \
  if (has_runs(format) && TAPS * pixel_size(format) <= 32 && element_size(format) < 4) {        \
    u32 words[8];                                                                               \
    load_bytes(words, cursor->at[i], TAPS* pixel_size(format),                                  \
               unit_of(pixel_size(format), alignment_of(format)));                              \
    UNROLL                                                                                      \
    for (int k = 0; k < TAPS; ++k) get_pixel(taps[k][i], words, k, format);                     \
  } else {                                                                                      \
    UNROLL                                                                                      \
    for (int k = 0; k < TAPS; ++k) {                                                            \
      has_runs(format) ? load_pixel(taps[k][i], cursor->at[i] + k * pixel_size(format), format) \
                       : read_pixel(taps[k][i], frame->views[i], format, x + k, y);             \
    }                                                                                           \
  }

STRUCT(Weights) {
  Quad window;
  Sum of_tap[(TAPS + 3) / 4 * 4];
};

INLINE Weights weights_at(GLOBAL const Quad* entry, bool across) {
  Weights weights;
  weights.window = *entry;
  UNROLL
  for (int k = 0; k < TAPS; k += 4) load_weights(entry, k, across, weights.of_tap + k);
  return weights;
}

INLINE void weigh_across(const Frame* frame, const Weights* weights, const Cursor* cursor, int y,
                         u32* values) {
  const int x = weights->window.x;
  u32 taps[TAPS][OPERANDS][4];
  EACH_SOURCE(LOAD_TAPS)
  Sum sums[SAMPLES];
  UNROLL
  for (int k = 0; k < TAPS; ++k) {
    u32 samples[4];
    before(taps[k], frame->uniforms, samples);
    UNROLL
    for (int c = 0; c < SAMPLES; ++c) {
      if (k == 0) sums[c] = NO_SUM;
      if (counts(weights->window, k))
        sums[c] = add_product(sums[c], as_value(samples[c]), weights->of_tap[k]);
    }
  }
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) values[c] = between_passes(sums[c]);
}

INLINE void weigh_down(u32 ring[TAPS][SPAN][SAMPLES], const Weights* weights,
                       u32 samples[SPAN][4]) {
  UNROLL
  for (int i = 0; i < SPAN * SAMPLES; ++i) {
    Sum sum = NO_SUM;
    UNROLL
    for (int k = 0; k < TAPS; ++k) {
      if (counts(weights->window, k))
        sum = add_product(sum, ring[k][i / SAMPLES][i % SAMPLES], weights->of_tap[k]);
    }
    samples[i / SAMPLES][i % SAMPLES] = as_sample(sum, bits_float(weights->window.z));
  }
}

STRUCT(Walk) {
  Region strip;  // `top` is the next output row
  int row;       // of the source
  int end_row;
  Cursor sources[SPAN];
  Cursor output;
  Weights across[SPAN];
  GLOBAL const Quad* entry;
  Weights down;
  u32 ring[TAPS][SPAN][SAMPLES];
};

// Takes one source row, and tells whether there are more.
INLINE bool take_row(const Frame* frame, const int* parameters, Walk* walk) {
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    UNROLL
    for (int i = 0; i < (TAPS - 1) * SAMPLES; ++i)
      walk->ring[i / SAMPLES][k][i % SAMPLES] = walk->ring[i / SAMPLES + 1][k][i % SAMPLES];
    if (walk->row < walk->end_row - AHEAD) ask_for(frame, walk->sources + k, AHEAD);
    weigh_across(frame, walk->across + k, walk->sources + k, walk->row, walk->ring[TAPS - 1][k]);
    step_sources(frame, walk->sources + k, walk->row);
  }
  ++walk->row;
  NO_UNROLL
  while ((int)walk->down.window.x == walk->row - TAPS) {
    u32 samples[SPAN][4];
    weigh_down(walk->ring, &walk->down, samples);
    // After the last row's entry, the table may have none that was written.
    if (walk->strip.top + 1 < walk->strip.bottom) walk->entry += 1 + sizeof(walk->down.of_tap) / 16;
    walk->down = weights_at(walk->entry, false);
    write_columns(frame, parameters, walk->strip, walk->strip.top, &walk->output, samples);
    step_outputs(frame, &walk->output, walk->strip.top);
    if (++walk->strip.top == walk->strip.bottom) return false;
  }
  return true;
}

KERNEL void walk_ring(KERNEL_PARAMETERS) {
  OPEN_FRAME_EARLY
  const Region strip = strip_of(&frame);
  if (strip.top >= strip.bottom) return;
  Walk walk = {strip};
  walk.entry = entry_of(tables, frame.tiling.y, strip.top);
  walk.down = weights_at(walk.entry, false);
  walk.row = walk.down.window.x + walk.down.window.w;
  walk.end_row = entry_of(tables, frame.tiling.y, strip.bottom - 1)->x + TAPS;
  walk.output = cursor_at(&frame, column_of(strip, 0), strip.top);
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    walk.across[k] = weights_at(entry_of(tables, frame.tiling.x, inner_column(strip, k)), true);
    walk.sources[k] = cursor_at(&frame, walk.across[k].window.x, walk.row);
    UNROLL
    for (int i = 0; i < AHEAD; ++i) {
      if (walk.row + i < walk.end_row) ask_for(&frame, walk.sources + k, i);
    }
  }
  begin_kernel();

  // Written out once for each tap, the ring turns by renaming its registers. That compiles too
  // slowly with more taps, with steps before it, or under other compilers.
#define TAKE_ROW \
  if (!take_row(&frame, arguments.parameters, &walk)) return;
  while (true) {
    TAKE_ROW
#if PTX_ARCH && SOURCE_STEPS == 0 && TAPS == 4
    TAKE_ROW TAKE_ROW TAKE_ROW
#endif
  }
}
