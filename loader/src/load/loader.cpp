#include "kbuild/loader.hpp"

#include <filesystem>
#include <map>
#include <mutex>
#include <unordered_map>

#include "artifacts/names.hpp"
#include "artifacts/text.hpp"
#include "kbuild/detail/typed.hpp"
#include "load/kernel_state.hpp"
#include "load/resolve.hpp"

namespace kbuild {

using namespace detail;
using artifacts::cat;

struct detail::LoaderState {
  /// A kernel, whose module is shared with those already made from the same unit.
  std::shared_ptr<KernelState> kernel_from(artifacts::Container artifact);
  void refuse_mixed_builds(const artifacts::Container& artifact) const;
  /// Makes the module one that later kernels share. Only what has loaded is held.
  void hold(const artifacts::Hash& unit, const std::shared_ptr<Module>& module);
  Kernel load(artifacts::Container artifact);

  std::mutex mutex;
  Resolver resolver;
  std::unordered_map<std::string, Kernel> kernels;
  std::map<artifacts::Hash, std::shared_ptr<Module>> modules;  // the hash covers package and source
  std::map<std::pair<std::string, std::string>, artifacts::Hash> variables;  // by scope and name
};

void LoaderState::refuse_mixed_builds(const artifacts::Container& artifact) const {
  for (const artifacts::Image& image : artifact.unit->images) {
    for (const artifacts::Variable& variable : image.variables) {
      const auto held = variables.find({artifact.unit->scope, variable.symbol});
      if (held == variables.end() || held->second == artifact.unit_hash) continue;
      throw Error(
          ErrorCode::mixed_builds,
          cat("cannot load ", artifact.kernel->name, ": it uses the variable ", variable.name,
              ", which this program already holds from another build of ", artifact.unit->scope,
              "\n  restart the program, or load all of those kernels through a new "
              "kbuild::Loader"));
    }
  }
}

std::shared_ptr<KernelState> LoaderState::kernel_from(artifacts::Container artifact) {
  refuse_mixed_builds(artifact);
  const auto known = modules.find(artifact.unit_hash);
  return std::make_shared<KernelState>(
      std::make_shared<const SignatureState>(std::move(*artifact.kernel),
                                             std::move(artifact.contract)),
      known != modules.end() ? known->second : std::make_shared<Module>(std::move(*artifact.unit)));
}

void LoaderState::hold(const artifacts::Hash& unit, const std::shared_ptr<Module>& module) {
  if (!modules.emplace(unit, module).second) return;
  for (const artifacts::Image& image : module->unit().images) {
    for (const artifacts::Variable& variable : image.variables) {
      variables[{module->unit().scope, variable.symbol}] = unit;
    }
  }
}

Kernel LoaderState::load(artifacts::Container artifact) {
  try {
    driver();
  } catch (const Error& error) {
    throw Error(error.code(), cat("cannot load ", artifact.kernel->name, ": ", error.what()));
  }
  const artifacts::Hash unit = artifact.unit_hash;
  const auto kernel = kernel_from(std::move(artifact));
  kernel->load_for_visible_devices();
  hold(unit, kernel->module);
  return Access::wrap<Kernel>(kernel);
}

LoadResult::LoadResult(Kernel kernel) : kernel_(std::move(kernel)) {}
LoadResult::LoadResult(Error error) : error_(std::move(error)) {}

const Kernel& LoadResult::operator*() const {
  if (error_) throw Error(*error_);
  return kernel_;
}

Loader::Loader() : state_(Access::share(std::make_shared<LoaderState>())) {}

LoaderState& Loader::state() const {
  // Another thread may have held the lock when the process forked.
  if (forked.load(std::memory_order_relaxed)) fail_forked();
  return require(state_.get(), "the loader");
}

void Loader::add_search_path(const std::string& place) {
  const std::lock_guard lock(state().mutex);
  state().resolver.add_search_path(place);
}

Kernel Loader::load(const std::string& name_or_path) {
  LoaderState& loader = state();
  // A relative path means another file once the working folder changes.
  std::string rooted;
  if (!name_or_path.starts_with('/') && !is_kernel_name(name_or_path)) {
    std::error_code ignored;
    rooted = cat(std::filesystem::current_path(ignored).native(), '/', name_or_path);
  }
  const std::string& key = rooted.empty() ? name_or_path : rooted;
  const std::lock_guard lock(loader.mutex);
  const auto known = loader.kernels.find(key);
  if (known != loader.kernels.end()) return known->second;
  return loader.kernels.emplace(key, loader.load(loader.resolver.find(name_or_path))).first->second;
}

LoadResult Loader::try_load(const std::string& name_or_path) {
  try {
    return LoadResult(load(name_or_path));
  } catch (const Error& error) {
    return LoadResult(error);
  }
}

Kernel Loader::load_bytes(std::span<const std::byte> bytes) {
  auto artifact =
      artifacts::read_artifact({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  if (!artifact) throw damaged("the artifact in memory", artifact.problem());
  if (!artifact->unit) {
    throw Error(
        ErrorCode::not_built,
        cat("cannot load ", artifact->kernel->name, " from memory: its code is in the file ",
            unit_file_name(artifact->unit_hash), "\n  load it by path, or from a pack"));
  }
  const std::lock_guard lock(state().mutex);
  return state().load(std::move(*artifact));
}

std::vector<Kernel> Loader::preload(const std::string& package, Device device) {
  LoaderState& loader = state();
  const std::lock_guard lock(loader.mutex);
  std::vector<Kernel> loaded;
  std::shared_ptr<KernelState> skipped;
  for (artifacts::Container& artifact : loader.resolver.find_package(package)) {
    const std::string name = artifact.kernel->name;
    const artifacts::Hash unit = artifact.unit_hash;
    auto known = loader.kernels.find(name);
    if (known == loader.kernels.end()) {
      const auto kernel = loader.kernel_from(std::move(artifact));
      if (kernel->entry_for(device.capability()) == nullptr) {
        skipped = kernel;
        continue;
      }
      kernel->bind(*Access::context(device));
      loader.hold(unit, kernel->module);
      known = loader.kernels.emplace(name, Access::wrap<Kernel>(kernel)).first;
    }
    if (state_of(known->second).entry_for(device.capability()) == nullptr) continue;
    known->second.prepare(device);
    loaded.push_back(known->second);
  }
  // Where nothing fits, the package was built for another GPU, and this throws to say so.
  if (loaded.empty() && skipped) skipped->bind(*Access::context(device));
  return loaded;
}

Signature Loader::load_signature(const std::string& name_or_path) {
  const std::lock_guard lock(state().mutex);
  artifacts::Container artifact = state().resolver.find(name_or_path);
  return Access::wrap<Signature>(std::make_shared<const SignatureState>(
      std::move(*artifact.kernel), std::move(artifact.contract)));
}

Loader& default_loader() {
  static Loader& loader = *new Loader;
  return loader;
}

Kernel load_kernel(const std::string& name_or_path) { return default_loader().load(name_or_path); }

LoadResult try_load_kernel(const std::string& name_or_path) {
  return default_loader().try_load(name_or_path);
}

Signature load_signature(const std::string& name_or_path) {
  return default_loader().load_signature(name_or_path);
}

std::string kernel_path(const std::string& out_dir, const std::string& name) {
  const auto member = artifacts::artifact_path(name);
  if (member) return Place::folder(out_dir)->path_of(*member);
  throw Error(ErrorCode::unknown_name,
              cat('\'', name, "' is not a kernel's name, which is pkg::mod::fn"));
}

Kernel detail::load_typed(const char* name, std::uint64_t signature_hash) {
  Kernel kernel = load_kernel(name);
  const SignatureState& signature = *state_of(kernel).signature;
  if (artifacts::signature_hash(signature.info.params) == signature_hash) return kernel;
  throw Error(ErrorCode::header_mismatch,
              cat("cannot load ", name, ": the program was compiled against a header for another ",
                  "signature; the artifact has ", signature.text(),
                  "\n  generate the header again, and rebuild the program"));
}

}  // namespace kbuild
