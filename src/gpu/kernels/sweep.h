// Reading each pixel of an image once, in any order. The work-groups stride over its whole spans,
// SPANS to a thread at a time, and then over the pixels that are left at the end of each row.
// With MASKED, the second half of the samples says which of the first half count.

#ifndef ONE_ROW
#define ONE_ROW 0
#endif
// So many adjacent work-groups may read the same pixels.
#ifndef SLICES
#define SLICES 1
#endif
#define SWEEP_GROUP (GROUP_X / SLICES)
// A kernel with so few registers that it can fill a unit, or half of one beside the next launch.
#if defined(__CUDACC__) && (PTX_ARCH == 90 || PTX_ARCH == 100)
#define FULL_KERNEL extern "C" __global__ __launch_bounds__(THREADS, 2048 / THREADS)
#else
#define FULL_KERNEL KERNEL
#endif

// ARENA_WORDS of local memory, and a spare quad after them.
#if HAS_LARGE_ARENA
#define DECLARE_ARENA LARGE_ARENA(arena)
#else
#define DECLARE_ARENA LOCAL Quad arena[ARENA_WORDS / 4 + 1]
#endif

#define CHANNELS (MASKED ? SAMPLES / 2 : SAMPLES)

INLINE bool is_kept(const u32* samples, int c) { return !MASKED || samples[CHANNELS + c] != 0; }

STRUCT(Spans) {
  u32 words[SPANS][OPERANDS][SPAN_WORDS];
  int positions[SPANS];  // in raster order; past the end, the complement of the last
};

INLINE u32 span_count(const Frame* frame) {
  return (u32)frame->tiling.width / SPAN * (ONE_ROW ? 1 : frame->tiling.height);
}

#define FOR_EACH_SPANS(at, groups)                                              \
  for (u32 at = SWEEP_GROUP * SPANS * THREADS + THREAD; at < span_count(frame); \
       at += groups * SPANS * THREADS)

// With ONE_ROW, that is all that each image has.
INLINE int row_of_span(const Frame* frame, u32 index) { return ONE_ROW ? 0 : row_of(frame, index); }

// `at` is a span. Those past the end load the last one again, so that no branch parts the loads.
INLINE void load_spans(const Frame* frame, u32 at, Spans* spans) {
  UNROLL
  for (int s = 0; s < SPANS; ++s) {
    const u32 index = min(at + s * THREADS, span_count(frame) - 1);
    const int y = row_of_span(frame, index);
    const int x = (index - y * frame->tiling.columns) * SPAN;
    u32(*words)[SPAN_WORDS] = spans->words[s];
    const int position = y * frame->tiling.width + x;
    spans->positions[s] = at + s * THREADS < span_count(frame) ? position : ~position;
    EACH_SOURCE(LOAD_SPAN)
  }
}

// Asks for what load_spans() will load.
INLINE void fetch_spans(const Frame* frame, u32 at) {
  UNROLL
  for (int s = 0; s < SPANS; ++s) {
    const u32 index = at + s * THREADS;
    const int y = row_of_span(frame, index);
    const int x = (index - y * frame->tiling.columns) * SPAN;
    if (index >= span_count(frame)) continue;
    EACH_SOURCE(FETCH_SPAN)
  }
}

// For a call before begin_kernel().
INLINE void fetch_first_spans(const Frame* frame) {
  if (IN_FIRST_WAVE(EACH_SOURCE)) fetch_spans(frame, SWEEP_GROUP * SPANS * THREADS + THREAD);
}

INLINE void run_span(const Frame* frame, u32 words[][SPAN_WORDS], u32 samples[][SAMPLES]) {
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    u32 pixels[OPERANDS][4];
    EACH_SOURCE(GET_SPAN_PIXEL)
    before(pixels, frame->uniforms, samples[k]);
  }
}

#define FOR_EACH_LEFTOVER(at, groups)           \
  for (u32 at = SWEEP_GROUP * THREADS + THREAD; \
       at < (u32)(frame->tiling.width % SPAN) * frame->tiling.height; at += groups * THREADS)

// Returns the pixel's position.
INLINE int read_leftover(const Frame* frame, u32 at, u32* samples) {
  const u32 left = frame->tiling.width % SPAN;
  const int x = frame->tiling.width - left + at % left;
  const int y = at / left;
  read_source(frame, x, y, samples);
  return y * frame->tiling.width + x;
}
