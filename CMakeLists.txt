cmake_minimum_required(VERSION 3.22)

file(STRINGS include/gx/version.hpp version_lines REGEX "^#define GX_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts . version)
project(gx VERSION ${version} DESCRIPTION "Fused tensor expressions for the GPU" LANGUAGES CXX)

option(GX_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(GX_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(GX_BUILD_BENCH "Build the benchmarks" OFF)
option(GX_WITH_CUDA "Build the GPU back end if the CUDA toolkit is found" ON)
option(GX_WITH_MPI "Build gx::mpi if an MPI is found" ON)
option(GX_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  else()
    # The enclosing project has not asked for an unoptimised library.
    set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS_RELEASE} ${CMAKE_CXX_FLAGS}")
  endif()
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)

include(GNUInstallDirs)
include(cmake/by_folder.cmake)
include(cmake/dependencies.cmake)

add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers
                    $<$<BOOL:${GX_WARNINGS_AS_ERRORS}>:-Werror>)

add_subdirectory(src)
add_subdirectory(tools)
include(cmake/install.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/packages.cmake)
endif()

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
