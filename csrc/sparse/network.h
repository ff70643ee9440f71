// A residual network that computes only what differs from its result on a blank image.
//
// A slot's image is black but for one object. Outside that object's receptive field, each layer's values are those
// of an all-black image, which are computed once. The result is the same, bit for bit, as if nothing were skipped.
// With a `reach`, the fine layers also skip what lies further than that from the object, where little has changed.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "region.h"
#include "tile.h"

namespace ocr::sparse {

// Those that this processor can run, fastest first.
std::vector<const Arithmetic*> arithmetics();

// Aligned to a cache line. It only grows, and is then not initialised.
template <typename T>
class Store {
 public:
  T* data() const { return data_.get(); }

  T* reserve(size_t count) {
    if (count > capacity_) data_.reset(new (kLine) T[count]), capacity_ = count;
    return data();
  }

 private:
  static constexpr std::align_val_t kLine{64};
  struct Free {
    void operator()(T* memory) const { ::operator delete[](memory, kLine); }
  };
  std::unique_ptr<T[], Free> data_;
  size_t capacity_ = 0;
};

// Layers are named by the number that adding them returns. Layer 0 is the image.
class Network {
 public:
  static constexpr int kNone = -1;
  static constexpr int kCoarsestTrimmed = 8;  // image pixels to one of the layer's

  // `reach` is in the image's pixels, or kNone.
  Network(int height, int width, std::array<float, 3> blank, int reach, const Arithmetic& arithmetic, int threads);

  // weights (outputs, the input's channels, size, size). The residual is added before the ReLU.
  int convolve(int input, const float* weights, const float* bias, int outputs, Window window, int residual, bool relu);
  int average(int input, Window window);

  int layers() const { return int(layers_.size()); }
  std::array<int, 3> shape(int layer) const;  // channels, height, width

  // From each of `images` (3, height, width), fills one of `results`, which has the last layer's shape. Returns the
  // multiplications made, in units of a whole image's.
  float run(const std::vector<const float*>& images, const std::vector<float*>& results);

 private:
  enum class Kind { kImage, kPatches, kConvolution, kAverage };

  struct Layer {
    Kind kind;
    int input, residual, channels;
    Window window;
    bool relu;
    Region region;
    int pitch = 1;  // image pixels to one of its own
    std::vector<float> gain = {}, bias = {};
    Store<int16_t> weights = {};
    Store<Pixel> blank = {};  // every pixel, for a blank image
    Pixel* pixels = nullptr;  // those in the region
    int count = 0, tile = 0;  // pixels in the region, and in each piece of work
    int last_reader = 0;
  };

  struct Scratch {
    Store<float> sums;
    Store<const Pixel*> sources;
  };

  Layer make(Kind kind, int input, int channels, Window window, float gain) const;
  void pack(Layer& layer, const float* weights, int inputs) const;
  int add(Layer layer);
  void mark_differences();
  void mark(Layer& layer);
  void compute(int first_layer);
  void compute_tile(const Layer& layer, int first, Scratch& scratch) const;
  void copy_patches(const Layer& layer, int first, const Tile& tile) const;
  const Pixel* pixel(const Layer& layer, int image, int y, int x) const;
  void write(int image, float* result) const;

  const Arithmetic& arithmetic_;
  const int reach_;
  Region near_{0, 0};
  std::vector<Layer> layers_;
  std::vector<Scratch> scratch_;      // by thread
  std::vector<Store<Pixel>> arenas_;  // each serves layers in turn, so that few are in the cache
  size_t largest_ = 0;                // what one image can take of an arena
  std::vector<Pixel> zeros_;
  std::vector<float> blank_;
  std::vector<const float*> images_;
};

}  // namespace ocr::sparse
