// Instructions that NVIDIA's GPUs have, each with a portable twin that gives the same bits.

// Products that no compiler may fuse with a following sum.
INLINE float multiply32(float a, float b) {
#if PTX_ARCH
  asm("mul.rn.f32 %0, %1, %2;" : "=f"(a) : "f"(a), "f"(b));
  return a;
#else
  return a * b;
#endif
}

#if HAS_FLOAT64
INLINE double multiply64(double a, double b) {
#if PTX_ARCH
  asm("mul.rn.f64 %0, %1, %2;" : "=d"(a) : "d"(a), "d"(b));
  return a;
#else
  return a * b;
#endif
}
#endif

#ifdef __CUDA_ARCH__
#define global_pointer(address) ((u8*)__cvta_global_to_generic(address))
#else
#define global_pointer(address) ((GLOBAL u8*)(address))
#endif

// `start + index * size` in one instruction. Left alone, the compiler redoes a row's 64-bit sum for
// each of its pixels.
INLINE GLOBAL u8* advance(GLOBAL u8* start, u32 index, u32 size) {
#if PTX_ARCH
  i64 address = (i64)start;
  asm("mad.wide.u32 %0, %1, %2, %0;" : "+l"(address) : "r"(index), "r"(size));
  return global_pointer(address);
#else
  return start + (i64)index * size;
#endif
}

// The aligned word that holds a byte.
INLINE GLOBAL const u8* word_start(GLOBAL const u8* byte) {
#if PTX_ARCH
  return global_pointer((i64)byte & ~(i64)3);
#else
  return byte - ((size_t)byte & 3);
#endif
}

// Asks for memory that will be read soon.
INLINE void fetch_ahead(GLOBAL const u8* from) {
#if PTX_ARCH
  asm volatile("prefetch.global.L2 [%0];" : : "l"((i64)from));
#endif
}

// One store. Left alone, NVRTC may split it into words, to share the last with another branch.
INLINE void store_vector(GLOBAL u8* to, u32 x, u32 y, u32 z, u32 w) {
#if PTX_ARCH
  asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};"
               :
               : "l"((i64)to), "r"(x), "r"(y), "r"(z), "r"(w)
               : "memory");
#else
  *(GLOBAL Quad*)to = make_quad(x, y, z, w);
#endif
}

// Byte i of the result is the byte of (low, high) that hex digit i of `picks` names.
INLINE u32 pick_bytes(u32 low, u32 high, u32 picks) {
  u32 result = 0;
#if PTX_ARCH
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(picks));
#else
#define PICK_BYTE(i) \
  ((((picks >> 4 * i & 4) != 0 ? high : low) >> 8 * (picks >> 4 * i & 3) & 255) << 8 * i)
  result = PICK_BYTE(0) | PICK_BYTE(1) | PICK_BYTE(2) | PICK_BYTE(3);
#endif
  return result;
}

// The word that starts 0 to 3 `bytes` into (low, high).
INLINE u32 shift_bytes(u32 low, u32 high, u32 bytes) {
#if PTX_ARCH
  asm("prmt.b32.f4e %0, %1, %2, %3;" : "=r"(low) : "r"(low), "r"(high), "r"(bytes));
  return low;
#else
  return low >> 8 * bytes | high << 1 << (31 - 8 * bytes);
#endif
}

// The word that starts 0 to 31 `bits` into (low, high).
INLINE u32 shift_bits(u32 low, u32 high, u32 bits) {
#if PTX_ARCH
  asm("shf.r.wrap.b32 %0, %1, %2, %3;" : "=r"(low) : "r"(low), "r"(high), "r"(bits));
  return low;
#else
  return low >> bits | high << 1 << (31 - bits);
#endif
}

// `sum` plus the products of four unsigned bytes with four weights, unsigned or signed bytes.
INLINE int dot_bytes(u32 pixels, u32 weights, bool is_signed, int sum) {
#if PTX_ARCH >= 61
  if (is_signed) {
    asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(pixels), "r"(weights));
  } else {
    asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(pixels), "r"(weights));
  }
  return sum;
#else
#define DOT_BYTE(i)              \
  (int)(pixels >> 8 * i & 255) * \
      (is_signed ? (int)(weights << (24 - 8 * i)) >> 24 : (int)(weights >> 8 * i & 255))
  return sum + DOT_BYTE(0) + DOT_BYTE(1) + DOT_BYTE(2) + DOT_BYTE(3);
#endif
}

// `sum` plus the two low bytes of `bytes` times the two `halves`, all unsigned.
INLINE u32 add_dot_pair(u32 bytes, u32 halves, u32 sum) {
#if PTX_ARCH >= 61
  asm("dp2a.lo.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(halves), "r"(bytes));
  return sum;
#else
  return sum + (bytes & 255) * (halves & 0xffff) + (bytes >> 8 & 255) * (halves >> 16);
#endif
}

INLINE u32 dot_pair(u32 pixels, u32 weights) { return add_dot_pair(pixels, weights, 0); }

// Half to even, saturated; NaN gives 0.
INLINE int round_to_int(float value) {
#if PTX_ARCH
  int result;
  asm("cvt.rni.s32.f32 %0, %1;" : "=r"(result) : "f"(value));
  return result;
#else
  return value == value ? convert_int_sat_rte(value) : 0;
#endif
}

INLINE u32 round_to_byte(float value) {
#if PTX_ARCH
  u32 result;
  asm("cvt.rni.sat.u8.f32 %0, %1;" : "=r"(result) : "f"(value));
  return result;
#else
  return (u32)rint(fmin(fmax(value, 0.0f), 255.0f));
#endif
}

INLINE float half_to_float(u32 bits) {
  const u16 narrow = (u16)bits;
#if PTX_ARCH
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(narrow));
  return result;
#else
  return vload_half(0, (const half*)&narrow);
#endif
}

INLINE u32 float_to_half(float value) {
  u16 result;
#if PTX_ARCH
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(value));
#else
  vstore_half_rte(value, 0, (half*)&result);
#endif
  return result;
}

INLINE u32 float_to_bfloat(float value) {
#if PTX_ARCH >= 80
  u16 result;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result) : "f"(value));
  return result;
#else
  const u32 bits = float_bits(value);
  return value == value ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fff;
#endif
}
