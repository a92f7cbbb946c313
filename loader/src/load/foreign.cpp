// Kernels from cubins, PTX and fatbins that other tools made.

#include "load/foreign.hpp"

#include <elf.h>

#include <algorithm>
#include <numeric>

#include "artifacts/fatbin.hpp"
#include "artifacts/text.hpp"
#include "call/place.hpp"
#include "kbuild/loader.hpp"
#include "load/kernel_state.hpp"

namespace kbuild {

using namespace detail;
using artifacts::cat;

namespace {

bool is_whole(const std::string& code) {
  if (artifacts::is_fatbin(code)) return artifacts::read_fatbin(code).has_value();
  return artifacts::is_whole_image(code) &&
         (code.starts_with(ELFMAG) ||
          // NOLINTNEXTLINE(readability-redundant-string-cstr): PTX ends at the first zero
          std::string_view(code.c_str()).find(".version") != std::string_view::npos);
}

std::vector<artifacts::Param> parameters_in(const Context& context, Module& module,
                                            const std::string& symbol) {
  const ContextScope cuda(context);
  const artifacts::Image& image = module.unit().images[0];
  CUkern_st* kernel = nullptr;
  module.check_loading(
      cuda->cuLibraryGetKernel(&kernel, module.library(image, symbol), symbol.c_str()), image,
      symbol);
  std::vector<artifacts::Param> params;
  for (std::size_t offset = 0, size = 0;;) {
    const cu::Status status = cuda->cuKernelGetParamInfo(kernel, params.size(), &offset, &size);
    if (status == cu::Status::invalid_value) return params;  // past the last
    module.check_loading(status, image, symbol);
    params.push_back({"", artifacts::counted(size, "byte"), artifacts::ParamKind::opaque,
                      static_cast<std::uint32_t>(size), 1});
  }
}

/// The driver describes a kernel only in a context that can run it. Making a context costs much, so
/// the current one is tried first, and then those that someone has made already.
std::vector<artifacts::Param> parameters_of(Module& module, const std::string& symbol) {
  std::vector<int> ordinals(driver().device_count);
  std::iota(ordinals.begin(), ordinals.end(), 0);
  std::stable_partition(ordinals.begin(), ordinals.end(), has_primary_context);
  const Context* context = current_context();
  for (auto next = ordinals.begin();; context = nullptr) {
    if (context == nullptr) context = &primary_context(*next++);
    try {
      return parameters_in(*context, module, symbol);
    } catch (const Error& error) {
      const bool suits_another =
          error.code() == ErrorCode::no_image || error.code() == ErrorCode::jit_failed;
      if (!suits_another || next == ordinals.end()) throw;
    }
  }
}

Kernel load_image(std::string code, const std::string& symbol) {
  if (!code.starts_with(ELFMAG) && !artifacts::is_fatbin(code)) code += '\0';
  if (!is_whole(code)) {
    throw Error(ErrorCode::not_an_artifact,
                cat("cannot load ", symbol,
                    ": the image is neither a whole cubin nor PTX, nor a whole fatbin"));
  }
  if (driver().cuKernelGetParamInfo == nullptr) {
    throw Error(
        ErrorCode::unsupported,
        cat("cannot load ", symbol, ": checking a foreign kernel's arguments needs a driver ",
            "for CUDA 12.4 or later\n  update the driver, or build the source with kbuild"));
  }
  const artifacts::Entry entry{
      .arch = foreign_arch, .symbol = symbol, .bounds = foreign_bounds(code, symbol, 0)};
  const auto module =
      std::make_shared<Module>(artifacts::Unit{symbol, 0, {{foreign_arch, {}, std::move(code)}}});
  const artifacts::KernelInfo info{
      .name = symbol, .params = parameters_of(*module, symbol), .entries = {entry}};
  return Access::wrap<Kernel>(std::make_shared<KernelState>(
      std::make_shared<const SignatureState>(info, *parse_contract(info)), module));
}

}  // namespace

artifacts::Bounds detail::foreign_bounds(std::string_view code, std::string_view symbol,
                                         int capability) {
  const auto images = artifacts::read_fatbin(code);
  if (!images) return artifacts::bounds_in_image(code, symbol);
  const artifacts::Image* best = best_image(*images, capability);
  return best != nullptr ? artifacts::bounds_in_image(best->code, symbol) : artifacts::Bounds{};
}

Kernel load_foreign_kernel(std::span<const std::byte> image, const std::string& symbol) {
  return load_image({reinterpret_cast<const char*>(image.data()), image.size()}, symbol);
}

Kernel load_foreign_kernel(const std::string& path, const std::string& symbol) {
  auto code = read_file(path);
  if (!code)
    throw Error(ErrorCode::not_built, cat("cannot load ", symbol, ": there is no file ", path));
  return load_image(std::move(*code), symbol);
}

}  // namespace kbuild
