// Each label's centroid, box, area and direction, as a policy reads them.
#pragma once

#include <cmath>

#include "common.h"

namespace ocr {

constexpr int kWhere = 10;

struct MeasureLabels {
  const uint8_t* labels;  // (height, width)
  float* out;             // (count, kWhere), for labels 1 to count
  int count, height, width;
};

// In integers, so that the order of the additions does not matter.
struct Extent {
  int left, top, right, bottom;
  unsigned long long sums[6];  // over the pixels, of 1, x, y, xx, yy and xy
};

OCR_SHARED Extent empty_extent(const MeasureLabels& job) { return {job.width, job.height, 0, 0, {}}; }

OCR_SHARED long long squares_below(long long x) { return (x - 1) * x * (2 * x - 1) / 6; }

// Takes in the pixels of row y from `begin` up to `end`.
OCR_SHARED void include(Extent& extent, int y, int begin, int end) {
  const long long length = end - begin, xs = length * (begin + end - 1) / 2;
  extent.left = begin < extent.left ? begin : extent.left, extent.right = end > extent.right ? end : extent.right;
  extent.top = y < extent.top ? y : extent.top, extent.bottom = y >= extent.bottom ? y + 1 : extent.bottom;
  const long long squares = squares_below(end) - squares_below(begin);
  const long long sums[6] = {length, xs, length * y, squares, length * y * y, xs * y};
  for (int i = 0; i < 6; ++i) extent.sums[i] += sums[i];
}

OCR_SHARED void write_where(const MeasureLabels& job, int n, const Extent& extent) {
  const double width = job.width, height = job.height, area = double(extent.sums[0]), share = area > 0 ? 1 / area : 0;
  const double x = extent.sums[1] * share, y = extent.sums[2] * share;
  const double xx = extent.sums[3] * share - x * x, yy = extent.sums[4] * share - y * y;
  const double xy = extent.sums[5] * share - x * y, spread = xx + yy + 1. / 6;  // a pixel has a spread of its own
  const double values[kWhere] = {(x + .5) / width,              (y + .5) / height,  extent.left / width,
                                 extent.top / height,           extent.right / width, extent.bottom / height,
                                 sqrt(area / (width * height)), (xx - yy) / spread, 2 * xy / spread, 1};
  for (int i = 0; i < kWhere; ++i) job.out[n * kWhere + i] = area > 0 ? float(values[i]) : 0.f;
}

void run_cpu(const MeasureLabels& job);
void run_cuda(const MeasureLabels& job, Stream stream);

}  // namespace ocr
