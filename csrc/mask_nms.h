// Greedy suppression of masks, largest foreground area first.
//
// Masks are packed to one bit a pixel. Bit b of byte j is pixel b * bytes + j: only counts are taken, so
// the order is free, and this one reads memory in sequence on both processors.
#pragma once

#include "common.h"

namespace ocr {

struct MaskNms {
  const uint8_t* masks;       // (count, pixels)
  const uint8_t* foreground;  // (pixels)
  int32_t* keep;              // (count): the chosen masks in order, then -1
  uint64_t* scratch;          // (nms_scratch_words(count, pixels))
  int count, pixels;
  float max_overlap, max_background;  // shares of a mask's own area
};

struct Areas {
  int32_t whole, foreground;
};

OCR_SHARED int packed_words(int pixels) { return (pixels + 63) / 64; }

// The scratch holds the packed masks, the packed foreground, the union of those chosen, areas, and an order.
OCR_SHARED size_t nms_scratch_words(int count, int pixels) {
  return size_t(count + 2) * packed_words(pixels) + 2 * size_t(count);
}
OCR_SHARED uint64_t* packed(const MaskNms& job, int n) { return job.scratch + size_t(n) * packed_words(job.pixels); }
OCR_SHARED uint64_t* packed_foreground(const MaskNms& job) { return packed(job, job.count); }
OCR_SHARED uint64_t* packed_union(const MaskNms& job) { return packed(job, job.count + 1); }
OCR_SHARED Areas* areas(const MaskNms& job) { return reinterpret_cast<Areas*>(packed(job, job.count + 2)); }
OCR_SHARED int32_t* order(const MaskNms& job) { return reinterpret_cast<int32_t*>(areas(job) + job.count); }

// What packed(job, n) is made from.
OCR_SHARED const uint8_t* unpacked(const MaskNms& job, int n) {
  return n < job.count ? job.masks + size_t(n) * job.pixels : job.foreground;
}

OCR_SHARED uint8_t pixel_bit(uint8_t pixel, int bit) { return pixel ? uint8_t(1 << bit) : uint8_t(0); }

OCR_SHARED int count_bits(uint64_t word) {
#ifdef __CUDA_ARCH__
  return __popcll(word);
#else
  return __builtin_popcountll(word);
#endif
}

// The pixels in both packed masks, over the words from `first` in strides of `step`.
OCR_SHARED int count_common(const MaskNms& job, const uint64_t* a, const uint64_t* b, int first, int step) {
  int sum = 0;
  for (int i = first, words = packed_words(job.pixels); i < words; i += step) sum += count_bits(a[i] & b[i]);
  return sum;
}

// Mask n's place in the order: by foreground area, and by index among equals.
OCR_SHARED int rank(const MaskNms& job, int n) {
  const Areas* all = areas(job);
  int ahead = 0;
  for (int i = 0; i < job.count; ++i)
    ahead += all[i].foreground > all[n].foreground || (all[i].foreground == all[n].foreground && i < n);
  return ahead;
}

OCR_SHARED bool lies_on_foreground(const MaskNms& job, Areas area) {
  return area.foreground > 0 && float(area.whole - area.foreground) <= job.max_background * float(area.whole);
}

OCR_SHARED bool stands_free(const MaskNms& job, Areas area, int overlap) {
  return float(overlap) <= job.max_overlap * float(area.whole);
}

void run_cpu(const MaskNms& job);
void run_cuda(const MaskNms& job, Stream stream);

}  // namespace ocr
