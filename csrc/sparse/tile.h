// The sparse network's arithmetic, on one tile of pixels. tile.cpp is compiled once for each instruction set.
//
// A pixel is its channels as int16, then one float that scales them. Each pixel, and each tap of each filter, is
// scaled to a Euclidean norm of kNorm, so by Cauchy-Schwarz no int32 sum can overflow: nothing is calibrated and
// nothing clips. A pixel's result depends on no pixel but its sources, whatever else is in its tile.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ocr::sparse {

using Pixel = int16_t;

constexpr float kNorm = 32000.f;
constexpr int kRows = 6;       // pixels that are multiplied at once
constexpr int kChannels = 32;  // a pixel's channels are a multiple of this
constexpr int kTrailer = 32;   // after the channels: room for the scale, up to the next cache line

struct Tile {
  int count;                    // pixels
  int inputs, outputs, taps;    // channels, channels, sources of each pixel
  const Pixel* const* sources;  // (taps, count rounded up to kRows)
  float* sums;                  // (count rounded up to kRows, outputs + kTrailer)
};

struct Finish {
  const float *gain, *bias;      // (outputs)
  const Pixel* const* residual;  // (count), or null
  bool relu;
  Pixel* out;  // (count, outputs + kTrailer)
};

struct Arithmetic {
  const char* name;
  int (*block)(int outputs);                              // how many outputs lie side by side in the weights
  void (*multiply)(const Tile&, const int16_t* weights);  // (outputs / block, taps, inputs / 2, block, 2)
  void (*add_up)(const Tile&);                            // sums each pixel's sources
  void (*finish)(const Tile&, const Finish&);             // sums to pixels
};

extern const Arithmetic avx2, avx512;

}  // namespace ocr::sparse
