cmake_minimum_required(VERSION 3.25)
project(attention CXX)

find_package(kbuild REQUIRED)
add_device_kernels(attention_kernels PACKAGE model SOURCES attention.cu ARCHITECTURES 80 90)
add_executable(attention main.cpp)
target_link_libraries(attention PRIVATE attention_kernels)
