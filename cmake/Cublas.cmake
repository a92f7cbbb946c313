# kbuild::nvidia_cublas, where the toolkit has cuBLAS.
include("${CMAKE_CURRENT_LIST_DIR}/Toolkit.cmake")
if(KBUILD_NVCC AND NOT TARGET kbuild::nvidia_cublas)
  find_path(KBUILD_CUBLAS_INCLUDE_DIR cublas_v2.h HINTS ${kbuild_toolkit_folders}
            PATH_SUFFIXES include)
  find_library(KBUILD_CUBLAS_LIBRARY NAMES cublas libcublas.so.13 libcublas.so.12 NAMES_PER_DIR
               HINTS ${kbuild_toolkit_folders} PATH_SUFFIXES lib64 lib)
  mark_as_advanced(KBUILD_CUBLAS_INCLUDE_DIR KBUILD_CUBLAS_LIBRARY)
  if(KBUILD_CUBLAS_INCLUDE_DIR AND KBUILD_CUBLAS_LIBRARY)
    add_library(kbuild::nvidia_cublas SHARED IMPORTED GLOBAL)
    set_target_properties(kbuild::nvidia_cublas PROPERTIES
      IMPORTED_LOCATION "${KBUILD_CUBLAS_LIBRARY}"
      INTERFACE_INCLUDE_DIRECTORIES "${KBUILD_CUBLAS_INCLUDE_DIR}")
  endif()
endif()
