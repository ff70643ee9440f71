// As much of CUDA's language as csrc/ uses, for a C++ compiler. threads.cpp runs it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>

#define __global__
#define __device__
#define __launch_bounds__(threads)
#define __shared__ static  // one block runs at a time

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

using cudaStream_t = struct EmulatedStream*;
enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration };

extern dim3 threadIdx, blockIdx;

cudaError_t cudaGetLastError();
inline const char* cudaGetErrorString(cudaError_t) { return "invalid configuration argument"; }
void __syncthreads();

namespace emulated {

using Work = std::function<void()>;

[[noreturn]] void fail(const char* why);
void queue(cudaStream_t stream, Work work);
void queue_grid(dim3 grid, dim3 block, cudaStream_t stream, Work thread);
uint64_t shuffle_down(uint64_t value, int lanes);

// What `kernel<<<grid, block, shared_bytes, stream>>>(job)` is rewritten to.
template <typename Job>
void launch(void (*kernel)(Job), Job job, dim3 grid, dim3 block, size_t, cudaStream_t stream) {
  queue_grid(grid, block, stream, [=] { kernel(job); });
}

}  // namespace emulated

template <typename T>
T __shfl_down_sync(unsigned lanes, T value, int offset) {
  if (lanes != 0xffffffffu) emulated::fail("only whole warps can shuffle here");
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = emulated::shuffle_down(bits, offset);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline unsigned __vcmpeq4(unsigned a, unsigned b) {
  unsigned equal = 0;
  for (unsigned byte = 0xff; byte != 0; byte <<= 8) equal |= (a & byte) == (b & byte) ? byte : 0;
  return equal;
}

inline int __ffs(unsigned bits) { return __builtin_ffs(int(bits)); }

using std::max;
using std::min;
