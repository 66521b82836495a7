// Takes a stencil's results from local memory through the steps after it. Spans are aligned in the
// first output, and the pixels at their ends go one to a thread.
#define RESULT_PIXEL (CHANNELS * RESULT_SIZE)

// Loads from `at` bytes into an aligned row. Unless that is `aligned` too, it reads a word more.
INLINE void load_local_bytes(u32* words, Local row, u32 at, int bytes, bool aligned) {
  if (aligned) {
    load_local(words, row + at, bytes, unit_of(bytes, 16));
    return;
  }
  u32 raw[SPAN_WORDS + 1];
  load_local(raw, row + at / 4 * 4, bytes + 4, 4);
  UNROLL
  for (int i = 0; i < bytes / 4; ++i) words[i] = shift_bytes(raw[i], raw[i + 1], at % 4);
}

// Copies a row's bytes from `at` up to `end`, which lie within one quad of `to`.
INLINE void copy_end(Local from, GLOBAL u8* to, int at, int end) {
  UNROLL
  for (int step = RESULT_ALIGNMENT == 16 ? 2 : 0; step < 7; ++step) {
    const int bytes = 1 << min(min(step, 6 - step), 2);
    if (at + bytes > end || (step < 2 && (((u32)(size_t)to + at) & bytes) == 0)) continue;
    u32 word;
    load_local_bytes(&word, from, at, 4, false);
    store_element(word, to + at,
                  FORMAT((bytes == 4   ? INT32
                          : bytes == 2 ? UINT16
                                       : UINT8),
                         1, DENSE, 0, 0, 4));
    at += bytes;
  }
}

// With no steps after it, a result is just rows of bytes. They go as aligned quads, and each end of
// each row has a thread. RESULT_ALIGNMENT is 16 if the tile's rows start with a quad.
INLINE void copy_rows(Tile tile, Plane plane, View view) {
  const int bytes = tile.width * RESULT_PIXEL;
  GLOBAL u8* corner = pixel_at(view, RESULT_FORMAT, tile.x, tile.y);
  const bool aligned = RESULT_ALIGNMENT == 16;
  const int quads = (TILE_ELEMENTS * RESULT_SIZE + 15) / 16;
  const Share share = fixed_share(min(quads, THREADS));
  NO_UNROLL
  for (int first = 0; first < quads; first += THREADS) {
    const int quad = first + share.column;
    GLOBAL u8* to = corner + (u32)share.row * view.row;
    NO_UNROLL
    for (int y = share.row; y < (quad < quads ? tile.height : 0);
         y += share.step, to += share.step * view.row) {
      const int at = 16 * quad + (aligned ? 0 : (0 - (u32)(size_t)to) & 15);
      if (at + 16 > bytes) continue;
      u32 words[4];
      load_local_bytes(words, element_at(plane, 1, 0, y), at, 16, aligned);
      store_words(words, to + at, 16, 16);
    }
  }
  if (aligned && bytes % 16 == 0) return;
  NO_UNROLL
  for (int slot = THREADS - 1 - THREAD; slot < 2 * tile.height; slot += THREADS) {
    GLOBAL u8* to = corner + (u32)(slot >> 1) * view.row;
    const int head = min((int)((0 - (u32)(size_t)to) & 15), bytes);
    const bool is_tail = (slot & 1) != 0;
    copy_end(element_at(plane, 1, 0, slot >> 1), to, is_tail ? bytes - ((bytes - head) & 15) : 0,
             is_tail ? bytes : head);
  }
}

INLINE void write_tile_span(const Frame* frame, Tile tile, Plane plane, int x, int y) {
  const int bytes = SPAN * RESULT_PIXEL;
  u32 packed[RESULTS][SPAN_WORDS];
  UNROLL
  for (int r = 0; r < RESULTS; ++r) {
    load_local_bytes(packed[r], element_at(plane, 1, 0, y + r * frame->tiling.tile_height),
                     x * RESULT_PIXEL, bytes, ALIGNED);
  }
  write_words(frame, tile.x + x, tile.y + y, packed);
}

INLINE void write_spans(const Frame* frame, Tile tile, Plane plane) {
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

// Result r lies r whole tiles down the plane. It waits for the work-group first.
INLINE void write_tile(const Frame* frame, Tile tile, Plane plane) {
  BARRIER();
#if PLAIN_RESULT
  UNROLL
  for (int r = 0; r < RESULTS; ++r) {
    const Plane own = {element_at(plane, 1, 0, r * frame->tiling.tile_height), plane.pitch};
    copy_rows(tile, own, frame->views[FIRST_OUTPUT + r]);
  }
#else
  write_spans(frame, tile, plane);
#endif
}

// Where the kernels that keep their results in registers put them: over the whole arena.
INLINE Plane result_plane(const Frame* frame, Local arena) {
  const Plane plane = {arena, ROUND_UP(frame->tiling.tile_width * RESULT_PIXEL, 16)};
  return plane;
}
