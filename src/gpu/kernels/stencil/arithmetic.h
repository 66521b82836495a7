// A stencil's arithmetic. A register holds one element or, IN_PAIRS, two of 16 bits. All the
// arguments that name a kind or a type are constants.

// The lesser or the greater, by `kind`, of elements of `type`.
INLINE u32 extreme_of(u32 a, u32 b, int kind, int arithmetic, int type) {
  if (arithmetic != IN_PAIRS) return kind == MINIMUM ? min((int)a, (int)b) : max((int)a, (int)b);
#if PTX_ARCH >= 90
  if (kind == MINIMUM && type == INT16) asm("min.s16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  if (kind == MINIMUM && type != INT16) asm("min.u16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  if (kind == MAXIMUM && type == INT16) asm("max.s16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  if (kind == MAXIMUM && type != INT16) asm("max.u16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
#else
    // The high halves decide between whole words.
#define EXTREME(T, x, y) (u32)(kind == MINIMUM ? min((T)(x), (T)(y)) : max((T)(x), (T)(y)))
  const u32 high = type == INT16 ? EXTREME(int, a, b) : EXTREME(u32, a, b);
  const u32 low = type == INT16 ? EXTREME(int, a << 16, b << 16) : EXTREME(u32, a << 16, b << 16);
  return (high & 0xffff0000) | low >> 16;
#endif
}

// `kind` is MINIMUM, MAXIMUM or SUM.
INLINE u32 combine(u32 a, u32 b, int kind, int arithmetic, int type) {
  if (kind != SUM) return extreme_of(a, b, kind, arithmetic, type);
  return arithmetic == IN_FLOATS ? float_bits(bits_float(a) + bits_float(b)) : a + b;
}

// Pairs need no care: what the low half borrows from the high one, finish_pair() gives back.
INLINE u32 add_product(u32 sum, u32 value, u32 weight, int arithmetic) {
  if (arithmetic != IN_FLOATS) return sum + value * weight;
  return float_bits(fma(bits_float(value), bits_float(weight), bits_float(sum)));
}

// If weights are LIFTED, unsigned elements are not converted: as floats, their bits are subnormal,
// and 2^149 times too small. The first weights are 2^100 times too large, and the rest is made up
// by the second of a separable filter, or else by this. Each product and sum rounds as it would.
INLINE u32 lift(u32 sum) { return float_bits(multiply32(bits_float(sum), 0x1p49f)); }

// IN_HALVES, a sum down has 48 bits, and its result is the top 16, rounded. The `low` 32 are a sum
// that wraps. A float sum runs beside it on another unit. Even over 255 taps, which are symmetric,
// it is `near` enough to tell the rest: within 2^31.
INLINE u32 join_halves(float near, u32 low) {
  // Adding 1.5 * 2^55 leaves the nearest multiple of 2^32 in the low bits.
  return float_bits(near - (float)(int)low + 0x1.8p55f) & 0xffff;
}

// One element's bits as a register.
INLINE u32 widen(u32 bits, int arithmetic, int type) {
  return arithmetic == IN_FLOATS ? float_bits(to_float(bits, type)) : to_int(bits, type);
}

// What a sum stands for before it is rounded, unless its finish is FIXED.
INLINE float real_of(u32 sum, const int* filter, int finish, int arithmetic, bool is_signed) {
  const float real = arithmetic == IN_FLOATS ? bits_float(sum)
                     : is_signed             ? (float)(int)sum
                                             : (float)sum;
  if (finish == AS_IT_IS) return real;
  return fma(real, bits_float(filter[FINISH_AT]), bits_float(filter[FINISH_AT + 1]));
}

// The element of `type` that a sum stands for. A FIXED one is left in the top bytes of the word.
INLINE u32 finish_sum(u32 sum, const int* filter, int finish, int arithmetic, bool is_signed,
                      int type) {
  const bool floats = arithmetic == IN_FLOATS;
  const u32 first = filter[FINISH_AT];
  const u32 second = filter[FINISH_AT + 1];
  if (finish >= FIXED) return (floats ? (u32)bits_float(sum) : sum) * first + first * second;
  if (finish == AS_IT_IS && !floats) return from_int(sum, type);
  return from_float(real_of(sum, filter, finish, arithmetic, is_signed), type);
}

// Four integers as a word of UINT8, saturated.
INLINE u32 pack_bytes(const u32* four) {
  u32 word = 0;
#if PTX_ARCH >= 75
  // One instruction packs two, and even rounds them if they were floats.
  UNROLL
  for (int i = 2; i >= 0; i -= 2)
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;" : "+r"(word) : "r"(four[i + 1]), "r"(four[i]));
#else
  UNROLL
  for (int i = 0; i < 4; ++i) word |= from_int(four[i], UINT8) << 8 * i;
#endif
  return word;
}

// What four sums stand for, as a word of UINT8.
INLINE u32 finish_bytes(const u32* sums, const int* filter, int finish, int arithmetic,
                        bool is_signed) {
  u32 four[4];
  UNROLL
  for (int i = 0; i < 4; ++i)
    four[i] = finish_sum(sums[i], filter, finish, arithmetic, is_signed, INT32);
  if (finish < FIXED) return pack_bytes(four);
  return pick_bytes(pick_bytes(four[0], four[1], 0x73), pick_bytes(four[2], four[3], 0x73), 0x5410);
}

// Two signed sums, each in its own half.
INLINE u32 finish_pair(u32 sums) { return (sums + 0x8000) ^ 0x8000; }

// Takes value number `position` of a stream into the `block` adjacent windows of `length` values
// that start with the stream, where 1 <= block <= length. The windows share their middle, and the
// rest is two scans, so a long window costs little more than a short one. Result i is
// results[i * stride].
INLINE void slide(u32* results, int stride, u32* tail, int block, int length, int position,
                  u32 value, int kind, int arithmetic, int type) {
  if (position < 0 || position >= length + block - 1) return;
  if (kind == SUM && arithmetic != IN_FLOATS) {
    // An exact sum runs on, with any `block`. Until its turn, a result holds the value that leaves.
    u32* result = results + max(position - length + 1, 0) * stride;
    *result = position == 0       ? value
              : position < length ? *result + value
                                  : result[-stride] + value - *result;
    if (position + 1 < block) results[(position + 1) * stride] = value;
    return;
  }
  if (position >= length) {
    u32* result = results + (position - length + 1) * stride;
    *tail = position == length ? value : combine(*tail, value, kind, arithmetic, type);
    *result = combine(*result, *tail, kind, arithmetic, type);
    return;
  }
  u32* result = results + min(position, block - 1) * stride;
  // The compiler merges two steps into one instruction only if they are adjacent, so every other
  // value waits for the next.
  const bool second = (position - block) % 2 != 0;
  if (position < block) {
    *result = value;
  } else if (!second && position < length - 1) {
    *tail = value;
  } else {
    if (second) *result = combine(*result, *tail, kind, arithmetic, type);
    *result = combine(*result, value, kind, arithmetic, type);
  }
  UNROLL
  for (int i = 14; i >= 0; --i) {
    if (position == length - 1 && i < block - 1) {
      results[i * stride] =
          combine(results[i * stride], results[(i + 1) * stride], kind, arithmetic, type);
    }
  }
}
