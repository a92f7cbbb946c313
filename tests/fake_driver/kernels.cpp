// Libraries, kernels and launches.

#include <elf.h>

#include <cstring>

#include "state.hpp"

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

struct CUkern_st {
  std::string symbol;
  std::string image;
  int ptx_version;
};
struct CUlib_st {
  std::string image;
  int ptx_version;
  std::map<std::string, CUkern_st> kernels;
  std::map<std::string, std::array<char, 256>> variables;
};

namespace {

int ptx_version_of(const void* code) {
  const std::string_view text = static_cast<const char*>(code);
  constexpr std::string_view directive = ".target sm_";
  const std::size_t target = text.find(directive);
  if (target != std::string_view::npos)
    return std::stoi(std::string(text.substr(target + directive.size(), 4)));
  if (!text.starts_with(ELFMAG)) return 90;
  Elf64_Ehdr header;
  std::memcpy(&header, code, sizeof header);
  return static_cast<int>(header.e_flags >> (header.e_ident[EI_ABIVERSION] < 8 ? 0 : 8) & 0xFF);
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

using namespace fake;

extern "C" {

// clang-format off
CUresult cuLibraryLoadData(CUlibrary* library, const void* code, CUjit_option* options, void** values, unsigned count, CUlibraryOption*, void**, unsigned) {
  if (count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER && options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) {
    state().settings.jit_log.copy(static_cast<char*>(values[0]), reinterpret_cast<size_t>(values[1]));
  }
  if (state().settings.on_load) state().settings.on_load(code);
  CALL({ *library = make(CUlib_st{static_cast<const char*>(code), ptx_version_of(code)}, nullptr); });
}
CUresult cuLibraryUnload(CUlibrary library) { CALL({ UNLESS_CAPTURING(); destroy(library); return CUDA_SUCCESS; }); }
CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* symbol) {
  CALL({ *kernel = &library->kernels.try_emplace(symbol, CUkern_st{symbol, library->image, library->ptx_version}).first->second; });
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
  IN_CONTEXT({ if (index < sizes.size()) *size = sizes[index]; FAIL_IF(index >= sizes.size(), CUDA_ERROR_INVALID_VALUE); });
}
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) { CALL({}); }
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  CALL({
    *value = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? 128 : 0;
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) *value = state().settings.max_threads;
    if (attribute == CU_FUNC_ATTRIBUTE_PTX_VERSION) *value = reinterpret_cast<CUkernel>(function)->ptx_version;
    if (attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) *value = state().settings.static_shared_bytes;
  });
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int threads, size_t) { IN_CONTEXT({ *blocks = 2048 / threads; }); }
CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction, const CUlaunchConfig*) { IN_CONTEXT({ *clusters = 3; }); }
CUresult cuOccupancyMaxPotentialBlockSize(int*, int* threads, CUfunction, CUoccupancyB2DSize, size_t, int) {
  IN_CONTEXT({ *threads = state().settings.max_threads; });
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void**) {
  if (state().settings.is_idle) return CUDA_SUCCESS;
  if (config->hStream == nullptr && current() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  CALL({
    const auto* kernel = reinterpret_cast<const CUkern_st*>(function);
    const fake::Launch launch = describe(*config, *kernel, capture_of(config->hStream) == nullptr && config->hStream != CU_STREAM_PER_THREAD ? arguments : nullptr);
    return enqueue(config->hStream, [=] {
      // A sanitizer sees it if the library has gone.
      if (kernel->symbol == launch.symbol && state().settings.on_launch) state().settings.on_launch(launch);
    });
  });
}
// clang-format on

}  // extern "C"

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
