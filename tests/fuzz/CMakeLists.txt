add_library(fuzz_targets STATIC targets.cpp)
kbuild_configure_target(fuzz_targets)
target_link_libraries(fuzz_targets PUBLIC kbuild_tool_parts)

# Built everywhere so that it is checked, and linked where libFuzzer has instrumented the rest.
add_library(fuzz_entry OBJECT fuzzer.cpp)
kbuild_configure_target(fuzz_entry)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "fuzzer-no-link")
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_entry fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
