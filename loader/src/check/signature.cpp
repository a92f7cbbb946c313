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
    return {.kind = is_number || opaque ? param.kind : artifacts::ParamKind::value,
            .type = &type,
            .lowest = is_number ? static_cast<std::int64_t>(number->lowest) : 0,
            .highest = is_number ? static_cast<std::uint64_t>(number->highest) : 0,
            .number = number};
  }
  const artifacts::Element& element = param.element;
  Slot slot{.kind = param.kind, .type = &Type::named(element.type, element.size, element.align)};
  slot.align = static_cast<std::uint32_t>(slot.type->align());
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

/// What any GPU allows one of the kernel's images.
LaunchLimits limits_without_device(const artifacts::Entry& entry) {
  static constexpr DeviceLimits any{.threads_per_block = 1024,
                                    .block = {1024, 1024, 64},
                                    .grid = {INT32_MAX, 65535, 65535},
                                    .shared_bytes_per_block = 227 * 1024,
                                    .clusters = true,
                                    .cooperative_launch = true};
  return {any, entry.bounds, any.threads_per_block, 0, static_cast<int>(entry.resources.shared),
          true};
}

/// Images can differ in their bounds, and a call is right if any of them takes it. Otherwise the
/// faults are those of the image with the loosest launch bounds.
Geometry geometry_without_device(const SignatureState& signature, const LaunchOptions& options,
                                 std::span<const Argument> args) {
  const std::vector<artifacts::Entry>& entries = signature.info.entries;
  const auto allowed = [](const artifacts::Entry& entry) {
    return entry.bounds.max_threads != 0 ? entry.bounds.max_threads : UINT32_MAX;
  };
  const auto loosest =
      std::max_element(entries.begin(), entries.end(),
                       [&](const auto& a, const auto& b) { return allowed(a) < allowed(b); });
  Call call(signature, args, nullptr);
  const Geometry geometry = resolve_geometry(call, &options, limits_without_device(*loosest));
  if (!call.is_refused()) return geometry;
  for (const artifacts::Entry& entry : entries) {
    Call again(signature, args, nullptr);
    const Geometry other = resolve_geometry(again, &options, limits_without_device(entry));
    if (!again.is_refused()) return other;
  }
  call.throw_faults();
}

Dim3 dim3(const unsigned (&sizes)[3]) { return {sizes[0], sizes[1], sizes[2]}; }

}  // namespace

SignatureState::SignatureState(artifacts::KernelInfo kernel, artifacts::Contract its_contract)
    : program(kernel.params.size()), info(std::move(kernel)), contract(std::move(its_contract)) {
  slots.reserve(info.params.size());
  parameters.reserve(info.params.size());
  for (const artifacts::Param& param : info.params) {
    const artifacts::Contract::Rule& rule = contract.params[slots.size()];
    Slot& slot = slots.emplace_back(slot_for(param));
    slot.nullable = rule.nullable;
    slot.extent_is_exact = rule.exact;
    if (rule.extent) slot.extent = compile(*rule.extent);
    if (rule.alignment) slot.alignment = compile(*rule.alignment);
    const Type* element = slot.kind == artifacts::ParamKind::pointer ? slot.type : nullptr;
    parameters.push_back({param.name, param.type, param.size, param.align, element, slot.writable});
  }
  for (const artifacts::Expression& requirement : contract.requirements) {
    requirements.push_back(compile(requirement));
  }
  grid = compile(contract.grid);
  block = compile(contract.block);
  cluster = compile(contract.cluster);
  if (contract.shared) shared = compile(*contract.shared);
}

Formula SignatureState::compile(const artifacts::Expression& expression) {
  sources.push_back(&expression);
  return {program.add(expression), static_cast<std::uint32_t>(sources.size() - 1)};
}

StatedSizes SignatureState::compile(const std::vector<artifacts::Expression>& sizes) {
  StatedSizes stated;
  for (const artifacts::Expression& size : sizes) stated.along.at(stated.axes++) = compile(size);
  return stated;
}

std::string SignatureState::text() const { return info.name + parameter_list(info.params); }

const std::string& Signature::name() const { return state_of(*this).info.name; }
const std::string& Signature::contract() const { return state_of(*this).info.contract; }
const std::vector<Parameter>& Signature::parameters() const { return state_of(*this).parameters; }
std::string Signature::to_string() const { return state_of(*this).text(); }

LaunchOptions Signature::check_list(const LaunchOptions& options,
                                    std::span<const Argument> args) const {
  const Geometry geometry = geometry_without_device(state_of(*this), options, args);
  LaunchOptions resolved = options;
  resolved.grid = dim3(geometry.grid);
  resolved.block = dim3(geometry.block);
  if (geometry.has_cluster) resolved.cluster = dim3(geometry.cluster);
  resolved.shared_bytes = geometry.shared_bytes;
  return resolved;
}

}  // namespace kbuild
