cmake_minimum_required(VERSION 3.25)
project(gemm CXX)

find_package(kbuild REQUIRED)
add_device_kernels(gemm_kernels PACKAGE matmul SOURCES gemm.cu ARCHITECTURES 90-real
  TUNING gemm.tuning EMBED ONLY_WINNERS)
add_executable(gemm main.cpp)
target_link_libraries(gemm PRIVATE gemm_kernels)
