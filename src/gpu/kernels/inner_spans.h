// Fills a result whose rows have a regular inner part and irregular ends. The inner part goes in
// spans that are aligned in the result; the rest goes to the first work-groups, a pixel per thread.
//
// The tiling has the result's size, the source's in x.source and y.source, and the inner part in
// x.first and x.count. The file before this one defines
//   make_span(frame, parameters, x, y), which stores it, and
//   make_pixel(frame, parameters, x, y, pixel).
// With FILLS_BY_VECTORS it also has fill_vectors(), which may do a span's share of the row instead.

// Where the spans of row `y` start.
INLINE int first_span_of(const Frame* frame, int y) {
  const int bytes = pixel_size(OUTPUT_FORMAT_0);
  const int even = unit_of(bytes, 16);
  const u32 missing = 0 - (u32)(size_t)pixel_at(frame->views[FIRST_OUTPUT], OUTPUT_FORMAT_0, 0, y);
  const u32 aligned = ALIGNED ? 0 : missing / even * (bytes == even ? 1 : 11);  // 3 * 11 % 16 = 1
  return frame->tiling.x.first + (int)((aligned - frame->tiling.x.first) % SPAN);
}

INLINE void fill_ends(const Frame* frame, const int* parameters, u32 index) {
  const Axis inner = frame->tiling.x;
  const u32 slots = frame->tiling.width - inner.count + 2 * SPAN;
  const int y = index / slots;
  if (y >= frame->tiling.height) return;
  const int first = first_span_of(frame, y);
  const int end = first + max(inner.first + inner.count - first, 0) / SPAN * SPAN;
  const int slot = index % slots;
  const int x = slot < first ? slot : slot - first + end;
  if (x >= frame->tiling.width) return;
  u32 pixel[4];
  make_pixel(frame, parameters, x, y, pixel);
  write_pixel(frame, frame->uniforms, x, y, pixel);
}

// Near enough to what span `index` reads.
INLINE void fetch_span(const Frame* frame, u32 index) {
  const int y = row_of(frame, index);
  const int x = (index - y * frame->tiling.columns) * SPAN;
  if (y >= frame->tiling.y.source || x >= frame->tiling.x.source) return;
  EACH_SOURCE(FETCH_SPAN)
}

INLINE void fill_span(const Frame* frame, const int* parameters, u32 index) {
  // Threads with longer spans keep enough loads in flight.
  if (0 EACH_SOURCE(ADD_SPAN_BYTES) <= 32)
    fetch_span(frame, index + WAVE_GROUPS(EACH_SOURCE) * THREADS);
  const int y = row_of(frame, index);
  const int first = first_span_of(frame, y);
  const int x = (index - y * frame->tiling.columns) * SPAN + first;
  if (y >= frame->tiling.height || x + SPAN > frame->tiling.x.first + frame->tiling.x.count) return;
#ifdef FILLS_BY_VECTORS
  if (fill_vectors(frame, parameters, first, x, y)) return;
#endif
  make_span(frame, parameters, x, y);
}

KERNEL void ENTRY(KERNEL_PARAMETERS) {
  OPEN_FRAME_EARLY
  if (IN_FIRST_WAVE(EACH_SOURCE)) fetch_span(&frame, GROUP_X * THREADS + THREAD);
  begin_kernel();
  COPY_PARAMETERS
  if (GROUP_X < frame.tiling.edge_groups) {
    fill_ends(&frame, parameters, (u32)GROUP_X * THREADS + THREAD);
  } else {
    fill_span(&frame, parameters, (u32)(GROUP_X - frame.tiling.edge_groups) * THREADS + THREAD);
  }
}
