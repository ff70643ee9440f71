// The checked binding. Each call runs where its arrays are; ocr_rt/_kernels.pyi documents the arguments.
#include <array>
#include <optional>

#include "array.h"
#include "mask_nms.h"
#include "masked_crop.h"
#include "measure_labels.h"
#include "paint_labels.h"
#include "roi_pool.h"
#include "snap_labels.h"
#include "sparse/binding.h"

namespace ocr {
namespace {

#ifdef OCR_WITH_CUDA
constexpr bool kHasCuda = true;
#else
constexpr bool kHasCuda = false;
#endif

using Colour = std::array<float, 3>;

template <typename Job>
void run(const Job& job, [[maybe_unused]] Stream stream, std::initializer_list<bool> on_gpu) {
  const bool gpu = *on_gpu.begin();
  for (bool other : on_gpu)
    if (other != gpu) throw py::value_error("the arrays must all be on the CPU, or all on the GPU");
  py::gil_scoped_release release;
  if (!gpu) {
    run_cpu(job);
  } else if constexpr (kHasCuda) {
    run_cuda(job, stream);
  } else {
    throw std::runtime_error("the kernels were built without CUDA; install ocr-rt again with nvcc on PATH");
  }
}

void masked_crop(const py::object& image_, const py::object& labels_, const py::object& out_, Colour mean, Colour std,
                 int first_label, std::optional<std::array<int, 4>> window, Stream stream) {
  const Array<const uint8_t> image(image_, "image", {kAny, kAny, 3});
  const Array<float> out(out_, "out", {kAny, 3, kAny, kAny});
  if (first_label < 0 || first_label > 256 - out[0]) throw py::value_error("the labels to crop must be from 0 to 255");
  std::optional<Array<const uint8_t>> labels;
  if (!labels_.is_none()) labels.emplace(labels_, "labels", Shape{image[0], image[1]});
  if (!labels && first_label + out[0] > 1) throw py::value_error("labels are needed for any crop but label 0");
  const auto [left, top, right, bottom] = window.value_or(std::array<int, 4>{0, 0, image[1], image[0]});
  if (left < 0 || top < 0 || right > image[1] || bottom > image[0] || left >= right || top >= bottom)
    throw py::value_error("window must be (x0, y0, x1, y1), inside the image and not empty");

  MaskedCrop job{image.data, labels ? labels->data : nullptr, out.data, image[1], left, top, right - left,
                 bottom - top, out[0], out[2], out[3], first_label, {}, {}};
  for (int c = 0; c < 3; ++c) {
    if (!(std[c] > 0)) throw py::value_error("std must be positive");
    job.scale[c] = 1.f / (255.f * std[c]), job.shift[c] = -mean[c] / std[c];
  }
  run(job, stream, {image.on_gpu, out.on_gpu, labels ? labels->on_gpu : image.on_gpu});
}

void mask_nms(const py::object& masks_, const py::object& foreground_, const py::object& keep_,
              const py::object& scratch_, float max_overlap, float max_background, Stream stream) {
  const Array<const uint8_t> masks(masks_, "masks", {kAny, kAny, kAny});
  const Array<const uint8_t> foreground(foreground_, "foreground", {masks[1], masks[2]});
  const Array<int32_t> keep(keep_, "keep", {masks[0]});
  const int pixels = masks[1] * masks[2];
  const Array<uint64_t> scratch(scratch_, "scratch", {py::ssize_t(nms_scratch_words(masks[0], pixels))});
  if (!(max_overlap >= 0 && max_overlap <= 1 && max_background >= 0 && max_background <= 1))
    throw py::value_error("max_overlap and max_background must be from 0 to 1");
  run(MaskNms{masks.data, foreground.data, keep.data, scratch.data, masks[0], pixels, max_overlap, max_background},
      stream, {masks.on_gpu, foreground.on_gpu, keep.on_gpu, scratch.on_gpu});
}

void roi_pool(const py::object& features_, const py::object& masks_, const py::object& out_, Stream stream) {
  const Array<const float> features(features_, "features", {kAny, kAny, kAny});
  const Array<const uint8_t> masks(masks_, "masks", {kAny, kAny, kAny});
  const Array<float> out(out_, "out", {masks[0], features[2]});
  run(RoiPool{features.data, masks.data, out.data, features[0], features[1], features[2], masks[0], masks[1], masks[2],
              false},
      stream, {features.on_gpu, masks.on_gpu, out.on_gpu});
}

void roi_pool_labels(const py::object& features_, const py::object& labels_, const py::object& out_, Stream stream) {
  const Array<const float> features(features_, "features", {kAny, kAny, kAny});
  const Array<const uint8_t> labels(labels_, "labels", {kAny, kAny});
  const Array<float> out(out_, "out", {kAny, features[2]});
  if (out[0] > 255) throw py::value_error("out must hold at most 255 labels");
  run(RoiPool{features.data, labels.data, out.data, features[0], features[1], features[2], out[0], labels[0], labels[1],
              true},
      stream, {features.on_gpu, labels.on_gpu, out.on_gpu});
}

void paint_labels(const py::object& scores_, const py::object& out_, const py::object& image_, Stream stream) {
  const Array<const float> scores(scores_, "scores", {kAny, kAny, kAny});
  const Array<uint8_t> out(out_, "out", {kAny, kAny});
  if (scores[0] > 256) throw py::value_error("scores must hold at most 256 classes");
  if (image_.is_none())
    return run(PaintLabels{scores.data, out.data, scores[0], scores[1], scores[2], out[0], out[1]}, stream,
               {scores.on_gpu, out.on_gpu});
  const Array<const uint8_t> image(image_, "image", {out[0], out[1], 3});
  run(SnapLabels{scores.data, image.data, out.data, scores[0], scores[1], scores[2], out[0], out[1]}, stream,
      {scores.on_gpu, image.on_gpu, out.on_gpu});
}

void measure_labels(const py::object& labels_, const py::object& where_, const py::object& skew_, Stream stream) {
  const Array<const uint8_t> labels(labels_, "labels", {kAny, kAny});
  const Array<float> where(where_, "where", {kAny, kWhere});
  const Array<float> skew(skew_, "skew", {where[0], kSkew});
  if (where[0] > 255) throw py::value_error("where must hold at most 255 labels");
  run(MeasureLabels{labels.data, where.data, skew.data, where[0], labels[0], labels[1]}, stream,
      {labels.on_gpu, where.on_gpu, skew.on_gpu});
}

}  // namespace
}  // namespace ocr

PYBIND11_MODULE(_kernels, module) {
  using namespace pybind11::literals;
  module.attr("HAS_CUDA") = ocr::kHasCuda;
  module.def("masked_crop", &ocr::masked_crop, "image"_a, "labels"_a, "out"_a, "mean"_a, "std"_a, "first_label"_a = 0,
             "window"_a = pybind11::none(), "stream"_a = 0);
  module.def("mask_nms", &ocr::mask_nms, "masks"_a, "foreground"_a, "keep"_a, "scratch"_a, "max_overlap"_a,
             "max_background"_a, "stream"_a = 0);
  module.def("nms_scratch_words", &ocr::nms_scratch_words, "count"_a, "pixels"_a);
  module.def("roi_pool", &ocr::roi_pool, "features"_a, "masks"_a, "out"_a, "stream"_a = 0);
  module.def("roi_pool_labels", &ocr::roi_pool_labels, "features"_a, "labels"_a, "out"_a, "stream"_a = 0);
  module.def("paint_labels", &ocr::paint_labels, "scores"_a, "out"_a, "image"_a = pybind11::none(), "stream"_a = 0);
  module.def("measure_labels", &ocr::measure_labels, "labels"_a, "where"_a, "skew"_a, "stream"_a = 0);
  ocr::sparse::bind(module);
}
