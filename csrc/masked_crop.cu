#include "launch.cuh"
#include "masked_crop.h"

namespace ocr {
namespace {

// One thread an output position: it reads four pixels once and writes them to every crop.
__global__ void masked_crop(MaskedCrop job) {
  const int index = blockIdx.x * kThreads + threadIdx.x;
  if (index >= job.out_height * job.out_width) return;
  const int y = index / job.out_width, x = index % job.out_width;
  const Tap rows = tap(y, job.height, job.out_height), columns = tap(x, job.width, job.out_width);
  const size_t upper = window_row(job, rows.low), lower = window_row(job, rows.high);
  const size_t corners[4] = {upper + columns.low, lower + columns.low, upper + columns.high, lower + columns.high};
  uint8_t pixels[4][3], labels[4];
  for (int i = 0; i < 4; ++i) {
    labels[i] = job.labels ? job.labels[corners[i]] : 0;
    for (int c = 0; c < 3; ++c) pixels[i][c] = job.image[3 * corners[i] + c];
  }
  for (int n = 0; n < job.count; ++n) {
    const int wanted = job.first_label + n;
    for (int c = 0; c < 3; ++c) {
      float v[4];
      for (int i = 0; i < 4; ++i) v[i] = wanted == 0 ? float(pixels[i][c]) : masked(pixels[i][c], labels[i], wanted);
      const float value = blend(blend(v[0], v[1], rows.weight), blend(v[2], v[3], rows.weight), columns.weight);
      out_row(job, n, c, y)[x] = normalise(job, value, c);
    }
  }
}

}  // namespace

void run_cuda(const MaskedCrop& job, Stream stream) {
  masked_crop<<<blocks_for(job.out_height * job.out_width), kThreads, 0, cuda_stream(stream)>>>(job);
  check_launch("masked_crop");
}

}  // namespace ocr
