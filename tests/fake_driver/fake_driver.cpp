#include "fake_driver.hpp"

#include <cuda.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <utility>

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

struct CUctx_st {
  int ordinal = 0;
  unsigned long long id = 0;  // 0 once destroyed
};
struct CUgraph_st {
  std::vector<std::function<void()>> work;
};
struct CUstream_st {
  CUcontext context;
  int priority;
  CUgraph capture = nullptr;
};
struct CUkern_st {
  std::string symbol;
  std::string image;
};
struct CUlib_st {
  std::string image;
  std::map<std::string, CUkern_st> kernels;
  std::map<std::string, std::array<char, 256>> variables;
};

namespace {

struct Block {
  std::size_t size;
  int ordinal;
};

struct State {
  State() {
    const char* list = std::getenv("FAKE_CUDA_DEVICES");
    std::istringstream words(list != nullptr ? list : "90,90,80");
    for (std::string word; std::getline(words, word, ',');) {
      contexts.push_back({static_cast<int>(capabilities.size())});
      capabilities.push_back(std::stoi(word));
    }
  }

  std::recursive_mutex mutex;
  fake::Settings settings;
  std::vector<int> capabilities;
  std::deque<CUctx_st> contexts;
  unsigned long long last_id = 0;
  std::map<const void*, std::pair<std::shared_ptr<void>, CUcontext>> objects;
  std::map<CUdeviceptr, Block> blocks;
  std::vector<std::string> calls;
  std::map<std::string, int> failures;
  int successes_left = -1;
  bool has_failed = false;
};

State& state() {
  static State& instance = *new State;
  return instance;
}

// Not a vector, which would be gone by the time that static objects are destroyed.
thread_local std::array<CUcontext, 16> stack;
thread_local std::size_t depth = 0;

CUcontext current() { return depth == 0 ? nullptr : stack.at(depth - 1); }

CUresult planned_result(const std::string& call) {
  State& s = state();
  if (s.calls.size() < 100000) s.calls.push_back(call);
  if (const auto planned = s.failures.extract(call)) return static_cast<CUresult>(planned.mapped());
  for (const char* release :
       {"Destroy", "Free", "Unload", "Release", "Pop", "CtxGetId", "CtxPush"}) {
    if (call.find(release) != std::string::npos) return CUDA_SUCCESS;
  }
  if (s.successes_left < 0 || s.successes_left-- > 0) return CUDA_SUCCESS;
  s.has_failed = true;
  return CUDA_ERROR_UNKNOWN;
}

template <class Body>
CUresult call(const char* name, Body body) {
  const std::lock_guard lock(state().mutex);
  const CUresult planned = planned_result(name);
  if (planned != CUDA_SUCCESS) return planned;
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return CUDA_SUCCESS;
  } else {
    return body();
  }
}

/// For the calls that need a current context.
template <class Body>
CUresult in_context(const char* name, Body body) {
  return current() == nullptr ? CUDA_ERROR_INVALID_CONTEXT : call(name, body);
}

template <class T>
T* make(T value, CUcontext context) {
  const auto object = std::make_shared<T>(std::move(value));
  state().objects[object.get()] = {object, context};
  return object.get();
}

void destroy(const void* object) {
  if (state().objects.erase(object) == 0) std::abort();
}

CUgraph capture_of(CUstream stream) {
  if (stream == nullptr) return nullptr;
  if (!state().objects.contains(stream)) std::abort();
  return stream->capture;
}

void enqueue(CUstream stream, const std::function<void()>& work) {
  if (capture_of(stream) != nullptr) return stream->capture->work.push_back(work);
  work();
}

void* host(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

CUresult allocate(CUdeviceptr* address, std::size_t size) {
  if (size > state().settings.free_memory) return CUDA_ERROR_OUT_OF_MEMORY;
  const std::shared_ptr<void> memory(std::aligned_alloc(256, (size + 255) / 256 * 256), std::free);
  state().objects[memory.get()] = {memory, current()};
  *address = reinterpret_cast<CUdeviceptr>(memory.get());
  state().blocks[*address] = {size, current()->ordinal};
  return CUDA_SUCCESS;
}

void release(CUdeviceptr address) {
  state().blocks.erase(address);
  destroy(host(address));
}

int attribute_of(CUdevice_attribute attribute, int capability) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return capability % 10;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return 65535;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 10;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2048;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return 100 * 1024;
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH: return 1;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: return capability >= 90 ? 1 : 0;
    default: std::abort();
  }
}

fake::Launch describe(const CUlaunchConfig& config, const CUkern_st& kernel, void** arguments) {
  fake::Launch launch{kernel.symbol,
                      kernel.image,
                      {config.gridDimX, config.gridDimY, config.gridDimZ},
                      {config.blockDimX, config.blockDimY, config.blockDimZ},
                      {},
                      config.sharedMemBytes,
                      false,
                      false,
                      config.hStream,
                      arguments};
  for (unsigned i = 0; i < config.numAttrs; ++i) {
    const CUlaunchAttributeValue& value = config.attrs[i].value;
    switch (config.attrs[i].id) {
      case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        launch.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
        break;
      case CU_LAUNCH_ATTRIBUTE_COOPERATIVE: launch.cooperative = value.cooperative != 0; break;
      case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION: launch.programmatic = true; break;
      default: std::abort();
    }
  }
  return launch;
}

}  // namespace

namespace fake {

Settings& settings() { return state().settings; }
void reset() {
  state().settings = {};
  state().calls.clear();
  state().failures.clear();
  fail_after(-1);
}
void fail_next(const std::string& call, int status) { state().failures[call] = status; }
void fail_after(int successes) {
  state().successes_left = successes;
  state().has_failed = false;
}
bool has_failed() { return state().has_failed; }
std::vector<std::string> calls() { return state().calls; }
std::size_t count(const std::string& call) {
  return std::count(state().calls.begin(), state().calls.end(), call);
}
std::size_t live_objects() { return state().objects.size(); }
std::size_t context_depth() { return depth; }

void reset_device(int ordinal) {
  CUcontext context = &state().contexts.at(ordinal);
  context->id = 0;
  std::erase_if(state().objects,
                [&](const auto& object) { return object.second.second == context; });
  std::erase_if(state().blocks, [&](const auto& block) { return block.second.ordinal == ordinal; });
}

void* create_context(int ordinal) {
  state().contexts.push_back({ordinal, ++state().last_id});
  return &state().contexts.back();
}

}  // namespace fake

// cuda.h gives most of these their versioned names and checks their types.
#define CALL(...) return call(__func__, [&] __VA_ARGS__)
#define IN_CONTEXT(...) return in_context(__func__, [&] __VA_ARGS__)
#define FAIL_IF(condition, status) return (condition) ? (status) : CUDA_SUCCESS

extern "C" {

// clang-format off
CUresult cuInit(unsigned) { CALL({ FAIL_IF(state().capabilities.empty(), CUDA_ERROR_NO_DEVICE); }); }
CUresult cuDriverGetVersion(int* version) { CALL({ *version = 12040; }); }
CUresult cuGetErrorName(CUresult, const char** text) { *text = "CUDA_ERROR_FAKE"; return CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char** text) { *text = "as planned"; return CUDA_SUCCESS; }

CUresult cuDeviceGetCount(int* count) { CALL({ *count = static_cast<int>(state().capabilities.size()); }); }
CUresult cuDeviceGetName(char* name, int size, CUdevice) { CALL({ std::strncpy(name, "Fake GPU", size); }); }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  CALL({ *value = attribute_of(attribute, state().capabilities.at(device)); });
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  CALL({
    *context = &state().contexts.at(device);
    if ((*context)->id == 0) (*context)->id = ++state().last_id;
  });
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) { CALL({}); }
CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  if (state().settings.is_idle) { *id = context->id; return CUDA_SUCCESS; }
  CALL({ *id = context->id; FAIL_IF(*id == 0, CUDA_ERROR_CONTEXT_IS_DESTROYED); });
}
CUresult cuCtxGetCurrent(CUcontext* context) { CALL({ *context = current(); }); }
CUresult cuCtxGetDevice(CUdevice* device) { IN_CONTEXT({ *device = current()->ordinal; }); }
CUresult cuCtxPushCurrent(CUcontext context) { CALL({ stack.at(depth++) = context; }); }
CUresult cuCtxPopCurrent(CUcontext* context) { IN_CONTEXT({ *context = stack.at(--depth); }); }
CUresult cuCtxSynchronize() { IN_CONTEXT({}); }

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned, int priority) {
  IN_CONTEXT({ *stream = make(CUstream_st{current(), priority}, current()); });
}
CUresult cuStreamDestroy(CUstream stream) { CALL({ destroy(stream); }); }
CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) { CALL({ *context = stream->context; }); }
CUresult cuStreamGetPriority(CUstream stream, int* priority) { CALL({ *priority = stream->priority; }); }
CUresult cuStreamQuery(CUstream) { CALL({}); }
CUresult cuStreamSynchronize(CUstream stream) { CALL({ FAIL_IF(capture_of(stream) != nullptr, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED); }); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent, unsigned) { CALL({ capture_of(stream); }); }

CUresult cuEventCreate(CUevent* event, unsigned) { IN_CONTEXT({ *event = reinterpret_cast<CUevent>(make(0, current())); }); }
CUresult cuEventDestroy(CUevent event) { CALL({ destroy(event); }); }
CUresult cuEventRecord(CUevent, CUstream stream) { CALL({ capture_of(stream); }); }
CUresult cuEventQuery(CUevent) { CALL({}); }
CUresult cuEventSynchronize(CUevent) { CALL({}); }

CUresult cuMemGetInfo(size_t* free, size_t* total) { IN_CONTEXT({ *free = state().settings.free_memory; *total = size_t{2} << 30; }); }
CUresult cuMemAlloc(CUdeviceptr* address, size_t size) { IN_CONTEXT({ return allocate(address, size); }); }
CUresult cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream) { IN_CONTEXT({ return allocate(address, size); }); }
CUresult cuMemHostAlloc(void** address, size_t size, unsigned) { IN_CONTEXT({ return allocate(reinterpret_cast<CUdeviceptr*>(address), size); }); }
CUresult cuMemFree(CUdeviceptr address) { IN_CONTEXT({ release(address); }); }
CUresult cuMemFreeHost(void* address) { IN_CONTEXT({ release(reinterpret_cast<CUdeviceptr>(address)); }); }
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  IN_CONTEXT({ if (capture_of(stream) != nullptr) std::abort(); release(address); });
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  IN_CONTEXT({ enqueue(stream, [=] { std::memmove(host(to), host(from), size); }); });
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
  IN_CONTEXT({ enqueue(stream, [=] { std::memset(host(to), value, size); }); });
}
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* wanted, void** answers, CUdeviceptr address) {
  CALL({
    for (const auto& [start, block] : state().blocks) {
      for (unsigned i = 0; i < count && address - start < block.size; ++i) {
        if (wanted[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) *static_cast<unsigned*>(answers[i]) = CU_MEMORYTYPE_DEVICE;
        if (wanted[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) *static_cast<int*>(answers[i]) = block.ordinal;
        if (wanted[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) *static_cast<CUdeviceptr*>(answers[i]) = start;
        if (wanted[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE) *static_cast<size_t*>(answers[i]) = block.size;
      }
    }
  });
}

CUresult cuLibraryLoadData(CUlibrary* library, const void* code, CUjit_option* options, void** values, unsigned count, CUlibraryOption*, void**, unsigned) {
  if (count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER && options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) {
    state().settings.jit_log.copy(static_cast<char*>(values[0]), reinterpret_cast<size_t>(values[1]));
  }
  CALL({ *library = make(CUlib_st{static_cast<const char*>(code)}, nullptr); });
}
CUresult cuLibraryUnload(CUlibrary library) { CALL({ destroy(library); }); }
CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* symbol) {
  CALL({ *kernel = &library->kernels.try_emplace(symbol, CUkern_st{symbol, library->image}).first->second; });
}
CUresult cuLibraryGetGlobal(CUdeviceptr* address, size_t*, CUlibrary library, const char* symbol) {
  IN_CONTEXT({ *address = reinterpret_cast<CUdeviceptr>(library->variables[symbol].data()); });
}
CUresult cuLibraryGetManaged(CUdeviceptr* address, size_t* size, CUlibrary library, const char* symbol) {
  return cuLibraryGetGlobal(address, size, library, symbol);
}
CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) { IN_CONTEXT({ *function = reinterpret_cast<CUfunction>(kernel); }); }
CUresult cuKernelGetParamInfo(CUkernel, size_t index, size_t*, size_t* size) {
  const std::vector<size_t>& sizes = state().settings.parameter_sizes;
  CALL({ if (index < sizes.size()) *size = sizes[index]; FAIL_IF(index >= sizes.size(), CUDA_ERROR_INVALID_VALUE); });
}
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) { CALL({}); }
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction) {
  CALL({
    *value = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? 128 : 0;
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) *value = state().settings.max_threads;
    if (attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) *value = state().settings.static_shared_bytes;
  });
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int threads, size_t) { IN_CONTEXT({ *blocks = 2048 / threads; }); }
CUresult cuOccupancyMaxPotentialBlockSize(int*, int* threads, CUfunction, CUoccupancyB2DSize, size_t, int) {
  IN_CONTEXT({ *threads = state().settings.max_threads; });
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void**) {
  if (state().settings.is_idle) return CUDA_SUCCESS;
  if (config->hStream == nullptr && current() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  CALL({
    const auto* kernel = reinterpret_cast<const CUkern_st*>(function);
    const fake::Launch launch = describe(*config, *kernel, capture_of(config->hStream) == nullptr ? arguments : nullptr);
    enqueue(config->hStream, [=] {
      // A sanitizer sees it if the library has gone.
      if (kernel->symbol == launch.symbol && state().settings.on_launch) state().settings.on_launch(launch);
    });
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) { CALL({ stream->capture = make(CUgraph_st{}, stream->context); }); }
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) { CALL({ *graph = std::exchange(stream->capture, nullptr); }); }
CUresult cuGraphInstantiateWithFlags(CUgraphExec* copy, CUgraph graph, unsigned long long) {
  CALL({ *copy = reinterpret_cast<CUgraphExec>(make(*graph, current())); });
}
CUresult cuGraphLaunch(CUgraphExec graph, CUstream) { CALL({ for (const auto& work : reinterpret_cast<CUgraph>(graph)->work) work(); }); }
CUresult cuGraphDestroy(CUgraph graph) { CALL({ destroy(graph); }); }
CUresult cuGraphExecDestroy(CUgraphExec graph) { CALL({ destroy(graph); }); }

// Newer headers give these names to later versions than the loader uses.
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float* milliseconds, CUevent, CUevent) { CALL({ *milliseconds = 0.25F; }); }
CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph*, const CUgraphNode**, size_t*) {
  CALL({
    *status = capture_of(stream) != nullptr ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    if (id != nullptr) *id = reinterpret_cast<cuuint64_t>(capture_of(stream));
  });
}
// clang-format on

}  // extern "C"

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
