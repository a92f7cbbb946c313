cmake_minimum_required(VERSION 3.25)
project(decode CXX)

find_package(kbuild REQUIRED COMPONENTS cublas kernels)
add_executable(decode main.cpp)
target_link_libraries(decode PRIVATE kbuild::kernels kbuild::cublas)
