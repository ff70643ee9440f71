// Masked crop: mask, window, resize and normalise in one pass.
#pragma once

#include "common.h"

namespace ocr {

struct MaskedCrop {
  const uint8_t* image;   // (rows, image_width, 3)
  const uint8_t* labels;  // (rows, image_width); unread when only label 0 is cropped
  float* out;             // (count, 3, out_height, out_width)
  int image_width;
  int left, top, width, height;  // the window
  int count, out_height, out_width;
  int first_label;  // out[n] keeps the pixels of label first_label + n; label 0 keeps every pixel
  float scale[3], shift[3];
};

OCR_SHARED size_t window_row(const MaskedCrop& job, int y) { return size_t(job.top + y) * job.image_width + job.left; }

OCR_SHARED float masked(uint8_t value, uint8_t label, int wanted) { return float(value * (label == wanted)); }

OCR_SHARED float normalise(const MaskedCrop& job, float value, int channel) {
  return value * job.scale[channel] + job.shift[channel];
}

OCR_SHARED float* out_row(const MaskedCrop& job, int n, int channel, int y) {
  return job.out + (size_t(n * 3 + channel) * job.out_height + y) * job.out_width;
}

void run_cpu(const MaskedCrop& job);
void run_cuda(const MaskedCrop& job, Stream stream);

}  // namespace ocr
