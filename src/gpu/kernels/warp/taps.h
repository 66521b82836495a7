// Where a warp's result pixels lie in the source, and how TAPS x TAPS pixels there are blended.

// In the order of warping::Positions.
#define AFFINE 0
#define PERSPECTIVE 1
#define MAPS 2

// Where each image's matrix is.
#define IN_PARAMETERS 0
#define IN_TABLES 1  // after the descriptors, at the quad that the first parameter gives
#define IN_OPERAND 2

// Whether positions are found while the kernel before this one ends, and begin_kernel() follows.
#define BEGINS_LATE (MATRIX != IN_OPERAND && (STAGED || TINY))

// Taps to the left of a position's floor.
#define TAPS_BEFORE (TAPS == 4 ? 1 : 0)

// Adding this to a number below 2^22 leaves a whole number in the low bits of the sum.
#define ROUNDER 12582912.0f
#define ROUNDER_BITS 0x4b400000u

// What a kernel's parameters say.
STRUCT(Warp) {
  float matrix[9];
  u32 value[4];
  int border;
};

// Of the result. It is COLUMNS * LANES pixels wide, unless the row ends first.
STRUCT(Tile) {
  int left;
  int top;
  int bottom;
};

// A position as a pixel, plus ROUNDER_BITS, and a fraction.
STRUCT(Spot) {
  u32 x;
  u32 y;
  float across;
  float down;
  float biased_across;  // plus 256
};

INLINE float with_rounder(float position) {
  if (TAPS == 1) return position + ROUNDER;
#if PTX_ARCH
  asm("add.rm.f32 %0, %0, %1;" : "+f"(position) : "f"(ROUNDER));
  return position;
#else
  return floor(position) + ROUNDER;
#endif
}

INLINE Spot spot_at(float x, float y) {
  const float column = with_rounder(x);
  const float row = with_rounder(y);
  const Spot spot = {float_bits(column), float_bits(row), x - (column - ROUNDER),
                     y - (row - ROUNDER), x - (column - (ROUNDER + 256.0f))};
  return spot;
}

// For any position. NaN goes far to the left or above.
INLINE Spot bounded_spot_at(float x, float y) {
  return spot_at(fmin(x >= -FAR_POSITION ? x : -FAR_POSITION, FAR_POSITION),
                 fmin(y >= -FAR_POSITION ? y : -FAR_POSITION, FAR_POSITION));
}

// The bits of the matrix times (0, y, 1), which a row's pixels share.
INLINE Quad start_of_row(const Warp* warp, float y) {
  const float* m = warp->matrix;
  return make_quad(float_bits(project_start(y, m[1], m[2])),
                   float_bits(project_start(y, m[4], m[5])),
                   float_bits(project_start(y, m[7], m[8])), 0);
}

INLINE float divisor_at(const Warp* warp, float x, Quad start) {
  return fma(x, warp->matrix[6], bits_float(start.z));
}

// With `tame`, nothing in the division can overflow or underflow, so both quotients share the steps
// that NVIDIA's own division takes, without its checks.
INLINE void find_position(const Warp* warp, float x, Quad start, bool tame, float* position) {
  position[0] = fma(x, warp->matrix[0], bits_float(start.x));
  position[1] = fma(x, warp->matrix[3], bits_float(start.y));
  if (POSITIONS != PERSPECTIVE) return;
  const float divisor = divisor_at(warp, x, start);
#if PTX_ARCH
  if (tame) {
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(divisor));
    inverse = fma(inverse, fma(-divisor, inverse, 1.0f), inverse);
    UNROLL
    for (int i = 0; i < 2; ++i) {
      const float guess = multiply32(position[i], inverse);
      position[i] = fma(fma(-divisor, guess, position[i]), inverse, guess);
    }
    return;
  }
#endif
  position[0] /= divisor;
  position[1] /= divisor;
}

// A tap is an element as float32 bits, or its own bits if it is the only one. Packed integers go
// into the low bits of 2^23, which takes no conversion, and blend_row() takes that bias away.
#define BIASED (SAMPLE_TYPE < FLOAT16 && SAMPLES > 1)
#define BIAS_BITS (SAMPLE_TYPE == INT16 ? 0x4b008000u : 0x4b000000u)

INLINE u32 to_tap(u32 bits) {
  if (TAPS == 1) return bits;
  return BIASED ? bits ^ BIAS_BITS : float_bits(to_float(bits, SAMPLE_TYPE));
}

// The tap of element `index` of packed words.
INLINE u32 get_tap(const u32* words, int index) {
  if (TAPS > 1 && BIASED && SAMPLE_TYPE == UINT8)
    return pick_bytes(words[index / 4], BIAS_BITS, 0x7440 + index % 4);
  if (TAPS > 1 && BIASED && SAMPLE_TYPE == UINT16)
    return pick_bytes(words[index / 2], BIAS_BITS, index % 2 == 0 ? 0x7410 : 0x7432);
  return to_tap(get_element(words, index, size_of(SAMPLE_TYPE)));
}

STRUCT(Blend) {
  float first[SAMPLES];
  float sum[SAMPLES];
};

// Adds channel `c` of row `row`, in the order of tap_offset(). All its lines share one `bias`.
INLINE void add_line(Blend* blend, Spot spot, int row, int c, float line, float bias) {
  if (row == 0) blend->first[c] = line;
  blend->sum[c] =
      row != 0 ? add_tap(blend->sum[c], tap_weight(spot.down, row, TAPS), line, blend->first[c])
      : bias == 0.0f ? line
                     : line - bias;
}

// The taps go from left to right.
INLINE void blend_row(Blend* blend, Spot spot, int row, u32 taps[TAPS][SAMPLES]) {
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) {
    const float first = bits_float(taps[TAPS_BEFORE][c]);
    float line = TAPS > 1 && BIASED ? first - bits_float(BIAS_BITS) : first;
    UNROLL
    for (int i = 1; i < TAPS; ++i) {
      line = add_tap(line, weight_across(spot.across, i, TAPS, SAMPLE_TYPE == UINT8),
                     bits_float(taps[TAPS_BEFORE + tap_offset(i)][c]), first);
    }
    add_line(blend, spot, row, c, line, 0.0f);
  }
}

// `sum` plus two unsigned bytes, the low or the `high` ones, times the halves of `weights`, which
// are signed if cubic.
INLINE u32 dot_taps(u32 bytes, bool high, u32 weights, u32 sum) {
#if PTX_ARCH >= 61
#define DOT_TAPS(form) \
  asm("dp2a." form ".u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(bytes))
  if (TAPS == 4 && high) DOT_TAPS("hi.s32");
  if (TAPS == 4 && !high) DOT_TAPS("lo.s32");
  if (TAPS != 4 && high) DOT_TAPS("hi.u32");
  if (TAPS != 4 && !high) DOT_TAPS("lo.u32");
  return sum;
#else
  const int type = TAPS == 4 ? INT16 : UINT16;
  const u32 pair = high ? bytes >> 16 : bytes;
  return sum + (pair & 255) * to_int(weights & 0xffff, type) +
         (pair >> 8 & 255) * to_int(weights >> 16, type);
#endif
}

// From this column on, a position is a multiple of 2^-15, and so a linear blend of bytes is exact.
#define COARSE_COLUMN 256
#define HAS_DOTS (SAMPLE_TYPE == UINT8 && TAPS > 1)

// The bits of blend_row(), from integer products that add up in the low bits of a float.
INLINE void blend_bytes(Blend* blend, Spot spot, int row, const u32* words, int stride) {
  // The bits of 257 also complete the linear weights, so one register serves both.
  const float bias = TAPS == 2 ? 257.0f : 640.0f;
  u32 weights[2];
  if (TAPS == 2) {
    weights[0] = float_bits(spot.biased_across) * 0xffff + float_bits(bias);
  } else {
    u32 whole[4];
    UNROLL
    for (int i = 1; i < 4; ++i) whole[i] = float_bits(tap_weight(spot.across, i, TAPS) + 768.0f);
    weights[0] = pick_bytes(whole[2], 0x4000 - whole[1] - whole[2] - whole[3], 0x5410);
    weights[1] = pick_bytes(whole[1], whole[3], 0x5410);
  }
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) {
    u32 sum = float_bits(bias);
    UNROLL
    for (int pair = 0; pair < TAPS / 2; ++pair) {
      // Two channels share one word of their pairs of taps.
      const int start = 2 * pair * stride;
      const u32* from = words + start / 4;
      const int first = start % 4 + (c & 2);
      const u32 picks = (first | (first + stride) << 4) * 0x101 + ((c | 1) < SAMPLES ? 0x1100 : 0);
      const u32 next = start % 4 + 2 * stride > 4 ? from[1] : 0;
      sum = dot_taps(pick_bytes(from[0], next, picks), c % 2 != 0, weights[pair], sum);
    }
    add_line(blend, spot, row, c, bits_float(sum), bias);
  }
}

// A row of taps in packed words, `stride` elements apart. `coarse` says that the spot is at or past
// COARSE_COLUMN.
INLINE void blend_words(Blend* blend, Spot spot, int row, const u32* words, int stride,
                        bool coarse) {
  if (HAS_DOTS && (TAPS == 4 || coarse)) {
    blend_bytes(blend, spot, row, words, stride);
    return;
  }
  u32 taps[TAPS][SAMPLES];
  UNROLL
  for (int i = 0; i < TAPS * SAMPLES; ++i)
    taps[i / SAMPLES][i % SAMPLES] = get_tap(words, i / SAMPLES * stride + i % SAMPLES);
  blend_row(blend, spot, row, taps);
}

// Results are float32 bits until they are stored, unless they are copies of one tap.
INLINE void finish_blend(const Blend* blend, u32* results) {
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) results[c] = float_bits(blend->sum[c]);
}

INLINE u32 to_sample(u32 result) {
  return TAPS == 1 ? result : from_float(bits_float(result), SAMPLE_TYPE);
}
