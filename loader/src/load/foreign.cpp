// Kernels from cubins and PTX that other tools made.

#include <elf.h>

#include "artifacts/text.hpp"
#include "kbuild/loader.hpp"
#include "load/kernel_state.hpp"
#include "load/place.hpp"

namespace kbuild {

using namespace detail;
using artifacts::cat;

namespace {

Kernel load_image(std::string code, const std::string& symbol) {
  const bool is_cubin = code.starts_with(ELFMAG);
  if (!is_cubin) code += '\0';
  if (!artifacts::is_whole_image(code) ||
      (!is_cubin && std::string_view(code.c_str()).find(".version") == std::string_view::npos)) {
    throw Error(ErrorCode::not_an_artifact,
                cat("cannot load ", symbol, ": the image is neither a whole cubin nor PTX"));
  }
  const Driver& api = driver();
  if (api.cuKernelGetParamInfo == nullptr) {
    throw Error(
        ErrorCode::unsupported,
        cat("cannot load ", symbol, ": checking a foreign kernel's arguments needs a driver ",
            "for CUDA 12.4 or later\n  update the driver, or build the source with kbuild"));
  }
  // PTX of capability 0 fits every device, which leaves the choice to the driver.
  const artifacts::Arch any{artifacts::Arch::Code::ptx, 0};
  const auto module =
      std::make_shared<Module>(artifacts::Unit{symbol, 0, {{any, {}, std::move(code)}}});
  const artifacts::Image& image = module->unit().images[0];
  CUkern_st* kernel = nullptr;
  module->check_loading(
      api.cuLibraryGetKernel(&kernel, module->library(image, symbol), symbol.c_str()), image,
      symbol);

  artifacts::KernelInfo info{.name = symbol, .entries = {{any, symbol}}};
  for (std::size_t offset = 0, size = 0;;) {
    const cu::Status status = api.cuKernelGetParamInfo(kernel, info.params.size(), &offset, &size);
    if (status == cu::Status::invalid_value) break;  // past the last
    module->check_loading(status, image, symbol);
    info.params.push_back({"", artifacts::counted(size, "byte"), artifacts::ParamKind::opaque,
                           static_cast<std::uint32_t>(size), 1});
  }
  return Access::wrap<Kernel>(std::make_shared<KernelState>(
      std::make_shared<const SignatureState>(info, *parse_contract("", info.params)), module));
}

}  // namespace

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
