foreach(name cholesky conjugate_gradient dense_layer first_layer heat_equation kernel_regression kmeans train_network)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE gx::gx)
endforeach()
