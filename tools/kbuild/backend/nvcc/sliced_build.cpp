#include "backend/nvcc/sliced_build.hpp"

#include "artifacts/canonical.hpp"
#include "backend/nvcc/slice_output.hpp"

namespace kbuild::tool::nvcc {
namespace {

using Kind = ptx::Symbol::Kind;

/// `k` of `a::k`, or of a symbol of it.
std::string unqualified_name(const std::string& name) {
  const std::string stem = artifacts::symbol_stem(name);
  return stem.substr(stem.rfind(':') + 1);
}

std::vector<slice::Instance> instances_in(const Compilation& census, const NameSet& families) {
  std::vector<slice::Instance> instances;
  for (const HostStub::Kernel& kernel : census.stub.kernels) {
    const ptx::Symbol* symbol = census.module.find(kernel.symbol);
    if (symbol != nullptr && symbol->is_absent && !symbol->is_toolkits &&
        ends_with(llvm::StringRef(kernel.address).rtrim(" )"), ">")) {
      const std::string name = unqualified_name(kernel.symbol);
      instances.push_back({kernel.symbol, name, kernel.address, families.contains(name)});
    }
  }
  // The compiler's order depends on the code that mentions them.
  llvm::sort(instances, [](const auto& a, const auto& b) { return a.symbol < b.symbol; });
  return instances;
}

/// Kernels that share variables make one unit, so no group that has any can be left out.
bool is_needed(const slice::Slice& group, const Wanted& wanted) {
  return !wanted || group.has_state ||
         llvm::any_of(group.subjects, [&](const std::string& subject) {
           if (subject.starts_with("_Z")) return wanted->contains(subject);
           return llvm::any_of(*wanted, [&](const std::string& symbol) {
             return unqualified_name(symbol) == unqualified_name(subject);
           });
         });
}

bool is_named_by_annotation(const ptx::Symbol& kernel, const ptx::Module& module) {
  const std::string name = unqualified_name(kernel.name);
  return llvm::any_of(module.symbols(), [&](const ptx::Symbol& symbol) {
    return llvm::StringRef(symbol.name).contains("kbuild_annotation") &&
           llvm::StringRef(symbol.name).contains(cat(name.size(), name));
  });
}

/// The first thing that the module needs and no slice has given it.
std::optional<std::string> first_gap(const ptx::Module& module, const Wanted& wanted,
                                     ptx::IsUsers is_users) {
  const auto is_needed = [&](const ptx::Symbol& symbol) {
    if (symbol.kind != Kind::kernel) return true;
    if (symbol.is_toolkits) return is_named_by_annotation(symbol, module);
    return !wanted || wanted->contains(symbol.name);
  };
  const auto is_drivers = [&](const std::string& name) {
    return name == "vprintf" || name == "malloc" || name == "free" ||
           ((name.starts_with("__") || name.starts_with("cuda")) && !is_users(name));
  };
  for (const ptx::Symbol& symbol : module.symbols()) {
    const bool is_undefined =
        !symbol.is_defined && symbol.kind != Kind::dynamic_shared && !is_drivers(symbol.name);
    if (is_undefined || (symbol.is_absent && is_needed(symbol))) return symbol.name;
  }
  return std::nullopt;
}

std::string first_error(const Compilation& compilation) {
  for (const Diagnostic& diagnostic : compilation.diagnostics) {
    if (!diagnostic.is_warning()) return cat(" (", diagnostic.message, ')');
  }
  return "";
}

}  // namespace

SlicedBuild::SlicedBuild(const Context& context, const Toolchain& toolchain, const Job& job,
                         slice::Slicer& slicer, ptx::IsUsers is_users)
    : context_(context),
      toolchain_(toolchain),
      job_(job),
      slicer_(slicer),
      is_users_(is_users),
      explainer_(context.steps, job, slicer.outline()) {}

Expected<SlicedBuild::Result> SlicedBuild::run(const Wanted& wanted) {
  // Line information is numbered through a whole module, which joining would have to redo.
  std::string why_together =
      context_.plan.flags.line_info ? "line information is asked for" : slicer_.why_one_slice();
  if (why_together.empty()) {
    Result result = KBUILD_TRY(in_groups(wanted));
    if (std::holds_alternative<Compilation>(result)) return result;
    why_together = std::get<Refusal>(result).why;
  }
  explanation_ = {"one slice, because " + why_together};
  std::vector<Part> parts;
  parts.push_back(KBUILD_TRY(compile_alone("all kernels", slicer_.everything(), Purpose::group)));
  return joined(std::move(parts), std::nullopt);
}

Expected<SlicedBuild::Part> SlicedBuild::compile(const slice::Slice& slice, Purpose purpose) const {
  Done<CiccOutput> done =
      KBUILD_TRY(run_cicc(context_, toolchain_, job_.source, slice.printed.text, purpose));
  CiccOutput& output = done.value;
  Part part{
      {output.succeeded, placed_in_source(std::move(output.diagnostics), slice, slicer_.outline())},
      done.origin};
  if (!output.succeeded) return part;
  part.compilation.module = KBUILD_TRY(read_ptx(with_annotation_lines(std::move(output.ptx), slice),
                                                context_.plan, job_.source, is_users_));
  part.compilation.stub = std::move(output.stub);
  return part;
}

Expected<SlicedBuild::Part> SlicedBuild::compile_alone(const std::string& title,
                                                       const slice::Slice& slice, Purpose purpose) {
  Part part = KBUILD_TRY(compile(slice, purpose));
  explanation_.push_back(explainer_.describe(title, slice, part.origin));
  return part;
}

Expected<SlicedBuild::Result> SlicedBuild::in_groups(const Wanted& wanted) {
  std::vector<Part> parts;
  const bool only_lists = wanted && wanted->empty();
  if (slicer_.needs_census() && !only_lists) {
    parts.push_back(KBUILD_TRY(compile_alone("census", slicer_.census(), Purpose::census)));
    if (!parts[0].compilation.succeeded) return joined(std::move(parts), wanted);
  }
  if (!only_lists) {
    const auto instances = parts.empty() ? std::vector<slice::Instance>()
                                         : instances_in(parts[0].compilation, job_.families);
    auto groups = [&] {
      const Trace::Span span(context_.steps.trace(), "slice", job_.source.relative);
      return slicer_.groups(instances);
    }();
    if (!groups) return Refusal{toString(groups.takeError())};
    for (Part& part : KBUILD_TRY(compile_groups(*groups, wanted))) parts.push_back(std::move(part));
  }
  if (wanted) parts.push_back(KBUILD_TRY(compile(slicer_.listing(), Purpose::census)));
  return joined(std::move(parts), wanted);
}

Expected<std::vector<SlicedBuild::Part>> SlicedBuild::compile_groups(
    const std::vector<slice::Slice>& groups, const Wanted& wanted) {
  std::vector<std::size_t> needed;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (is_needed(groups[i], wanted)) needed.push_back(i);
  }
  auto parts = KBUILD_TRY(context_.scheduler.map<Part>(
      needed.size(), [&](std::size_t i) { return compile(groups[needed[i]], Purpose::group); },
      [&](std::size_t i) { return groups[needed[i]].cost; }));
  for (std::size_t i = 0; i < needed.size(); ++i) {
    explanation_.push_back(explainer_.describe(cat("group ", needed[i] + 1, " of ", groups.size()),
                                               groups[needed[i]], parts[i].origin));
  }
  return parts;
}

SlicedBuild::Result SlicedBuild::joined(std::vector<Part> parts, const Wanted& wanted) {
  Compilation all{.succeeded = true, .explanation = explanation_, .is_sliced = true};
  std::vector<ptx::Module> modules;
  for (Part& part : parts) {
    Compilation& one = part.compilation;
    if (!one.succeeded) return Refusal{"a slice does not compile" + first_error(one)};
    llvm::append_range(all.diagnostics, one.diagnostics);
    all.stub.append(one.stub);
    modules.push_back(std::move(one.module));
  }
  if (context_.plan.flags.warnings_are_errors && !all.diagnostics.empty())
    return Refusal{"a slice has a warning, and warnings are errors"};
  auto module = ptx::Module::merge(std::move(modules));
  if (!module) return Refusal{toString(module.takeError())};
  if (const auto gap = first_gap(*module, wanted, is_users_))
    return Refusal{"no slice defines " + *gap};
  all.module = std::move(*module);
  return all;
}

}  // namespace kbuild::tool::nvcc
