foreach(name dense_layer first_layer)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE gx::gx)
endforeach()
