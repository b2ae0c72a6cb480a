find_package(GTest QUIET)
gx_require(GTest_FOUND libgtest-dev)
include(GoogleTest)

set(data ${PROJECT_SOURCE_DIR}/../shared/data)
set(cache GX_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernels)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(gx_tests ${sources} support/support.cpp emulator/backend.cpp)
target_include_directories(gx_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(gx_tests PRIVATE gx::gx GTest::gtest fmt::fmt ${CMAKE_DL_LIBS})
# The work is in the library, so optimising the tests would only make them slow to build.
target_compile_options(gx_tests PRIVATE -O0)
set_source_files_properties(layout_test.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(support/support.cpp PROPERTIES COMPILE_OPTIONS -O1
                            COMPILE_DEFINITIONS GX_TEST_DATA="${data}")
set_property(
  SOURCE emulator/backend.cpp
  PROPERTY COMPILE_DEFINITIONS GX_EMULATOR_COMPILER="${CMAKE_CXX_COMPILER}"
           GX_EMULATOR_HEADER="${CMAKE_CURRENT_SOURCE_DIR}/emulator/intrinsics.hpp"
           GX_EMULATOR_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/emulated")
gtest_discover_tests(gx_tests NO_PRETTY_TYPES PROPERTIES ENVIRONMENT ${cache})
