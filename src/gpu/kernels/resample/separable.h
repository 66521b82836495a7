// The resample pattern for windows of any width. A work-group weighs a batch of source rows across
// into local memory, ROWS rows to a thread so that they share its weights, and then weighs those
// down. A tile whose rows take several batches has at most one pixel for each thread.

// Four taps from column x on. Those past `last` may be anything.
#define LOAD_TAPS(i, buffer, format)                                                \
  if ((STAGED || IN_RUNS) && has_runs(format)) {                                    \
    u32 words[SPAN_WORDS];                                                          \
    load_run(words, patch, i, frame->views[i], format, x, y, 4);                    \
    UNROLL                                                                          \
    for (int k = 0; k < 4; ++k) get_pixel(taps[k][i], words, k, format);            \
  } else {                                                                          \
    UNROLL                                                                          \
    for (int k = 0; k < 4; ++k)                                                     \
      load_tap(taps[k][i], patch, i, frame->views[i], format, min(x + k, last), y); \
  }

// `to` has a row of the tile's width for each channel of each source row from `top` on.
INLINE void weigh_across(const Frame* frame, const Patch* patch, GLOBAL const Quad* entry,
                         Quad window, int top, LOCAL_POINTER u32* to) {
  Sum sums[ROWS][SAMPLES];
  UNROLL
  for (int i = 0; i < ROWS * SAMPLES; ++i) sums[i / SAMPLES][i % SAMPLES] = NO_SUM;
  const int last = window.x + window.y - 1;
  NO_UNROLL
  for (int x = window.x; x <= last; x += 4) {
    Sum weights[4];
    load_weights(entry, x - window.x, true, weights);
    UNROLL
    for (int r = 0; r < ROWS; ++r) {
      const int y = min(top + r, patch->region.bottom - 1);
      u32 taps[4][OPERANDS][4];
      EACH_SOURCE(LOAD_TAPS)
      UNROLL
      for (int k = 0; k < 4; ++k) {
        u32 samples[4];
        before(taps[k], frame->uniforms, samples);
        if (!counts(window, x + k - window.x)) continue;
        UNROLL
        for (int c = 0; c < SAMPLES; ++c)
          sums[r][c] = add_product(sums[r][c], as_value(samples[c]), weights[k]);
      }
    }
  }
  UNROLL
  for (int i = 0; i < ROWS * SAMPLES; ++i)
    to[i * frame->tiling.tile_width] = between_passes(sums[i / SAMPLES][i % SAMPLES]);
}

INLINE void weigh_down(const Frame* frame, LOCAL_POINTER const u32* from, GLOBAL const Sum* weights,
                       int count, Sum* sums) {
  _Pragma("unroll 4") for (int tap = 0; tap < count; ++tap) {
    UNROLL
    for (int c = 0; c < SAMPLES; ++c, from += frame->tiling.tile_width)
      sums[c] = add_product(sums[c], *from, weights[tap]);
  }
}

KERNEL void separable(KERNEL_PARAMETERS) {
  // The rows between the passes, and then the staged rows.
  LOCAL Quad arena[ARENA_WORDS / 4];
  OPEN_FRAME_EARLY
  const Tiling tiling = frame.tiling;
  const Region tile = tile_of(&frame);
  if (PTX_ARCH && is_empty(tile)) return;
  LOCAL_POINTER u32* between = (LOCAL_POINTER u32*)arena;
  const int pitch = SAMPLES * tiling.tile_width;
  const int batch = tiling.ring_groups;
  // The tile's width is 2^bits.
  const int bits = tiling.stage_pitch;

  const Quad last_x = *entry_of(tables, tiling.x, tile.right - 1);
  const Quad last_y = *entry_of(tables, tiling.y, tile.bottom - 1);
  const Region all = {(int)entry_of(tables, tiling.x, tile.left)->x,
                      (int)entry_of(tables, tiling.y, tile.top)->x, (int)(last_x.x + last_x.y),
                      (int)(last_y.x + last_y.y)};
  const int column = THREAD & (tiling.tile_width - 1);
  const int x = tile.left + column;
  GLOBAL const Quad* entry = entry_of(tables, tiling.x, min(x, tile.right - 1));
  const Quad across = *entry;
  const int first_y = tile.top + (THREAD >> bits);
  Quad down = *entry_of(tables, tiling.y, min(first_y, tile.bottom - 1));
  begin_kernel();

  Sum sums[SAMPLES];
  NO_UNROLL
  for (int top = is_empty(tile) ? all.bottom : all.top; top < all.bottom; top += batch) {
    const Region region = {all.left, top, all.right, min(top + batch, all.bottom)};
    const Patch patch = open_patch(&frame, (LOCAL_POINTER u8*)arena, 4 * batch * pitch, region);
    if (STAGED) stage_rows(&frame, &patch);
    if (STAGED || !PTX_ARCH || top != all.top) BARRIER();
    NO_UNROLL
    for (int row = (THREAD >> bits) * ROWS; top + row < region.bottom;
         row += THREADS * ROWS >> bits)
      weigh_across(&frame, &patch, entry, across, top + row, between + row * pitch + column);
    BARRIER();

    NO_UNROLL
    for (int y = first_y; y < tile.bottom && x < tile.right;) {
      const int from = max((int)down.x, top);
      const int end = down.x + down.y;
      if (from >= region.bottom || end <= top) break;
      UNROLL
      for (int c = 0; c < SAMPLES; ++c) sums[c] = from == (int)down.x ? NO_SUM : sums[c];
      weigh_down(&frame, between + (from - top) * pitch + column,
                 (GLOBAL const Sum*)(entry_of(tables, tiling.y, y) + 1) + (from - down.x),
                 min(end, region.bottom) - from, sums);
      if (end > region.bottom) break;
      u32 samples[4];
      UNROLL
      for (int c = 0; c < SAMPLES; ++c) samples[c] = as_sample(sums[c], bits_float(down.z));
      fill_margin(&frame, arguments.parameters, x, y, samples);
      write_pixel(&frame, frame.uniforms, x, y, samples);
      y += THREADS >> bits;
      if (y < tile.bottom) down = *entry_of(tables, tiling.y, y);
    }
  }
}
