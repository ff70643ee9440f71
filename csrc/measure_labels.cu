#include "launch.cuh"
#include "measure_labels.h"

namespace ocr {
namespace {

constexpr int kWideBlock = 1024, kChunk = sizeof(uint4);

__device__ bool is_background(const uint8_t* chunk) {
  const uint4 words = *reinterpret_cast<const uint4*>(chunk);
  return !(words.x | words.y | words.z | words.w);
}

// One block a label, so that nothing has to be cleared before it or gathered after it.
__global__ void __launch_bounds__(kWideBlock) measure_labels(MeasureLabels job) {
  __shared__ Extent total;
  if (threadIdx.x == 0) total = empty_extent(job);
  __syncthreads();
  const int pixels = job.height * job.width, label = blockIdx.x + 1;
  const bool aligned = reinterpret_cast<std::uintptr_t>(job.labels) % kChunk == 0;
  Extent own = empty_extent(job);
  for (int first = threadIdx.x * kChunk; first < pixels; first += kWideBlock * kChunk) {
    if (aligned && first + kChunk <= pixels && is_background(job.labels + first)) continue;
    int y = first / job.width, x = first % job.width;
    for (int at = first; at < first + kChunk && at < pixels; ++at) {
      if (job.labels[at] == label) include(own, y, x, x + 1);
      if (++x == job.width) x = 0, ++y;
    }
  }
  if (own.sums[0] > 0) {
    atomicMin(&total.left, own.left), atomicMin(&total.top, own.top);
    atomicMax(&total.right, own.right), atomicMax(&total.bottom, own.bottom);
    for (int i = 0; i < 6; ++i) atomicAdd(&total.sums[i], own.sums[i]);
  }
  __syncthreads();
  if (threadIdx.x == 0) write_where(job, blockIdx.x, total);
}

}  // namespace

void run_cuda(const MeasureLabels& job, Stream stream) {
  measure_labels<<<job.count, kWideBlock, 0, cuda_stream(stream)>>>(job);
  check_launch("measure_labels");
}

}  // namespace ocr
