// Takes a stencil's results from local memory through the steps after it. Spans are aligned in the
// first output, and the pixels at their ends go one to a thread.
#define RESULT_PIXEL (CHANNELS * RESULT_SIZE)

INLINE void write_tile_span(const Frame* frame, Tile tile, Plane plane, int x, int y) {
  const int bytes = SPAN * RESULT_PIXEL;
  const int skipped = ALIGNED ? 0 : x * RESULT_PIXEL & 3;
  u32 packed[RESULTS][SPAN_WORDS];
  UNROLL
  for (int r = 0; r < RESULTS; ++r) {
    const Local from = element_at(plane, RESULT_PIXEL, x, y + r * frame->tiling.tile_height);
    if (ALIGNED) {
      load_local(packed[r], from, bytes, unit_of(bytes, ROW_ALIGNMENT));
      continue;
    }
    u32 raw[SPAN_WORDS + 1];
    load_local(raw, from - skipped, bytes + 4, 4);
    UNROLL
    for (int i = 0; i < bytes / 4; ++i) packed[r][i] = shift_bytes(raw[i], raw[i + 1], skipped);
  }
  write_words(frame, tile.x + x, tile.y + y, packed);
}

// Result r lies r whole tiles down the plane. It waits for the work-group first.
INLINE void write_tile(const Frame* frame, Tile tile, Plane plane) {
  BARRIER();
  EACH_CELL(span, y, tile.width / SPAN, tile.height) {
    const int x = span * SPAN + head_of(frame, tile.y + y);
    if (x + SPAN <= tile.width) write_tile_span(frame, tile, plane, x, y);
  }
  if (ALIGNED && tile.width % SPAN == 0) return;
  NO_UNROLL
  for (u32 slot = THREAD; slot < 2 * SPAN * tile.height; slot += THREADS) {
    const int y = slot / (2 * SPAN);
    const int x = end_pixel(frame, tile.y + y, tile.width, slot % (2 * SPAN));
    if (x < 0) continue;
    u32 samples[RESULT_SAMPLES];
    UNROLL
    for (int i = 0; i < RESULT_SAMPLES; ++i) {
      const int row = y + i / CHANNELS * frame->tiling.tile_height;
      samples[i] = load_local_element(
          element_at(plane, RESULT_SIZE, x * CHANNELS + i % CHANNELS, row), RESULT_SIZE);
    }
    write_pixel(frame, frame->uniforms, tile.x + x, tile.y + y, samples);
  }
}

// Where the kernels that keep their results in registers put them: over the whole arena.
INLINE Plane result_plane(const Frame* frame, Local arena) {
  const Plane plane = {arena, ROUND_UP(frame->tiling.tile_width * RESULT_PIXEL, 16)};
  return plane;
}
