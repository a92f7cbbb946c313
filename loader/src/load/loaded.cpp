#include "load/loaded.hpp"

#include "artifacts/names.hpp"
#include "artifacts/text.hpp"
#include "load/registry.hpp"

namespace kbuild::detail {
namespace {

std::string package_of(const artifacts::KernelInfo& kernel) {
  return artifacts::sanitize(artifacts::package_of(kernel.name));
}

}  // namespace

std::shared_ptr<KernelState> LoadedKernels::find(const Binary& caller, const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto named = kernels_.find(key);
  if (named == kernels_.end()) return nullptr;
  const auto copy = named->second.copies.find(copy_for(caller, named->second.package));
  return copy != named->second.copies.end() ? copy->second : nullptr;
}

void LoadedKernels::refuse_mixed_builds(Copy copy, const artifacts::Container& artifact) const {
  for (const artifacts::Image& image : artifact.unit->images) {
    for (const artifacts::Variable& variable : image.variables) {
      const auto held = variables_.find({copy, artifact.unit->scope, variable.symbol});
      if (held == variables_.end() || held->second.module.expired() ||
          held->second.unit == artifact.unit_hash) {
        continue;
      }
      throw Error(
          ErrorCode::mixed_builds,
          artifacts::cat("cannot load ", artifact.kernel->name, ": it uses the variable ",
                         variable.name, ", which this program already holds from another build of ",
                         artifact.unit->scope,
                         "\n  restart the program, or load all of those kernels through a new "
                         "kbuild::Loader"));
    }
  }
}

std::shared_ptr<KernelState> LoadedKernels::make(const Binary& caller,
                                                 artifacts::Container&& artifact) {
  const Copy copy = copy_for(caller, package_of(*artifact.kernel));
  std::shared_ptr<Module> module;
  {
    const std::lock_guard lock(mutex_);
    refuse_mixed_builds(copy, artifact);
    std::weak_ptr<Module>& known = modules_[{copy, artifact.unit_hash}];
    module = known.lock();
    if (!module) {
      known = module = std::make_shared<Module>(std::move(*artifact.unit));
      for (const artifacts::Image& image : module->unit().images) {
        for (const artifacts::Variable& variable : image.variables) {
          variables_[{copy, module->unit().scope, variable.symbol}] = {artifact.unit_hash, module};
        }
      }
    }
  }
  return std::make_shared<KernelState>(
      std::make_shared<const SignatureState>(std::move(*artifact.kernel),
                                             std::move(artifact.contract)),
      module);
}

std::shared_ptr<KernelState> LoadedKernels::hold(const Binary& caller, const std::string& key,
                                                 const std::shared_ptr<KernelState>& kernel) {
  const std::lock_guard lock(mutex_);
  Named& named =
      kernels_.try_emplace(key, Named{package_of(kernel->signature->info)}).first->second;
  return named.copies.try_emplace(copy_for(caller, named.package), kernel).first->second;
}

void LoadedKernels::hold(const std::shared_ptr<Module>& module) {
  const std::lock_guard lock(mutex_);
  held_.insert(module);
}

}  // namespace kbuild::detail
