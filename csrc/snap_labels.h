// Label painting that follows the image's edges: joint bilateral upsampling of class scores (Kopf et al., 2007).
// A pixel weighs the 4x4 cells around it by their distance, and by how like its colour is to theirs.
#pragma once

#include <cmath>

#include "common.h"

namespace ocr {

constexpr float kColourScale = 40.f;  // grey levels apart, at which a cell counts a quarter

struct SnapLabels {
  const float* scores;   // (classes, rows, columns)
  const uint8_t* image;  // (height, width, 3)
  uint8_t* out;          // (height, width)
  int classes, rows, columns;
  int height, width;
};

OCR_SHARED int winner(const SnapLabels& job, int cell) {
  const size_t plane = size_t(job.rows) * job.columns;
  int best = 0;
  for (int label = 1; label < job.classes; ++label)
    best = job.scores[label * plane + cell] > job.scores[best * plane + cell] ? label : best;
  return best;
}

OCR_SHARED int within(int index, int size) { return index < 0 ? 0 : index < size ? index : size - 1; }

// The i-th of the 16 cells from one before (row, column) to two after.
OCR_SHARED int neighbour(const SnapLabels& job, int row, int column, int i) {
  return within(row + i / 4 - 1, job.rows) * job.columns + within(column + i % 4 - 1, job.columns);
}

// Those cells. Only the classes that win in one of them compete.
struct Neighbourhood {
  int count;
  int labels[16];
  float scores[16][16], colours[3][16];

  template <typename Winner>
  OCR_SHARED Neighbourhood(const SnapLabels& job, int row, int column, Winner winner_of) : count(0) {
    int cells[16];
    for (int i = 0; i < 16; ++i) {
      const int cell = cells[i] = neighbour(job, row, column, i), r = cell / job.columns, c = cell % job.columns;
      const int y = (2 * r + 1) * job.height / (2 * job.rows), x = (2 * c + 1) * job.width / (2 * job.columns);
      for (int channel = 0; channel < 3; ++channel) colours[channel][i] = job.image[3 * (y * job.width + x) + channel];
      const int label = labels[count] = winner_of(cell);
      int first = 0;
      while (labels[first] != label) ++first;
      count += first == count;
    }
    for (int n = 0; n < count; ++n)
      for (int i = 0; i < 16; ++i) scores[n][i] = job.scores[size_t(labels[n]) * job.rows * job.columns + cells[i]];
  }

  // For a pixel of that colour, which lies `down` and `across` of a cell past (row, column).
  OCR_SHARED uint8_t label(const uint8_t* colour, float down, float across) const {
    const float red = colour[0], green = colour[1], blue = colour[2];
    float weights[16];
    OCR_SIMD()
    for (int i = 0; i < 16; ++i) {
      const float r = red - colours[0][i], g = green - colours[1][i], b = blue - colours[2][i];
      const float unlike = kColourScale * kColourScale + r * r + g * g + b * b;
      const float near = (2 - fabsf(float((i >> 2) - 1) - down)) * (2 - fabsf(float((i & 3) - 1) - across));
      weights[i] = near / (unlike * unlike);
    }
    int best = 0;
    float best_sum = 0.f;
    for (int n = 0; n < count; ++n) {
      float sum = 0.f;
      OCR_SIMD(reduction(+ : sum))
      for (int i = 0; i < 16; ++i) sum += weights[i] * scores[n][i];
      if (n == 0 || sum > best_sum) best = n, best_sum = sum;
    }
    return uint8_t(labels[best]);
  }
};

void run_cpu(const SnapLabels& job);
void run_cuda(const SnapLabels& job, Stream stream);

}  // namespace ocr
