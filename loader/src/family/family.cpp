#include "kbuild/family.hpp"

#include "cuda/stream_state.hpp"
#include "family/family_state.hpp"
#include "kbuild/detail/typed.hpp"

namespace kbuild {

using namespace detail;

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
    if (state_of(kernel).entry_for(device.capability()) == nullptr) continue;
    kernel.prepare(device);
    any_runs = true;
  }
  // It was built for another GPU, and this throws to say so.
  if (!any_runs) variants().front().prepare(device);
}

Family detail::family_of(std::vector<Kernel> variants) {
  return Access::wrap<Family>(std::make_shared<const FamilyState>(std::move(variants)));
}

std::vector<std::vector<artifacts::AxisValue>> detail::axes_of(const Family& family) {
  std::vector<std::vector<artifacts::AxisValue>> axes;
  for (const FamilyState::Axis& axis : state_of(family).axes) axes.push_back(axis.values);
  return axes;
}

std::optional<std::size_t> detail::try_choose(const Family& family, const Request& request) {
  return state_of(family).try_choose(request);
}

void detail::fail_choice(const Family& family, const Request& request) {
  fail_choice(state_of(family), request);
}

void detail::require_one_selection(const Family& family, std::size_t variant, std::size_t other) {
  const FamilyState& state = state_of(family);
  if (state.selections[variant] != state.selections[other])
    fail_ambiguous(state, state.selections[variant], state.selections[other]);
}

void detail::require_signature(const Family& family, std::uint64_t signature_hash) {
  for (const Kernel& kernel : family.variants()) {
    if (artifacts::signature_hash(state_of(kernel).signature->info.params) == signature_hash)
      return;
  }
  require_signature(family.variants().front(), signature_hash);
}

}  // namespace kbuild
