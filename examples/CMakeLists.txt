foreach(name cholesky conjugate_gradient dense_layer first_layer gpt2 heat_equation kernel_regression kmeans particles
             train_network turbulence)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE gx::gx)
endforeach()

if(TARGET gx_mpi)
  add_executable(mpi_conjugate_gradient mpi_conjugate_gradient.cpp)
  target_link_libraries(mpi_conjugate_gradient PRIVATE gx::mpi)
endif()
