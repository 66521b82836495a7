// A baseline for decoding CenterPoint's heads: Autoware's method, re-created from its description.
// It decodes every cell, filters and sorts with Thrust, and suppresses on the host by a bit matrix.
#include <thrust/copy.h>
#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/sort.h>

#include <cstdint>
#include <vector>

struct Heads {
  const float *heatmap, *offset, *z, *dim, *rot, *vel;
};

namespace {

constexpr int kClasses = 5;
constexpr int kSide = 480;
constexpr int kCells = kSide * kSide;
constexpr int kBlock = 16;

struct Box {
  int label;
  float score, x, y, z, length, width, height, yaw, velocity[2], variances[9];
};

__global__ void decode(Heads heads, const float* yaw_thresholds, Box* boxes) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  const int column = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= kSide || column >= kSide) return;
  const int cell = row * kSide + column;
  int label = 0;
  float best = -1;
  for (int k = 0; k < kClasses; ++k) {
    const float score = 1 / (1 + expf(-heads.heatmap[k * kCells + cell]));
    if (score > best) best = score, label = k;
  }
  const float sine = heads.rot[cell], cosine = heads.rot[kCells + cell];
  Box& box = boxes[cell];
  box.label = label;
  box.score = sqrtf(sine * sine + cosine * cosine) >= yaw_thresholds[label] ? best : 0;
  box.x = 0.32f * (column + heads.offset[cell]) - 76.8f;
  box.y = 0.32f * (row + heads.offset[kCells + cell]) - 76.8f;
  box.z = heads.z[cell];
  box.width = expf(heads.dim[cell]);
  box.length = expf(heads.dim[kCells + cell]);
  box.height = expf(heads.dim[2 * kCells + cell]);
  box.yaw = atan2f(sine, cosine);
  box.velocity[0] = heads.vel[cell];
  box.velocity[1] = heads.vel[kCells + cell];
}

__global__ void mask_pairs(const Box* boxes, int count, int blocks, std::uint64_t* mask) {
  if (blockIdx.y > blockIdx.x) return;
  __shared__ Box others[kBlock];
  const int first = blockIdx.x * kBlock, own = blockIdx.y * kBlock + threadIdx.x;
  if (first + threadIdx.x < count) others[threadIdx.x] = boxes[first + threadIdx.x];
  __syncthreads();
  if (own >= count) return;
  std::uint64_t bits = 0;
  for (int i = max(own + 1 - first, 0); i < min(kBlock, count - first); ++i) {
    if (powf(boxes[own].x - others[i].x, 2) + powf(boxes[own].y - others[i].y, 2) < 0.25f)
      bits |= 1 << i;
  }
  mask[std::size_t{1} * own * blocks + blockIdx.x] = bits;
}

struct Passes {
  __device__ bool operator()(const Box& box) const { return box.score > 0.35f; }
};
struct Better {
  __device__ bool operator()(const Box& a, const Box& b) const { return a.score > b.score; }
};
struct IsSet {
  __device__ bool operator()(char flag) const { return flag != 0; }
};

template <class T>
T* raw(thrust::device_vector<T>& vector) {
  return thrust::raw_pointer_cast(vector.data());
}

struct Buffers {
  thrust::device_vector<Box> boxes = thrust::device_vector<Box>(kCells);
  thrust::device_vector<float> yaw_thresholds = std::vector<float>(kClasses, 0);
};

int detect(const Heads& heads, Buffers& buffers) {
  auto& all = buffers.boxes;
  decode<<<dim3(kSide / 32, kSide / 32), dim3(32, 32)>>>(heads, raw(buffers.yaw_thresholds),
                                                         raw(all));
  const int count = thrust::count_if(all.begin(), all.end(), Passes());
  if (count == 0) return 0;
  thrust::device_vector<Box> boxes(count);
  thrust::copy_if(all.begin(), all.end(), boxes.begin(), Passes());
  thrust::sort(boxes.begin(), boxes.end(), Better());

  const int blocks = (count + kBlock - 1) / kBlock;
  thrust::device_vector<char> flags(count);
  thrust::device_vector<std::uint64_t> mask(std::size_t{1} * count * blocks);
  mask_pairs<<<dim3(blocks, blocks), kBlock>>>(raw(boxes), count, blocks, raw(mask));
  std::vector<std::uint64_t> rows(mask.size()), removed(blocks);
  thrust::copy(mask.begin(), mask.end(), rows.begin());
  std::vector<char> keep(count);
  int kept = 0;
  for (int i = 0; i < count; ++i) {
    if (removed[i / kBlock] >> i % kBlock & 1) continue;
    keep[i] = 1, ++kept;
    for (int k = i / kBlock; k < blocks; ++k) removed[k] |= rows[std::size_t{1} * i * blocks + k];
  }
  flags = keep;
  thrust::device_vector<Box> survivors(kept);
  thrust::copy_if(boxes.begin(), boxes.end(), flags.begin(), survivors.begin(), IsSet());
  std::vector<Box> result(kept);
  thrust::copy(survivors.begin(), survivors.end(), result.begin());
  return kept;
}

}  // namespace

// How many boxes reached the host.
extern "C" int autoware_decode(const Heads* heads, bool allocate_once) {
  static Buffers& lasting = *new Buffers;
  if (allocate_once) return detect(*heads, lasting);
  Buffers fresh;
  return detect(*heads, fresh);
}
