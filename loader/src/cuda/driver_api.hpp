#pragma once

// The part of the CUDA driver's ABI that the loader uses, declared here so that it builds with no
// toolkit. The tests hold these declarations against cuda.h.

#include <cstddef>
#include <cstdint>

#include "kbuild/detail/handles.hpp"

struct CUgraph_st;
struct CUgraphNode_st;
struct CUgreenCtx_st;
struct CUkern_st;
struct CUlib_st;
struct CUmemPoolHandle_st;
struct CUuserObject_st;

namespace kbuild::detail::cu {

using Address = unsigned long long;

enum class Status : unsigned {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  stub_library = 34,
  no_device = 100,
  invalid_context = 201,
  no_binary_for_gpu = 209,
  invalid_ptx = 218,
  jit_compiler_not_found = 221,
  unsupported_ptx_version = 222,
  jit_compilation_disabled = 223,
  contained = 226,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  launch_timeout = 702,
  context_is_destroyed = 709,
  device_assert = 710,
  hardware_stack_error = 714,
  launch_failed = 719,
  cooperative_launch_too_large = 720,
  tensor_memory_leak = 721,
  not_supported = 801,
  mps_client_terminated = 810,
  capture_unsupported = 900,
  capture_invalidated = 901,
  capture_implicit = 906,
  capture_wrong_thread = 908,
  external_device = 911,
  invalid_cluster_size = 912,
};

enum class DeviceAttribute : unsigned {
  max_threads_per_block = 1,
  max_block_x = 2,  // then y and z
  max_grid_x = 5,   // then y and z
  multiprocessors = 16,
  l2_bytes = 38,
  max_threads_per_multiprocessor = 39,
  capability_major = 75,
  capability_minor = 76,
  cooperative_launch = 95,
  max_shared_per_block_opt_in = 97,
  memory_pools = 115,
  cluster_launch = 120,
};

enum class FunctionAttribute : unsigned {
  max_threads_per_block = 0,
  shared_bytes = 1,
  local_bytes = 3,
  registers = 4,
  ptx_version = 5,
  max_dynamic_shared_bytes = 8,
  non_portable_cluster_size = 14,
};

enum class PointerAttribute : unsigned {
  memory_type = 2,
  buffer_id = 7,
  is_managed = 8,
  device_ordinal = 9,
  range_start = 11,
  range_size = 12,
  is_mapped = 13,
  mapping_size = 18,
  mapping_start = 19,
};

enum class JitOption : unsigned { error_log = 5, error_log_size = 6 };

enum class PoolAttribute : unsigned { release_threshold = 4, reserved_bytes = 5, used_bytes = 7 };

enum class CaptureStatus : unsigned { none, active, invalidated };

inline constexpr unsigned memory_type_device = 2;
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_disable_timing = 2;
inline constexpr unsigned host_alloc_portable = 1;
inline constexpr unsigned capture_mode_relaxed = 2;
inline constexpr unsigned graph_takes_reference = 1;
inline constexpr unsigned destructor_is_asynchronous = 1;
inline constexpr unsigned node_type_allocation = 10;
inline constexpr unsigned resource_type_multiprocessors = 1;
inline constexpr std::uintptr_t stream_per_thread = 2;  // the greatest default stream's handle

struct PoolProperties {
  unsigned allocation_type = 1;  // pinned
  unsigned handle_types = 0;
  unsigned location_type = 1;  // a device
  int ordinal = 0;
  std::uint64_t unused[9] = {};
};

struct AllocationNode {
  PoolProperties pool;
  const void* peers;
  std::size_t peer_count;
  std::size_t bytes;
  Address address;
};

struct Resource {
  unsigned header[24];
  unsigned multiprocessors;
  unsigned room_to_grow[39];
};

struct LaunchAttribute {
  enum class Id : unsigned { cooperative = 2, cluster = 4, programmatic = 6 };

  Id id;
  alignas(8) unsigned value[16];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  CUstream_st* stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

// X(name, suffix of the exported symbol, parameters). The suffix pins each call's ABI, which
// cuGetProcAddress would vary with the version asked for. All of these are in CUDA 12.0.
#define KBUILD_DRIVER_CALLS(X)                                                                     \
  X(cuCtxGetCurrent, , CUctx_st**)                                                                 \
  X(cuCtxGetDevice, , int*)                                                                        \
  X(cuCtxGetId, , CUctx_st*, unsigned long long*)                                                  \
  X(cuCtxPopCurrent, _v2, CUctx_st**)                                                              \
  X(cuCtxPushCurrent, _v2, CUctx_st*)                                                              \
  X(cuCtxSynchronize, , void)                                                                      \
  X(cuDeviceGetAttribute, , int*, cu::DeviceAttribute, int)                                        \
  X(cuDeviceGetCount, , int*)                                                                      \
  X(cuDeviceGetName, , char*, int, int)                                                            \
  X(cuDevicePrimaryCtxGetState, , int, unsigned*, int*)                                            \
  X(cuDevicePrimaryCtxRelease, _v2, int)                                                           \
  X(cuDevicePrimaryCtxRetain, , CUctx_st**, int)                                                   \
  X(cuDeviceTotalMem, _v2, std::size_t*, int)                                                      \
  X(cuDriverGetVersion, , int*)                                                                    \
  X(cuEventCreate, , CUevent_st**, unsigned)                                                       \
  X(cuEventDestroy, _v2, CUevent_st*)                                                              \
  X(cuEventElapsedTime, , float*, CUevent_st*, CUevent_st*)                                        \
  X(cuEventQuery, , CUevent_st*)                                                                   \
  X(cuEventRecord, , CUevent_st*, CUstream_st*)                                                    \
  X(cuEventSynchronize, , CUevent_st*)                                                             \
  X(cuFuncGetAttribute, , int*, cu::FunctionAttribute, CUfunc_st*)                                 \
  X(cuFuncSetAttribute, , CUfunc_st*, cu::FunctionAttribute, int)                                  \
  X(cuGetErrorName, , cu::Status, const char**)                                                    \
  X(cuGetErrorString, , cu::Status, const char**)                                                  \
  X(cuGraphDestroy, , CUgraph_st*)                                                                 \
  X(cuGraphExecDestroy, , CUgraphExec_st*)                                                         \
  X(cuGraphGetNodes, , CUgraph_st*, CUgraphNode_st**, std::size_t*)                                \
  X(cuGraphInstantiateWithFlags, , CUgraphExec_st**, CUgraph_st*, unsigned long long)              \
  X(cuGraphLaunch, , CUgraphExec_st*, CUstream_st*)                                                \
  X(cuGraphMemAllocNodeGetParams, , CUgraphNode_st*, cu::AllocationNode*)                          \
  X(cuGraphNodeGetType, , CUgraphNode_st*, unsigned*)                                              \
  X(cuGraphRetainUserObject, , CUgraph_st*, CUuserObject_st*, unsigned, unsigned)                  \
  X(cuInit, , unsigned)                                                                            \
  X(cuKernelGetFunction, , CUfunc_st**, CUkern_st*)                                                \
  X(cuLaunchKernelEx, , const cu::LaunchConfig*, CUfunc_st*, void**, void**)                       \
  X(cuLibraryGetGlobal, , cu::Address*, std::size_t*, CUlib_st*, const char*)                      \
  X(cuLibraryGetKernel, , CUkern_st**, CUlib_st*, const char*)                                     \
  X(cuLibraryGetManaged, , cu::Address*, std::size_t*, CUlib_st*, const char*)                     \
  X(cuLibraryLoadData, , CUlib_st**, const void*, cu::JitOption*, void**, unsigned, unsigned*,     \
    void**, unsigned)                                                                              \
  X(cuLibraryUnload, , CUlib_st*)                                                                  \
  X(cuMemAlloc, _v2, cu::Address*, std::size_t)                                                    \
  X(cuMemAllocFromPoolAsync, , cu::Address*, std::size_t, CUmemPoolHandle_st*, CUstream_st*)       \
  X(cuMemFree, _v2, cu::Address)                                                                   \
  X(cuMemFreeAsync, , cu::Address, CUstream_st*)                                                   \
  X(cuMemFreeHost, , void*)                                                                        \
  X(cuMemGetInfo, _v2, std::size_t*, std::size_t*)                                                 \
  X(cuMemHostAlloc, , void**, std::size_t, unsigned)                                               \
  X(cuMemPoolCreate, , CUmemPoolHandle_st**, const cu::PoolProperties*)                            \
  X(cuMemPoolGetAttribute, , CUmemPoolHandle_st*, cu::PoolAttribute, std::uint64_t*)               \
  X(cuMemPoolSetAttribute, , CUmemPoolHandle_st*, cu::PoolAttribute, std::uint64_t*)               \
  X(cuMemPoolTrimTo, , CUmemPoolHandle_st*, std::size_t)                                           \
  X(cuMemcpyAsync, , cu::Address, cu::Address, std::size_t, CUstream_st*)                          \
  X(cuMemsetD8Async, , cu::Address, unsigned char, std::size_t, CUstream_st*)                      \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, , int*, CUfunc_st*, int, std::size_t)             \
  X(cuOccupancyMaxActiveClusters, , int*, CUfunc_st*, const cu::LaunchConfig*)                     \
  X(cuOccupancyMaxPotentialBlockSize, , int*, int*, CUfunc_st*, std::size_t (*)(int), std::size_t, \
    int)                                                                                           \
  X(cuPointerGetAttributes, , unsigned, cu::PointerAttribute*, void**, cu::Address)                \
  X(cuStreamBeginCapture, _v2, CUstream_st*, unsigned)                                             \
  X(cuStreamCreateWithPriority, , CUstream_st**, unsigned, int)                                    \
  X(cuStreamDestroy, _v2, CUstream_st*)                                                            \
  X(cuStreamEndCapture, , CUstream_st*, CUgraph_st**)                                              \
  X(cuStreamGetCaptureInfo, _v2, CUstream_st*, cu::CaptureStatus*, std::uint64_t*, CUgraph_st**,   \
    void*, void*)                                                                                  \
  X(cuStreamGetCtx, , CUstream_st*, CUctx_st**)                                                    \
  X(cuStreamGetPriority, , CUstream_st*, int*)                                                     \
  X(cuStreamIsCapturing, , CUstream_st*, cu::CaptureStatus*)                                       \
  X(cuStreamQuery, , CUstream_st*)                                                                 \
  X(cuStreamSynchronize, , CUstream_st*)                                                           \
  X(cuStreamWaitEvent, , CUstream_st*, CUevent_st*, unsigned)                                      \
  X(cuTensorMapEncodeTiled, , void*, unsigned, unsigned, void*, const std::uint64_t*,              \
    const std::uint64_t*, const std::uint32_t*, const std::uint32_t*, unsigned, unsigned,          \
    unsigned, unsigned)                                                                            \
  X(cuThreadExchangeStreamCaptureMode, , unsigned*)                                                \
  X(cuUserObjectCreate, , CUuserObject_st**, void*, void (*)(void*), unsigned, unsigned)

// Null in drivers before CUDA 12.4.
#define KBUILD_OPTIONAL_DRIVER_CALLS(X)                                          \
  X(cuCtxGetDevResource, , CUctx_st*, cu::Resource*, unsigned)                   \
  X(cuKernelGetParamInfo, , CUkern_st*, std::size_t, std::size_t*, std::size_t*) \
  X(cuStreamGetGreenCtx, , CUstream_st*, CUgreenCtx_st**)

}  // namespace kbuild::detail::cu
