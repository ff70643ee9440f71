// Each label's centroid, box, area, direction and skew, as a policy reads them.
#pragma once

#include <cmath>

#include "common.h"

namespace ocr {

constexpr int kWhere = 10, kSkew = 4;

struct MeasureLabels {
  const uint8_t* labels;  // (height, width)
  float* where;           // (count, kWhere), for labels 1 to count
  float* skew;            // (count, kSkew)
  int count, height, width;
};

enum Sum { kArea, kX, kY, kXX, kXY, kYY, kXXX, kXXY, kXYY, kYYY, kSums };

// In integers, so that the order of the additions does not matter.
struct Extent {
  int left, top, right, bottom;
  unsigned long long sums[kSums];  // over the pixels
};

OCR_SHARED Extent empty_extent(const MeasureLabels& job) { return {job.width, job.height, 0, 0, {}}; }

// The sums of the whole numbers under x, of their squares, and of their cubes.
OCR_SHARED long long sum_below(long long x) { return (x - 1) * x / 2; }
OCR_SHARED long long squares_below(long long x) { return (x - 1) * x * (2 * x - 1) / 6; }
OCR_SHARED long long cubes_below(long long x) { return sum_below(x) * sum_below(x); }

// Takes in the pixels of row y from `begin` up to `end`.
OCR_SHARED void include(Extent& extent, int y, int begin, int end) {
  if (begin < extent.left) extent.left = begin;
  if (end > extent.right) extent.right = end;
  if (y < extent.top) extent.top = y;
  if (y >= extent.bottom) extent.bottom = y + 1;
  const long long n = end - begin, x = sum_below(end) - sum_below(begin);
  const long long xx = squares_below(end) - squares_below(begin), xxx = cubes_below(end) - cubes_below(begin);
  const long long sums[kSums] = {n, x, n * y, xx, x * y, n * y * y, xxx, xx * y, x * y * y, n * y * y * y};
  for (int i = 0; i < kSums; ++i) extent.sums[i] += sums[i];
}

OCR_SHARED void write_measures(const MeasureLabels& job, int n, const Extent& extent) {
  const double area = double(extent.sums[kArea]), share = area > 0 ? 1 / area : 0;
  double mean[kSums];
  for (int i = 0; i < kSums; ++i) mean[i] = extent.sums[i] * share;

  // The moments about the centroid.
  const double x = mean[kX], y = mean[kY];
  const double xx = mean[kXX] - x * x, xy = mean[kXY] - x * y, yy = mean[kYY] - y * y;
  const double xxx = mean[kXXX] - 3 * x * xx - x * x * x, xxy = mean[kXXY] - 2 * x * xy - y * xx - x * x * y;
  const double yyy = mean[kYYY] - 3 * y * yy - y * y * y, xyy = mean[kXYY] - 2 * y * xy - x * yy - x * y * y;
  const double spread = xx + yy + 1. / 6;  // a pixel has a spread of its own

  const double width = job.width, height = job.height;
  const double where[kWhere] = {(x + .5) / width,              (y + .5) / height,    extent.left / width,
                                extent.top / height,           extent.right / width, extent.bottom / height,
                                sqrt(area / (width * height)), (xx - yy) / spread,   2 * xy / spread,        1};
  const double skew[kSkew] = {xxx + xyy, xxy + yyy, xxx - 3 * xyy, 3 * xxy - yyy};
  const double skew_unit = 1 / (spread * sqrt(spread));
  for (int i = 0; i < kWhere; ++i) job.where[n * kWhere + i] = area > 0 ? float(where[i]) : 0.f;
  for (int i = 0; i < kSkew; ++i) job.skew[n * kSkew + i] = float(skew[i] * skew_unit);
}

void run_cpu(const MeasureLabels& job);
void run_cuda(const MeasureLabels& job, Stream stream);

}  // namespace ocr
