cmake_minimum_required(VERSION 3.22)
project(gx VERSION 0.1.0 DESCRIPTION "Fused tensor expressions for the GPU" LANGUAGES CXX)

option(GX_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(GX_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(GX_BUILD_BENCH "Build the benchmarks" OFF)
option(GX_WITH_CUDA "Build the GPU back end if the CUDA toolkit is found" ON)
option(GX_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers
                    $<$<BOOL:${GX_WARNINGS_AS_ERRORS}>:-Werror>)

add_subdirectory(src)
include(cmake/install.cmake)

if(GX_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(GX_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(GX_BUILD_BENCH)
  add_subdirectory(bench)
endif()
