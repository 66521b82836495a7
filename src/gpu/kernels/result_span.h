// For the patterns that steps fuse after. Each position has RESULTS results, of RESULT_CHANNELS
// elements of RESULT_TYPE. write_pixel() takes those of one position.
#define RESULT_SAMPLES (RESULTS * RESULT_CHANNELS)
#define RESULT_FORMAT FORMAT(RESULT_TYPE, RESULT_CHANNELS, DENSE, 0, 0, 1)

// Runs `after` at the SPAN positions from (x, y), which must all lie in the image, and stores them.
INLINE void write_span(const Frame* frame, int x, int y, u32 samples[][RESULT_SAMPLES]) {
  u32 words[OPERANDS][SPAN_WORDS];
  EACH_INPUT(LOAD_SPAN)
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    u32 pixels[OPERANDS][4];
    EACH_INPUT(GET_SPAN_PIXEL)
    after(pixels, frame->uniforms, 0, samples[k]);
    EACH_OUTPUT(PUT_SPAN_PIXEL)
  }
  const int count = SPAN;
  EACH_OUTPUT(STORE_SPAN)
}

// The same from each result's packed pixels.
INLINE void write_words(const Frame* frame, int x, int y, u32 packed[][SPAN_WORDS]) {
#if PLAIN_RESULT
#define STORE_PACKED(i, buffer, format) \
  store_span(packed[i - FIRST_OUTPUT], frame->views[i], format, x, y, SPAN);
  EACH_OUTPUT(STORE_PACKED)
#else
  u32 samples[SPAN][RESULT_SAMPLES];
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    UNROLL
    for (int r = 0; r < RESULTS; ++r) {
      get_pixel(samples[k] + r * RESULT_CHANNELS, packed[r], k, RESULT_FORMAT);
    }
  }
  write_span(frame, x, y, samples);
#endif
}
