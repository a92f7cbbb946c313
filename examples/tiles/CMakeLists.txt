cmake_minimum_required(VERSION 3.25)
project(tiles CXX)

find_package(kbuild REQUIRED)
add_device_kernels(tiles_kernels PACKAGE tma SOURCES tiles.cu ARCHITECTURES 90)
add_executable(tiles main.cpp)
target_link_libraries(tiles PRIVATE tiles_kernels)
