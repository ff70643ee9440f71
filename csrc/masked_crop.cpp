#include "masked_crop.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace ocr {
namespace {

// Blends two rows of the window into `row`, keeping one label. False if neither row holds that label.
OCR_SHARED bool blend_rows(const MaskedCrop& job, Tap y, int wanted, float* row) {
  const size_t upper = window_row(job, y.low), lower = window_row(job, y.high);
  const uint8_t *a = job.image + 3 * upper, *b = job.image + 3 * lower;
  const int width = job.width;
  if (wanted == 0) {
#pragma omp simd
    for (int i = 0; i < 3 * width; ++i) row[i] = blend(a[i], b[i], y.weight);
    return true;
  }
  const uint8_t *a_labels = job.labels + upper, *b_labels = job.labels + lower;
  if (!std::memchr(a_labels, wanted, width) && !std::memchr(b_labels, wanted, width)) return false;
#pragma omp simd
  for (int x = 0; x < width; ++x)
    for (int c = 0; c < 3; ++c)
      row[3 * x + c] =
          blend(masked(a[3 * x + c], a_labels[x], wanted), masked(b[3 * x + c], b_labels[x], wanted), y.weight);
  return true;
}

}  // namespace

OCR_VECTORISED void run_cpu(const MaskedCrop& request) {
  const MaskedCrop job = request;  // a copy cannot alias the output, so its fields stay in registers
  thread_local std::vector<Tap> tap_storage;
  thread_local std::vector<float> row_storage;
  tap_storage.resize(job.out_width);
  row_storage.resize(3 * size_t(job.width));
  Tap* taps = tap_storage.data();
  float* row = row_storage.data();
  for (int x = 0; x < job.out_width; ++x) taps[x] = tap(x, job.width, job.out_width);

  for (int y = 0; y < job.out_height; ++y) {
    const Tap rows = tap(y, job.height, job.out_height);
    for (int n = 0; n < job.count; ++n) {
      float* planes[3] = {out_row(job, n, 0, y), out_row(job, n, 1, y), out_row(job, n, 2, y)};
      if (!blend_rows(job, rows, job.first_label + n, row)) {
        for (int c = 0; c < 3; ++c) std::fill_n(planes[c], job.out_width, normalise(job, 0.f, c));
        continue;
      }
      for (int x = 0; x < job.out_width; ++x) {
        const Tap t = taps[x];
        for (int c = 0; c < 3; ++c)
          planes[c][x] = normalise(job, blend(row[3 * t.low + c], row[3 * t.high + c], t.weight), c);
      }
    }
  }
}

}  // namespace ocr
