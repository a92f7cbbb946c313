add_device_kernels(fixtures ARCHITECTURES 80-real 90-real
  SOURCES ../sources/annotated.cu ../sources/behaviours.cu ../sources/layouts.cu
          ../sources/shared_state.cu ../sources/structs.cu)
add_device_kernels(kin SOURCES ../sources/families.cu ARCHITECTURES 80-virtual TUNING families.tuning)
add_device_kernels(waves SOURCES ../sources/grids.cu ARCHITECTURES 80-virtual TUNING grids.tuning)
kbuild_add_test(loader LABEL unit LIBRARIES test_main fixtures kin waves kbuild::c kbuild_artifacts fake_driver
  SOURCES arguments_test.cpp c_test.cpp families_test.cpp faults_test.cpp geometry_test.cpp invoke_test.cpp lifetimes_test.cpp
          loading_test.cpp neighbours_test.cpp pointers_test.cpp random_contracts_test.cpp
          runtime_test.cpp structs_test.cpp tensor_map_test.cpp)
target_compile_definitions(loader_tests PRIVATE
  OUT_DIR="$<TARGET_PROPERTY:fixtures,KBUILD_OUTPUT_DIRECTORY>")
