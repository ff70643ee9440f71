#include "launch.cuh"
#include "measure_labels.h"

namespace ocr {
namespace {

constexpr int kWideBlock = 1024, kWarp = 32, kChunk = sizeof(uint4), kChunksAtOnce = 32;
constexpr unsigned kAllLanes = 0xffffffffu;

__device__ bool holds(const uint8_t* chunk, int label) {
  const uint4 words = *reinterpret_cast<const uint4*>(chunk);
  const unsigned four = label * 0x01010101u;
  return __vcmpeq4(words.x, four) | __vcmpeq4(words.y, four) | __vcmpeq4(words.z, four) | __vcmpeq4(words.w, four);
}

// Takes in the label's runs among the pixels from `first` up to `last`.
__device__ void include_runs(const MeasureLabels& job, Extent& extent, int label, int first, int last) {
  int y = first / job.width, x = first % job.width, length = 0;
  for (int at = first; at < last; ++at) {
    const bool inside = job.labels[at] == label;
    length += inside;
    ++x;
    if (length > 0 && (!inside || x == job.width || at + 1 == last)) {
      const int end = inside ? x : x - 1;
      include(extent, y, end - length, end);
      length = 0;
    }
    if (x == job.width) x = 0, ++y;
  }
}

// The first lane gets that of the whole warp.
__device__ void merge_lanes(Extent& extent) {
  for (int offset = kWarp / 2; offset > 0; offset /= 2) {
    extent.left = min(extent.left, __shfl_down_sync(kAllLanes, extent.left, offset));
    extent.top = min(extent.top, __shfl_down_sync(kAllLanes, extent.top, offset));
    extent.right = max(extent.right, __shfl_down_sync(kAllLanes, extent.right, offset));
    extent.bottom = max(extent.bottom, __shfl_down_sync(kAllLanes, extent.bottom, offset));
    for (auto& sum : extent.sums) sum += __shfl_down_sync(kAllLanes, sum, offset);
  }
}

// One block a label, so that nothing has to be cleared before it or gathered after it.
__global__ void __launch_bounds__(kWideBlock) measure_labels(MeasureLabels job) {
  __shared__ Extent warps[kWideBlock / kWarp];
  constexpr int kStride = kWideBlock * kChunk;
  const int pixels = job.height * job.width, label = blockIdx.x + 1;
  const bool aligned = reinterpret_cast<std::uintptr_t>(job.labels) % kChunk == 0;
  Extent own = empty_extent(job);
  for (int start = threadIdx.x * kChunk; start < pixels; start += kChunksAtOnce * kStride) {
    // First find the chunks that are worth reading, with loads that need not wait for each other.
    unsigned wanted = 0;
#pragma unroll
    for (int i = 0; i < kChunksAtOnce; ++i) {
      const int first = start + i * kStride;
      const bool is_whole = aligned && first + kChunk <= pixels;
      wanted |= unsigned(is_whole ? holds(job.labels + first, label) : first < pixels) << i;
    }
    for (; wanted != 0; wanted &= wanted - 1) {
      const int first = start + (__ffs(wanted) - 1) * kStride;
      include_runs(job, own, label, first, min(first + kChunk, pixels));
    }
  }
  merge_lanes(own);
  if (threadIdx.x % kWarp == 0) warps[threadIdx.x / kWarp] = own;
  __syncthreads();
  if (threadIdx.x >= kWarp) return;
  own = warps[threadIdx.x];
  merge_lanes(own);
  if (threadIdx.x == 0) write_measures(job, blockIdx.x, own);
}

}  // namespace

void run_cuda(const MeasureLabels& job, Stream stream) {
  measure_labels<<<job.count, kWideBlock, 0, cuda_stream(stream)>>>(job);
  check_launch("measure_labels");
}

}  // namespace ocr
