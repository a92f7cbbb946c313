set(source "${CMAKE_CURRENT_SOURCE_DIR}/two_kernels.cu")
foreach(arch 90 100)
  add_custom_command(OUTPUT sm_${arch}.cubin DEPENDS "${source}" VERBATIM
                     COMMAND "${KBUILD_NVCC}" -cubin -arch=sm_${arch} "${source}" -o sm_${arch}.cubin)
endforeach()
add_library(fuzz_targets STATIC targets.cpp sm_90.cubin sm_100.cubin)
target_compile_definitions(fuzz_targets PRIVATE SEED_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
kbuild_configure_target(fuzz_targets)
target_link_libraries(fuzz_targets PUBLIC kbuild_commands)

# Built everywhere so that it is checked, and linked where libFuzzer has instrumented the rest.
add_library(fuzz_entry OBJECT fuzzer.cpp)
kbuild_configure_target(fuzz_entry)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "fuzzer-no-link")
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_entry fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
