#include "launch.cuh"
#include "snap_labels.h"

namespace ocr {
namespace {

struct FromScores {
  const SnapLabels& job;
  OCR_SHARED int operator()(int cell) const { return winner(job, cell); }
};

__global__ void snap_labels(SnapLabels job) {
  const int index = blockIdx.x * kThreads + threadIdx.x;
  if (index >= job.height * job.width) return;
  const Tap y = tap(index / job.width, job.rows, job.height), x = tap(index % job.width, job.columns, job.width);
  const int first = winner(job, y.low * job.columns + x.low);
  bool edge = false;
  for (int i = 0; i < 16; ++i) edge |= winner(job, neighbour(job, y.low, x.low, i)) != first;
  job.out[index] = uint8_t(first);
  if (!edge) return;  // as for nearly every pixel; a neighbourhood does not fit in registers
  const Neighbourhood around(job, y.low, x.low, FromScores{job});
  job.out[index] = around.label(job.image + 3 * index, y.weight, x.weight);
}

}  // namespace

void run_cuda(const SnapLabels& job, Stream stream) {
  snap_labels<<<blocks_for(job.height * job.width), kThreads, 0, cuda_stream(stream)>>>(job);
  check_launch("snap_labels");
}

}  // namespace ocr
