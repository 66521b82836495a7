// Reading each pixel of an image once, in any order. The work-groups stride over its whole spans,
// SPANS to a thread at a time, and then over the pixels that are left at the end of each row.
// With MASKED, the second half of the samples says which of the first half count.

#define CHANNELS (MASKED ? SAMPLES / 2 : SAMPLES)

INLINE bool is_kept(const u32* samples, int c) { return !MASKED || samples[CHANNELS + c] != 0; }

STRUCT(Spans) {
  u32 words[SPANS][OPERANDS][SPAN_WORDS];
  int positions[SPANS];  // in raster order; -1 past the end
};

INLINE u32 span_count(const Frame* frame) {
  return (u32)(frame->tiling.width / SPAN) * frame->tiling.height;
}

#define FOR_EACH_SPANS(at, groups)                                          \
  for (u32 at = GROUP_X * SPANS * THREADS + THREAD; at < span_count(frame); \
       at += groups * SPANS * THREADS)

INLINE void load_spans(const Frame* frame, u32 at, Spans* spans) {
  UNROLL
  for (int s = 0; s < SPANS; ++s) {
    const u32 index = at + s * THREADS;
    const int y = row_of(frame, index);
    const int x = (index - y * frame->tiling.columns) * SPAN;
    u32(*words)[SPAN_WORDS] = spans->words[s];
    spans->positions[s] = -1;
    if (index >= span_count(frame)) continue;
    spans->positions[s] = y * frame->tiling.width + x;
    EACH_SOURCE(LOAD_SPAN)
  }
}

INLINE void run_span(const Frame* frame, u32 words[][SPAN_WORDS], u32 samples[][SAMPLES]) {
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    u32 pixels[OPERANDS][4];
    EACH_SOURCE(GET_SPAN_PIXEL)
    before(pixels, frame->uniforms, samples[k]);
  }
}

#define FOR_EACH_LEFTOVER(at, groups)       \
  for (u32 at = GROUP_X * THREADS + THREAD; \
       at < (u32)(frame->tiling.width % SPAN) * frame->tiling.height; at += groups * THREADS)

// Returns the pixel's position.
INLINE int read_leftover(const Frame* frame, u32 at, u32* samples) {
  const u32 left = frame->tiling.width % SPAN;
  const int x = frame->tiling.width - left + at % left;
  const int y = at / left;
  read_source(frame, x, y, samples);
  return y * frame->tiling.width + x;
}
