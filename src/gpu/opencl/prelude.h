// The kernel dialect in OpenCL C 1.2. The host defines HAS_FLOAT64, and PTX_ARCH, which is the
// compute capability under NVIDIA's compiler and 0 elsewhere.
#pragma OPENCL FP_CONTRACT OFF
#if HAS_FLOAT64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define FOVEAL_KERNEL
#define KERNEL __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
#define INLINE static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define LOCAL_POINTER __local
#define STRUCT(name)        \
  typedef struct name name; \
  struct name
#define COMPARABLE(name)
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

#define THREAD ((int)get_local_id(0))
#define GROUP_X ((int)get_group_id(0))
#define GROUP_Y ((int)get_group_id(1))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
// The work-group also sees what its threads wrote to global memory.
#define GLOBAL_BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef long i64;
typedef uint2 Pair;
typedef uint4 Quad;

#define make_pair(x, y) ((Pair)(x, y))
#define make_quad(x, y, z, w) ((Quad)(x, y, z, w))
#define float_bits as_uint
#define bits_float as_float
#define multiply_high mul_hi
#define await_earlier()
#define admit_later()
#define begin_kernel()

#define double_bits as_long
#define bits_double as_double
