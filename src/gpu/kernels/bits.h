// Counting bits, atomics under their OpenCL names, and sums over a work-group.

#ifdef __CUDA_ARCH__
#define atomic_min atomicMin
#define atomic_max atomicMax
#define atomic_or atomicOr
#define atomic_cmpxchg atomicCAS
#define popcount __popc
#define clz __clz
#endif

INLINE int count_bits(u32 bits) { return popcount(bits); }

INLINE u32 reverse_bits(u32 bits) {
#if PTX_ARCH
  asm("brev.b32 %0, %0;" : "+r"(bits));
  return bits;
#else
  bits = (bits >> 1 & 0x55555555) | (bits & 0x55555555) << 1;
  bits = (bits >> 2 & 0x33333333) | (bits & 0x33333333) << 2;
  bits = (bits >> 4 & 0x0f0f0f0f) | (bits & 0x0f0f0f0f) << 4;
  return pick_bytes(bits, 0, 0x0123);
#endif
}

// `bits` is not 0.
INLINE int lowest_bit(u32 bits) { return 31 - clz(bits & (0 - bits)); }

// For the condition of a loop that all threads reach together, and in which one that is done can
// idle. NVIDIA's warps otherwise fall apart in a loop on an atomic, and stay so until a barrier.
INLINE bool in_any_lane(bool going) {
#if PTX_ARCH >= 70
  u32 any = going;
  asm volatile(
      "{.reg .pred p; setp.ne.u32 p, %0, 0; vote.sync.any.pred p, p, -1; selp.u32 %0, 1, 0, p;}"
      : "+r"(any));
  return any != 0;
#else
  return going;
#endif
}

// Merges `word` over a whole warp, from PTX_ARCH 80 on.
#define OF_ALL_LANES(operation, word) \
  asm volatile("redux.sync." operation " %0, %0, -1;" : "+r"(word))

#define SCAN_WORDS (PTX_ARCH >= 70 ? THREADS / 32 : THREADS + 1)

// The sum of `value` over the threads before this one, and in `total` over all. Every thread of the
// work-group must call it. `room` has SCAN_WORDS, and is free again on return.
INLINE int scan_group(int value, LOCAL_POINTER int* room, int* total) {
#if PTX_ARCH >= 70
  int sum = value;
  UNROLL
  for (int step = 1; step < 32; step *= 2) {
    int other;
    asm volatile("shfl.sync.up.b32 %0, %1, %2, 0, -1;" : "=r"(other) : "r"(sum), "r"(step));
    if (THREAD % 32 >= step) sum += other;
  }
  if (THREAD % 32 == 31) room[THREAD / 32] = sum;
  BARRIER();
  sum -= value;
#if PTX_ARCH >= 80 && THREADS > 256
  *total = THREAD % 32 < THREADS / 32 ? room[THREAD % 32] : 0;
  int before = THREAD % 32 < THREAD / 32 ? *total : 0;
  OF_ALL_LANES("add.s32", before);
  OF_ALL_LANES("add.s32", *total);
  sum += before;
#else
  *total = 0;
  UNROLL
  for (int warp = 0; warp < THREADS / 32; ++warp) {
    *total += room[warp];
    if (warp < THREAD / 32) sum += room[warp];
  }
#endif
#else
  room[THREAD + 1] = value;
  BARRIER();
  if (THREAD == 0) {
    room[0] = 0;
    for (int i = 0; i < THREADS; ++i) room[i + 1] += room[i];
  }
  BARRIER();
  const int sum = room[THREAD];
  *total = room[THREADS];
#endif
  BARRIER();
  return sum;
}
