#include "driver/backend.hpp"

#include "nvcc/nvcc.hpp"
#include "nvrtc/nvrtc.hpp"

namespace kbuild::tool {

std::unique_ptr<Compiler> choose_backend(const Context& context, Console& console) {
  const Plan& plan = context.plan;
  if (plan.backend == Backend::nvrtc) return make_nvrtc(context);
  // Whoever names a host compiler, or a flag of nvcc's, wants to hear that it is missing.
  const bool may_substitute = plan.backend == Backend::automatic && !plan.toolkit.nvrtc.empty() &&
                              plan.flags.nvcc_only.empty();
  if (!may_substitute || !why_no_nvcc(plan)) return make_nvcc(context);
  console.diagnostic(cat("kbuild: note: there is no ",
                         plan.toolkit.nvcc.empty() ? "nvcc" : "host compiler",
                         ", so this builds with NVRTC, whose dialect differs a little from nvcc's; "
                         "--backend nvrtc says that this is wanted"));
  return make_nvrtc(context);
}

}  // namespace kbuild::tool
