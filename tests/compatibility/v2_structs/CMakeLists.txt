kbuild_add_test(compatibility_v2_structs LABEL unit SOURCES structs_test.cpp
                LIBRARIES test_main kbuild::loader fake_driver)
target_compile_definitions(compatibility_v2_structs_tests PRIVATE HERE="${CMAKE_CURRENT_SOURCE_DIR}")
