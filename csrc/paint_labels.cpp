#include "paint_labels.h"

#include <algorithm>
#include <vector>

namespace ocr {

// A class that wins in two neighbouring columns wins between them, so only pixels on an edge are scored.
OCR_VECTORISED void run_cpu(const PaintLabels& request) {
  const PaintLabels job = request;  // a copy cannot alias the output, so its fields stay in registers
  thread_local std::vector<int> start_storage, winner_storage;
  thread_local std::vector<float> best_storage;
  winner_storage.resize(job.columns);
  best_storage.resize(job.columns);
  const int* starts = first_pixels(start_storage, job.columns, job.width);
  int* winners = winner_storage.data();
  float* best = best_storage.data();

  for (int y = 0; y < job.height; ++y) {
    const Tap rows = tap(y, job.rows, job.height);
    for (int c = 0; c < job.columns; ++c) best[c] = column_score(job, 0, rows, c), winners[c] = 0;
    for (int label = 1; label < job.classes; ++label) {
#pragma omp simd
      for (int c = 0; c < job.columns; ++c) {
        // Chosen by a mask, since Arm's vectors have no conditional store.
        const float score = column_score(job, label, rows, c);
        const int wins = -int(score > best[c]);
        winners[c] ^= (winners[c] ^ label) & wins;
        const int bits = __builtin_bit_cast(int, best[c]);
        best[c] = __builtin_bit_cast(float, bits ^ ((bits ^ __builtin_bit_cast(int, score)) & wins));
      }
    }
    uint8_t* out = job.out + size_t(y) * job.width;
    for (int first = 0, last = 0; first < job.columns; first = ++last) {
      while (last + 1 < job.columns && winners[last + 1] == winners[first]) ++last;
      std::fill(out + starts[first], out + starts[last], uint8_t(winners[first]));
      for (int x = starts[last]; x < starts[last + 1]; ++x)
        out[x] = best_label(job, rows, tap(x, job.columns, job.width));
    }
  }
}

}  // namespace ocr
