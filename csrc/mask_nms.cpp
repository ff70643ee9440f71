#include "mask_nms.h"

#include <algorithm>

namespace ocr {

OCR_VECTORISED void run_cpu(const MaskNms& request) {
  const MaskNms job = request;  // a copy cannot alias the scratch, so its fields stay in registers
  const int words = packed_words(job.pixels), bytes = 8 * words;
  std::fill_n(job.scratch, size_t(job.count + 2) * words, 0);
  for (int n = 0; n <= job.count; ++n) {
    auto* target = reinterpret_cast<uint8_t*>(packed(job, n));
    for (int bit = 0; bit < 8 && bit * bytes < job.pixels; ++bit) {
      const uint8_t* source = unpacked(job, n) + bit * bytes;
      const int length = std::min(bytes, job.pixels - bit * bytes);
#pragma omp simd
      for (int j = 0; j < length; ++j) target[j] |= pixel_bit(source[j], bit);
    }
  }
  for (int n = 0; n < job.count; ++n) {
    const uint64_t* mask = packed(job, n);
    areas(job)[n] = {count_common(job, mask, mask, 0, 1), count_common(job, mask, packed_foreground(job), 0, 1)};
  }
  for (int n = 0; n < job.count; ++n) order(job)[rank(job, n)] = n;

  uint64_t* taken = packed_union(job);
  int kept = 0;
  for (int place = 0; place < job.count; ++place) {
    const int n = order(job)[place];
    const Areas area = areas(job)[n];
    const uint64_t* mask = packed(job, n);
    if (!lies_on_foreground(job, area) || !stands_free(job, area, count_common(job, mask, taken, 0, 1))) continue;
    for (int i = 0; i < words; ++i) taken[i] |= mask[i];
    job.keep[kept++] = n;
  }
  std::fill(job.keep + kept, job.keep + job.count, -1);
}

}  // namespace ocr
