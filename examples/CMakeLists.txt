foreach(name cholesky conjugate_gradient dense_layer first_layer gpt2 heat_equation kernel_regression kmeans particles
             train_network turbulence)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE gx::gx)
endforeach()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND)
  add_executable(mpi_conjugate_gradient mpi_conjugate_gradient.cpp)
  target_link_libraries(mpi_conjugate_gradient PRIVATE gx::gx MPI::MPI_CXX)
else()
  message(STATUS "gx: leaving out the MPI example, which needs the package libopenmpi-dev")
endif()
