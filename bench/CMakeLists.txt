add_device_kernels(timed ARCHITECTURES 80-real 90
  SOURCES ../examples/saxpy/blas.cu ../examples/attention/attention.cu)
add_device_kernels(tuned SOURCES ../tests/sources/families.cu ARCHITECTURES 80-virtual
  TUNING ../tests/loader/families.tuning)

function(kbuild_add_benchmark name)
  add_executable(${name}_bench ${name}.cpp)
  kbuild_configure_target(${name}_bench)
  target_include_directories(${name}_bench PRIVATE "${PROJECT_SOURCE_DIR}/loader/src")
  target_link_libraries(${name}_bench PRIVATE ${ARGN})
endfunction()

kbuild_add_benchmark(overhead timed tuned kbuild_artifacts fake_driver)
kbuild_add_benchmark(loader kbuild_loader_static timed)
kbuild_add_benchmark(parity kbuild::loader)
if(TARGET kbuild::cublas)
  kbuild_add_benchmark(kernels kbuild::kernels kbuild::cublas kbuild::nvidia_cublas)
endif()
