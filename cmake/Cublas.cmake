# kbuild::nvidia_cublas, where the toolkit has cuBLAS. CMake's FindCUDAToolkit does not know pip's
# layout, which has only versioned libraries.

find_program(KBUILD_NVCC nvcc HINTS "${KBUILD_CUDA_PATH}" ENV CUDA_HOME ENV CUDA_PATH
             PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES bin)
mark_as_advanced(KBUILD_NVCC)
if(KBUILD_NVCC AND NOT TARGET kbuild::nvidia_cublas)
  file(REAL_PATH "${KBUILD_NVCC}" kbuild_toolkit)
  cmake_path(GET kbuild_toolkit PARENT_PATH kbuild_toolkit)
  cmake_path(GET kbuild_toolkit PARENT_PATH kbuild_toolkit)
  file(GLOB kbuild_toolkit_targets "${kbuild_toolkit}/targets/*")
  find_path(KBUILD_CUBLAS_INCLUDE_DIR cublas_v2.h
            HINTS ${kbuild_toolkit_targets} "${kbuild_toolkit}" PATH_SUFFIXES include)
  find_library(KBUILD_CUBLAS_LIBRARY NAMES cublas libcublas.so.13 libcublas.so.12 NAMES_PER_DIR
               HINTS ${kbuild_toolkit_targets} "${kbuild_toolkit}" PATH_SUFFIXES lib64 lib)
  mark_as_advanced(KBUILD_CUBLAS_INCLUDE_DIR KBUILD_CUBLAS_LIBRARY)
  if(KBUILD_CUBLAS_INCLUDE_DIR AND KBUILD_CUBLAS_LIBRARY)
    add_library(kbuild::nvidia_cublas SHARED IMPORTED GLOBAL)
    set_target_properties(kbuild::nvidia_cublas PROPERTIES
      IMPORTED_LOCATION "${KBUILD_CUBLAS_LIBRARY}"
      INTERFACE_INCLUDE_DIRECTORIES "${KBUILD_CUBLAS_INCLUDE_DIR}")
  endif()
endif()
