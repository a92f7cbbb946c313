# Every later version must pass these without an edit to them.
add_device_kernels(v1_rebuilt PACKAGE v1 SOURCES ../v1/kernels.cu ARCHITECTURES 90)
kbuild_add_test(compatibility_v2 LABEL unit SOURCES v2_test.cpp
                LIBRARIES test_main v1_rebuilt fake_driver)
target_compile_definitions(compatibility_v2_tests PRIVATE V2="${CMAKE_CURRENT_SOURCE_DIR}")
