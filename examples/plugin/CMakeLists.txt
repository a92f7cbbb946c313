cmake_minimum_required(VERSION 3.25)
project(plugin CXX)

find_package(kbuild REQUIRED)
add_device_kernels(effects SOURCES squares.cu ARCHITECTURES 80 90 EMBED)
add_library(squares MODULE squares.cpp)
target_link_libraries(squares PRIVATE effects)
target_link_options(squares PRIVATE LINKER:--gc-sections)

# The host knows nothing of kbuild or CUDA.
add_executable(plugin host.cpp)
target_link_libraries(plugin PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(plugin squares)
