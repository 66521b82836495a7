// The yardstick: 16-byte loads and stores, and nothing else.
extern "C" __global__ void copy(const uint4* from, uint4* to, long long count) {
  const long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x;
  if (i < count) to[i] = from[i];
}
