// Devices, contexts, and the tests' controls.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <sstream>

#include "state.hpp"

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

namespace fake {
namespace {

// Not a vector, which would be gone by the time that static objects are destroyed.
thread_local std::array<CUcontext, 16> stack;
thread_local std::size_t depth = 0;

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
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 4096;
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH: return 1;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: return capability >= 90 ? 1 : 0;
    default: std::abort();
  }
}

}  // namespace

State::State() {
  const char* list = std::getenv("FAKE_CUDA_DEVICES");
  std::istringstream words(list != nullptr ? list : "90,90,80");
  for (std::string word; std::getline(words, word, ',');) {
    contexts.push_back({static_cast<int>(capabilities.size())});
    capabilities.push_back(std::stoi(word));
  }
}

State& state() {
  static State& instance = *new State;
  return instance;
}

CUcontext current() { return depth == 0 ? nullptr : stack.at(depth - 1); }

CUresult planned_result(const std::string& call) {
  State& s = state();
  if (s.calls.size() < 100000) s.calls.push_back(call);
  if (const auto planned = s.failures.extract(call)) return static_cast<CUresult>(planned.mapped());
  for (const char* release :
       {"Destroy", "Free", "Unload", "Release", "Pop", "CtxGetId", "CtxPush"}) {
    if (call.find(release) != std::string::npos) return CUDA_SUCCESS;
  }
  if (s.successes_left < 0) return CUDA_SUCCESS;
  if (s.successes_left-- > 0) return CUDA_SUCCESS;
  s.has_failed = true;
  return CUDA_ERROR_UNKNOWN;
}

void destroy(const void* object) {
  if (state().objects.erase(object) == 0) std::abort();
}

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
  std::erase_if(state().blocks, [&](const auto& block) {
    return block.second.ordinal == ordinal && block.second.pool == nullptr;
  });
}

CUctx_st* create_context(int ordinal, unsigned green_multiprocessors) {
  state().contexts.push_back({ordinal, ++state().last_id, green_multiprocessors});
  return &state().contexts.back();
}

}  // namespace fake

using namespace fake;

extern "C" {

/// These two are for tests in other languages.
void fake_pin_all(bool is_on) { settings().pins_all = is_on; }
void fake_on_launch(void (*see)(void** arguments, const unsigned* grid, const unsigned* block,
                                void* stream)) {
  settings().on_launch = [see](const Launch& launch) {
    if (see != nullptr)
      see(launch.arguments, launch.grid.data(), launch.block.data(), launch.stream);
  };
}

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
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned*, int* active) { CALL({ *active = state().contexts.at(device).id != 0 ? 1 : 0; }); }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { CALL({ *bytes = total_memory; }); }
CUresult cuCtxGetDevResource(CUcontext context, CUdevResource* resource, CUdevResourceType type) {
  CALL({ resource->sm.smCount = context->green_multiprocessors; FAIL_IF(type != CU_DEV_RESOURCE_TYPE_SM, CUDA_ERROR_INVALID_VALUE); });
}
CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  if (state().settings.is_idle) { *id = context->id; return CUDA_SUCCESS; }
  CALL({ *id = context->id; FAIL_IF(*id == 0, CUDA_ERROR_CONTEXT_IS_DESTROYED); });
}
CUresult cuCtxGetCurrent(CUcontext* context) { CALL({ *context = current(); }); }
CUresult cuCtxGetDevice(CUdevice* device) { IN_CONTEXT({ *device = current()->ordinal; }); }
CUresult cuCtxPushCurrent(CUcontext context) { CALL({ stack.at(depth++) = context; }); }
CUresult cuCtxPopCurrent(CUcontext* context) { IN_CONTEXT({ *context = stack.at(--depth); }); }
// clang-format on

}  // extern "C"

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
