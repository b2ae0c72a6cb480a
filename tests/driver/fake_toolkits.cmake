# Stand-ins for the libraries of two toolkits, which the tests lay out as each packager does.
set(fake_toolkits ${CMAKE_CURRENT_BINARY_DIR}/fake_toolkits)

function(add_fake_library name version source)
  add_library(fake_${name}_${version} SHARED driver/${source})
  set_target_properties(fake_${name}_${version} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version}
                        LIBRARY_OUTPUT_DIRECTORY ${fake_toolkits} SKIP_BUILD_RPATH ON)
  target_include_directories(fake_${name}_${version} SYSTEM PRIVATE ${GX_NVRTC_INCLUDE_DIR})
  target_link_libraries(fake_${name}_${version} PRIVATE -Wl,--no-as-needed ${ARGN} ${CMAKE_DL_LIBS})
  add_dependencies(driver_tests fake_${name}_${version})
endfunction()

# No real NVRTC has the minor version 77, so none can lend its builtins to these.
foreach(major 12 13)
  add_fake_library(nvrtc ${major} fake_nvrtc.cpp)
  target_compile_definitions(fake_nvrtc_${major} PRIVATE GX_FAKE_MAJOR=${major})
  add_fake_library(nvrtc-builtins ${major}.77 empty_library.cpp)
endforeach()
add_fake_library(cublasLt 12 empty_library.cpp)
add_fake_library(cublas 12 empty_library.cpp fake_cublasLt_12)
add_fake_library(cusolver 11 empty_library.cpp fake_cublas_12)
add_fake_library(cufft 11 fake_cufft.cpp fmt::fmt)
target_compile_definitions(driver_tests PRIVATE GX_FAKE_TOOLKITS="${fake_toolkits}")
target_link_libraries(driver_tests PRIVATE ${CMAKE_DL_LIBS})
