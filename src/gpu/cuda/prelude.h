// The kernel dialect in CUDA C++. NVRTC gets no headers, so users need no toolkit.
#define FOVEAL_KERNEL
#define KERNEL extern "C" __global__ __launch_bounds__(THREADS)
#define INLINE __device__ __forceinline__
#define GLOBAL
#define LOCAL __shared__
#define LOCAL_POINTER
#define LARGE_ARENA(name) extern __shared__ Quad name[]
#define STRUCT(name) struct name
#define COMPARABLE(name)
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

#define THREAD ((int)threadIdx.x)
#define GROUP_X ((int)blockIdx.x)
#define GROUP_Y ((int)blockIdx.y)
#define BARRIER() __syncthreads()
#define GLOBAL_BARRIER() __syncthreads()

#define HAS_FLOAT64 1
#define PTX_ARCH (__CUDA_ARCH__ / 10)

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef long long i64;
typedef uint2 Pair;
typedef uint4 Quad;

#define make_pair make_uint2
#define make_quad make_uint4
#define float_bits __float_as_uint
#define bits_float __uint_as_float
#define multiply_high __umulhi

// From Hopper on, a kernel is launched while the one before it still runs, and waits here for that
// one's results.
INLINE void await_earlier() {
#if PTX_ARCH >= 90
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// The next kernel is launched once each work-group has passed this.
INLINE void admit_later() {
#if PTX_ARCH >= 90
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Every kernel starts with this, or calls the two by itself.
INLINE void begin_kernel() {
  await_earlier();
  admit_later();
}

#define double_bits __double_as_longlong
#define bits_double __longlong_as_double
#define atomic_add atomicAdd

// A word that another work-group of the launch may be using. OpenCL 1.2 has no such hand-off.
INLINE i64 load_handed(const i64* word) { return *(const volatile i64*)word; }
INLINE void store_handed(i64* word, i64 value) { *(volatile i64*)word = value; }
