// Memory and pools.

#include <algorithm>
#include <cstring>

#include "state.hpp"

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

namespace fake {
namespace {

void* host(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

std::shared_ptr<void> aligned(std::size_t size) {
  return {std::aligned_alloc(256, (size + 255) / 256 * 256), std::free};
}

CUresult allocate(CUdeviceptr* address, std::size_t size, CUmemoryPool pool = nullptr) {
  UNLESS_CAPTURING();
  if (size > state().settings.free_memory) return CUDA_ERROR_OUT_OF_MEMORY;
  const std::shared_ptr<void> memory = aligned(size);
  // A pool's memory outlives its context.
  state().objects[memory.get()] = {memory, pool != nullptr ? nullptr : current()};
  *address = reinterpret_cast<CUdeviceptr>(memory.get());
  state().blocks[*address] = {size, current()->ordinal, pool, ++state().last_id};
  if (pool != nullptr) pool->reserved = std::max(pool->reserved, pool->used += size);
  return CUDA_SUCCESS;
}

CUresult allocate_in_order(CUdeviceptr* address, std::size_t size, CUmemoryPool pool,
                           CUstream stream) {
  CUgraph capture = capture_of(stream);
  if (capture == nullptr) {
    const CUresult status = enqueue(stream, [] {});
    return status != CUDA_SUCCESS ? status : allocate(address, size, pool);
  }
  const std::shared_ptr<void> memory = aligned(size);
  *address = reinterpret_cast<CUdeviceptr>(memory.get());
  capture->allocations.push_back({*address, size, memory});
  return CUDA_SUCCESS;
}

void release(CUdeviceptr address) {
  const Block block = state().blocks.extract(address).mapped();
  if (block.pool != nullptr) block.pool->used -= block.size;
  destroy(host(address));
}

CUresult release_now(CUdeviceptr address) {
  UNLESS_CAPTURING();
  // Only plain memory waits for the work that may be using it.
  if (state().blocks.at(address).pool == nullptr) finish_all_work();
  release(address);
  return CUDA_SUCCESS;
}

}  // namespace

void trim_pools() {
  for (CUmemPoolHandle_st& pool : state().pools) {
    pool.reserved = std::clamp(pool.threshold, pool.used, pool.reserved);
  }
}

std::size_t spare_in_pools() {
  std::size_t bytes = 0;
  for (const CUmemPoolHandle_st& pool : state().pools) bytes += pool.reserved - pool.used;
  return bytes;
}

}  // namespace fake

using namespace fake;

extern "C" {

// clang-format off
CUresult cuMemGetInfo(size_t* free, size_t* total) { IN_CONTEXT({ *free = state().settings.free_memory; *total = total_memory; }); }
CUresult cuMemAlloc(CUdeviceptr* address, size_t size) { IN_CONTEXT({ return allocate(address, size); }); }
CUresult cuMemHostAlloc(void** address, size_t size, unsigned) { IN_CONTEXT({ return allocate(reinterpret_cast<CUdeviceptr*>(address), size); }); }
CUresult cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream stream) { IN_CONTEXT({ return allocate_in_order(address, size, nullptr, stream); }); }
CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t size, CUmemoryPool pool, CUstream stream) {
  IN_CONTEXT({ return allocate_in_order(address, size, pool, stream); });
}
CUresult cuMemFree(CUdeviceptr address) { IN_CONTEXT({ return release_now(address); }); }
CUresult cuMemFreeHost(void* address) { IN_CONTEXT({ return release_now(reinterpret_cast<CUdeviceptr>(address)); }); }
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  IN_CONTEXT({
    if (capture_of(stream) != nullptr) std::abort();
    UNLESS_CAPTURING();
    return enqueue(stream, [=] { release(address); });
  });
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* props) {
  if (props->allocType != CU_MEM_ALLOCATION_TYPE_PINNED || props->location.type != CU_MEM_LOCATION_TYPE_DEVICE) return CUDA_ERROR_INVALID_VALUE;
  CALL({ UNLESS_CAPTURING(); *pool = &state().pools.emplace_back(); return CUDA_SUCCESS; });
}
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) return CUDA_ERROR_INVALID_VALUE;
  CALL({ pool->threshold = *static_cast<cuuint64_t*>(value); });
}
CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  if (attribute != CU_MEMPOOL_ATTR_USED_MEM_CURRENT && attribute != CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) return CUDA_ERROR_INVALID_VALUE;
  CALL({ *static_cast<cuuint64_t*>(value) = attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT ? pool->used : pool->reserved; });
}
CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t) { CALL({ UNLESS_CAPTURING(); pool->reserved = pool->used; return CUDA_SUCCESS; }); }

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  IN_CONTEXT({ return enqueue(stream, [=] { std::memmove(host(to), host(from), size); }); });
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
  IN_CONTEXT({ return enqueue(stream, [=] {
    std::memset(host(to), value, size);
    if (state().settings.on_fill) state().settings.on_fill(size);
  }); });
}
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* wanted, void** answers, CUdeviceptr address) {
  CALL({
    for (unsigned i = 0; i < count && state().settings.pins_all; ++i) {
      if (wanted[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) *static_cast<unsigned*>(answers[i]) = CU_MEMORYTYPE_HOST;
    }
    for (const auto& [start, block] : state().blocks) {
      for (unsigned i = 0; i < count && address - start < block.size; ++i) {
        if (wanted[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) *static_cast<unsigned*>(answers[i]) = CU_MEMORYTYPE_DEVICE;
        if (wanted[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) *static_cast<int*>(answers[i]) = block.ordinal;
        if (wanted[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) *static_cast<CUdeviceptr*>(answers[i]) = start;
        if (wanted[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE) *static_cast<size_t*>(answers[i]) = block.size;
        const size_t mappings = state().settings.mappings, piece = mappings != 0 ? 16 : block.size;
        if (mappings != 0 && address - start >= mappings * piece) continue;
        if (wanted[i] == CU_POINTER_ATTRIBUTE_BUFFER_ID) *static_cast<unsigned long long*>(answers[i]) = block.id + ((address - start) / piece << 32);
        if (wanted[i] == CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR) *static_cast<CUdeviceptr*>(answers[i]) = address - (address - start) % piece;
        if (wanted[i] == CU_POINTER_ATTRIBUTE_MAPPING_SIZE) *static_cast<size_t*>(answers[i]) = piece;
      }
    }
  });
}
// clang-format on

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* shape, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  TensorMap made{address};
  for (unsigned i = 0; i < rank; ++i) {
    made.shape.at(i) = shape[i];
    if (i > 0) made.strides.at(i - 1) = strides[i - 1];
    made.box.at(i) = static_cast<std::uint16_t>(box[i]);
    made.steps.at(i) = static_cast<std::uint16_t>(steps[i]);
  }
  made.type = type;
  made.rank = static_cast<std::uint8_t>(rank);
  made.interleave = interleave;
  made.swizzle = swizzle;
  made.l2_promotion = promotion;
  made.fill = fill;
  static_assert(sizeof made <= sizeof *map);
  IN_CONTEXT({ std::memcpy(map, &made, sizeof made); });
}

}  // extern "C"

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
