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

/// Removes the instances of templates that are given an extended lambda, whose type has a name only
/// on the host's side. Gives those templates.
NameSet take_unnameable(std::vector<slice::Instance>& instances) {
  NameSet templates;
  for (const slice::Instance& instance : instances) {
    if (llvm::StringRef(instance.address).contains("dl_wrapper_t<"))
      templates.insert(instance.name);
  }
  std::erase_if(instances,
                [&](const slice::Instance& one) { return templates.contains(one.name); });
  return templates;
}

/// Whether a wanted kernel may have to load as one unit with others.
bool may_share_unit(const ptx::Module& module, const NameSet& wanted) {
  const std::vector<ptx::Symbol>& symbols = module.symbols();
  std::vector<std::size_t> roots;
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    if (wanted.contains(symbols[i].name)) roots.push_back(i);
  }
  return llvm::any_of(module.closure(std::move(roots)), [&](std::size_t i) {
    return symbols[i].is_state() || symbols[i].has_function_pointers;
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
                                     bool needs_all, ptx::IsUsers is_users) {
  const auto is_needed = [&](const ptx::Symbol& symbol) {
    if (symbol.kind != Kind::kernel || needs_all) return true;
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
  Result result = KBUILD_TRY(in_groups(wanted, false));
  const Compilation* alone = std::get_if<Compilation>(&result);
  if (wanted && alone != nullptr && may_share_unit(alone->module, *wanted))
    result = KBUILD_TRY(in_groups(wanted, true));
  if (std::holds_alternative<Compilation>(result)) return result;
  explanation_ = {"one slice, because " + std::get<Refusal>(result).why};
  std::vector<Part> parts;
  parts.push_back(KBUILD_TRY(compile_alone("all kernels", slicer_.everything(), Purpose::group)));
  return joined(std::move(parts), std::nullopt);
}

Expected<SlicedBuild::Result> SlicedBuild::run_for_object(HostCode host_code,
                                                          OwnPaths with_own_paths) {
  with_own_paths_ = std::move(with_own_paths);
  Result result = KBUILD_TRY(in_groups_for_object(host_code));
  if (std::holds_alternative<Compilation>(result) || host_code == HostCode::all) return result;
  explanation_ = {"one slice, because " + std::get<Refusal>(result).why};
  const slice::Slice everything = slicer_.everything();
  compiled_entries_ = everything.entries;
  std::vector<Part> parts;
  parts.push_back(KBUILD_TRY(compile_alone("all kernels", everything, Purpose::stubs)));
  return joined(std::move(parts), std::nullopt);
}

Expected<SlicedBuild::Result> SlicedBuild::in_groups_for_object(HostCode host_code) {
  std::vector<Part> parts;
  parts.push_back(KBUILD_TRY(compile_alone(
      "stubs", host_code == HostCode::all ? slicer_.all_but_kernels() : slicer_.listing(),
      Purpose::stubs)));
  if (!parts[0].compilation.succeeded) return joined(std::move(parts), std::nullopt);
  instances_ = instances_in(parts[0].compilation, {});
  const NameSet unnameable = take_unnameable(instances_);
  auto groups = slicer_.groups(instances_);
  if (!groups) return Refusal{toString(groups.takeError())};
  if (!unnameable.empty()) groups->push_back(slicer_.with_instances_of(unnameable));
  for (const slice::Slice& group : *groups) compiled_entries_ |= group.entries;
  for (Part& part : KBUILD_TRY(compile_groups(*groups))) parts.push_back(std::move(part));
  return joined(std::move(parts), std::nullopt);
}

Expected<SlicedBuild::Part> SlicedBuild::compile(const slice::Slice& slice, Purpose purpose) const {
  // It has the source's own lines because it asks for its place, and a file is part of that.
  const bool needs_own_paths = with_own_paths_ && slice.printed.origins.empty();
  Done<CiccOutput> done = KBUILD_TRY(
      run_cicc(context_, toolchain_, job_.source,
               needs_own_paths ? with_own_paths_(slice.printed.text) : slice.printed.text, purpose,
               slice.subjects.empty() ? "" : slice.subjects[0]));
  CiccOutput& output = done.value;
  const slice::Outline& outline = slicer_.outline();
  std::vector<Diagnostic> placed = placed_in_source(std::move(output.diagnostics), slice, outline);
  Part part{{output.succeeded, true_of_source(std::move(placed), slice, outline)}, done.origin};
  if (!output.succeeded) return part;
  part.compilation.module =
      KBUILD_TRY(read_ptx(with_source_lines(std::move(output.ptx), slice, slicer_.outline()),
                          context_.plan, job_.source, is_users_));
  part.compilation.stub = std::move(output.stub);
  part.compilation.stub_text = stubs_with_source_lines(output.stub_text, slice, slicer_.outline());
  return part;
}

Expected<SlicedBuild::Part> SlicedBuild::compile_alone(const std::string& title,
                                                       const slice::Slice& slice, Purpose purpose) {
  Part part = KBUILD_TRY(compile(slice, purpose));
  explanation_.push_back(explainer_.describe(title, slice, part.origin));
  return part;
}

Expected<SlicedBuild::Result> SlicedBuild::in_groups(const Wanted& wanted, bool takes_state) {
  explanation_.clear();
  std::vector<Part> parts;
  if (wanted || slicer_.needs_census()) {
    parts.push_back(KBUILD_TRY(
        compile_alone("census", wanted ? slicer_.listing() : slicer_.census(), Purpose::census)));
    if (!parts[0].compilation.succeeded || (wanted && wanted->empty()))
      return joined(std::move(parts), wanted);
  }
  const auto instances = parts.empty() ? std::vector<slice::Instance>()
                                       : instances_in(parts[0].compilation, job_.families);
  NameSet names;
  for (const std::string& symbol : wanted.value_or(NameSet()))
    names.insert(unqualified_name(symbol));
  const auto is_wanted = [&](const std::string& subject) {
    return subject.starts_with("_Z") ? wanted->contains(subject)
                                     : names.contains(unqualified_name(subject));
  };
  auto groups = [&] {
    const Trace::Span span(context_.steps.trace(), "slice", job_.source.relative);
    return slicer_.groups(instances,
                          wanted ? slice::Choice{is_wanted, takes_state} : slice::Choice{});
  }();
  if (!groups) return Refusal{toString(groups.takeError())};
  for (Part& part : KBUILD_TRY(compile_groups(*groups))) parts.push_back(std::move(part));
  return joined(std::move(parts), wanted);
}

Expected<std::vector<SlicedBuild::Part>> SlicedBuild::compile_groups(
    const std::vector<slice::Slice>& groups) {
  std::vector<std::size_t> needed;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (!groups[i].subjects.empty()) needed.push_back(i);
  }
  std::vector<double> seconds;
  for (const std::size_t i : needed) {
    const auto last = context_.steps.last_demand(
        cicc_step(toolchain_, job_.source, Purpose::group, groups[i].subjects[0]));
    seconds.push_back(last ? last->seconds : groups[i].cost);
  }
  auto parts = KBUILD_TRY(context_.scheduler.map<Part>(
      needed.size(), [&](std::size_t i) { return compile(groups[needed[i]], Purpose::group); },
      [&](std::size_t i) { return seconds[i]; }));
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
    all.stub_text += one.stub_text;
    modules.push_back(std::move(one.module));
  }
  if (context_.plan.flags.warnings_are_errors && !all.diagnostics.empty())
    return Refusal{"a slice has a warning, and warnings are errors"};
  auto module = ptx::Module::merge(std::move(modules));
  if (!module) return Refusal{toString(module.takeError())};
  if (const auto gap = first_gap(*module, wanted, with_own_paths_ != nullptr, is_users_))
    return Refusal{"no slice defines " + *gap};
  all.module = std::move(*module);
  return all;
}

}  // namespace kbuild::tool::nvcc
