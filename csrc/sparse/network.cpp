#include "network.h"

#include <atomic>
#include <cmath>
#include <cstring>
#include <system_error>
#include <thread>

namespace ocr::sparse {
namespace {

constexpr int kLongestTile = 32 * kRows, kShortestTile = 10 * kRows;
constexpr int kTileSums = 1 << 14;  // floats; a tile of this many stays near the processor

int divide_up(int count, int part) { return (count + part - 1) / part; }
int round_up(int count, int multiple) { return divide_up(count, multiple) * multiple; }

// Tiles are equal, and as many for each thread.
int tile_length(int count, int channels, int threads) {
  const int longest = std::clamp(kTileSums / channels / kRows * kRows, kShortestTile, kLongestTile);
  return round_up(divide_up(std::max(count, 1), round_up(divide_up(std::max(count, 1), longest), threads)), kRows);
}

}  // namespace

std::vector<const Arithmetic*> arithmetics() {
  std::vector<const Arithmetic*> usable;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
    usable.push_back(&avx512);
  if (__builtin_cpu_supports("avx2")) usable.push_back(&avx2);
#endif
  return usable;
}

Network::Network(int height, int width, std::array<float, 3> blank, int reach, const Arithmetic& arithmetic,
                 int threads)
    : arithmetic_(arithmetic), reach_(reach), scratch_(threads) {
  layers_.push_back({Kind::kImage, kNone, kNone, 3, {}, false, {height, width}});
  for (float value : blank) blank_.insert(blank_.end(), size_t(height) * width, value);
}

std::array<int, 3> Network::shape(int layer) const {
  return {layers_[layer].channels, layers_[layer].region.height, layers_[layer].region.width};
}

int Network::convolve(int input, const float* weights, const float* bias, int outputs, Window window, int residual,
                      bool relu) {
  int inputs = layers_[input].channels;
  if (input == 0) {  // three channels are too few to multiply well, so each window becomes one pixel
    inputs *= window.size * window.size;
    input = add(make(Kind::kPatches, input, round_up(inputs, kChannels), window, 1.f));
    window = {1, 1, 0};
  }
  Layer layer = make(Kind::kConvolution, input, outputs, window, 1.f);
  layer.residual = residual, layer.relu = relu;
  layer.bias.assign(bias, bias + outputs);
  pack(layer, weights, inputs);
  return add(std::move(layer));
}

int Network::average(int input, Window window) {
  return add(make(Kind::kAverage, input, layers_[input].channels, window, 1.f / float(window.size * window.size)));
}

Network::Layer Network::make(Kind kind, int input, int channels, Window window, float gain) const {
  const Layer& source = layers_[input];
  const Region region{window.outputs(source.region.height), window.outputs(source.region.width)};
  Layer layer{kind, input, kNone, channels, window, false, region, source.pitch * window.stride};
  layer.gain.assign(channels, gain), layer.bias.assign(channels, 0.f);
  return layer;
}

void Network::pack(Layer& layer, const float* weights, int inputs) const {
  const int taps = layer.window.size * layer.window.size, block = arithmetic_.block(layer.channels);
  const size_t panel = size_t(layers_[layer.input].channels) * block, total = panel * taps * (layer.channels / block);
  int16_t* packed = layer.weights.reserve(total);
  std::fill_n(packed, total, 0);
  for (int output = 0; output < layer.channels; ++output, weights += inputs * taps) {
    float largest = 1e-30f;
    for (int tap = 0; tap < taps; ++tap) {
      float squares = 0.f;
#pragma omp simd reduction(+ : squares)
      for (int c = 0; c < inputs; ++c) squares += weights[c * taps + tap] * weights[c * taps + tap];
      largest = std::max(squares, largest);
    }
    const float inverse = 1 / (layer.gain[output] = std::sqrt(largest) / kNorm);
    for (int tap = 0; tap < taps; ++tap) {
      int16_t* column = packed + (output / block * taps + tap) * panel + output % block * 2;
      for (int c = 0; c < inputs; ++c)
        column[(c & ~1) * block + (c & 1)] = int16_t(std::lrint(weights[c * taps + tap] * inverse));
    }
  }
}

int Network::add(Layer added) {
  const int index = layers();
  Layer& layer = layers_.emplace_back(std::move(added));
  for (int source : {layer.input, layer.residual}) {
    if (source == kNone) continue;
    layers_[source].last_reader = index;
    layers_[source].region.clear(1);
  }
  const size_t stride = layer.channels + kTrailer;
  zeros_.resize(std::max(zeros_.size(), stride));
  for (Scratch& scratch : scratch_) {
    scratch.sums.reserve(kLongestTile * stride);
    scratch.sources.reserve(kLongestTile * (layer.window.size * layer.window.size + 1));
  }
  layer.region.fill(1);
  layer.count = layer.region.number();
  layer.pixels = layer.blank.reserve(layer.count * stride);
  largest_ = std::max(largest_, layer.count * stride);
  images_.assign(1, blank_.data());
  compute(index);
  return index;
}

float Network::run(const std::vector<const float*>& images, const std::vector<float*>& results) {
  images_ = images;
  mark_differences();
  std::vector<int> free_after;  // by arena
  double made = 0, whole = 0;
  for (int index = 1; index < layers(); ++index) {
    Layer& layer = layers_[index];
    mark(layer);
    const size_t arena = std::find_if(free_after.begin(), free_after.end(), [&](int last) { return last < index; }) -
                         free_after.begin();
    free_after.resize(std::max(free_after.size(), arena + 1));
    arenas_.resize(std::max(arenas_.size(), arena + 1));
    free_after[arena] = layer.last_reader;
    layer.pixels = arenas_[arena].reserve(images.size() * largest_);
    if (layer.kind == Kind::kConvolution) {
      const double each = std::pow(layer.window.size, 2) * layer.channels * layers_[layer.input].channels;
      made += each * layer.count, whole += each * layer.region.height * layer.region.width;
    }
  }
  compute(1);
  for (size_t image = 0; image < images.size(); ++image) write(int(image), results[image]);
  return float(made / whole);
}

void Network::mark_differences() {
  Region& region = layers_[0].region;
  const int height = region.height, width = region.width;
  region.clear(int(images_.size()));
  for (size_t row = 0; row < region.rows.size(); ++row) {
    for (int channel = 0; channel < 3; ++channel) {
      const size_t start = (channel * height + row % height) * width;
      const float *values = images_[row / height] + start, blank = blank_[start];
      if (!std::memcmp(values, &blank_[start], sizeof(float) * width)) continue;
      int begin = 0, end = width;
      while (begin < end && values[begin] == blank) ++begin;
      while (begin < end && values[end - 1] == blank) --end;
      region.rows[row].include(begin, end);
    }
  }
}

void Network::mark(Layer& layer) {
  Region& region = layer.region;
  region.clear(int(images_.size()));
  region.include(layers_[layer.input].region, layer.window);
  if (layer.residual != kNone) region.include(layers_[layer.residual].region, {1, 1, 0});
  if (reach_ != kNone && layer.pitch <= kCoarsestTrimmed) {
    near_.height = region.height, near_.width = region.width;
    near_.clear(int(images_.size()));
    near_.include(layers_[0].region, {layer.pitch + 2 * reach_, layer.pitch, reach_});
    region.cut_to(near_);
  }
  layer.count = region.number();
}

// Tiles are taken in order, and each waits only for the tiles of earlier layers. Unlike a barrier, that does not
// wait for a thread that has lost its core and holds no work.
void Network::compute(int first_layer) {
  for (int index = first_layer; index < layers(); ++index)
    layers_[index].tile = tile_length(layers_[index].count, layers_[index].channels, int(scratch_.size()));
  alignas(64) std::atomic<int> taken{0};
  alignas(64) std::atomic<int> done{0};
  const auto work = [&](Scratch& scratch) {
    int ticket = taken++, before = 0;
    for (int index = first_layer; index < layers(); ++index) {
      const Layer& layer = layers_[index];
      const int after = before + divide_up(layer.count, layer.tile);
      while (ticket < after && done < before) std::this_thread::yield();
      for (; ticket < after; ticket = taken++, ++done) compute_tile(layer, (ticket - before) * layer.tile, scratch);
      before = after;
    }
  };
  std::vector<std::thread> helpers;
  try {
    for (size_t i = 1; i < scratch_.size(); ++i) helpers.emplace_back(work, std::ref(scratch_[i]));
  } catch (const std::system_error&) {  // the threads that did start do the work
  }
  work(scratch_[0]);
  for (std::thread& helper : helpers) helper.join();
}

inline const Pixel* Network::pixel(const Layer& layer, int image, int y, int x) const {
  const Region& region = layer.region;
  if (unsigned(y) >= unsigned(region.height) || unsigned(x) >= unsigned(region.width)) return zeros_.data();
  const Span& span = region.rows[image * region.height + y];
  const size_t stride = layer.channels + kTrailer;
  if (span.begin <= x && x < span.end) return layer.pixels + (span.before + x - span.begin) * stride;
  return layer.blank.data() + (y * region.width + x) * stride;
}

void Network::compute_tile(const Layer& layer, int first, Scratch& scratch) const {
  const Layer& input = layers_[layer.input];
  const int size = layer.window.size, stride = layer.window.stride, padding = layer.window.padding;
  const int count = std::min(layer.tile, layer.count - first), rows = round_up(count, kRows), taps = size * size;
  const Pixel **sources = scratch.sources.data(), **residuals = sources + taps * rows;
  const Tile tile{count, input.channels, layer.channels, taps, sources, scratch.sums.data()};
  if (layer.kind == Kind::kPatches) {
    copy_patches(layer, first, tile);
  } else {
    std::fill_n(sources, taps * rows, zeros_.data());
    layer.region.each(first, count, [&](int i, int image, int y, int x) {
      if (layer.residual != kNone) residuals[i] = pixel(layers_[layer.residual], image, y, x);
      for (int down = 0; down < size; ++down)
        for (int across = 0; across < size; ++across, i += rows)
          sources[i] = pixel(input, image, y * stride - padding + down, x * stride - padding + across);
    });
    layer.kind == Kind::kAverage ? arithmetic_.add_up(tile) : arithmetic_.multiply(tile, layer.weights.data());
  }
  arithmetic_.finish(tile, {layer.gain.data(), layer.bias.data(), layer.residual == kNone ? nullptr : residuals,
                            layer.relu, layer.pixels + size_t(first) * (layer.channels + kTrailer)});
}

void Network::copy_patches(const Layer& layer, int first, const Tile& tile) const {
  const Window window = layer.window;
  const int height = layers_[0].region.height, width = layers_[0].region.width, stride = layer.channels + kTrailer;
  std::fill_n(tile.sums, tile.count * stride, 0.f);
  layer.region.each(first, tile.count, [&](int i, int image, int y, int x) {
    const int top = y * window.stride - window.padding, left = x * window.stride - window.padding;
    float* patch = tile.sums + i * stride;
    for (int down = std::max(-top, 0); down < std::min(window.size, height - top); ++down)
      for (int across = std::max(-left, 0); across < std::min(window.size, width - left); ++across)
        for (int c = 0; c < 3; ++c)
          patch[c * tile.taps + down * window.size + across] =
              images_[image][(c * height + top + down) * width + left + across];
  });
}

void Network::write(int image, float* result) const {
  const Layer& layer = layers_.back();
  const int width = layer.region.width, area = layer.region.height * width;
  for (int place = 0; place < area; ++place) {
    const Pixel* values = pixel(layer, image, place / width, place % width);
    float unit;
    std::memcpy(&unit, values + layer.channels, sizeof unit);
    for (int c = 0; c < layer.channels; ++c) result[c * area + place] = values[c] * unit;
  }
}

}  // namespace ocr::sparse
