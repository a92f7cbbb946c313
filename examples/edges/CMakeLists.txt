cmake_minimum_required(VERSION 3.25)
project(edges CXX)

set(EDGES_BACKEND auto CACHE STRING "auto, nvrtc or nvcc")

find_package(kbuild REQUIRED)
# EMBED makes the program one file that runs anywhere.
add_device_kernels(photo SOURCES filters.cu ARCHITECTURES 80 90 BACKEND ${EDGES_BACKEND} EMBED)
add_executable(edges main.cpp image.cpp reference.cpp)
target_link_libraries(edges PRIVATE photo)
