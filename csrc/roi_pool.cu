#include "launch.cuh"
#include "roi_pool.h"

namespace ocr {
namespace {

__device__ int pixels_in_cell(const RoiPool& job, int n, int cell) {
  const int row = cell / job.columns, column = cell % job.columns;
  const int left = cell_start(column, job.columns, job.width), right = cell_start(column + 1, job.columns, job.width);
  const int bottom = cell_start(row + 1, job.rows, job.height);
  int pixels = 0;
  for (int y = cell_start(row, job.rows, job.height); y < bottom; ++y)
    for (int x = left; x < right; ++x) pixels += is_inside(job, n, mask_row(job, n, y)[x]);
  return pixels;
}

// blockIdx.x is the mask. Threads take turns: each counts one cell, then sums one channel over those cells.
__global__ void roi_pool(RoiPool job) {
  __shared__ int pixels[kThreads];
  const int n = blockIdx.x, thread = threadIdx.x, channel = blockIdx.y * kThreads + thread;
  const int cells = job.rows * job.columns;
  float sum = 0.f;
  int area = 0;
  for (int first = 0; first < cells; first += kThreads) {
    pixels[thread] = first + thread < cells ? pixels_in_cell(job, n, first + thread) : 0;
    __syncthreads();
    for (int i = 0; i < kThreads; ++i) {
      area += pixels[i];
      if (pixels[i] > 0 && channel < job.channels) sum = add_cell(job, sum, first + i, channel, pixels[i]);
    }
    __syncthreads();
  }
  if (channel < job.channels) job.out[size_t(n) * job.channels + channel] = mean(sum, area);
}

}  // namespace

void run_cuda(const RoiPool& job, Stream stream) {
  roi_pool<<<dim3(job.count, blocks_for(job.channels)), kThreads, 0, cuda_stream(stream)>>>(job);
  check_launch("roi_pool");
}

}  // namespace ocr
