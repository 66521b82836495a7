// The map pattern. A thread takes one whole span. The pixels at each end of a row that fill no span
// go to the first work-groups, one per thread.

// Rotates each periodic uniform so that its first value belongs to position `x`.
#define TURN_UNIFORM(first, period)                                     \
  UNROLL                                                                \
  for (int by = 1; by < period; ++by) {                                 \
    UNROLL                                                              \
    for (int i = 0; i < period; ++i) {                                  \
      if ((u32)x % period == by) {                                      \
        turned[first + i] = frame->uniforms[first + (i + by) % period]; \
      }                                                                 \
    }                                                                   \
  }

INLINE void turn_uniforms(const Frame* frame, int x, u32* turned) {
  UNROLL
  for (int i = 0; i < UNIFORMS; ++i) turned[i] = frame->uniforms[i];
  EACH_PERIODIC(TURN_UNIFORM)
}

INLINE void map_edges(const Frame* frame, int group) {
  const int y = group * (THREADS / (2 * SPAN)) + THREAD / (2 * SPAN);
  if (y >= frame->tiling.height) return;
  const int x = end_pixel(frame, y, frame->tiling.width, THREAD % (2 * SPAN));
  if (x < 0) return;
  u32 turned[UNIFORMS];
  turn_uniforms(frame, x, turned);
  write_pixel(frame, turned, x, y, 0);
}

// Where one row serves all, every thread would ask for the same few lines of the cache.
#define FETCH_OWN_ROW(i, buffer, format)    \
  if (frame->views[i].row != 0 || y == 0) { \
    FETCH_SPAN(i, buffer, format)           \
  }
#define FETCH_OWN_LATER_ROW(i, buffer, format) \
  if (frame->views[i].row != 0 || y == 0) {    \
    FETCH_LATER_SPAN(i, buffer, format)        \
  }

INLINE void fetch_span(const Frame* frame, u32 index) {
  const int y = row_of(frame, index);
  const int x = (index - y * frame->tiling.columns) * SPAN;
  if (y >= frame->tiling.height || x >= frame->tiling.width) return;
  EACH_INPUT(FETCH_OWN_ROW)
}

// Spans are aligned in the first output alone. In the others, store_span() may take a store for
// each few bytes, so threads that happen to run together pass bytes on and store whole vectors.
INLINE void store_other_span(const u32* words, View view, int format, int x, int y) {
#ifdef __CUDACC__
  const int bytes = SPAN * pixel_size(format);
  const int unit = unit_of(bytes, 16);
  if (stepping_of(format) == DENSE && alignment_of(format) < 4 && bytes <= 16) {
    u8* to = pixel_at(view, format, x, y);
    const u32 head = (0 - (u32)(size_t)to) & (unit - 1);
    const u32 together = __activemask();
    const int lane = THREAD % 32;
    const bool is_adjacent = __shfl_down_sync(together, (i64)to, 1) == (i64)to + bytes;
    const u32 followed = __ballot_sync(together, is_adjacent) & together >> 1;
    u32 run[8];
    UNROLL
    for (int i = 0; i < bytes / 4; ++i) run[i] = words[i];
    UNROLL
    for (int i = 0; i < unit / 4; ++i) run[bytes / 4 + i] = __shfl_down_sync(together, words[i], 1);
    UNROLL
    for (int by = 2; by > 0; --by) {
      UNROLL
      for (int i = 0; i + by < (bytes + unit) / 4; ++i)
        run[i] = head & 4 * by ? run[i + by] : run[i];
    }
    UNROLL
    for (int i = 0; i < bytes / 4; ++i) run[i] = shift_bytes(run[i], run[i + 1], head & 3);
    if (followed >> lane & 1) store_words(run, to + head, bytes, unit);
    if ((followed & followed << 1) >> lane & 1) return;
  }
#endif
  store_span(words, view, format, x, y, SPAN);
}

#define STORE_MAPPED(i, buffer, format)                        \
  if (i == FIRST_OUTPUT) {                                     \
    store_span(words[i], frame->views[i], format, x, y, SPAN); \
  } else {                                                     \
    store_other_span(words[i], frame->views[i], format, x, y); \
  }

INLINE void map_span(const Frame* frame, int index) {
  const int y = row_of(frame, index);
  const int x = (index - y * frame->tiling.columns) * SPAN + head_of(frame, y);
  if (y >= frame->tiling.height || x + SPAN > frame->tiling.width) return;
  u32 words[OPERANDS][SPAN_WORDS];
  EACH_INPUT(LOAD_SPAN)
  const int later_y = row_of(frame, WAVE_GROUPS(EACH_INPUT) * THREADS);
  const int later_x = later_y == 0 ? WAVE_GROUPS(EACH_INPUT) * THREADS * SPAN : 0;
  if (y < frame->tiling.height - later_y && x < frame->tiling.width - later_x) {
    EACH_INPUT(FETCH_OWN_LATER_ROW)
  }
  u32 turned[UNIFORMS];
  turn_uniforms(frame, x, turned);
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    u32 pixels[OPERANDS][4];
    EACH_INPUT(GET_SPAN_PIXEL)
    after(pixels, turned, k, 0);
    EACH_OUTPUT(PUT_SPAN_PIXEL)
  }
  EACH_OUTPUT(STORE_MAPPED)
}

KERNEL void map(KERNEL_PARAMETERS) {
  OPEN_FRAME_EARLY
  if (IN_FIRST_WAVE(EACH_INPUT)) fetch_span(&frame, GROUP_X * THREADS + THREAD);
  OPEN_FIXED_TABLES
  begin_kernel();
  if (GROUP_X < frame.tiling.edge_groups) {
    map_edges(&frame, GROUP_X);
  } else {
    map_span(&frame, (GROUP_X - frame.tiling.edge_groups) * THREADS + THREAD);
  }
}
