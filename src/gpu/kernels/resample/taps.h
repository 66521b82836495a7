// The tables and the arithmetic of one or two taps along each axis.

#define BYTES (SAMPLE_TYPE == UINT8)

#ifndef BOXES
INLINE Taps taps_of(GLOBAL const Quad* tables, Axis axis, int index, bool across) {
  const Pair words = ((GLOBAL const Pair*)(tables + (u32)axis.table))[(u32)index];
  const Taps taps = {(int)words.x, words.y};
  return taps;
}

INLINE int source_row(Axis axis, int index) { return max(min(index, axis.source - 1), 0); }
#endif

INLINE float blend_floats(float a, float b, Taps taps) {
  const float fraction = bits_float(taps.weights);
  return multiply32(a, 1.0f - fraction) + multiply32(b, fraction);
}

// In fixed point, OpenCV drops low bits at each step of these two. If `paired`, both taps are
// the low bytes of `left`.
INLINE u32 blend_across(u32 left, u32 right, bool paired, Taps taps) {
  if (paired) return dot_pair(left, taps.weights) >> 4;
  if (BYTES) return (left * (taps.weights & 0xffff) + right * (taps.weights >> 16)) >> 4;
  return float_bits(blend_floats(to_float(left, SAMPLE_TYPE), to_float(right, SAMPLE_TYPE), taps));
}

INLINE u32 blend_down(u32 upper, u32 lower, Taps taps) {
  const u32 first = taps.weights & 0xffff;
  const u32 second = taps.weights >> 16;
  if (SAMPLING == LINEAR_FIXED)
    return (((upper * first + (2 << 16)) & 0xffff0000) + lower * second) >> 18;
  if (SAMPLING == LINEAR_EXACT) return (upper * first + (1 << 15) + lower * second) >> 16;
  return from_float(blend_floats(bits_float(upper), bits_float(lower), taps), SAMPLE_TYPE);
}
