file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/src/(drop_in|jit|mpi)/[^/]*$")

file(GLOB_RECURSE device_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.cuh)
foreach(name portable small_floats exponentials scalar_functions complex_functions reducers
             binned_sum)
  list(APPEND device_headers include/gx/core/${name}.hpp)
endforeach()
list(TRANSFORM device_headers PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE device_header_paths)
add_custom_command(
  OUTPUT embedded_headers.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DHEADERS=${device_headers}"
          -DOUTPUT=embedded_headers.cpp -P ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake
  DEPENDS ${device_header_paths} ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake
  VERBATIM)

add_library(gx_objects OBJECT ${sources} embedded_headers.cpp jit/disk_cache.cpp)
set_target_properties(gx_objects PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON
                      CXX_VISIBILITY_PRESET default)
target_include_directories(gx_objects PRIVATE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(gx_objects SYSTEM PRIVATE ${GX_KISSFFT_INCLUDE_DIR})
set(dependencies fmt::fmt OpenMP::OpenMP_CXX BLAS::BLAS LAPACK::LAPACK Threads::Threads ${CMAKE_DL_LIBS}
    ${GX_FILE_LIBRARIES})
target_link_libraries(gx_objects PRIVATE Boost::headers range-v3::range-v3 ${dependencies})
# The planner decides what becomes an FMA. The next two change no result, and let loops vectorise.
target_compile_options(gx_objects PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math
                                          -fno-semantic-interposition)
# `omp simd` is a permission, and clang warns of each loop that cannot use it.
target_compile_options(gx_objects PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
# These use the same words for different things, except the loops, which are just long to compile.
gx_compile_by_folder(gx_objects EXCEPT "^src/(blas/pointers|ops/(map|reduce|scatter)|host/loops)$")

if(GX_HAS_CUDA)
  target_sources(gx_objects PRIVATE jit/compiler.cpp jit/driver.cpp jit/gpu.cpp jit/graphs.cpp jit/staging.cpp jit/toolkit.cpp)
  target_include_directories(gx_objects SYSTEM PRIVATE ${GX_CUDA_INCLUDE_DIR} ${GX_NVRTC_INCLUDE_DIR})
  set_property(SOURCE jit/toolkit.cpp PROPERTY COMPILE_DEFINITIONS GX_CUDA_ROOT="${GX_CUDA_ROOT}"
                                               GX_MULTIARCH="${CMAKE_LIBRARY_ARCHITECTURE}")
else()
  target_sources(gx_objects PRIVATE jit/without_cuda.cpp)
endif()

# No thread forks while another holds a lock or initialises a static: see core/process/fork_guard.cpp.
set(guard_against_fork pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock
    __cxa_guard_acquire __cxa_guard_release __cxa_guard_abort)
list(TRANSFORM guard_against_fork PREPEND LINKER:--wrap=)

# Shared, so that a process has one set of devices, caches and counters, whoever loads gx.
function(add_gx_library name)
  add_library(${name} SHARED $<TARGET_OBJECTS:gx_objects>)
  # Programs call gx::detail through the headers, and that may change with each minor version.
  set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_compile_features(${name} PUBLIC cxx_std_20)
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${name} PUBLIC Boost::headers PRIVATE ${dependencies})
  # Tensors and threads may outlive a dlclose, so the code stays loaded.
  target_link_options(${name} PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
  target_link_options(${name} PRIVATE ${guard_against_fork})
  target_link_options(${name} PRIVATE LINKER:--no-as-needed)  # The references to LAPACK are weak.
endfunction()

add_gx_library(gx)
add_library(gx::gx ALIAS gx)
include(${PROJECT_SOURCE_DIR}/cmake/exports.cmake)
gx_restrict_exports(gx ${CMAKE_CURRENT_SOURCE_DIR}/exported_names.txt)
if(GX_BUILD_TESTS)
  add_gx_library(gx_unrestricted)  # for the tests, which reach inside
endif()

# The drop-in for other programs' BLAS. It exports the BLAS's names and nothing else.
add_library(gx_blas SHARED core/process/environment.cpp drop_in/call.cpp drop_in/exports.cpp)
add_library(gx::blas ALIAS gx_blas)
set_target_properties(gx_blas PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      EXPORT_NAME blas INSTALL_RPATH $ORIGIN CXX_VISIBILITY_PRESET hidden
                      VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(gx_blas PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gx_blas PRIVATE gx fmt::fmt)

# All that needs MPI. libgx loads it when a distributed context is first asked for.
if(MPI_CXX_FOUND)
  add_library(gx_mpi SHARED core/process/environment.cpp mpi/transport.cpp)
  add_library(gx::mpi ALIAS gx_mpi)
  set_target_properties(gx_mpi PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                        EXPORT_NAME mpi INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON CXX_VISIBILITY_PRESET hidden)
  target_include_directories(gx_mpi PRIVATE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
  # By their paths, because a program must use the very MPI that this was built with.
  target_include_directories(gx_mpi SYSTEM PUBLIC ${MPI_CXX_INCLUDE_DIRS})
  target_compile_definitions(gx_mpi PUBLIC ${MPI_CXX_COMPILE_DEFINITIONS})
  target_link_libraries(gx_mpi INTERFACE gx PUBLIC ${MPI_CXX_LIBRARIES} PRIVATE Boost::headers fmt::fmt)
  target_compile_features(gx_mpi PRIVATE cxx_std_20)
  add_dependencies(gx gx_mpi)  # Any program may be run with GX_DEVICE=mpi.
endif()
