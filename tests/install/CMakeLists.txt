# A user's project, built against an installed gx.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

find_package(gx REQUIRED)
add_executable(first_layer ../../examples/first_layer.cpp)
target_link_libraries(first_layer PRIVATE gx::gx)
