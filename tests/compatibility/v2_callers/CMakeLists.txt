kbuild_add_test(compatibility_v2_c LABEL unit SOURCES c_test.cpp
                LIBRARIES test_main kbuild::c fake_driver ${CMAKE_DL_LIBS})
target_compile_definitions(compatibility_v2_c_tests PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/..")

function(add_script name)
  add_test(NAME compatibility_v2_${name}
           COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py" -v)
  set_tests_properties(compatibility_v2_${name} PROPERTIES LABELS behaviour
                       ENVIRONMENT "CUDA_HOME=${toolkit};${ARGN}")
endfunction()

file(REAL_PATH "${KBUILD_NVCC}" nvcc)
get_filename_component(toolkit "${nvcc}/../.." ABSOLUTE)
if(TARGET kbuild_tool)
  add_script(commands "KBUILD=$<TARGET_FILE:kbuild_tool>")
endif()
if(TARGET kbuild_python)
  add_script(python "PYTHONPATH=${PROJECT_BINARY_DIR}/python"
             "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:fake_driver>")
endif()
