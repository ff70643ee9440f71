// Helpers for the CUDA launchers.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "common.h"

namespace ocr {

constexpr int kThreads = 256;

inline int blocks_for(int items) { return (items + kThreads - 1) / kThreads; }

inline cudaStream_t cuda_stream(Stream stream) { return reinterpret_cast<cudaStream_t>(stream); }

inline void check_launch(const char* kernel) {
  const cudaError_t status = cudaGetLastError();
  if (status != cudaSuccess) throw std::runtime_error(std::string(kernel) + ": " + cudaGetErrorString(status));
}

// The sum of `value` over a block of kThreads, in every thread. All of them must call it.
__device__ inline int block_sum(int value) {
  __shared__ int warps[kThreads / 32];
  for (int offset = 16; offset > 0; offset /= 2) value += __shfl_down_sync(0xffffffffu, value, offset);
  __syncthreads();  // the previous call's readers have finished
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
  __syncthreads();
  int sum = 0;
  for (int part : warps) sum += part;
  return sum;
}

}  // namespace ocr
