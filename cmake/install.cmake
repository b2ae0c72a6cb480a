# What `cmake --install` puts in place for find_package(gx) and pkg-config. It may be moved.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gx)
install(TARGETS gx gx_blas EXPORT gx-targets)
if(TARGET gx_mpi)
  install(TARGETS gx_mpi EXPORT gx-targets)
endif()
install(TARGETS gx-info)
# These three are shared by gx's own libraries and tools, and no public header includes them.
install(DIRECTORY include/gx TYPE INCLUDE
        REGEX "/detail/(diagnostics|offload|product_group)\\.hpp$" EXCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT gx-targets NAMESPACE gx:: DESTINATION ${package_dir})
write_basic_package_version_file(gx-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/gx-config.cmake ${PROJECT_BINARY_DIR}/gx-config-version.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
get_target_property(boost_folder Boost::headers INTERFACE_INCLUDE_DIRECTORIES)
set(boost_flag "")
if(NOT boost_folder IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
  set(boost_flag " -I${boost_folder}")
endif()
configure_file(cmake/gx.pc.in gx.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gx.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
