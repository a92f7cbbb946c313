#include "kbuild/family.hpp"

#include "family/family_state.hpp"
#include "kbuild/detail/typed.hpp"
#include "runtime/stream_state.hpp"

namespace kbuild {

using namespace detail;

namespace {

const FamilyState& state_of(const Family& family) {
  return require(Access::state(family), "the family");
}

}  // namespace

void Family::launch_list(std::span<const NamedValue> named, const LaunchOptions* options,
                         const StreamView& stream, std::span<const Argument> args) const {
  const FamilyState& family = state_of(*this);
  const Kernel& kernel =
      family.variants[family.choose({named, options, &context_of(stream), args})];
  options != nullptr ? kernel.launch(*options, stream, args) : kernel.launch(stream, args);
}

const Kernel& Family::choose_list(std::span<const NamedValue> named, Device device,
                                  std::span<const Argument> args) const {
  const FamilyState& family = state_of(*this);
  return family.variants[family.choose({named, nullptr, Access::context(device), args})];
}

const std::string& Family::name() const { return state_of(*this).name(); }

const std::vector<Kernel>& Family::variants() const { return state_of(*this).variants; }

void Family::prepare(Device device) const {
  bool any_runs = false;
  for (const Kernel& kernel : variants()) {
    if (detail::state_of(kernel).entry_for(device.capability()) == nullptr) continue;
    kernel.prepare(device);
    any_runs = true;
  }
  // It was built for another GPU, and this throws to say so.
  if (!any_runs) variants().front().prepare(device);
}

void detail::require_signature(const Family& family, std::uint64_t signature_hash) {
  for (const Kernel& kernel : family.variants()) {
    if (artifacts::signature_hash(state_of(kernel).signature->info.params) == signature_hash)
      return;
  }
  require_signature(family.variants().front(), signature_hash);
}

}  // namespace kbuild
