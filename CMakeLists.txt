cmake_minimum_required(VERSION 3.24)
project(ocr_rt LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Threads REQUIRED)
find_package(pybind11 CONFIG REQUIRED)

set(KERNELS csrc/masked_crop csrc/mask_nms csrc/roi_pool csrc/paint_labels csrc/snap_labels
            csrc/measure_labels)
list(TRANSFORM KERNELS APPEND .cpp OUTPUT_VARIABLE CPU_SOURCES)
list(TRANSFORM KERNELS APPEND .cu OUTPUT_VARIABLE CUDA_SOURCES)

# NO_EXTRAS: link-time optimisation does not mix with nvcc's objects.
pybind11_add_module(_kernels NO_EXTRAS csrc/module.cpp ${CPU_SOURCES} csrc/sparse/binding.cpp csrc/sparse/network.cpp)
set(OPTIONS -Wall -Wextra -fopenmp-simd -fno-math-errno)
target_compile_options(_kernels PRIVATE $<$<COMPILE_LANGUAGE:CXX>:${OPTIONS}>)
target_link_libraries(_kernels PRIVATE Threads::Threads)

function(add_arithmetic name)
  add_library(${name} OBJECT csrc/sparse/tile.cpp)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  # Left to fuse multiplications and additions, GCC rounds some rows of a tile differently from others.
  target_compile_options(${name} PRIVATE ${OPTIONS} -ffp-contract=off ${ARGN})
  target_link_libraries(_kernels PRIVATE ${name})
endfunction()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_arithmetic(avx2 -mavx2)
  add_arithmetic(avx512 -mavx512vnni -mavx512bw -mavx512vl)
endif()

include(CheckLanguage)
if(NOT "$ENV{OCR_RT_CUDA}" STREQUAL "0")
  check_language(CUDA)
endif()
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  if(NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 87-real 89-real 90)
    if(CMAKE_CUDA_ARCHITECTURES_NATIVE MATCHES "^[0-9]")  # otherwise it says that there is no GPU
      set(CMAKE_CUDA_ARCHITECTURES native)
    endif()
  endif()
  # As one file, since nvcc reads its own headers again for each file and architecture.
  list(TRANSFORM CUDA_SOURCES REPLACE "(.+)" "#include \"${PROJECT_SOURCE_DIR}/\\1\"\n")
  list(JOIN CUDA_SOURCES "" CUDA_INCLUDES)
  file(CONFIGURE OUTPUT kernels.cu CONTENT "@CUDA_INCLUDES@")
  target_sources(_kernels PRIVATE ${PROJECT_BINARY_DIR}/kernels.cu)
  target_compile_definitions(_kernels PRIVATE OCR_WITH_CUDA)
  # A static runtime lets the module import on a machine with no driver.
  set_target_properties(_kernels PROPERTIES CUDA_RUNTIME_LIBRARY Static
                                            CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
endif()
