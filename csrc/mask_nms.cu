#include "launch.cuh"
#include "mask_nms.h"

namespace ocr {
namespace {

// One thread a packed byte; blockIdx.y is the mask, and one more is the foreground.
__global__ void pack(MaskNms job) {
  const int j = blockIdx.x * kThreads + threadIdx.x, bytes = 8 * packed_words(job.pixels);
  if (j >= bytes) return;
  const uint8_t* source = unpacked(job, blockIdx.y);
  uint8_t byte = 0;
  for (int bit = 0; bit < 8; ++bit)
    if (bit * bytes + j < job.pixels) byte |= pixel_bit(source[bit * bytes + j], bit);
  reinterpret_cast<uint8_t*>(packed(job, blockIdx.y))[j] = byte;
}

// One block a mask.
__global__ void measure(MaskNms job) {
  const uint64_t* mask = packed(job, blockIdx.x);
  const int whole = block_sum(count_common(job, mask, mask, threadIdx.x, kThreads));
  const int foreground = block_sum(count_common(job, mask, packed_foreground(job), threadIdx.x, kThreads));
  if (threadIdx.x == 0) areas(job)[blockIdx.x] = {whole, foreground};
}

// One block, since each choice depends on those before. A thread touches only its own words of the union.
__global__ void choose(MaskNms job) {
  const int words = packed_words(job.pixels), thread = threadIdx.x;
  uint64_t* taken = packed_union(job);
  for (int i = thread; i < words; i += kThreads) taken[i] = 0;
  for (int n = thread; n < job.count; n += kThreads) {
    order(job)[rank(job, n)] = n;
    job.keep[n] = -1;
  }
  __syncthreads();
  for (int place = 0, kept = 0; place < job.count; ++place) {
    const int n = order(job)[place];
    const Areas area = areas(job)[n];
    const uint64_t* mask = packed(job, n);
    if (!lies_on_foreground(job, area)) continue;
    if (!stands_free(job, area, block_sum(count_common(job, mask, taken, thread, kThreads)))) continue;
    for (int i = thread; i < words; i += kThreads) taken[i] |= mask[i];
    if (thread == 0) job.keep[kept] = n;
    ++kept;
  }
}

}  // namespace

void run_cuda(const MaskNms& job, Stream stream) {
  const dim3 grid(blocks_for(8 * packed_words(job.pixels)), job.count + 1);
  pack<<<grid, kThreads, 0, cuda_stream(stream)>>>(job);
  measure<<<job.count, kThreads, 0, cuda_stream(stream)>>>(job);
  choose<<<1, kThreads, 0, cuda_stream(stream)>>>(job);
  check_launch("mask_nms");
}

}  // namespace ocr
