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
find_package(ZLIB QUIET)
gx_require(ZLIB_FOUND zlib1g-dev)
# Debian's CMake package for libzip asks for programs that it does not install.
find_package(PkgConfig QUIET)
gx_require(PkgConfig_FOUND pkg-config)
pkg_check_modules(libzip QUIET IMPORTED_TARGET libzip)
gx_require(libzip_FOUND libzip-dev)
pkg_check_modules(jsoncpp QUIET IMPORTED_TARGET jsoncpp)
gx_require(jsoncpp_FOUND libjsoncpp-dev)
set(GX_FILE_LIBRARIES ZLIB::ZLIB PkgConfig::libzip PkgConfig::jsoncpp)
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
