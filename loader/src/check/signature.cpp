#include "kbuild/signature.hpp"

#include <algorithm>

#include "access.hpp"
#include "check/geometry.hpp"

namespace kbuild {

using namespace detail;

namespace {

Slot slot_for(const artifacts::Param& param) {
  if (param.kind != artifacts::ParamKind::pointer) {
    const Type& type = Type::named(param.type, param.size, param.align);
    const NumberType* number = NumberType::of(type);
    const bool is_number = param.kind <= artifacts::ParamKind::floating && number != nullptr &&
                           number->is_integer() == param.is_integer();
    const bool opaque = param.kind == artifacts::ParamKind::opaque;
    return {is_number || opaque ? param.kind : artifacts::ParamKind::value, &type, nullptr, number};
  }
  const artifacts::Element& element = param.element;
  Slot slot{param.kind, &Type::named(element.type, element.size, element.align)};
  slot.takes_any_element = element.type == "void";
  slot.writable = !element.is_const;
  if (element.is_const && element.type.starts_with("const ") && element.type.ends_with('*')) {
    slot.also = &Type::named(element.type.substr(6), element.size, element.align);
  }
  return slot;
}

const SignatureState& state_of(const Signature& signature) {
  return require(Access::state(signature), "the signature");
}

/// What any GPU allows, and the loosest launch bounds among the kernel's images.
LaunchLimits limits_without_device(const artifacts::KernelInfo& kernel) {
  const auto allowed = [](const artifacts::Entry& entry) { return entry.bounds.max_threads - 1; };
  const auto loosest = std::max_element(kernel.entries.begin(), kernel.entries.end(),
                                        [&](const auto& a, const auto& b) {
                                          return allowed(a) < allowed(b);
                                        });  // none is 0, and wraps
  static constexpr DeviceLimits any{.threads_per_block = 1024,
                                    .block = {1024, 1024, 64},
                                    .grid = {INT32_MAX, 65535, 65535},
                                    .shared_bytes_per_block = 227 * 1024,
                                    .clusters = true,
                                    .cooperative_launch = true};
  return {
      any, loosest->bounds, any.threads_per_block, 0, static_cast<int>(loosest->resources.shared),
      true};
}

Dim3 dim3(const unsigned (&sizes)[3]) { return {sizes[0], sizes[1], sizes[2]}; }

}  // namespace

SignatureState::SignatureState(artifacts::KernelInfo kernel, artifacts::Contract its_contract)
    : info(std::move(kernel)), contract(std::move(its_contract)) {
  slots.reserve(info.params.size());
  parameters.reserve(info.params.size());
  for (const artifacts::Param& param : info.params) {
    const Slot& slot = slots.emplace_back(slot_for(param));
    const Type* element = slot.kind == artifacts::ParamKind::pointer ? slot.type : nullptr;
    parameters.push_back({param.name, param.type, param.size, param.align, element, slot.writable});
  }
  quick = QuickCheck(slots, contract);
}

std::string SignatureState::text() const { return info.name + parameter_list(info.params); }

const std::string& Signature::name() const { return state_of(*this).info.name; }
const std::string& Signature::contract() const { return state_of(*this).info.contract; }
const std::vector<Parameter>& Signature::parameters() const { return state_of(*this).parameters; }
std::string Signature::to_string() const { return state_of(*this).text(); }

LaunchOptions Signature::check_list(const LaunchOptions& options,
                                    std::span<const Argument> args) const {
  const SignatureState& signature = state_of(*this);
  Call call(signature, args, nullptr);
  const Geometry geometry = resolve_geometry(call, &options, limits_without_device(signature.info));
  call.throw_if_refused();
  LaunchOptions resolved = options;
  resolved.grid = dim3(geometry.grid);
  resolved.block = dim3(geometry.block);
  if (geometry.has_cluster) resolved.cluster = dim3(geometry.cluster);
  resolved.shared_bytes = geometry.shared_bytes;
  return resolved;
}

}  // namespace kbuild
