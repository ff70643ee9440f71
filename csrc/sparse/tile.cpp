// Uses nothing from the standard library: the linker could share such code with processors that cannot run it.
#include "tile.h"

#include <immintrin.h>

#define UNROLLED _Pragma("GCC unroll 8")

namespace ocr::sparse {
namespace {

#ifdef __AVX512VNNI__
constexpr int kLanes = 16, kWidest = 4;  // vectors of outputs that fit the registers
#else
constexpr int kLanes = 8, kWidest = 2;
#endif

typedef int32_t Ints __attribute__((vector_size(4 * kLanes), aligned(1), may_alias));
typedef float Floats __attribute__((vector_size(4 * kLanes), aligned(1), may_alias));
typedef float Float __attribute__((aligned(1), may_alias));

// dot: each lane of `sum` gains the dot product of two pairs of int16. It is in assembly since GCC would otherwise
// reorder the additions, and run out of registers.
#ifdef __AVX512VNNI__
inline void dot(Ints& sum, Ints a, Ints b) { asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b)); }
inline Ints spread(const Pixel* pair) { return Ints(_mm512_set1_ps(*reinterpret_cast<const Float*>(pair))); }
inline Ints widen(const Pixel* at) { return Ints(_mm512_maskz_cvtepi16_epi32(-1, _mm256_loadu_epi16(at))); }
inline void narrow(Floats values, Pixel* at) {
  _mm512_mask_cvtsepi32_storeu_epi16(at, -1, _mm512_maskz_cvtps_epi32(-1, values));
}
#else
inline void dot(Ints& sum, Ints a, Ints b) {
  Ints product;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(product) : "x"(a), "x"(b));
}
inline Ints spread(const Pixel* pair) { return Ints(_mm256_broadcast_ss(reinterpret_cast<const float*>(pair))); }
inline Ints widen(const Pixel* at) { return Ints(_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i*)at))); }
inline void narrow(Floats values, Pixel* at) {
  const __m256i whole = _mm256_cvtps_epi32(values);
  _mm_storeu_si128((__m128i*)at, _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1)));
}
#endif

inline Floats& vector(float* at) { return *reinterpret_cast<Floats*>(at); }
inline Floats vector(const float* at) { return *reinterpret_cast<const Floats*>(at); }
inline Floats real(Ints values) { return __builtin_convertvector(values, Floats); }
inline float scale(const Pixel* pixel, int channels) { return *reinterpret_cast<const Float*>(pixel + channels); }
inline int padded(int count) { return (count + kRows - 1) / kRows * kRows; }

int block(int outputs) { return kLanes * (outputs % (kLanes * kWidest) ? 2 : kWidest); }

template <int kVectors>
void multiply_blocks(const Tile& tile, const int16_t* weights) {
  constexpr int kBlock = kLanes * kVectors, kStep = 8;
  const int rows = padded(tile.count), inputs = tile.inputs, stride = tile.outputs + kTrailer;
  // While the tile's rows pass over one panel of weights, the next comes from memory.
  const ptrdiff_t panel = inputs * kBlock, lead = kStep * kBlock * kRows / rows;
  for (int output = 0; output < tile.outputs; output += kBlock) {
    for (int tap = 0; tap < tile.taps; ++tap, weights += panel) {
      const int16_t* next = weights + panel;
      for (int row = 0; row < rows; row += kRows) {
        const Pixel* const* sources = tile.sources + tap * rows + row;
        Ints sums[kRows][kVectors];
        UNROLLED for (int r = 0; r < kRows; ++r) UNROLLED for (int v = 0; v < kVectors; ++v) sums[r][v] = Ints{};
        const Ints* filter = reinterpret_cast<const Ints*>(weights);
        for (ptrdiff_t input = 0; input < inputs; input += kStep, next += lead) {
          UNROLLED for (int line = 0; line < kBlock / 16; ++line) __builtin_prefetch(next + 32 * line, 0, 2);
          UNROLLED for (int pair = 0; pair < kStep; pair += 2, filter += kVectors) {
            Ints columns[kVectors];
            UNROLLED for (int v = 0; v < kVectors; ++v) columns[v] = filter[v];
            UNROLLED for (int r = 0; r < kRows; ++r) {
              const Ints values = spread(sources[r] + input + pair);
              UNROLLED for (int v = 0; v < kVectors; ++v) dot(sums[r][v], values, columns[v]);
            }
          }
        }
        float* out = tile.sums + row * stride + output;
        UNROLLED for (int r = 0; r < kRows; ++r, out += stride) {
          const float unit = scale(sources[r], inputs);
          UNROLLED for (int v = 0; v < kVectors; ++v) {
            Floats& total = vector(out + v * kLanes);
            total = (tap ? total : Floats{}) + real(sums[r][v]) * unit;
          }
        }
      }
    }
  }
}

void multiply(const Tile& tile, const int16_t* weights) {
  (block(tile.outputs) == 2 * kLanes ? multiply_blocks<2> : multiply_blocks<kWidest>)(tile, weights);
}

void add_up(const Tile& request) {
  const Tile tile = request;  // a copy cannot alias the output, so its fields stay in registers
  for (int row = 0; row < tile.count; ++row) {
    float* out = tile.sums + row * (tile.outputs + kTrailer);
    for (int tap = 0; tap < tile.taps; ++tap) {
      const Pixel* source = tile.sources[tap * padded(tile.count) + row];
      const float unit = scale(source, tile.inputs);
      for (int c = 0; c < tile.outputs; c += kLanes)
        vector(out + c) = (tap ? vector(out + c) : Floats{}) + real(widen(source + c)) * unit;
    }
  }
}

void finish(const Tile& tile, const Finish& request) {
  const Finish job = request;
  const int count = tile.count, channels = tile.outputs, stride = channels + kTrailer;
  const Floats floor = Floats{} + (job.relu ? 0.f : -__builtin_inff());
  for (int row = 0; row < count; ++row) {
    float* sums = tile.sums + row * stride;
    const Pixel* residual = job.residual ? job.residual[row] : nullptr;
    const float unit = residual ? scale(residual, channels) : 0.f;
    Floats squares[2] = {};
    for (int first = 0; first < channels; first += 2 * kLanes) {
      UNROLLED for (int v = 0; v < 2; ++v) {
        const int c = first + v * kLanes;
        Floats value = vector(sums + c) * vector(job.gain + c) + vector(job.bias + c);
        if (residual) value += real(widen(residual + c)) * unit;
        vector(sums + c) = value = floor > value ? floor : value;
        squares[v] += value * value;
      }
    }
    Floats lanes = squares[0] + squares[1];
    Ints index;
    UNROLLED for (int lane = 0; lane < kLanes; ++lane) index[lane] = lane;
    UNROLLED for (int bit = 1; bit < kLanes; bit *= 2) lanes += __builtin_shuffle(lanes, index ^ bit);
    sums[channels] = __builtin_sqrtf(lanes[0] + 1e-30f) * (1 / kNorm);
  }
  // In a pass of its own, so that no pixel waits for its square root.
  for (int row = 0; row < count; ++row) {
    float* sums = tile.sums + row * stride;
    Pixel* out = job.out + ptrdiff_t(row) * stride;
    const float inverse = 1 / sums[channels];
    for (int c = 0; c < channels; c += kLanes) narrow(vector(sums + c) * inverse, out + c);
    *reinterpret_cast<Float*>(out + channels) = sums[channels];
  }
}

}  // namespace

#ifdef __AVX512VNNI__
const Arithmetic avx512{"avx512", block, multiply, add_up, finish};
#else
const Arithmetic avx2{"avx2", block, multiply, add_up, finish};
#endif

}  // namespace ocr::sparse
