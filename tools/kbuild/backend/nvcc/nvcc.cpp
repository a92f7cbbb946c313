#include "backend/nvcc/nvcc.hpp"

#include "backend/nvcc/translations.hpp"

namespace kbuild::tool {
namespace {

std::optional<std::string> why_no_nvcc(const Plan& plan) {
  constexpr std::string_view other_way =
      "\n  or ask for --backend nvrtc, which needs neither, but can give a source another meaning";
  if (plan.toolkit.nvcc.empty()) {
    return cat("it needs nvcc and a host compiler, and the toolkit at ", plan.toolkit.root,
               " has no nvcc; install it", other_way);
  }
  if (!plan.host_compiler.empty()) return std::nullopt;
  return cat("it needs nvcc and a host compiler, and ",
             plan.flags.ccbin.empty()
                 ? "gcc"
                 : cat(plan.flags.ccbin, ", from ", plan.flags.ccbin_setting, ','),
             " was not found; install it, or name another with CUDAHOSTCXX or '-- -ccbin PATH'",
             other_way);
}

class Nvcc final : public Compiler {
 public:
  explicit Nvcc(const Context& context) : context_(context), openings_(context) {}

  const char* name() const override { return "nvcc"; }

  llvm::Error identify(Key& key) override {
    if (const auto why = why_no_nvcc(context_.plan)) return failure(*why);
    std::vector<Hash> preprocessors, compilers;
    for (const artifacts::Arch target : context_.plan.targets()) {
      const nvcc::Toolchain* toolchain = KBUILD_TRY(toolchain_for(target));
      preprocessors.push_back(toolchain->preprocessor);
      compilers.push_back(toolchain->compiler);
    }
    key.add("the compiler", compilers[0])
        .add("the host compiler or nvcc", preprocessors[0])
        .add("--whole", context_.plan.compiles_whole);
    return llvm::Error::success();
  }

  std::vector<std::string> programs() override {
    return cantFail(toolchain_for(context_.plan.targets()[0]))->programs;
  }

  void prepare(std::span<const Notice> sources) override { openings_.prepare(sources); }

  Expected<std::unique_ptr<Translation>> take(Job job) override {
    const nvcc::Toolchain* toolchain = KBUILD_TRY(toolchain_for(job.target));
    const nvcc::Preprocessor preprocessor{context_, *toolchain, context_.plan.view_of(job.source)};
    if (!toolchain->commands) return translate_plainly(std::move(job), preprocessor);
    return translate_in_steps(std::move(job), preprocessor, openings_);
  }

 private:
  Expected<nvcc::Toolchain*> toolchain_for(artifacts::Arch target) {
    const nvcc::HostCompiler* host = KBUILD_TRY(
        host_.get([&] { return nvcc::HostCompiler::at(context_, context_.plan.host_compiler); }));
    return toolchains_[target.name()].get(
        [&] { return nvcc::Toolchain::find(context_, *host, target); });
  }

  const Context& context_;
  nvcc::SharedOpenings openings_;
  Lazy<nvcc::HostCompiler> host_;
  SharedMap<Lazy<nvcc::Toolchain>> toolchains_;
};

}  // namespace

std::unique_ptr<Compiler> make_nvcc(const Context& context) {
  return std::make_unique<Nvcc>(context);
}

}  // namespace kbuild::tool
