# A user's project. WAY says how it gets gx.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

if(WAY STREQUAL subdirectory)
  add_subdirectory(${GX} gx)
elseif(WAY STREQUAL fetch_content)
  include(FetchContent)
  FetchContent_Declare(gx GIT_REPOSITORY ${GX} GIT_TAG main)
  FetchContent_MakeAvailable(gx)
  target_precompile_headers(gx_objects PRIVATE system_headers.hpp)  # only to save the test time
else()
  find_package(gx REQUIRED)
endif()

add_executable(dense_layer dense_layer.cpp)
target_link_libraries(dense_layer PRIVATE gx::gx)

if(WAY STREQUAL nvcc)
  enable_language(CUDA)
  string(APPEND CMAKE_CUDA_FLAGS " -std=c++20")
  set_source_files_properties(dense_layer.cpp PROPERTIES LANGUAGE CUDA)
  add_executable(own_kernels own_kernels.cu)
  target_link_libraries(own_kernels PRIVATE gx::gx)
  add_executable(print_source print_source.cpp)
  target_link_libraries(print_source PRIVATE gx::gx)
endif()
