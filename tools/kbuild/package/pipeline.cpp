#include "package/pipeline.hpp"

#include <mutex>
#include <numeric>
#include <set>

#include "backend/assemble/batch.hpp"
#include "backend/ptx/split.hpp"
#include "package/family/expansion.hpp"
#include "package/given_contracts.hpp"
#include "package/reflect/constants.hpp"
#include "package/reflect/signatures.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Arch;

class Pipeline {
 public:
  /// `why_whole` is empty unless the source's slices have failed already.
  Pipeline(const Context& context, const Source& source, std::string why_whole = "")
      : context_(context), plan_(context.plan), source_(source), why_whole_(std::move(why_whole)) {
    for (const Arch arch : plan_.targets()) targets_.push_back({arch});
  }

  Expected<Product> run(Compiler& compiler, const std::string& appendix, Reads& reads) {
    product_.backend = compiler.name();
    for (const ReflectedTarget& target : targets_)
      translations_.push_back(
          KBUILD_TRY(compiler.take({source_, target.arch, appendix, {}, why_whole_})));
    // Kernels' names come of compiling, so --only first asks for a list of them, with no code.
    const Wanted first = plan_.only.empty() ? std::nullopt : Wanted(NameSet());
    KBUILD_CHECK(compile(first));
    if (KBUILD_TRY(take_families(compiler, appendix, reads))) KBUILD_CHECK(compile(first));
    if (const auto wanted = lacking_code()) KBUILD_CHECK(compile(wanted));
    for (const auto& translation : std::exchange(translations_, {}))
      reads.add(translation->reads());
    if (!product_.failure.empty()) return std::move(product_);

    if (!plan_.flags.keep_dir.empty()) KBUILD_CHECK(keep_ptx());
    list_kernels(split());
    if (llvm::Error error = assemble_images()) {
      has_failed_slices_ = is_sliced_ && !error.isA<Hindered>();
      product_.fail("failed to assemble", toString(std::move(error)));
    }
    return std::move(product_);
  }

  /// After `run`: whether ptxas refused code that came from slices.
  bool has_failed_slices() const { return has_failed_slices_; }

 private:
  std::string requested_name(Arch target) const {
    const Arch cubin = target.as(Arch::Code::cubin);
    return llvm::is_contained(plan_.images, cubin) ? cubin.name() : target.name();
  }

  void add_diagnostics(const std::vector<Diagnostic>& diagnostics) {
    for (const Diagnostic& diagnostic : diagnostics) {
      if (seen_.insert(artifacts::encode(diagnostic)).second)
        product_.diagnostics.push_back(diagnostic);
    }
  }

  void note_contracts(const std::vector<std::string>& used) {
    const std::lock_guard lock(contracts_mutex_);
    used_contracts_.insert(used.begin(), used.end());
    product_.used_contracts.assign(used_contracts_.begin(), used_contracts_.end());
  }

  /// Its module goes to the target.
  Expected<Compilation> compile_target(std::size_t index, const Wanted& wanted) {
    Compilation compilation = KBUILD_TRY(translations_[index]->compile(wanted));
    if (!compilation.succeeded) return compilation;
    const Trace::Span span(context_.steps.trace(), "reflect", source_.relative);
    UsersNames names(translations_[index]->reads().files, context_.snapshot,
                     plan_.view_of(source_));
    Reflection reflection = KBUILD_TRY(reflect(compilation, *translations_[index]));
    if (!expansions_.empty()) expansions_[index].mark(reflection.kernels);
    note_contracts(GivenContracts(plan_, source_).apply(reflection.kernels));
    KBUILD_CHECK(learn_constants(reflection.kernels, *translations_[index], names));
    targets_[index].module = std::move(compilation.module);
    targets_[index].kernels = std::move(reflection.kernels);
    compilation.succeeded = reflection.errors.empty();
    llvm::append_range(compilation.diagnostics, reflection.errors);
    return compilation;
  }

  llvm::Error compile(const Wanted& wanted) {
    const auto reports = KBUILD_TRY(context_.scheduler.map<Compilation>(
        targets_.size(), [&](std::size_t i) { return compile_target(i, wanted); }));
    std::vector<std::string> failed;
    product_.explanation.clear();
    for (std::size_t i = 0; i < reports.size(); ++i) {
      const std::string arch = requested_name(targets_[i].arch);
      add_diagnostics(reports[i].diagnostics);
      for (const std::string& line : reports[i].explanation)
        product_.explanation.push_back(cat(arch, ": ", line));
      is_sliced_ = is_sliced_ || reports[i].is_sliced;
      if (product_.why_whole.empty() && !plan_.compiles_whole)
        product_.why_whole = reports[i].why_whole;
      if (!reports[i].succeeded) failed.push_back(arch);
    }
    if (!failed.empty()) {
      product_.fail("failed to compile for " + join(llvm::reverse(failed), ", "));
      return llvm::Error::success();
    }
    signatures_ = settle_signatures(targets_);
    add_diagnostics(signatures_.notes);
    add_diagnostics(signatures_.errors);
    if (!signatures_.errors.empty()) product_.fail("failed to build");
    return llvm::Error::success();
  }

  /// Takes the source again with its families' variants appended, if it has any.
  Expected<bool> take_families(Compiler& compiler, const std::string& appendix, Reads& reads) {
    if (!product_.failure.empty()) return false;
    expansions_ = KBUILD_TRY(context_.scheduler.map<Expansion>(targets_.size(), [&](std::size_t i) {
      std::vector<FamilyRecord> records = read_families(targets_[i].module);
      for (FamilyRecord& record : records)
        record.annotation.path = translations_[i]->view_path_of(record.annotation.path);
      note_contracts(GivenContracts(plan_, source_).apply(records));
      return expand_families(records, *translations_[i], plan_.further_values);
    }));
    for (const Expansion& expansion : expansions_) {
      add_diagnostics(expansion.errors);
      if (!expansion.errors.empty()) product_.fail("failed to build");
    }
    const auto is_empty = [](const Expansion& expansion) { return expansion.members.empty(); };
    if (!product_.failure.empty() || llvm::all_of(expansions_, is_empty)) return false;
    order_variants(expansions_);
    // These were about a source whose templates nothing used.
    product_.diagnostics.clear();
    seen_.clear();
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      reads.add(translations_[i]->reads());
      translations_[i] =
          KBUILD_TRY(compiler.take({source_, targets_[i].arch, appendix + expansions_[i].appendix,
                                    expansions_[i].templates, why_whole_}));
    }
    return true;
  }

  /// The symbols of the selected kernels, if any of them has only been listed.
  Wanted lacking_code() const {
    if (!product_.failure.empty() || plan_.only.empty() || plan_.lists_only) return std::nullopt;
    NameSet wanted;
    bool any_is_absent = false;
    for (const NamedKernel& named : signatures_.named) {
      for (std::size_t i = 0; i < targets_.size() && plan_.selects(source_, named.function); ++i) {
        const ptx::Symbol* symbol = symbol_of(named.kernel, i);
        if (symbol == nullptr) continue;
        wanted.insert(symbol->name);
        any_is_absent = any_is_absent || symbol->is_absent;
      }
    }
    return any_is_absent ? Wanted(std::move(wanted)) : std::nullopt;
  }

  const ptx::Symbol* symbol_of(std::size_t kernel, std::size_t target) const {
    const auto index = signatures_.symbols[kernel][target];
    return index ? &targets_[target].module.symbols()[*index] : nullptr;
  }

  /// Whether nvcc's -e, if it is given, names this kernel.
  bool is_among_entries(std::size_t kernel) const {
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      const ptx::Symbol* symbol = symbol_of(kernel, i);
      if (symbol != nullptr && llvm::is_contained(plan_.flags.entries, symbol->name)) return true;
    }
    return plan_.flags.entries.empty();
  }

  /// Under the names that nvcc's --keep gives.
  llvm::Error keep_ptx() const {
    const std::string name = file_name_of(source_.relative);
    for (const ReflectedTarget& target : targets_) {
      std::vector<std::size_t> all(target.module.symbols().size());
      std::iota(all.begin(), all.end(), 0);
      KBUILD_CHECK(update_file(cat(plan_.flags.keep_dir, '/', name.substr(0, name.rfind('.')),
                                   targets_.size() > 1 ? '.' + target.arch.name() : "", ".ptx"),
                               target.module.print(all)));
    }
    return llvm::Error::success();
  }

  std::vector<ptx::Unit> split() const {
    const Trace::Span span(context_.steps.trace(), "split", source_.relative);
    std::vector<ptx::Target> parts;
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      ptx::Target& part = parts.emplace_back(ptx::Target{&targets_[i].module});
      for (const auto& symbols : signatures_.symbols) part.kernels.push_back(symbols[i]);
    }
    if (plan_.flags.keeps_whole()) return {ptx::keep_whole(parts)};
    return ptx::split(parts);
  }

  /// Gives the product its kernels, and units for them that have no images yet.
  void list_kernels(std::vector<ptx::Unit> ptx_units) {
    std::vector<std::vector<const NamedKernel*>> names(signatures_.symbols.size());
    for (const NamedKernel& named : signatures_.named) names[named.kernel].push_back(&named);
    for (ptx::Unit& ptx_unit : ptx_units) {
      const auto unit = static_cast<std::uint32_t>(product_.units.size());
      const std::size_t before = product_.kernels.size();
      for (const std::size_t kernel : ptx_unit.kernels) {
        if (!is_among_entries(kernel)) continue;
        for (const NamedKernel* named : names[kernel]) {
          if (!plan_.selects(source_, named->function)) {
            product_.unselected.push_back(named->function);
            continue;
          }
          product_.kernels.push_back({named->function, named->declaration, named->info, unit});
          origins_.push_back(kernel);
        }
      }
      // Relocatable code may be there only for other sources to call.
      if (product_.kernels.size() == before && !plan_.flags.relocatable) continue;
      product_.units.push_back({"", plan_.cuda_version});
      ptx_units_.push_back(std::move(ptx_unit));
    }
  }

  std::size_t target_of(Arch image) const {
    const std::vector<Arch> all = plan_.targets();
    return static_cast<std::size_t>(llvm::find(all, image.as(Arch::Code::ptx)) - all.begin());
  }

  /// One for each unit that has anything for this image.
  Expected<std::vector<Assembly>> assemble_image(Arch image) const {
    const std::size_t target = target_of(image);
    std::vector<const ptx::Unit::Part*> parts;
    for (const ptx::Unit& ptx_unit : ptx_units_) {
      if (ptx_unit.parts[target]) parts.push_back(&*ptx_unit.parts[target]);
    }
    if (!image.is_ptx())
      return assemble_units(context_, targets_[target].module, parts, image, source_.relative);
    std::vector<Assembly> texts;
    texts.reserve(parts.size());
    for (const ptx::Unit::Part* part : parts) texts.push_back({part->text + '\0'});
    return texts;
  }

  llvm::Error assemble_images() {
    auto images = KBUILD_TRY(context_.scheduler.map<std::vector<Assembly>>(
        plan_.images.size(), [&](std::size_t i) { return assemble_image(plan_.images[i]); }));
    for (std::size_t i = 0; i < images.size(); ++i)
      add_image(plan_.images[i], std::move(images[i]));
    return llvm::Error::success();
  }

  void add_image(Arch image, std::vector<Assembly> assemblies) {
    const std::size_t target = target_of(image);
    auto assembly = assemblies.begin();
    std::size_t kernel = 0;
    for (std::size_t unit = 0; unit < ptx_units_.size(); ++unit) {
      for (; kernel < product_.kernels.size() && product_.kernels[kernel].unit == unit; ++kernel) {
        if (const ptx::Symbol* symbol = symbol_of(origins_[kernel], target)) {
          product_.kernels[kernel].info.entries.push_back(
              {image, symbol->name,
               targets_[target].module.whole_bounds(*signatures_.symbols[origins_[kernel]][target]),
               assembly->resources_of(symbol->name)});
        }
      }
      const auto& part = ptx_units_[unit].parts[target];
      if (!part) continue;
      if (!assembly->messages.empty())
        add_diagnostics({{.message = join(assembly->messages, "\n")}});
      product_.units[unit].images.push_back({image, part->variables, std::move(assembly->cubin),
                                             image.is_ptx() ? plan_.flags.for_jit() : ""});
      ++assembly;
    }
  }

  const Context& context_;
  const Plan& plan_;
  const Source& source_;
  std::string why_whole_;
  bool is_sliced_ = false, has_failed_slices_ = false;
  std::vector<ReflectedTarget> targets_;
  std::vector<std::unique_ptr<Translation>> translations_;  // by target
  std::vector<Expansion> expansions_;                       // by target
  Signatures signatures_;
  std::vector<ptx::Unit> ptx_units_;  // by unit
  /// For each of the product's kernels, its place in `signatures_.symbols`.
  std::vector<std::size_t> origins_;
  std::set<std::string> seen_;
  std::mutex contracts_mutex_;
  NameSet used_contracts_;
  Product product_;
};

}  // namespace

Expected<Product> run_pipeline(const Context& context, Compiler& compiler, const Source& source,
                               const std::string& appendix, Reads& reads) {
  Pipeline first(context, source);
  Product product = KBUILD_TRY(first.run(compiler, appendix, reads));
  if (!first.has_failed_slices()) return product;
  return Pipeline(context, source, "ptxas refuses its slices").run(compiler, appendix, reads);
}

}  // namespace kbuild::tool
