// Says why a family has no variant for a call, and how to get one.

#include <algorithm>

#include "artifacts/text.hpp"
#include "family/family_state.hpp"

namespace kbuild::detail {
namespace {

using artifacts::cat;
using artifacts::join;
using Axis = FamilyState::Axis;
using Branch = FamilyState::Branch;

std::string heading(const FamilyState& family) {
  return cat("cannot launch ", family.name(), ": ");
}

std::string clause_of(const Axis& axis, const std::string& added = "") {
  return cat(axis.name(), ": ",
             join(axis.values, ", ", [](const auto& value) { return value.spelling; }),
             added.empty() ? "" : ", ", added);
}

std::string what_exists(const FamilyState& family) {
  if (family.axes.empty()) return "";
  return cat("\n  it has select(",
             join(family.axes, "; ", [](const Axis& axis) { return clause_of(axis); }), ')');
}

std::string edit_for(const FamilyState& family, const Axis& axis, const std::string& value) {
  return cat("\n  to add it, write select(", clause_of(axis, value), ") in its KBUILD_FAMILY, in ",
             family.signature(0).info.source);
}

/// How a CUDA source writes a canonical type.
std::string spelling_of(std::string_view type) {
  constexpr std::string_view known[][2] = {
      {"f16", "__half"}, {"bf16", "__nv_bfloat16"},   {"f32", "float"},
      {"f64", "double"}, {"f8e4m3", "__nv_fp8_e4m3"}, {"f8e5m2", "__nv_fp8_e5m2"}};
  for (const auto& [canonical, spelling] : known) {
    if (type == canonical) return std::string(spelling);
  }
  const bool is_integer = type.size() > 1 && type.size() < 4 && artifacts::is_digit(type[1]);
  if (is_integer && type[0] == 'i') return cat("int", type.substr(1), "_t");
  return is_integer && type[0] == 'u' ? cat("uint", type.substr(1), "_t") : std::string(type);
}

std::vector<Fault> faults_of(const FamilyState& family, FamilyState::Index variant,
                             const Request& request) try {
  const LaunchLimits limits = limits_for(state_of(family.variants[variant]), request.context);
  Call call(family.signature(variant), {request.args}, nullptr, request.options, limits);
  resolve_geometry(call, request.options, limits);
  call.throw_if_refused();
  return {};
} catch (const Error& error) {
  return error.faults();
}

/// The edit, where an argument has a type that some axis would take.
std::string edit_for_types(const FamilyState& family, const Request& request,
                           const std::vector<Fault>& faults) {
  for (const Fault& fault : faults) {
    if (fault.code != ErrorCode::element_type) continue;
    const std::string_view given = Access::data(request.args[fault.argument]).type->name();
    for (const Axis& axis : family.axes) {
      const auto decides = [&](const Branch& branch) {
        return family.signature(branch.variants[0]).slots[fault.argument].type->name() ==
               axis.value_in(branch.selection).label.name;
      };
      const auto is_given = [&](const artifacts::AxisValue& value) {
        return value.label.name == given;
      };
      if (std::ranges::all_of(family.branches, decides) &&
          std::ranges::none_of(axis.values, is_given))
        return edit_for(family, axis, spelling_of(given));
    }
  }
  return "";
}

/// Where none can run at all, this throws to say so.
FamilyState::Index first_to_run(const FamilyState& family, const Branch& branch,
                                const Context* context) {
  bool any_is_rejected = false;
  for (const FamilyState::Index variant : branch.variants) {
    if (context != nullptr &&
        state_of(family.variants[variant]).entry_for(context->capability) == nullptr)
      continue;
    if (!family.about(variant).is_rejected) return variant;
    any_is_rejected = true;
  }
  if (!any_is_rejected) state_of(family.variants[branch.variants[0]]).bind(*context);
  throw Error(ErrorCode::no_variant, heading(family) +
                                         "tuning rejected every variant that could take the call\n "
                                         " mend them, and run 'kbuild tune' again");
}

}  // namespace

void fail_named_value(const FamilyState& family, const NamedValue& named) {
  const auto axis = std::ranges::find(family.axes, named.axis, &Axis::name);
  if (axis == family.axes.end()) {
    const auto& values = family.about(0).values;
    const bool is_tuned =
        std::ranges::find(values, named.axis, &artifacts::AxisValue::axis) != values.end();
    throw Error(ErrorCode::unknown_name,
                cat(heading(family), is_tuned ? "kbuild chooses along " : "it has no axis ",
                    named.axis, is_tuned ? "; to force a value, load that variant as a kernel" : "",
                    what_exists(family)));
  }
  const std::string value = named.text.empty() ? cat(named.number) : std::string(named.text);
  if (std::ranges::any_of(axis->values, [&](const auto& one) { return is_value(named, one); }))
    throw Error(ErrorCode::ambiguous_variant, cat(heading(family), named.axis, " is named twice"));
  throw Error(ErrorCode::no_variant,
              cat(heading(family), "no variant has ", named.axis, " = ", value, what_exists(family),
                  edit_for(family, *axis, spelling_of(value))));
}

void fail_ambiguous(const FamilyState& family, std::uint64_t selection, std::uint64_t other) {
  const Axis& axis = *std::ranges::find_if(
      family.axes, [&](const Axis& each) { return ((selection ^ other) & each.mask) != 0; });
  const artifacts::AxisValue& value = axis.value_in(selection);
  throw Error(ErrorCode::ambiguous_variant,
              cat(heading(family), "the arguments do not tell which ", axis.name(), " is meant",
                  what_exists(family), "\n  name it, as in {{\"", axis.name(), "\", ",
                  value.is_type ? cat('"', value.label.name, '"') : value.spelling,
                  "}}, or in Python ", axis.name(), '=',
                  artifacts::is_digit(value.label.name[0]) ? value.label.name
                                                           : cat('"', value.label.name, '"')));
}

void fail_choice(const FamilyState& family, const Request& request) {
  const FamilyState::Named named = family.resolve(request.named);
  const bool has_all_arguments = request.args.size() == family.signature(0).parameter_count;
  const auto outcome = has_all_arguments ? family.search(request, named) : FamilyState::Outcome{};
  if (outcome.rival != nullptr)
    fail_ambiguous(family, outcome.fitting->selection, outcome.rival->selection);

  const Branch* nearest = outcome.fitting;
  std::size_t fewest = SIZE_MAX;
  for (const Branch& branch : family.branches) {
    if (outcome.fitting != nullptr || !named.allows(branch.selection)) continue;
    const std::size_t count = faults_of(family, branch.variants[0], request).size();
    if (count < std::exchange(fewest, std::min(fewest, count))) nearest = &branch;
  }
  const std::string present = join(family.branches, ", ", [&](const Branch& branch) {
    return family.about(branch.variants[0]).selection();
  });
  if (nearest == nullptr) {
    throw Error(ErrorCode::no_variant,
                cat(heading(family), "no variant has those values together\n  it has ", present,
                    "\n  to add it, widen where(...) in its KBUILD_FAMILY, in ",
                    family.signature(0).info.source));
  }
  const FamilyState::Index variant = first_to_run(family, *nearest, request.context);
  std::vector<Fault> faults = faults_of(family, variant, request);
  if (faults.empty()) faults.push_back({ErrorCode::no_variant, -1, "it does not fit this device"});
  throw Error(cat(heading(family), "no variant takes this call",
                  family.axes.empty() ? "" : "\n  it has " + present,
                  edit_for_types(family, request, faults), "\n  the nearest is ",
                  family.signature(variant).text()),
              faults);
}

}  // namespace kbuild::detail
