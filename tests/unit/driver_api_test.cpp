// The loader declares the driver's ABI itself; this holds that against the toolkit's header.
#include <cuda.h>

#include <cstddef>

#include "cuda/driver_api.hpp"
#include "tests/support/checks.hpp"

using namespace kbuild::detail::cu;

#define SAME(ours, theirs) CHECK(static_cast<unsigned>(ours) == static_cast<unsigned>(theirs))

TEST_CASE("the driver's constants are cuda.h's") {
  SAME(Status::invalid_value, CUDA_ERROR_INVALID_VALUE);
  SAME(Status::out_of_memory, CUDA_ERROR_OUT_OF_MEMORY);
  SAME(Status::not_initialized, CUDA_ERROR_NOT_INITIALIZED);
  SAME(Status::stub_library, CUDA_ERROR_STUB_LIBRARY);
  SAME(Status::no_device, CUDA_ERROR_NO_DEVICE);
  SAME(Status::invalid_context, CUDA_ERROR_INVALID_CONTEXT);
  SAME(Status::no_binary_for_gpu, CUDA_ERROR_NO_BINARY_FOR_GPU);
  SAME(Status::invalid_ptx, CUDA_ERROR_INVALID_PTX);
  SAME(Status::jit_compiler_not_found, CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
  SAME(Status::unsupported_ptx_version, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  SAME(Status::jit_compilation_disabled, CUDA_ERROR_JIT_COMPILATION_DISABLED);
  SAME(Status::not_found, CUDA_ERROR_NOT_FOUND);
  SAME(Status::not_ready, CUDA_ERROR_NOT_READY);
  SAME(Status::illegal_address, CUDA_ERROR_ILLEGAL_ADDRESS);
  SAME(Status::launch_timeout, CUDA_ERROR_LAUNCH_TIMEOUT);
  SAME(Status::context_is_destroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  SAME(Status::device_assert, CUDA_ERROR_ASSERT);
  SAME(Status::hardware_stack_error, CUDA_ERROR_HARDWARE_STACK_ERROR);
  SAME(Status::launch_failed, CUDA_ERROR_LAUNCH_FAILED);
  SAME(Status::cooperative_launch_too_large, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  SAME(Status::not_supported, CUDA_ERROR_NOT_SUPPORTED);
  SAME(Status::capture_unsupported, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  SAME(Status::capture_invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  SAME(Status::capture_implicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  SAME(Status::capture_wrong_thread, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  SAME(Status::invalid_cluster_size, CUDA_ERROR_INVALID_CLUSTER_SIZE);
  SAME(FunctionAttribute::local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
  SAME(FunctionAttribute::max_dynamic_shared_bytes,
       CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  SAME(FunctionAttribute::non_portable_cluster_size,
       CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
  SAME(PointerAttribute::buffer_id, CU_POINTER_ATTRIBUTE_BUFFER_ID);
  SAME(PointerAttribute::is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED);
  SAME(PointerAttribute::is_mapped, CU_POINTER_ATTRIBUTE_MAPPED);
  SAME(PointerAttribute::mapping_size, CU_POINTER_ATTRIBUTE_MAPPING_SIZE);
  SAME(PointerAttribute::mapping_start, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR);
  SAME(stream_non_blocking, CU_STREAM_NON_BLOCKING);
  SAME(event_disable_timing, CU_EVENT_DISABLE_TIMING);
  SAME(host_alloc_portable, CU_MEMHOSTALLOC_PORTABLE);
  SAME(capture_mode_relaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
  // The fake driver, which is written against cuda.h, reads the rest.
}

TEST_CASE("the driver's structures are laid out as cuda.h's") {
  SAME(sizeof(LaunchConfig), sizeof(CUlaunchConfig));
  SAME(offsetof(LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs));
  SAME(sizeof(PoolProperties), sizeof(CUmemPoolProps));
  SAME(offsetof(PoolProperties, ordinal), offsetof(CUmemPoolProps, location.id));
  SAME(sizeof(AllocationNode), sizeof(CUDA_MEM_ALLOC_NODE_PARAMS));
  CHECK(sizeof(Resource) >= sizeof(CUdevResource));
  SAME(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
  SAME(offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
}
