kbuild_add_test(compatibility_v2 LABEL unit SOURCES v2_test.cpp
                LIBRARIES test_main kbuild::loader fake_driver)
target_compile_definitions(compatibility_v2_tests PRIVATE V2="${CMAKE_CURRENT_SOURCE_DIR}")
