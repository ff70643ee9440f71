#include "snap_labels.h"

#include <algorithm>
#include <vector>

namespace ocr {

// Only the pixels among cells that disagree are weighed.
OCR_VECTORISED void run_cpu(const SnapLabels& request) {
  const SnapLabels job = request;  // a copy cannot alias the output, so its fields stay in registers
  thread_local std::vector<uint8_t> winner_storage, mixed_storage;
  thread_local std::vector<int> top_storage, left_storage;
  thread_local std::vector<float> across_storage;
  winner_storage.resize(size_t(job.rows) * job.columns), mixed_storage.resize(job.columns);
  across_storage.resize(job.width);
  uint8_t *winners = winner_storage.data(), *mixed = mixed_storage.data();
  const int *tops = first_pixels(top_storage, job.rows, job.height);
  const int *lefts = first_pixels(left_storage, job.columns, job.width);
  float* across = across_storage.data();
  for (int x = 0; x < job.width; ++x) across[x] = tap(x, job.columns, job.width).weight;
  for (int cell = 0; cell < job.rows * job.columns; ++cell) winners[cell] = uint8_t(winner(job, cell));

  for (int row = 0; row < job.rows; ++row) {
    const int top = tops[row], bottom = tops[row + 1];
    if (top == bottom) continue;
    const auto line = [&](int offset) { return winners + within(row + offset, job.rows) * job.columns; };
    const uint8_t *above = line(-1), *here = line(0), *below = line(1), *lowest = line(2);
    for (int c = 0; c < job.columns; ++c) {
      mixed[c] = (above[c] != here[c]) | (below[c] != here[c]) | (lowest[c] != here[c]);
      std::fill(job.out + top * job.width + lefts[c], job.out + top * job.width + lefts[c + 1], here[c]);
    }
    for (int y = top + 1; y < bottom; ++y) std::copy_n(job.out + top * job.width, job.width, job.out + y * job.width);
    for (int c = 0; c < job.columns; ++c) {
      bool edge = false;
      for (int other = std::max(c - 1, 0); other < std::min(c + 3, job.columns); ++other)
        edge |= mixed[other] | (here[other] != here[c]);
      if (!edge) continue;
      const Neighbourhood around(job, row, c, [&](int cell) { return winners[cell]; });
      for (int y = top; y < bottom; ++y) {
        const float down = tap(y, job.rows, job.height).weight;
        for (int x = lefts[c], at = y * job.width + x; x < lefts[c + 1]; ++x, ++at)
          job.out[at] = around.label(job.image + 3 * at, down, across[x]);
      }
    }
  }
}

}  // namespace ocr
