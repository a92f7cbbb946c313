cmake_minimum_required(VERSION 3.25)
project(saxpy CXX)

find_package(kbuild REQUIRED)
add_device_kernels(demo SOURCES blas.cu ARCHITECTURES 80 90)
add_executable(saxpy main.cpp)
target_link_libraries(saxpy PRIVATE demo kbuild::loader)

install(TARGETS saxpy)
install_device_kernels(demo)
