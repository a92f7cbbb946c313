# These run the real tool and real compilers, as a user would.
if(TARGET kbuild_tool)
  set(tool "$<TARGET_FILE:kbuild_tool>")
else()
  set(tool "${KBUILD_EXECUTABLE}")
endif()
set(environment "KBUILD=${tool}" "NVCC=${KBUILD_NVCC}" "CMAKE=${CMAKE_COMMAND}"
    "CXX=${CMAKE_CXX_COMPILER}" "BUILD_DIR=${PROJECT_BINARY_DIR}"
    "FAKE_DRIVER_DIR=$<TARGET_FILE_DIR:fake_driver>" "SANITIZERS=${KBUILD_SANITIZE}"
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python" PYTHONDONTWRITEBYTECODE=1)

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
if(NOT TARGET kbuild::kernels)
  # These install the whole project.
  list(FILTER scripts EXCLUDE REGEX "test_(family_rules|languages|manual|porting|remote_callers|rules|settings|shipping|gpu_programs)")
endif()
if(NOT TARGET kbuild_remote AND NOT EXISTS "${PROJECT_BINARY_DIR}/bin/kbuild-remote")
  list(FILTER scripts EXCLUDE REGEX "test_remote")
endif()
if(NOT TARGET kbuild_python)
  list(FILTER scripts EXCLUDE REGEX "test_(python|lazy|gpu_python|gpu_torch|remote_callers)")
endif()
foreach(script IN LISTS scripts)
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" name "${script}")
  set(label behaviour)
  if(name MATCHES "^gpu")
    set(label gpu)
  endif()
  add_test(NAME ${name} COMMAND Python3::Interpreter "${script}" -v)
  set_tests_properties(${name} PROPERTIES LABELS ${label} ENVIRONMENT "${environment}"
                       SKIP_RETURN_CODE 77)
endforeach()

# The longest start first, so that none runs alone at the end.
foreach(name IN ITEMS shipping staleness lookups)
  if(TEST ${name})
    set_tests_properties(${name} PROPERTIES COST 100)
  endif()
endforeach()
