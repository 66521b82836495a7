// Table lookups inside programs. A table's address travels with the uniforms, as two words, so
// every pattern that runs a program can look things up.

INLINE void put_address(u32* words, GLOBAL const u8* address) {
  words[0] = (u32)(size_t)address;
  words[1] = (u32)((i64)(size_t)address >> 32);
}

// `stride` is in bytes.
INLINE u32 look_up(const u32* address, int index, int stride, int type, int alignment) {
  const size_t first = (size_t)((i64)(int)address[1] * 0x100000000 + address[0]);
  GLOBAL const u8* entry = (GLOBAL const u8*)first + (i64)index * stride;
#ifdef __CUDACC__
  __builtin_assume(__isGlobal(entry));
#endif
  const int size = size_of(type);
  if (size == 1) return *entry;
  if (alignment >= size) return size == 2 ? *(GLOBAL const u16*)entry : *(GLOBAL const u32*)entry;
  return entry[0] | entry[1] << 8 | (size == 4 ? entry[2] << 16 | (u32)entry[3] << 24 : 0);
}

// The kernels' side of ops/shortcuts.hpp. Only CUDA can name local memory outside a kernel.
#if defined(__CUDACC__) && defined(EACH_FIXED_TABLE)
#define FIXED_TABLE(name, type, ...)                                     \
  __device__ __align__(16) const type name##in_memory[] = {__VA_ARGS__}; \
  LOCAL __align__(16) type name[sizeof(name##in_memory) / sizeof(type)];
#define FIXED_ENTRY(name, index, computed) name[index]
#define COPY_FIXED_TABLE(name)                                                                 \
  UNROLL                                                                                       \
  for (int first = 0; first < sizeof(name) / sizeof(Quad); first += THREADS) {                 \
    const int i = first + THREAD;                                                              \
    if (i < sizeof(name) / sizeof(Quad)) ((Quad*)name)[i] = ((const Quad*)name##in_memory)[i]; \
  }
#define OPEN_FIXED_TABLES EACH_FIXED_TABLE(COPY_FIXED_TABLE) BARRIER();
#else
#define FIXED_ENTRY(name, index, computed) computed
#define OPEN_FIXED_TABLES
#endif

// The steps of NVIDIA's own division. That also checks for extreme exponents, and counts a zero
// among them, so that one black pixel sends its whole warp a long way round.
INLINE float divide_whole(float a, float b) {
#if PTX_ARCH
  float rough;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(rough) : "f"(b));
  const float inverse = fma(fma(-b, rough, 1.0f), rough, rough);
  const float near = multiply32(a, inverse);
  return b == 0.0f ? multiply32(a, rough) : fma(fma(-b, near, a), inverse, near);
#else
  return a / b;
#endif
}
