#pragma once

#include <pybind11/pybind11.h>

namespace ocr::sparse {

void bind(pybind11::module_& module);

}  // namespace ocr::sparse
