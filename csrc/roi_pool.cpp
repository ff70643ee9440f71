#include "roi_pool.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace ocr {

OCR_VECTORISED void run_cpu(const RoiPool& request) {
  const RoiPool job = request;  // a copy cannot alias the output, so its fields stay in registers
  thread_local std::vector<uint16_t> storage;
  storage.resize(job.width);
  uint16_t* per_column = storage.data();

  for (int n = 0; n < job.count; ++n) {
    float* out = job.out + size_t(n) * job.channels;
    std::fill_n(out, job.channels, 0.f);
    int area = 0;
    for (int row = 0; row < job.rows; ++row) {
      std::fill_n(per_column, job.width, 0);
      uint8_t any = 0;
      const int end = cell_start(row + 1, job.rows, job.height);
      for (int y = cell_start(row, job.rows, job.height); y < end; ++y) {
        const uint8_t* mask = mask_row(job, n, y);
#pragma omp simd reduction(| : any)
        for (int x = 0; x < job.width; ++x) {
          const uint8_t inside = is_inside(job, n, mask[x]);
          per_column[x] += inside;
          any |= inside;
        }
      }
      for (int column = 0, start = 0; any && column < job.columns; ++column) {
        const int next = cell_start(column + 1, job.columns, job.width);
        const int pixels = std::accumulate(per_column + start, per_column + next, 0);
        start = next;
        if (pixels == 0) continue;
        area += pixels;
#pragma omp simd
        for (int c = 0; c < job.channels; ++c) out[c] = add_cell(job, out[c], row * job.columns + column, c, pixels);
      }
    }
    for (int c = 0; c < job.channels; ++c) out[c] = mean(out[c], area);
  }
}

}  // namespace ocr
