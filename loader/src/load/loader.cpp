#include "kbuild/loader.hpp"

#include <filesystem>
#include <mutex>

#include "artifacts/names.hpp"
#include "artifacts/text.hpp"
#include "call/kernels.hpp"
#include "cuda/capture.hpp"
#include "kbuild/detail/registration.hpp"
#include "kbuild/detail/typed.hpp"
#include "load/loader_state.hpp"
#include "load/registry.hpp"

namespace kbuild {

using namespace detail;
using artifacts::cat;

std::shared_ptr<KernelState> LoaderState::load(const Binary& caller,
                                               artifacts::Container&& artifact) {
  try {
    driver();
  } catch (const Error& error) {
    throw Error(error.code(), cat("cannot load ", artifact.kernel->name, ": ", error.what()));
  }
  release_ended_graphs();
  auto kernel = loaded.make(caller, std::move(artifact));
  kernel->load_for_visible_devices();
  return kernel;
}

// These are in the Loader's file so that a link takes both or neither. Where several libraries hold
// a copy of the loader, the one that serves a registration then also serves the loads.
void Registration::add(const Binary& owner, const char* package,
                       std::initializer_list<const char*> places) const {
  register_places(this, owner, package, places);
}
void Registration::add(const Binary& owner, const char* package, const char* pack,
                       std::size_t size) const {
  register_pack(this, owner, package, {pack, size});
}
Registration::~Registration() { unregister(this); }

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
  const std::lock_guard lock(state().resolver_mutex);
  state().resolver.add_search_path(place);
}

Kernel LoaderState::load_named(const Binary& caller, const std::string& name_or_path, Start start) {
  // A relative path means another file once the working folder changes.
  std::string rooted;
  if (!name_or_path.starts_with('/') && !is_kernel_name(name_or_path)) {
    std::error_code ignored;
    rooted = cat(std::filesystem::current_path(ignored).native(), '/', name_or_path);
  }
  const std::string& key = rooted.empty() ? name_or_path : rooted;
  auto kernel = loaded.find(caller, key);
  if (!kernel) {
    kernel = start == Start::now ? load(caller, find(caller, name_or_path))
                                 : loaded.make(caller, find(caller, name_or_path));
    kernel = loaded.hold(caller, key, kernel);
  }
  return Access::wrap<Kernel>(kernel);
}

Kernel Loader::load_for(const Binary& caller, const std::string& name_or_path) {
  return state().load_named(caller, name_or_path, LoaderState::Start::now);
}

Kernel detail::load_lazily(Loader& loader, const std::string& name_or_path) {
  return Access::loader_state(loader).load_named(this_binary, name_or_path,
                                                 LoaderState::Start::first_use);
}

LoadResult Loader::try_load_for(const Binary& caller, const std::string& name_or_path) {
  try {
    return LoadResult(load_for(caller, name_or_path));
  } catch (const Error& error) {
    return LoadResult(error);
  }
}

Kernel Loader::load_bytes_for(const Binary& caller, std::span<const std::byte> bytes) {
  auto artifact =
      artifacts::read_artifact({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  if (!artifact) throw damaged("the artifact in memory", artifact.problem());
  if (!artifact->unit) {
    throw Error(
        ErrorCode::not_built,
        cat("cannot load ", artifact->kernel->name, " from memory: its code is in the file ",
            unit_file_name(artifact->unit_hash), "\n  load it by path, or from a pack"));
  }
  const auto kernel = state().load(caller, std::move(*artifact));
  state().loaded.hold(kernel->module);
  return Access::wrap<Kernel>(kernel);
}

std::vector<Kernel> Loader::preload_for(const Binary& caller, const std::string& package,
                                        Device device) {
  LoaderState& loader = state();
  std::vector<Kernel> loaded;
  std::shared_ptr<KernelState> skipped;
  for (artifacts::Container& artifact : loader.find_package(caller, package)) {
    const std::string name = artifact.kernel->name;
    auto kernel = loader.loaded.find(caller, name);
    if (!kernel) kernel = loader.loaded.make(caller, std::move(artifact));
    if (kernel->entry_for(device.capability()) == nullptr) {
      skipped = kernel;
      continue;
    }
    kernel->bind(*Access::context(device));
    loaded.push_back(Access::wrap<Kernel>(loader.loaded.hold(caller, name, kernel)));
    loaded.back().prepare(device);
  }
  // Where nothing fits, the package was built for another GPU, and this throws to say so.
  if (loaded.empty() && skipped) skipped->bind(*Access::context(device));
  return loaded;
}

Signature Loader::load_signature_for(const Binary& caller, const std::string& name_or_path) {
  artifacts::Container artifact = state().find(caller, name_or_path);
  return Access::wrap<Signature>(std::make_shared<const SignatureState>(
      std::move(*artifact.kernel), std::move(artifact.contract)));
}

Loader& default_loader() {
  static Loader& loader = *new Loader;
  return loader;
}

std::string kernel_path(const std::string& out_dir, const std::string& name) {
  const auto member = artifacts::artifact_path(name);
  if (member) return Place::folder(out_dir)->path_of(*member);
  throw Error(ErrorCode::unknown_name,
              cat('\'', name, "' is not a kernel's name, which is pkg::mod::fn"));
}

void detail::require_signature(const Kernel& kernel, std::uint64_t signature_hash,
                               std::uint64_t definitions_hash) {
  const SignatureState& signature = *state_of(kernel).signature;
  const auto refuse = [&](const std::string& why) {
    throw Error(ErrorCode::header_mismatch,
                cat("cannot load ", kernel.name(), ": ", why,
                    "\n  generate the header again, and rebuild the program"));
  };
  if (artifacts::signature_hash(signature.info.params) != signature_hash)
    refuse("the program was compiled against a header for another signature; the artifact has " +
           signature.text());
  const std::vector<artifacts::Definition>& own = signature.info.definitions;
  if (definitions_hash != 0 && !own.empty() && artifacts::definitions_hash(own) != definitions_hash)
    refuse("a struct or an enum that it takes has changed since the program's header was made");
}

}  // namespace kbuild
