set(source "${PROJECT_SOURCE_DIR}/tests/sources/launch_rules.cu")
add_custom_command(OUTPUT rules.fatbin
  COMMAND "${KBUILD_NVCC}" -fatbin -gencode=arch=compute_90,code=sm_90
          -gencode=arch=compute_90a,code=compute_90a -maxrregcount=64 -Xfatbin -compress=false
          "${source}" -o rules.fatbin
  DEPENDS "${source}" VERBATIM)

kbuild_add_test(unit LABEL unit LIBRARIES test_main fuzz_targets
  SOURCES arch_test.cpp bounds_test.cpp cache_test.cpp contract_test.cpp driver_api_test.cpp
          driver_test.cpp fatbin_test.cpp format_test.cpp mangled_test.cpp parsers_test.cpp
          ptx_test.cpp publish_test.cpp scan_test.cpp slice_test.cpp support_test.cpp rules.fatbin)
target_compile_definitions(unit_tests PRIVATE FATBIN="${CMAKE_CURRENT_BINARY_DIR}/rules.fatbin")
