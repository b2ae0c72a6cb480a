find_package(GTest QUIET)
gx_require(GTest_FOUND libgtest-dev)
find_package(Eigen3 QUIET NO_MODULE)
gx_require(Eigen3_FOUND libeigen3-dev)
find_path(GX_DLPACK_INCLUDE_DIR dlpack/dlpack.h)
gx_require(GX_DLPACK_INCLUDE_DIR libdlpack-dev)
include(GoogleTest)

set(data ${PROJECT_SOURCE_DIR}/../shared/data)
set(cache GX_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernels)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
list(FILTER sources EXCLUDE REGEX "/driver/[^/]*$")  # a program of its own
add_library(test_objects OBJECT ${sources} support/support.cpp support/blas_model.cpp support/random_formulas.cpp
            emulator/backend.cpp)
target_include_directories(test_objects PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_objects PUBLIC gx_unrestricted GTest::gtest fmt::fmt Eigen3::Eigen ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_include_directories(test_objects SYSTEM PRIVATE ${GX_DLPACK_INCLUDE_DIR})
gx_compile_by_folder(test_objects)
# The work is in the library, so optimising the tests would only make them slow to build.
target_compile_options(test_objects PRIVATE -O0)
set_source_files_properties(ops/large_layouts_test.cpp ops/layout_test.cpp ops/contraction/sweep_test.cpp support/blas_model.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(support/support.cpp PROPERTIES COMPILE_OPTIONS -O1
                            COMPILE_DEFINITIONS GX_TEST_DATA="${data}")

# The emulator compiles hundreds of kernels, each after the same header.
set(emulator_header ${CMAKE_CURRENT_BINARY_DIR}/intrinsics.hpp)
set(emulator_flags -std=c++20 -Og -w -U_FORTIFY_SOURCE -fPIC -fno-strict-aliasing -fsanitize=alignment,bounds
                   -fsanitize-undefined-trap-on-error)
configure_file(emulator/intrinsics.hpp ${emulator_header} COPYONLY)
add_custom_command(
  OUTPUT ${emulator_header}.gch
  COMMAND ${CMAKE_CXX_COMPILER} ${emulator_flags} -x c++-header ${emulator_header} -o ${emulator_header}.gch
  DEPENDS ${emulator_header}
  VERBATIM)
list(JOIN emulator_flags " " emulator_flags)
set_property(
  SOURCE emulator/backend.cpp
  PROPERTY COMPILE_DEFINITIONS GX_EMULATOR_COMPILER="${CMAKE_CXX_COMPILER}" GX_EMULATOR_FLAGS="${emulator_flags}"
           GX_EMULATOR_HEADER="${emulator_header}" GX_EMULATOR_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/emulated")
set_property(SOURCE emulator/backend.cpp PROPERTY OBJECT_DEPENDS ${emulator_header}.gch)

add_executable(gx_tests)
target_link_libraries(gx_tests PRIVATE test_objects)
gtest_discover_tests(gx_tests NO_PRETTY_TYPES PROPERTIES ENVIRONMENT ${cache})

# The code that reads files, with sanitizers even in an ordinary build. The program's copy of it
# takes the place of the library's.
if(NOT CMAKE_CXX_FLAGS MATCHES sanitize)
  set(src ${PROJECT_SOURCE_DIR}/src)
  file(GLOB readers CONFIGURE_DEPENDS ${src}/io/*.cpp ${src}/io/*/*.cpp ${src}/sparse/*.cpp)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_executable(sanitized_tests ${readers})
  gx_compile_by_folder(sanitized_tests)
  target_compile_options(sanitized_tests PRIVATE -O0 ${sanitizers})
  set_target_properties(sanitized_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # linted once
  target_link_libraries(sanitized_tests PRIVATE test_objects range-v3::range-v3 OpenMP::OpenMP_CXX ${GX_FILE_LIBRARIES}
                                                ${sanitizers})
  add_test(NAME Sanitized.Readers COMMAND sanitized_tests --gtest_filter=Npy.*:MatrixMarket.*:Archives.*:Tables.*:Gzip.*:SparseMatrix.*)
  set_tests_properties(Sanitized.Readers PROPERTIES ENVIRONMENT GX_DEVICE=host)
endif()

# The generated kernels, run on the CPU: every main loop but wgmma.
function(add_emulated_test name architecture filter)
  add_test(NAME Emulated.${name} COMMAND gx_tests --emulate=${architecture} --gtest_filter=${filter})
endfunction()
add_emulated_test(Turing sm_75 All/Sweep.*/float16_0:All/Sweep.*/int8_1)
add_emulated_test(Ampere sm_80 All/Sweep.*/bfloat16_1:All/Sweep.*/complex64_0)
add_emulated_test(LineStores sm_80 Product.WithRowsThatStart*:Product.OfSmallUnaligned*)
add_emulated_test(Doubles sm_80 All/Sweep.*/double_0)
add_emulated_test(Residues sm_89 Residues.TakeLines*)
add_emulated_test(Groups sm_89 Groups.OfAnyShapes*:Batches.OfTinyMatrices)
add_emulated_test(Elementwise sm_75 Layouts/2.Elementwise*:HighRanks.*)
add_emulated_test(Products sm_86 Product.Batch*:Product.OfEvery*)
add_emulated_test(Reductions sm_75 All/ReductionShapes.*/0:All/ReductionShapes.*/2)
add_emulated_test(ReducedProducts sm_75 ProductReductions/0.*)
add_emulated_test(ChainedReductions sm_75 ChainedReductions.OfShortRows:CrossedReductions.OfRowsWithoutPacks)
add_emulated_test(AfterReductions sm_75 AfterReductions.*)
add_emulated_test(LongRows sm_75 LongRows.AreUpdatedInPlace)
add_emulated_test(Indexing sm_75 Gathers.*:Take.ABad*:Take.Checks*:Roll.*:ScatterAdd.ABad*:Cumsum.Along*)
add_emulated_test(ShortRows sm_75 ShortRows.OfThree*:SmallMatrices.*)
add_emulated_test(Tiles sm_75 TiledReductions.ThatAreDeep)
add_emulated_test(LargeLayouts sm_75 Seeds/LargeLayouts.Are*/0:Pieces.OfShortRows*)
add_emulated_test(LargeSteps sm_75 UnalignedRows.*:ShortColumns.*:WideStencils.*:CrossedOperands.AreSummed*)
add_emulated_test(Scatter sm_75 ScatterAdd.WithLongLists:ScatterAdd.OfManyTerms*:Extract.Keeps*)
add_emulated_test(Vocabulary sm_75 Scatters.*:Scans.*)
add_emulated_test(Sort sm_75 Sort.OfLongLines:Sort.ByRadix)
add_emulated_test(Elimination sm_75 Elimination.OfAFewRows:Elimination.OfMoreRows*)
add_emulated_test(Panels sm_80 Panels/1.*)
add_emulated_test(Library sm_89 LibraryProducts.*)
add_emulated_test(Sliding sm_75 Sliding.Convolutions)
add_emulated_test(Chains sm_80 Chains.OfAnyLengths:Chains.SkipTheTilesThat*:Chains.Fold*:Chains.OfFloatWeights*)
add_emulated_test(Fourier sm_75 Fourier.OfViews*)
add_emulated_test(Triangles sm_80 Structure.Ignores*:Solve.IsAnExpression:Solve.IsBackward*)
add_emulated_test(Sparse sm_75 SparseShapes.UnevenRows:All/SparseBlocks.*/6)
add_emulated_test(TimeLoops sm_80 TimeLoops.InPlace*:TimeLoops.OfComponents*:WholeStep.Shares*)
add_emulated_test(Marching sm_80 TimeLoops.InPlace*:TimeLoops.InThree*)
set_tests_properties(Emulated.Marching PROPERTIES ENVIRONMENT GX_TEST_PREFER=marching)
add_emulated_test(RandomGraphs sm_75 Seeds/RandomGraphs.*/0)

if(GX_HAS_CUDA)
  foreach(type float e4m3)
    add_test(NAME Compiled.Hopper.${type} COMMAND gx_tests --compile=sm_90 --gtest_filter=All/Sweep.*/${type}_2)
    set_tests_properties(Compiled.Hopper.${type} PROPERTIES ENVIRONMENT ${cache})
  endforeach()
endif()

if(GX_HAS_CUDA)
  # With the driver's name, it is the one that gx finds already loaded.
  add_library(fake_driver SHARED driver/fake_driver.cpp)
  set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY fake)
  target_include_directories(fake_driver PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_include_directories(fake_driver SYSTEM PRIVATE ${GX_CUDA_INCLUDE_DIR})
  add_executable(driver_tests driver/driver_test.cpp driver/discovery_test.cpp driver/toolkit_test.cpp
                              driver/cufft_test.cpp)
  include(driver/fake_toolkits.cmake)
  target_link_libraries(driver_tests PRIVATE fake_driver gx::gx GTest::gtest_main)
  foreach(target fake_driver driver_tests)
    target_compile_options(${target} PRIVATE -O0)
  endforeach()
  gtest_discover_tests(driver_tests PROPERTIES ENVIRONMENT ${cache})

  add_library(process_subject SHARED process/subject.cpp)
  target_link_libraries(process_subject PRIVATE gx::gx)
  add_executable(process_loader process/main.cpp)
  target_link_libraries(process_loader PRIVATE ${CMAKE_DL_LIBS})
  add_executable(process_linked process/main.cpp)
  target_link_libraries(process_linked PRIVATE -Wl,--no-as-needed process_subject ${CMAKE_DL_LIBS})
  foreach(case together damaged killed no_cache two_users exit fork)
    add_test(NAME Process.${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/process/run.sh ${case} ${CMAKE_CURRENT_BINARY_DIR})
    set_tests_properties(Process.${case} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endif()

# NumPy and SciPy as the judges of every function.
function(add_oracle_test name script subject source library)
  add_executable(${subject} oracle/${source})
  target_include_directories(${subject} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${subject} PRIVATE ${library})
  target_compile_options(${subject} PRIVATE -O0)
  add_test(NAME Oracle.${name} COMMAND ${PROJECT_SOURCE_DIR}/scripts/python.sh ${CMAKE_CURRENT_SOURCE_DIR}/oracle/${script}
                                       $<TARGET_FILE:${subject}>)
  set_tests_properties(Oracle.${name} PROPERTIES ENVIRONMENT ${cache})
endfunction()
add_oracle_test(SpecialValues check.py oracle_subject subject.cpp gx_unrestricted)
add_oracle_test(Vocabulary vocabulary.py vocabulary_subject vocabulary_subject.cpp gx::gx)

add_library(fuzzed_reader OBJECT fuzz/files.cpp)
target_link_libraries(fuzzed_reader PUBLIC gx::gx)
if(CMAKE_CXX_FLAGS MATCHES fuzzer)
  add_executable(fuzz_files)
  target_link_libraries(fuzz_files PRIVATE fuzzed_reader -fsanitize=fuzzer)
endif()

set(cases ${CMAKE_CURRENT_SOURCE_DIR}/must_not_compile/cases.cpp)
add_library(must_not_compile_without_a_case OBJECT ${cases})
target_link_libraries(must_not_compile_without_a_case PRIVATE gx::gx)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${cases})
file(STRINGS ${cases} lines REGEX "^#ifdef ")
foreach(line IN LISTS lines)
  string(REGEX MATCH "^#ifdef ([A-Z_]+) +// (.*)" matched "${line}")
  add_test(NAME MustNotCompile.${CMAKE_MATCH_1}
           COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER} -DSOURCE=${cases}
                   "-DINCLUDES=${PROJECT_SOURCE_DIR}/include;${Boost_INCLUDE_DIRS}"
                   -DCASE=${CMAKE_MATCH_1} -DEXPECTED=${CMAKE_MATCH_2}
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/must_not_compile/check.cmake)
endforeach()

# Netlib's own testers, from Debian's libblas-test, with the drop-in preloaded.
find_program(GX_NETLIB_TESTER xblat3d PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/blas)
cmake_path(GET GX_NETLIB_TESTER PARENT_PATH testers)
foreach(type s d c z)
  foreach(tester xblat1${type} xblat2${type} xblat3${type} x${type}cblat1 x${type}cblat2 x${type}cblat3)
    foreach(forward on off)
      set(name Netlib.${tester}.forward_${forward})
      add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/netlib/run.sh $<TARGET_FILE:gx_blas> ${testers}/${tester})
      set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${cache};GX_BLAS_FORWARD=${forward}")
    endforeach()
  endforeach()
endforeach()

# LAPACK's own testers, from Debian's liblapack-test, on small matrices.
foreach(forward on off)
  set(name Netlib.Lapack.forward_${forward})
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/netlib/lapack_suite.py $<TARGET_FILE:gx_blas> --quick --jobs 1)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${cache};GX_BLAS_FORWARD=${forward}")
endforeach()

# The sanitizers' own locks do not survive a fork beside other threads.
if(NOT CMAKE_CXX_FLAGS MATCHES sanitize)
  add_executable(process_forks process/forks.cpp)
  target_link_libraries(process_forks PRIVATE gx::blas gx::gx Threads::Threads)
  add_test(NAME Process.fork_beside_threads COMMAND process_forks)
  set_tests_properties(Process.fork_beside_threads PROPERTIES
                       ENVIRONMENT "${cache};OMP_NUM_THREADS=2;OPENBLAS_NUM_THREADS=2")
  # Only libgx's locks are guarded against forks, and that test seldom catches one of the drop-in's.
  add_test(NAME Process.drop_in_has_no_lock COMMAND ${CMAKE_NM} --dynamic --undefined-only $<TARGET_FILE:gx_blas>)
  set_tests_properties(Process.drop_in_has_no_lock PROPERTIES
                       FAIL_REGULAR_EXPRESSION "__cxa_guard_acquire;pthread_mutex_lock;pthread_once")
endif()

# A program that knows nothing of gx: relinked, and with the drop-in preloaded.
add_executable(relinked_program netlib/plain_program.cpp)
target_link_libraries(relinked_program PRIVATE gx::blas)
add_executable(plain_program netlib/plain_program.cpp)
target_link_libraries(plain_program PRIVATE BLAS::BLAS)
add_test(NAME DropIn.Relinked COMMAND relinked_program)
add_test(NAME DropIn.Preloaded COMMAND ${CMAKE_COMMAND} -E env LD_PRELOAD=$<TARGET_FILE:gx_blas> $<TARGET_FILE:plain_program>)
# The reference BLAS stands in for gx's own, and then the drop-in itself does.
foreach(stand_in Reference Itself)
  set(library ${testers}/libblas.so.3)
  if(stand_in STREQUAL Itself)
    set(library $<TARGET_FILE:gx_blas>)
  endif()
  add_test(NAME DropIn.Over${stand_in} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/netlib/with_blas.sh ${library} $<TARGET_FILE:gx> $<TARGET_FILE:relinked_program>)
endforeach()
set_tests_properties(DropIn.Relinked DropIn.Preloaded DropIn.OverReference DropIn.OverItself PROPERTIES
                     ENVIRONMENT "${cache};GX_LOG=plan" SKIP_RETURN_CODE 77
                     PASS_REGULAR_EXPRESSION "gx: plan for.*DGEMM, parameter 8.*all right")

if(TARGET gx_mpi)
  add_executable(ranks_subject distribution/subject.cpp)
  target_link_libraries(ranks_subject PRIVATE gx::mpi)
  target_compile_options(ranks_subject PRIVATE -O0)
  # A split of 0 bytes makes every tensor take part, however small.
  function(add_ranks_test name split_bytes)
    add_test(NAME Distributed.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/distribution/run.sh ${ARGN})
    set_tests_properties(Distributed.${name} PROPERTIES PROCESSORS 2 ENVIRONMENT "${cache};GX_SPLIT_BYTES=${split_bytes}")
  endfunction()
  foreach(case faults memory files)
    add_ranks_test(${case} "" ${case} $<TARGET_FILE:ranks_subject>)
  endforeach()
  # A sanitizer ends the process when memory is refused.
  if(CMAKE_CXX_FLAGS MATCHES sanitize)
    set_tests_properties(Distributed.memory PROPERTIES DISABLED ON)
  endif()
  foreach(ranks 1 2 3 4)
    add_ranks_test(own_on_${ranks} "" tests $<TARGET_FILE:gx_tests> ${ranks} --gtest_filter=Distributed.*)
    add_ranks_test(random_on_${ranks} 0 tests $<TARGET_FILE:gx_tests> ${ranks} --gtest_filter=Seeds/Random*/${ranks})
  endforeach()
  # The way of a GPU's elements, through the host's memory.
  add_ranks_test(emulated "" tests $<TARGET_FILE:gx_tests> 2 --emulate=sm_75 --gtest_filter=Distributed.Write*:Distributed.Replay*:Distributed.AllHear*)
  if(GX_BUILD_EXAMPLES)
    set(examples cholesky conjugate_gradient heat_equation kernel_regression kmeans train_network)
    list(TRANSFORM examples REPLACE .+ $<TARGET_FILE:\\0>)
    add_ranks_test(examples "" examples ${examples})
  endif()
endif()

add_test(NAME Exports COMMAND ${PROJECT_SOURCE_DIR}/scripts/check_exports.py $<TARGET_FILE:gx> $<TARGET_FILE:gx_unrestricted>)
add_test(NAME Info COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/gx_info.sh $<TARGET_FILE:gx-info>)

# A user's program would not be built with the sanitizers.
if(NOT CMAKE_CXX_FLAGS MATCHES sanitize)
  foreach(way find_package clang nvcc pkg_config tarball deb subdirectory fetch_content missing_package)
    add_test(NAME WaysIn.${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/ways_in/run.sh ${way} ${PROJECT_BINARY_DIR})
    set_tests_properties(WaysIn.${way} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT ${cache})
  endforeach()
  set_tests_properties(WaysIn.fetch_content PROPERTIES COST 1000)  # the longest, so the first
  set_tests_properties(WaysIn.tarball WaysIn.deb PROPERTIES RESOURCE_LOCK cpack)
  add_test(NAME Released.Examples COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/released/run.sh $<TARGET_FILE:gx> ${CMAKE_CXX_COMPILER} ${Boost_INCLUDE_DIRS})
  add_test(NAME WaysIn.cuda_headers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/ways_in/cuda_headers.sh)
  set_tests_properties(Released.Examples PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT ${cache})
  add_test(NAME Docs COMMAND ${PROJECT_SOURCE_DIR}/scripts/python.sh ${PROJECT_SOURCE_DIR}/scripts/check_docs.py
                             $<TARGET_FILE:gx> ${CMAKE_CXX_COMPILER})
  set_tests_properties(Docs PROPERTIES ENVIRONMENT ${cache})
endif()

if(GX_BUILD_EXAMPLES)
  # Runs an example with one variable set, and looks for a pattern in what it prints.
  function(add_example_test name variable pattern)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${cache};${variable}"
                         PASS_REGULAR_EXPRESSION ${pattern} FAIL_REGULAR_EXPRESSION "is larger than")
  endfunction()
  add_example_test(Example.DenseLayer "" "float.*1 step.*bfloat16.*TFLOP/s" dense_layer)
  add_example_test(Example.Digits "" "right: 1753 of 1797.*bfloat16.*right:" dense_layer ${data}/digits)
  set_tests_properties(Example.Digits PROPERTIES SKIP_REGULAR_EXPRESSION "X.npy: No such file")
  foreach(name cholesky conjugate_gradient heat_equation kernel_regression kmeans particles train_network turbulence)
    add_test(NAME Example.${name} COMMAND ${name})
    set_tests_properties(Example.${name} PROPERTIES ENVIRONMENT ${cache})
  endforeach()
  set(check_gpt2 ${PROJECT_SOURCE_DIR}/scripts/python.sh ${CMAKE_CURRENT_SOURCE_DIR}/oracle/gpt2.py $<TARGET_FILE:gpt2>)
  add_test(NAME Example.gpt2 COMMAND ${check_gpt2})
  add_test(NAME Example.gpt2_on_distilgpt2 COMMAND ${check_gpt2} distilbert/distilgpt2)
  set_tests_properties(Example.gpt2 Example.gpt2_on_distilgpt2 PROPERTIES ENVIRONMENT ${cache} SKIP_RETURN_CODE 77)
  # Within a tenth of the iterations that SciPy takes: 161, 382 and 995.
  set(matrices bcsstk08 bcsstk14 ginkgo_1138_bus)
  set(counts "1(45|[56].|7[0-5])" "(345|3[5-9].|4[01].|420)" "(9..|10[0-8].|1090)")
  foreach(matrix count IN ZIP_LISTS matrices counts)
    add_example_test(Example.conjugate_gradient_on_${matrix} "" "converged in ${count} iterations.*e-1[01]"
                     conjugate_gradient ${data}/mtx/${matrix}.mtx)
    set_tests_properties(Example.conjugate_gradient_on_${matrix} PROPERTIES
                         SKIP_REGULAR_EXPRESSION "mtx: No such file")
  endforeach()
  if(TARGET mpi_conjugate_gradient)
    add_test(NAME Example.mpi_conjugate_gradient COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compare_ranks.sh $<TARGET_FILE:mpi_conjugate_gradient>)
    set_tests_properties(Example.mpi_conjugate_gradient PROPERTIES ENVIRONMENT ${cache} PROCESSORS 2)
  endif()
  add_test(NAME Example.kmeans_on_digits COMMAND kmeans ${data}/digits)
  set_tests_properties(Example.kmeans_on_digits PROPERTIES ENVIRONMENT ${cache}
                       SKIP_REGULAR_EXPRESSION "X.npy: No such file")
  add_example_test(Environment.Device GX_DEVICE=host "^plan for host" first_layer)
  add_example_test(Environment.BadDevice GX_DEVICE=tpu "GX_DEVICE.*tpu.*gpu:N" dense_layer)
  add_example_test(Environment.Fusion GX_FUSION=off "3 steps" first_layer)
  add_example_test(Environment.Ir GX_LOG=ir "after record:.*= product.*after order_axes:" first_layer)
  add_example_test(Environment.Log GX_LOG=plan,compile "gx: plan for" first_layer)
endif()
