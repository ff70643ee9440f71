#include "launch.cuh"
#include "paint_labels.h"

namespace ocr {
namespace {

__global__ void paint_labels(PaintLabels job) {
  const int index = blockIdx.x * kThreads + threadIdx.x;
  if (index >= job.height * job.width) return;
  job.out[index] =
      best_label(job, tap(index / job.width, job.rows, job.height), tap(index % job.width, job.columns, job.width));
}

}  // namespace

void run_cuda(const PaintLabels& job, Stream stream) {
  paint_labels<<<blocks_for(job.height * job.width), kThreads, 0, cuda_stream(stream)>>>(job);
  check_launch("paint_labels");
}

}  // namespace ocr
