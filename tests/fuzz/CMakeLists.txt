set(source "${CMAKE_CURRENT_SOURCE_DIR}/two_kernels.cu")
add_custom_command(OUTPUT two_kernels.cubin COMMAND "${KBUILD_NVCC}" -cubin -arch=sm_90 "${source}"
                   DEPENDS "${source}" VERBATIM)
add_library(fuzz_targets STATIC targets.cpp two_kernels.cubin)
target_compile_definitions(fuzz_targets PRIVATE SEED_CUBIN="${CMAKE_CURRENT_BINARY_DIR}/two_kernels.cubin")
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
