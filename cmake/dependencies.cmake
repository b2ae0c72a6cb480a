# Finds what gx needs, and names the Debian or Ubuntu package of whatever is missing.
macro(gx_require found package)
  if(NOT ${found})
    message(FATAL_ERROR "gx needs the package ${package}. scripts/setup.sh installs everything.")
  endif()
endmacro()

find_package(Boost 1.74 CONFIG QUIET)
gx_require(Boost_FOUND libboost-dev)
find_package(range-v3 QUIET)
gx_require(range-v3_FOUND librange-v3-dev)
find_package(fmt 8 QUIET)
gx_require(fmt_FOUND libfmt-dev)
find_package(OpenMP QUIET COMPONENTS CXX)
gx_require(OpenMP_CXX_FOUND libomp-dev)
find_package(Threads REQUIRED)

# BLA_VENDOR chooses another BLAS, which must take 32-bit integers.
if(NOT DEFINED BLA_VENDOR)
  set(BLA_VENDOR OpenBLAS)
endif()
find_package(BLAS QUIET)
gx_require(BLAS_FOUND libopenblas-dev)

# Only the toolkit's headers are needed: the driver and NVRTC are loaded when a program runs.
if(GX_WITH_CUDA)
  find_path(GX_CUDA_INCLUDE_DIR nvrtc.h
            HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
            PATH_SUFFIXES include)
endif()
set(GX_HAS_CUDA OFF)
if(GX_WITH_CUDA AND EXISTS "${GX_CUDA_INCLUDE_DIR}/cuda.h")
  file(STRINGS "${GX_CUDA_INCLUDE_DIR}/cuda.h" version_line REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" cuda_version "${version_line}")
  if(cuda_version GREATER_EQUAL 12000)
    set(GX_HAS_CUDA ON)
    cmake_path(GET GX_CUDA_INCLUDE_DIR PARENT_PATH GX_CUDA_ROOT)
  endif()
endif()
if(GX_HAS_CUDA)
  message(STATUS "gx: building with the CUDA toolkit in ${GX_CUDA_ROOT}")
else()
  message(STATUS "gx: building the host back end alone, without a toolkit of CUDA 12 or later")
endif()
