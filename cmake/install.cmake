# What `cmake --install` puts in place for find_package(gx).
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gx)
install(TARGETS gx gx_blas EXPORT gx-targets)
install(DIRECTORY include/gx TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT gx-targets NAMESPACE gx:: DESTINATION ${package_dir})
write_basic_package_version_file(gx-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/gx-config.cmake ${PROJECT_BINARY_DIR}/gx-config-version.cmake
        DESTINATION ${package_dir})
