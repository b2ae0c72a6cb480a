# Finds the CUDA toolkit's headers, in the places where src/jit/toolkit.cpp finds its libraries. Sets
# GX_HAS_CUDA, and with it GX_CUDA_INCLUDE_DIR, GX_NVRTC_INCLUDE_DIR and GX_CUDA_ROOT.

# The folders of headers under a toolkit, an environment of conda's or Python's, or pip's own.
function(gx_cuda_folders_under root result)
  file(GLOB folders ${root}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include ${root}/targets/sbsa-linux/include
       ${root}/nvidia/*/include ${root}/lib/python*/*-packages/nvidia/*/include)
  get_filename_component(root ${root} ABSOLUTE)
  if(root MATCHES "^(.*/nvidia)(/[^/]+)?$")
    file(GLOB packages ${CMAKE_MATCH_1}/*/include)
    list(APPEND folders ${packages})
  endif()
  set(${result} ${root}/include ${folders} PARENT_SCOPE)
endfunction()

# Both headers come from one root, though for CUDA 12 pip puts them in two folders.
function(gx_find_cuda_headers)
  if(GX_CUDA_INCLUDE_DIR)
    find_path(GX_NVRTC_INCLUDE_DIR nvrtc.h PATHS ${GX_CUDA_INCLUDE_DIR} NO_DEFAULT_PATH)
  endif()
  set(user_prefix $ENV{HOME}/.local)
  foreach(root ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} ${CMAKE_PREFIX_PATH} /usr/local/cuda
          $ENV{VIRTUAL_ENV} $ENV{CONDA_PREFIX} ${CMAKE_SYSTEM_PREFIX_PATH} ${user_prefix})
    if(GX_CUDA_INCLUDE_DIR AND GX_NVRTC_INCLUDE_DIR)
      return()
    endif()
    unset(GX_CUDA_INCLUDE_DIR CACHE)
    gx_cuda_folders_under(${root} folders)
    find_path(GX_CUDA_INCLUDE_DIR cudaTypedefs.h PATHS ${folders} NO_DEFAULT_PATH)
    unset(GX_NVRTC_INCLUDE_DIR CACHE)
    find_path(GX_NVRTC_INCLUDE_DIR nvrtc.h PATHS ${GX_CUDA_INCLUDE_DIR} ${folders} NO_DEFAULT_PATH)
  endforeach()
  # Whatever else CMake searches, such as the environment's CMAKE_PREFIX_PATH.
  find_path(GX_CUDA_INCLUDE_DIR cudaTypedefs.h)
  find_path(GX_NVRTC_INCLUDE_DIR nvrtc.h HINTS ${GX_CUDA_INCLUDE_DIR})
endfunction()

set(GX_HAS_CUDA OFF)
if(GX_WITH_CUDA)
  gx_find_cuda_headers()
endif()
if(GX_WITH_CUDA AND GX_NVRTC_INCLUDE_DIR AND EXISTS "${GX_CUDA_INCLUDE_DIR}/cuda.h")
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
  message(STATUS "gx: building the host back end alone, without the cuda.h and nvrtc.h of CUDA 12 or later")
endif()
