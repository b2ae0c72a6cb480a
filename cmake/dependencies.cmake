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

# BLA_VENDOR chooses another BLAS and LAPACK, which must take 32-bit integers.
if(NOT DEFINED BLA_VENDOR)
  set(BLA_VENDOR OpenBLAS)
endif()
find_package(BLAS QUIET)
gx_require(BLAS_FOUND libopenblas-dev)
find_package(LAPACK QUIET)
gx_require(LAPACK_FOUND liblapack-dev)

# Only the toolkit's headers are needed: the driver and NVRTC are loaded when a program runs.
include(${CMAKE_CURRENT_LIST_DIR}/cuda_headers.cmake)
