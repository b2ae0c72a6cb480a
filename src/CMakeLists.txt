file(GLOB sources CONFIGURE_DEPENDS blas/*.cpp core/*.cpp fusion/*.cpp host/*.cpp io/*.cpp ops/*.cpp
     runtime/*.cpp sparse/*.cpp)

file(GLOB_RECURSE device_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ops/device/*.cuh)
foreach(name portable small_floats scalar_functions complex_functions reducers)
  list(APPEND device_headers include/gx/core/${name}.hpp)
endforeach()
list(TRANSFORM device_headers PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE device_header_paths)
add_custom_command(
  OUTPUT embedded_headers.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DHEADERS=${device_headers}"
          -DOUTPUT=embedded_headers.cpp -P ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake
  DEPENDS ${device_header_paths} ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake
  VERBATIM)

# Shared, so that a process has one set of devices, caches and counters, whoever loads gx.
add_library(gx SHARED ${sources} embedded_headers.cpp jit/disk_cache.cpp)
add_library(gx::gx ALIAS gx)
set_target_properties(gx PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_compile_features(gx PUBLIC cxx_std_20)
target_include_directories(
  gx
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(
  gx
  PUBLIC Boost::headers
  PRIVATE fmt::fmt range-v3::range-v3 OpenMP::OpenMP_CXX BLAS::BLAS Threads::Threads
          ${CMAKE_DL_LIBS})
# The planner decides what becomes an FMA. The next two change no result, and let loops vectorise.
target_compile_options(gx PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math
                                  -fno-semantic-interposition)
# Tensors and threads may outlive a dlclose, so the code stays loaded.
target_link_options(gx PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)

if(GX_HAS_CUDA)
  target_sources(gx PRIVATE jit/compiler.cpp jit/driver.cpp jit/gpu.cpp)
  target_include_directories(gx SYSTEM PRIVATE ${GX_CUDA_INCLUDE_DIR})
  set_source_files_properties(jit/compiler.cpp PROPERTIES
                              COMPILE_DEFINITIONS GX_CUDA_LIBRARY_DIR="${GX_CUDA_ROOT}/lib64")
else()
  target_sources(gx PRIVATE jit/without_cuda.cpp)
endif()

# The drop-in for other programs' BLAS. It exports the BLAS's names and nothing else.
add_library(gx_blas SHARED drop_in/call.cpp drop_in/exports.cpp)
add_library(gx::blas ALIAS gx_blas)
set_target_properties(gx_blas PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      EXPORT_NAME blas INSTALL_RPATH $ORIGIN CXX_VISIBILITY_PRESET hidden
                      VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(gx_blas PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gx_blas PRIVATE gx fmt::fmt)
