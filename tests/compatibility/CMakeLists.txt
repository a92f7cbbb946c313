kbuild_add_test(compatibility LABEL unit SOURCES v1_test.cpp
                LIBRARIES test_main kbuild::loader fake_driver)
target_compile_definitions(compatibility_tests PRIVATE V1="${CMAKE_CURRENT_SOURCE_DIR}/v1")
if(TARGET kbuild::kernels AND TARGET kbuild::cublas)
  target_sources(compatibility_tests PRIVATE v1_optional.cpp)
  target_link_libraries(compatibility_tests PRIVATE kbuild::kernels kbuild::cublas)
endif()
