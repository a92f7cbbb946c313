#include <llvm/Support/FormatVariadic.h>
#include "commands/collection.hpp"
#include "commands/commands.hpp"
#include "commands/options.hpp"
#include "package/reflect/type_graph.hpp"
#include "support/json.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Container;
using artifacts::Entry;
using Array = Json::Array;
using Object = Json::Object;

constexpr std::string_view inspect_help =
    R"(Usage: kbuild inspect ARTIFACT_OR_DIR_OR_PACK... [--json]

Verifies artifacts, and shows each kernel's signature, contract, structs, images and variables.

  --json    an array with one object a kernel

Example:
  kbuild inspect out/demo/blas__saxpy.bin
)";

struct InspectOptions : Options {
  InspectOptions() : Options("inspect") {}

  cl::list<std::string> paths = positionals();
  cl::opt<bool> json = option<bool>("json");
};

const artifacts::Image& image_of(const Container& artifact, const Entry& entry) {
  static const artifacts::Image none;
  for (const artifacts::Image& image : artifact.unit->images) {
    if (image.arch == entry.arch) return image;
  }
  return none;
}

std::map<std::string, std::uint64_t> variable_sizes(const Container& artifact) {
  std::map<std::string, std::uint64_t> sizes;
  for (const artifacts::Image& image : artifact.unit->images) {
    for (const artifacts::Variable& variable : image.variables)
      sizes.emplace(variable.name, variable.size);
  }
  return sizes;
}

Object image_json(const Container& artifact, const Entry& entry) {
  Object image{{"arch", entry.arch.name()},
               {"symbol", entry.symbol},
               {"size", image_of(artifact, entry).code.size()}};
  if (!entry.arch.is_ptx()) {
    image["registers"] = entry.resources.registers;
    image["shared_bytes"] = entry.resources.shared;
    image["stack_bytes"] = entry.resources.stack;
    image["spill_store_bytes"] = entry.resources.spill_stores;
    image["spill_load_bytes"] = entry.resources.spill_loads;
  }
  if (entry.bounds.max_threads != 0) image["max_threads"] = entry.bounds.max_threads;
  if (entry.bounds.min_blocks != 0) image["min_blocks"] = entry.bounds.min_blocks;
  if (!entry.bounds.cluster.empty()) image["cluster"] = entry.bounds.cluster;
  if (!entry.bounds.block.empty()) image["block"] = entry.bounds.block;
  if (entry.bounds.max_cluster_blocks != 0)
    image["max_cluster_blocks"] = entry.bounds.max_cluster_blocks;
  if (entry.bounds.needs_cluster) image["needs_cluster"] = true;
  if (const std::string& options = image_of(artifact, entry).jit_options; !options.empty())
    image["jit_options"] = options;
  return image;
}

constexpr std::array definition_kinds{"struct", "union", "enum"};

Json integer_json(const artifacts::Constant& constant) {
  return constant.is_negative ? Json(static_cast<std::int64_t>(constant.bits))
                              : Json(constant.bits);
}

Array constants_json(const std::vector<artifacts::Constant>& constants) {
  Array all;
  for (const artifacts::Constant& constant : constants)
    all.push_back(Object{{"name", constant.name}, {"value", integer_json(constant)}});
  return all;
}

Object definition_json(const artifacts::Definition& definition) {
  Object object{{"kind", definition_kinds.at(static_cast<std::size_t>(definition.kind))},
                {"name", definition.name},
                {"size", definition.size}};
  Array members;
  for (const artifacts::Member& member : definition.members) {
    Object item{{"name", member.item.name},
                {"type", member.type()},
                {"offset", member.offset},
                {"size", member.size()}};
    if (member.is_base) item["base"] = true;
    if (member.bits != 0) item["bits"] = std::vector{member.first_bit, member.bits};
    if (member.item.definition) item["definition"] = *member.item.definition;
    members.push_back(item);
  }
  if (definition.kind == artifacts::Definition::Kind::enumeration) {
    object["values"] = constants_json(definition.enumerators);
  } else {
    object["members"] = members;
  }
  return object;
}

std::string constants_text(const std::vector<artifacts::Constant>& constants) {
  return join(constants, ", ", [](const artifacts::Constant& constant) {
    return cat(constant.name, " = ", artifacts::integer_text(constant.value()));
  });
}

std::string member_text(const artifacts::Member& member) {
  return cat("  at ", member.offset, ": ", member.is_base ? "base " : "", member.type(),
             member.item.name.empty() ? "" : " ", member.item.name, ", ",
             member.bits != 0 ? cat(counted(member.bits, "bit"), " from bit ", member.first_bit)
                              : cat(member.size(), " B"));
}

bool has_unknown_members(const artifacts::Param& param) {
  const std::string& whole =
      param.kind == artifacts::ParamKind::pointer ? param.element.type : param.type;
  const std::string type = whole.ends_with(']') ? whole.substr(0, whole.find('[')) : whole;
  return !param.definition && type != "void" && !type.ends_with(')') && !is_built_in_type(type);
}

Json variant_json(const artifacts::Variant& variant) {
  Array values;
  for (const artifacts::AxisValue& value : variant.values)
    values.push_back(
        Object{{"axis", value.axis}, {"value", value.label.name}, {"tuned", value.is_tuned}});
  return Object{{"family", variant.family},
                {"order", variant.order},
                {"values", values},
                {"rejected", variant.is_rejected},
                {"measurements", variant.measurements.size()}};
}

Object kernel_json(const std::string& file, const Container& artifact) {
  const artifacts::KernelInfo& kernel = *artifact.kernel;
  const std::vector<std::uint64_t> offsets = parameter_offsets(kernel.params);
  Array params;
  for (const artifacts::Param& param : kernel.params) {
    Object item{{"name", param.best_name()},
                {"type", param.type},
                {"size", param.size},
                {"align", param.align},
                {"offset", offsets[params.size()]}};
    if (param.kind == artifacts::ParamKind::pointer) item["element_size"] = param.element.size;
    if (param.is_restrict) item["restrict"] = true;
    if (param.definition) item["definition"] = *param.definition;
    if (has_unknown_members(param)) item["members_unknown"] = true;
    params.push_back(item);
  }
  Array definitions;
  for (const artifacts::Definition& definition : kernel.definitions)
    definitions.push_back(definition_json(definition));
  Array images;
  for (const Entry& entry : kernel.entries) images.push_back(image_json(artifact, entry));
  Array variables;
  for (const auto& [name, size] : variable_sizes(artifact))
    variables.push_back(Object{{"name", name}, {"size", size}});
  return Object{{"kernel", kernel.name},
                {"file", file},
                {"source", kernel.source},
                {"backend", kernel.backend},
                {"cuda_version", artifacts::cuda_version_text(artifact.unit->cuda_version)},
                {"contract", kernel.contract},
                {"variant", kernel.variant ? variant_json(*kernel.variant) : Json()},
                {"unit", artifact.unit_hash.hex()},
                {"params", params},
                {"definitions", definitions},
                {"constants", constants_json(kernel.constants)},
                {"images", images},
                {"variables", variables}};
}

std::string image_text(const Container& artifact, const Entry& entry) {
  std::string text = artifacts::byte_size(image_of(artifact, entry).code.size());
  const artifacts::Resources& used = entry.resources;
  text += entry.arch.is_ptx()
              ? " of PTX"
              : cat(", ", counted(used.registers, "register"), ", ", used.shared, " B shared");
  if (used.stack != 0) text += cat(", ", used.stack, " B stack");
  if (used.spill_stores != 0) text += cat(", ", used.spill_stores, " B spilled");
  const artifacts::Bounds& bounds = entry.bounds;
  if (!bounds.block.empty()) {
    text += cat(", blocks of ", join(bounds.block, " x "));
  } else if (bounds.max_threads != 0) {
    text += cat(", at most ", bounds.max_threads, " threads");
  }
  if (!bounds.cluster.empty()) {
    text += cat(", clusters of ", join(bounds.cluster, " x "));
  } else if (bounds.needs_cluster) {
    text += ", needs a cluster";
  }
  if (bounds.max_cluster_blocks != 0)
    text += cat(", clusters of at most ", bounds.max_cluster_blocks);
  if (const std::string& options = image_of(artifact, entry).jit_options; !options.empty())
    text += ", compiled with " + options;
  return text;
}

std::string variant_text(const artifacts::Variant& variant) {
  const auto value_text = [](const artifacts::AxisValue& value) {
    return cat(value.axis, " = ", value.label.name, value.is_tuned ? " (tuned)" : "");
  };
  return cat("of ", variant.family, ", with ", join(variant.values, ", ", value_text),
             variant.is_rejected ? "; tuning rejected it" : "",
             variant.measurements.empty()
                 ? ""
                 : "; " + counted(variant.measurements.size(), "measurement"));
}

void print_kernel(const std::string& file, const Container& artifact) {
  const artifacts::KernelInfo& kernel = *artifact.kernel;
  const auto row = [](const std::string& label, const std::string& text) {
    llvm::outs() << llvm::formatv("  {0,-12} {1}\n", label, text);
  };
  llvm::outs() << kernel.name << parameter_list(kernel.params) << '\n';
  row("file", file);
  row("source", cat(kernel.source, ", by ", kernel.backend, ' ',
                    artifacts::cuda_version_text(artifact.unit->cuda_version)));
  if (!kernel.contract.empty()) row("contract", kernel.contract);
  if (kernel.variant) row("variant", variant_text(*kernel.variant));
  if (!kernel.constants.empty()) row("constants", constants_text(kernel.constants));
  for (const artifacts::Definition& definition : kernel.definitions) {
    row(definition_kinds.at(static_cast<std::size_t>(definition.kind)),
        cat(definition.name, ", ", definition.size, " B"));
    for (const artifacts::Member& member : definition.members) row("", member_text(member));
    if (!definition.enumerators.empty()) row("", "  " + constants_text(definition.enumerators));
  }
  for (const artifacts::Param& param : kernel.params) {
    if (has_unknown_members(param)) row("unknown", "the members of " + param.type);
  }
  for (const Entry& entry : kernel.entries) row(entry.arch.name(), image_text(artifact, entry));
  for (const auto& [name, size] : variable_sizes(artifact))
    row("variable", cat(name, ", ", artifacts::byte_size(size)));
}

Expected<bool> inspect_main(const std::vector<std::string>& arguments) {
  InspectOptions options;
  KBUILD_CHECK(options.parse(arguments));
  if (options.paths.empty()) return usage_error("name an artifact, a folder or a pack to inspect");
  Array kernels;
  llvm::Error faults = llvm::Error::success();
  for (const std::string& path : options.paths) {
    faults = joinErrors(std::move(faults),
                        for_each_artifact(path, [&](const std::string& file, Container& artifact) {
                          if (options.json) {
                            kernels.push_back(kernel_json(file, artifact));
                          } else {
                            print_kernel(file, artifact);
                          }
                        }));
  }
  if (options.json) llvm::outs() << Json(kernels).text();
  KBUILD_CHECK(std::move(faults));
  return true;
}

}  // namespace

const Subcommand inspect_command{"inspect", "show what artifacts hold", inspect_help, inspect_main};

}  // namespace kbuild::tool
