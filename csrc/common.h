// What the kernels share: the attributes that put one function on both processors, and bilinear sampling.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#ifdef __CUDACC__
#define OCR_SHARED __host__ __device__ __forceinline__
#define OCR_SIMD(...)
#else
#define OCR_SHARED inline __attribute__((always_inline))
#define OCR_PRAGMA(...) _Pragma(#__VA_ARGS__)
#define OCR_SIMD(...) OCR_PRAGMA(omp simd __VA_ARGS__)
#endif

// One wheel serves every x86-64 processor: the loader picks the AVX2 clone where it can run.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define OCR_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define OCR_VECTORISED
#endif

namespace ocr {

using Stream = std::uintptr_t;  // a cudaStream_t

// The two source samples that one resized sample blends, and the weight of the second.
struct Tap {
  int low, high;
  float weight;
};

// Half-pixel centres and no antialiasing. In integers, so that wide images lose no precision.
OCR_SHARED Tap tap(int index, int source_size, int target_size) {
  const int span = 2 * target_size;
  const int position = (2 * index + 1) * source_size - target_size;
  if (position <= 0) return {0, 0, 0.f};
  const int low = position / span;
  return {low, low + 1 < source_size ? low + 1 : low, float(position - low * span) / float(span)};
}

// For each source sample and one past the last, the first resized sample that lies at it or beyond.
inline const int* first_pixels(std::vector<int>& firsts, int source_size, int target_size) {
  firsts.assign(source_size + 1, target_size);
  for (int index = 0, source = 0; index < target_size; ++index)
    for (const int low = tap(index, source_size, target_size).low; source <= low;) firsts[source++] = index;
  return firsts.data();
}

OCR_SHARED float blend(float low, float high, float weight) { return low + (high - low) * weight; }

}  // namespace ocr
