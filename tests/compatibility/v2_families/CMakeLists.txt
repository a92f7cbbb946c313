kbuild_add_test(compatibility_v2_families LABEL unit SOURCES families_test.cpp
                LIBRARIES test_main kbuild::loader fake_driver)
target_compile_definitions(compatibility_v2_families_tests PRIVATE HERE="${CMAKE_CURRENT_SOURCE_DIR}")
if(TARGET kbuild_tool)
  add_test(NAME compatibility_tuning_file
           COMMAND kbuild_tool pack "${CMAKE_CURRENT_SOURCE_DIR}/tuned.kpack" -o repacked.kpack
                   --tuning "${CMAKE_CURRENT_SOURCE_DIR}/kernels.tuning")
endif()
