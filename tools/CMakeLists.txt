add_executable(gx-info gx_info.cpp)
target_link_libraries(gx-info PRIVATE gx::gx)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(gx-info PROPERTIES INSTALL_RPATH $ORIGIN/${to_libraries})
