# Puts a kernel target's sources into compile_commands.json, for clangd. Nothing here is built. It is
# a folder of its own because a source's language is set for a whole folder.
include("${CMAKE_CURRENT_LIST_DIR}/../Toolkit.cmake")
set(shown "")
foreach(source IN LISTS sources)
  if(EXISTS "${source}" AND NOT IS_DIRECTORY "${source}")
    list(APPEND shown "${source}")
  endif()
endforeach()
if(NOT shown)
  return()
endif()

set_source_files_properties(${shown} PROPERTIES LANGUAGE CXX)
add_library(${target}_editor OBJECT EXCLUDE_FROM_ALL ${shown})
target_link_libraries(${target}_editor PRIVATE ${target}_settings kbuild::annotations)
if(TARGET ${target} AND NOT arg_NO_INHERIT)
  target_include_directories(${target}_editor PRIVATE "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>"
                             "$<TARGET_PROPERTY:${target},INTERFACE_INCLUDE_DIRECTORIES>")
  target_compile_definitions(${target}_editor PRIVATE "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
endif()
foreach(folder IN LISTS kbuild_toolkit_folders)
  target_include_directories(${target}_editor SYSTEM PRIVATE "${folder}/include"
                             "${folder}/include/cccl")
endforeach()
set(understood ${arg_OPTIONS})
list(FILTER understood INCLUDE REGEX "^(--?std=|-[DU].)")
# Clang's own CUDA headers suit only the toolkits that were out before it, so a prelude stands in.
target_compile_options(${target}_editor PRIVATE
  -xcuda --cuda-host-only -nocudainc -nocudalib -Wno-unknown-cuda-version -std=c++20 ${understood}
  "SHELL:-Xclang -fno-cuda-host-device-constexpr" "SHELL:-Xclang -fcuda-allow-variadic-functions"
  "-include${CMAKE_CURRENT_LIST_DIR}/prelude.cuh")
