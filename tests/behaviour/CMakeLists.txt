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
  list(FILTER scripts EXCLUDE REGEX "test_(python|lazy|capture|operators|shapes|gpu_python|gpu_torch|gpu_operators|gpu_capture|remote_callers)")
endif()
set(KBUILD_FRAMEWORKS_PYTHON "" CACHE STRING "A Python with PyTorch and JAX, to test operators")
if(NOT KBUILD_FRAMEWORKS_PYTHON)
  list(FILTER scripts EXCLUDE REGEX "test_operators")
endif()
foreach(script IN LISTS scripts)
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" name "${script}")
  set(label behaviour)
  if(name MATCHES "^gpu")
    set(label gpu)
  endif()
  set(python Python3::Interpreter)
  if(name STREQUAL operators)
    set(python "${KBUILD_FRAMEWORKS_PYTHON}")
  endif()
  add_test(NAME ${name} COMMAND ${python} "${script}" -v)
  set_tests_properties(${name} PROPERTIES LABELS ${label} ENVIRONMENT "${environment}"
                       SKIP_RETURN_CODE 77)
endforeach()

# The longest start first, so that none runs alone at the end.
foreach(name IN ITEMS shipping staleness lookups)
  if(TEST ${name})
    set_tests_properties(${name} PROPERTIES COST 100)
  endif()
endforeach()
