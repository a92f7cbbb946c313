# The sample holds the same results as
# the one of format 1, so both must give the same pack.
if(TARGET kbuild_tool)
  set(families "${CMAKE_CURRENT_SOURCE_DIR}/../v2_families")
  add_test(NAME compatibility_tuning_format_2
           COMMAND sh -ec [["$0" pack "$1" -o 1.kpack --only-winners --tuning "$2"
                            "$0" pack "$1" -o 2.kpack --only-winners --tuning "$3"
                            cmp 1.kpack 2.kpack]]
                   "$<TARGET_FILE:kbuild_tool>" "${families}/tuned.kpack"
                   "${families}/kernels.tuning" "${CMAKE_CURRENT_SOURCE_DIR}/kernels.tuning")
endif()
