// A checked view of a NumPy array, or of GPU memory that offers __cuda_array_interface__.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <string>
#include <type_traits>
#include <vector>

namespace ocr {

namespace py = pybind11;

constexpr py::ssize_t kAny = -1;
// Keeps every product of two sides within an int.
constexpr py::ssize_t kLongestSide = 16384;

using Shape = std::vector<py::ssize_t>;

inline std::string describe(const Shape& shape) {
  std::string text;
  for (py::ssize_t side : shape) text += (text.empty() ? "" : ", ") + (side == kAny ? "any" : std::to_string(side));
  return "(" + text + ")";
}

// Array<const T> is read and Array<T> is written. `expected` gives each side, or kAny.
template <typename T>
class Array {
 public:
  T* data;
  bool on_gpu;

  Array(const py::object& object, const std::string& name, const Shape& expected) {
    const py::dtype wanted = py::dtype::of<std::remove_const_t<T>>();
    py::dtype type;
    bool read_only, contiguous = true;
    on_gpu = !py::isinstance<py::array>(object);
    if (!on_gpu) {
      const auto array = py::reinterpret_borrow<py::array>(object);
      data = static_cast<T*>(const_cast<void*>(array.data()));
      shape_.assign(array.shape(), array.shape() + array.ndim());
      type = array.dtype(), read_only = !array.writeable(), contiguous = array.flags() & py::array::c_style;
    } else if (py::hasattr(object, "__cuda_array_interface__")) {
      const py::dict interface = object.attr("__cuda_array_interface__");
      const auto memory = interface["data"].cast<std::pair<std::uintptr_t, bool>>();
      data = reinterpret_cast<T*>(memory.first);
      shape_ = interface["shape"].cast<Shape>();
      type = py::dtype(interface["typestr"].cast<std::string>()), read_only = memory.second;
      if (interface.contains("strides") && !interface["strides"].is_none())
        contiguous = is_dense(interface["strides"].cast<Shape>());
    } else {
      throw py::type_error(name + " must be a NumPy array or offer __cuda_array_interface__");
    }

    if (!type.equal(wanted))
      throw py::type_error(name + " must be " + std::string(py::str(wanted)) + ", not " + std::string(py::str(type)));
    if (!fits(expected))
      throw py::value_error(name + " must have shape " + describe(expected) + ", not " + describe(shape_) +
                            "; any is from 1 to " + std::to_string(kLongestSide));
    if (!contiguous) throw py::value_error(name + " must be C-contiguous");
    if (read_only && !std::is_const_v<T>) throw py::value_error(name + " must be writeable");
  }

  int operator[](size_t axis) const { return int(shape_[axis]); }

 private:
  Shape shape_;

  bool fits(const Shape& expected) const {
    if (shape_.size() != expected.size()) return false;
    for (size_t i = 0; i < shape_.size(); ++i)
      if (expected[i] == kAny ? shape_[i] < 1 || shape_[i] > kLongestSide : shape_[i] != expected[i]) return false;
    return true;
  }

  bool is_dense(const Shape& strides) const {
    if (strides.size() != shape_.size()) return false;
    py::ssize_t step = sizeof(T);
    for (size_t i = shape_.size(); i-- > 0; step *= shape_[i])
      if (shape_[i] > 1 && strides[i] != step) return false;
    return true;
  }
};

}  // namespace ocr
