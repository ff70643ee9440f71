// ROI pooling over masks: the mean, over a mask's pixels, of the feature cell that each one's centre lies in.
#pragma once

#include "common.h"

namespace ocr {

struct RoiPool {
  const float* features;  // (rows, columns, channels)
  const uint8_t* masks;   // (count, height, width); or if `labelled` (height, width), with n + 1 for mask n
  float* out;             // (count, channels); zero for an empty mask
  int rows, columns, channels;
  int count, height, width;
  bool labelled;
};

// The first pixel whose centre lies in `cell` or past it.
OCR_SHARED int cell_start(int cell, int cells, int pixels) { return (2 * cell * pixels + cells - 1) / (2 * cells); }

OCR_SHARED const uint8_t* mask_row(const RoiPool& job, int n, int y) {
  return job.masks + (size_t(job.labelled ? 0 : n) * job.height + y) * job.width;
}

OCR_SHARED bool is_inside(const RoiPool& job, int n, uint8_t pixel) {
  return (pixel == uint8_t(job.labelled ? n + 1 : 0)) == job.labelled;
}

OCR_SHARED float add_cell(const RoiPool& job, float sum, int cell, int channel, int pixels) {
  return sum + float(pixels) * job.features[size_t(cell) * job.channels + channel];
}

OCR_SHARED float mean(float sum, int area) { return area > 0 ? sum / float(area) : 0.f; }

void run_cpu(const RoiPool& job);
void run_cuda(const RoiPool& job, Stream stream);

}  // namespace ocr
