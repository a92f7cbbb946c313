cmake_minimum_required(VERSION 3.25)
project(pytorch CXX)

find_package(kbuild REQUIRED)
add_device_kernels(layers SOURCES normalize.cu ARCHITECTURES 80 90 EMBED)
add_library(extension MODULE extension.cpp)
target_link_libraries(extension PRIVATE layers kbuild::kernels)
