// The checked binding of the sparse network; ocr_rt/_kernels.pyi documents the arguments.
#include "binding.h"

#include <optional>

#include "../array.h"
#include "network.h"

namespace ocr::sparse {
namespace {

constexpr int kWidestWindow = 7, kLongestImage = 1024;

void require(bool holds, const char* message) {
  if (!holds) throw py::value_error(message);
}

template <typename T>
Array<T> on_host(const py::object& object, const std::string& name, const Shape& expected) {
  const Array<T> array(object, name, expected);
  require(!array.on_gpu, "the sparse network takes NumPy arrays");
  return array;
}

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Arithmetic* arithmetic : arithmetics()) names.push_back(arithmetic->name);
  return names;
}

std::unique_ptr<Network> create(int height, int width, std::array<float, 3> blank, const std::string& instructions,
                                int threads, std::optional<int> reach) {
  require(0 < std::min(height, width) && std::max(height, width) <= kLongestImage, "each side must be from 1 to 1024");
  require(0 < threads && threads <= 256, "threads must be from 1 to 256");
  require(!reach || (0 <= *reach && *reach <= kLongestImage), "reach must be from 0 to 1024");
  for (const Arithmetic* arithmetic : arithmetics())
    if (instructions == arithmetic->name)
      return std::make_unique<Network>(height, width, blank, reach.value_or(Network::kNone), *arithmetic, threads);
  throw py::value_error("instructions must be one of INSTRUCTION_SETS");
}

// The channels of `input`, and the height and width of a layer that reads it through `window`.
std::array<int, 3> shape_through(const Network& network, int input, Window window) {
  require(0 <= input && input < network.layers(), "there is no such layer");
  const auto [channels, height, width] = network.shape(input);
  require(0 < window.stride && window.stride <= window.size && window.size <= kWidestWindow && 0 <= window.padding &&
              2 * window.padding < window.size && window.size <= std::min(height, width) + 2 * window.padding,
          "a window must fit its input, and be at most 7 wide, at least its stride, and over twice its padding");
  return {channels, window.outputs(height), window.outputs(width)};
}

int convolve(Network& network, int input, const py::object& weights_, const py::object& bias_, int stride, int padding,
             std::optional<int> residual, bool relu) {
  const int size = on_host<const float>(weights_, "weights", {kAny, kAny, kAny, kAny})[2];
  const auto [inputs, height, width] = shape_through(network, input, {size, stride, padding});
  const auto weights = on_host<const float>(weights_, "weights", {kAny, inputs, size, size});
  const auto bias = on_host<const float>(bias_, "bias", {weights[0]});
  require(weights[0] % kChannels == 0, "the outputs must be a multiple of 32");
  require(!residual || shape_through(network, *residual, {1, 1, 0}) == std::array{weights[0], height, width},
          "the residual must have the result's shape");
  return network.convolve(input, weights.data, bias.data, weights[0], {size, stride, padding},
                          residual.value_or(Network::kNone), relu);
}

int average(Network& network, int input, int size) {
  require(shape_through(network, input, {size, size, 0})[0] % kChannels == 0, "the image itself cannot be averaged");
  return network.average(input, {size, size, 0});
}

float run(Network& network, const py::object& images_, const py::object& out_, const std::vector<int>& rows) {
  require(network.layers() > 1, "the network has no layer");
  const auto from = network.shape(0), to = network.shape(network.layers() - 1);
  const auto images = on_host<const float>(images_, "images", {kAny, from[0], from[1], from[2]});
  const auto out = on_host<float>(out_, "out", {images[0], to[0], to[1], to[2]});
  require(rows.size() <= 256, "at most 256 rows run at once");
  std::vector<const float*> sources;
  std::vector<float*> results;
  for (int row : rows) {
    require(0 <= row && row < images[0], "rows must be those of the images");
    sources.push_back(images.data + size_t(row) * from[0] * from[1] * from[2]);
    results.push_back(out.data + size_t(row) * to[0] * to[1] * to[2]);
  }
  py::gil_scoped_release release;
  return network.run(sources, results);
}

}  // namespace

void bind(py::module_& module) {
  using namespace pybind11::literals;
  module.attr("INSTRUCTION_SETS") = instruction_sets();
  py::class_<Network>(module, "SparseNetwork")
      .def(py::init(&create), "height"_a, "width"_a, "blank"_a, "instructions"_a, "threads"_a,
           "reach"_a = py::none())
      .def("convolve", &convolve, "input"_a, "weights"_a, "bias"_a, "stride"_a, "padding"_a, "residual"_a = py::none(),
           "relu"_a = false)
      .def("average", &average, "input"_a, "size"_a)
      .def("run", &run, "images"_a, "out"_a, "rows"_a);
}

}  // namespace ocr::sparse
