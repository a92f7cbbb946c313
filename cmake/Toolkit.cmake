# KBUILD_NVCC, and in kbuild_toolkit_folders the folders that hold the toolkit's include and lib.
# CMake's FindCUDAToolkit does not know pip's layout, which has only versioned libraries.
find_program(KBUILD_NVCC nvcc HINTS "${KBUILD_CUDA_PATH}" ENV CUDA_HOME ENV CUDA_PATH
             PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES bin)
mark_as_advanced(KBUILD_NVCC)
set(kbuild_toolkit_folders "")
if(KBUILD_NVCC)
  file(REAL_PATH "${KBUILD_NVCC}" kbuild_toolkit)
  cmake_path(GET kbuild_toolkit PARENT_PATH kbuild_toolkit)
  cmake_path(GET kbuild_toolkit PARENT_PATH kbuild_toolkit)
  file(GLOB kbuild_toolkit_folders "${kbuild_toolkit}/targets/*")
  list(APPEND kbuild_toolkit_folders "${kbuild_toolkit}")
endif()
