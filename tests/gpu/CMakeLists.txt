set(sources annotated behaviours dispatch launches layouts libraries names over_aligned shared_state
            stamped-ops)
list(TRANSFORM sources REPLACE ".+" "${PROJECT_SOURCE_DIR}/tests/sources/\\0.cu")
set(archs ${KBUILD_KERNEL_ARCHITECTURES})
add_device_kernels(by_nvrtc SOURCES ${sources} ARCHITECTURES ${archs} BACKEND nvrtc OPTIONS -w)
add_device_kernels(by_nvcc SOURCES ${sources} ARCHITECTURES ${archs} BACKEND nvcc OPTIONS -w)
add_device_kernels(by_choice ARCHITECTURES ${archs}
  SOURCES ../sources/dialect.cu ../sources/library_types.cu ../sources/parameters.cu)
add_device_kernels(linked SOURCES ../sources/relocatable/callee.cu ../sources/relocatable/caller.cu
  ARCHITECTURES ${archs} OPTIONS -rdc=true -w)
add_device_kernels(portable SOURCES ../sources/annotated.cu ARCHITECTURES 80-virtual)
add_device_kernels(rules SOURCES ../sources/launch_rules.cu ARCHITECTURES 90 BACKEND nvcc)
add_device_kernels(rules_as_ptx SOURCES ../sources/launch_rules.cu ARCHITECTURES 80-virtual
  OPTIONS -maxrregcount=64)
add_device_kernels(debuggable SOURCES ../sources/annotated.cu ARCHITECTURES ${archs} OPTIONS -G)

# The part that uses <<<>>> and the runtime API is compiled by plain nvcc.
find_library(KBUILD_CUDART cudart_static HINTS ${kbuild_toolkit_folders} PATH_SUFFIXES lib64 lib
             REQUIRED)
add_custom_command(OUTPUT interop.o
  COMMAND "${KBUILD_NVCC}" -c -std=c++20 -arch=sm_80 -w "-I${PROJECT_SOURCE_DIR}"
          "-I${PROJECT_SOURCE_DIR}/loader/include" -MD -MF interop.d
          "${CMAKE_CURRENT_SOURCE_DIR}/interop_test.cu" -o interop.o
  DEPENDS interop_test.cu DEPFILE interop.d VERBATIM)

set(fatbins compress_true.fatbin compress_false.fatbin)
foreach(compressed true false)
  set(source "${PROJECT_SOURCE_DIR}/tests/sources/launch_rules.cu")
  add_custom_command(OUTPUT compress_${compressed}.fatbin
    COMMAND "${KBUILD_NVCC}" -fatbin -arch=compute_90 -Xfatbin -compress=${compressed} "${source}"
            -o compress_${compressed}.fatbin
    DEPENDS "${source}" VERBATIM)
endforeach()

# It gets a compile command as a kernel source does, for editors and clang-tidy.
block()
  set(target interop)
  set(sources "${CMAKE_CURRENT_SOURCE_DIR}/interop_test.cu")
  add_library(interop_settings INTERFACE)
  target_include_directories(interop_settings INTERFACE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(interop_settings INTERFACE kbuild::loader)
  set(arg_OPTIONS -std=c++20)
  add_subdirectory("${PROJECT_SOURCE_DIR}/cmake/editor" interop_editor EXCLUDE_FROM_ALL)
endblock()

kbuild_add_test(gpu LABEL gpu
  SOURCES fp4_test.cpp kernels_test.cpp launch_rules_test.cpp neighbours_test.cpp runtime_test.cpp
          sources_test.cpp stress_test.cpp interop.o ${fatbins}
  LIBRARIES test_main by_nvrtc by_nvcc by_choice linked portable debuggable rules rules_as_ptx
            kbuild::kernels "${KBUILD_CUDART}" rt)
target_compile_definitions(gpu_tests PRIVATE FATBINS="${CMAKE_CURRENT_BINARY_DIR}")
# It measures the device's free memory, which other processes would change.
set_tests_properties(gpu PROPERTIES RUN_SERIAL ON)
if(TARGET kbuild::cublas)
  target_sources(gpu_tests PRIVATE cublas_test.cpp)
  target_link_libraries(gpu_tests PRIVATE kbuild::cublas)
endif()
