// Label painting: resize class scores bilinearly and write each pixel's best class, with nothing in between.
#pragma once

#include "common.h"

namespace ocr {

struct PaintLabels {
  const float* scores;  // (classes, rows, columns)
  uint8_t* out;         // (height, width); the lowest class among equals
  int classes, rows, columns;
  int height, width;
};

OCR_SHARED float column_score(const PaintLabels& job, int label, Tap y, int column) {
  const float* plane = job.scores + size_t(label) * job.rows * job.columns + column;
  return blend(plane[y.low * job.columns], plane[y.high * job.columns], y.weight);
}

OCR_SHARED uint8_t best_label(const PaintLabels& job, Tap y, Tap x) {
  int best = 0;
  float best_score = 0.f;
  for (int label = 0; label < job.classes; ++label) {
    const float score = blend(column_score(job, label, y, x.low), column_score(job, label, y, x.high), x.weight);
    if (label == 0 || score > best_score) best = label, best_score = score;
  }
  return uint8_t(best);
}

void run_cpu(const PaintLabels& job);
void run_cuda(const PaintLabels& job, Stream stream);

}  // namespace ocr
