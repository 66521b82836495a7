// The channels of the fused sources at the SPAN positions from (x, y).
INLINE void read_source_span(const Frame* frame, int x, int y, u32 samples[][SAMPLES]) {
  u32 words[OPERANDS][SPAN_WORDS];
  EACH_SOURCE(LOAD_SPAN)
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    u32 pixels[OPERANDS][4];
    EACH_SOURCE(GET_SPAN_PIXEL)
    before(pixels, frame->uniforms, samples[k]);
  }
}

// The same as packed pixels of `format`. If PLAIN, they lie so in memory.
INLINE void read_source_words(const Frame* frame, int x, int y, int format, u32* packed) {
#if PLAIN
  u32(*words)[SPAN_WORDS] = (u32(*)[SPAN_WORDS])packed;
  EACH_SOURCE(LOAD_SPAN)
#else
  u32 samples[SPAN][SAMPLES];
  read_source_span(frame, x, y, samples);
  UNROLL
  for (int k = 0; k < SPAN; ++k) put_pixel(packed, k, samples[k], format);
#endif
}
