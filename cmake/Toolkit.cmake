# KBUILD_NVCC, and in kbuild_toolkit_folders the folders that hold the toolkit's include and lib.
# CMake's FindCUDAToolkit does not know pip's layout, which has only versioned libraries.
function(_kbuild_toolkit_folders result nvcc)
  file(REAL_PATH "${nvcc}" root)
  cmake_path(GET root PARENT_PATH root)
  cmake_path(GET root PARENT_PATH root)
  file(GLOB headers "${root}/targets/*/include/cuda_runtime.h" "${root}/include/cuda_runtime.h")
  list(TRANSFORM headers REPLACE "/include/cuda_runtime.h$" "")
  set(${result} "${headers}" PARENT_SCOPE)
endfunction()

# The nvcc on PATH may be a script that stands outside its toolkit.
function(_kbuild_is_in_toolkit result nvcc)
  _kbuild_toolkit_folders(folders "${nvcc}")
  if(NOT folders)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_program(KBUILD_NVCC nvcc HINTS "${KBUILD_CUDA_PATH}" ENV CUDA_HOME ENV CUDA_PATH
             PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES bin VALIDATOR _kbuild_is_in_toolkit)
mark_as_advanced(KBUILD_NVCC)
set(kbuild_toolkit_folders "")
if(KBUILD_NVCC)
  _kbuild_toolkit_folders(kbuild_toolkit_folders "${KBUILD_NVCC}")
endif()
