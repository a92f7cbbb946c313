#include "driver/pipeline.hpp"

#include <functional>
#include <numeric>

#include "assemble/assemble.hpp"
#include "compile/nvcc.hpp"
#include "ptx/normalize.hpp"
#include "ptx/split.hpp"
#include "reflect/signatures.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Arch;

struct TargetResult {
  Compilation run;
  std::vector<Diagnostic> diagnostics;
  ReflectedTarget reflected;
};

class Pipeline {
 public:
  Pipeline(Session& session, Compiler& compiler, const Source& source, const IncludeGraph& graph)
      : session_(session),
        plan_(session.plan()),
        compiler_(compiler),
        source_(source),
        graph_(graph) {
    product_.backend = compiler.backend();
  }

  Expected<Product> run(const std::string& appendix, InputRecorder& inputs) {
    const std::vector<Arch> archs = plan_.targets();
    auto results =
        KBUILD_TRY(session_.scheduler.map<TargetResult>(archs.size(), [&](std::size_t i) {
          return compile({source_, graph_, archs[i], appendix});
        }));
    compiler_.end_source();
    std::vector<std::string> failed;
    for (TargetResult& result : results) {
      record_nvcc_inputs(result.run, graph_, session_.facts, inputs);
      add_diagnostics(result.diagnostics);
      if (!result.run.succeeded) failed.push_back(requested_name(result.reflected.arch));
      targets_.push_back(std::move(result.reflected));
    }
    if (!failed.empty())
      return failed_with("failed to compile for " + join(llvm::reverse(failed), ", "));

    signatures_ = settle_signatures(targets_);
    add_diagnostics(signatures_.errors);
    if (!signatures_.errors.empty()) return failed_with("failed to build");
    groups_ = split();
    if (llvm::Error error = assemble_units())
      return failed_with("failed to assemble", toString(std::move(error)));
    return std::move(product_);
  }

 private:
  Product failed_with(std::string summary, const std::string& details = "") {
    product_.fail(std::move(summary), details);
    return std::move(product_);
  }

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

  Expected<ptx::Module> read_ptx(std::string text) {
    if (plan_.flags.records_paths()) {
      const std::string view = real_path(KBUILD_TRY(session_.view(source_)));
      text = ptx::with_paths(text, [&](std::string_view path) {
        return session_.mounts(source_).real(below(view, path).empty() ? path : below(view, path));
      });
    }
    text = ptx::without_file_ids(text);
    if (!plan_.flags.relocatable) return ptx::Module::parse(text);
    const ptx::Module module = KBUILD_TRY(ptx::Module::parse(text));
    return ptx::Module::parse(
        ptx::with_unique_locals(text, module, Hash::of(source_.module).hex().substr(0, 12)));
  }

  Expected<TargetResult> compile(const Job& job) {
    TargetResult result{KBUILD_TRY(compiler_.compile(job))};
    result.reflected.arch = job.target;
    result.diagnostics = parse_diagnostics(result.run.log);
    if (compiler_.backend() == Backend::nvrtc) apply_warning_rules(result);
    if (!result.run.succeeded) return result;

    const Trace::Span span(session_.trace, "reflect", source_.relative);
    result.reflected.module = KBUILD_TRY(read_ptx(std::exchange(result.run.ptx, {})));
    Reflection reflection = KBUILD_TRY(reflect(
        result.reflected.module, ptx::without_file_ids(result.run.host_stub), compiler_, job));
    result.reflected.kernels = std::move(reflection.kernels);
    result.run.succeeded = reflection.errors.empty();
    result.diagnostics.insert(result.diagnostics.end(), reflection.errors.begin(),
                              reflection.errors.end());
    return result;
  }

  /// Those of nvcc, which NVRTC lacks.
  void apply_warning_rules(TargetResult& result) const {
    std::erase_if(result.diagnostics, std::mem_fn(&Diagnostic::is_toolkit_warning));
    for (Diagnostic& diagnostic : result.diagnostics) {
      if (!plan_.flags.warnings_are_errors || !diagnostic.is_warning()) continue;
      diagnostic.message.replace(0, std::string_view("warning").size(), "error");
      result.run.succeeded = false;
    }
  }

  std::vector<ptx::Group> split() {
    const Trace::Span span(session_.trace, "split", source_.relative);
    std::vector<ptx::Target> parts;
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      ptx::Target& part = parts.emplace_back(ptx::Target{&targets_[i].module});
      for (const auto& symbols : signatures_.symbols) part.kernels.push_back(symbols[i]);
    }
    if (plan_.flags.keeps_whole()) return {ptx::keep_whole(parts)};
    return ptx::split(parts);
  }

  /// One image of one unit.
  struct Piece {
    std::uint32_t unit;
    Arch arch;
    std::size_t target;
    const ptx::Group::Part* part;
  };

  /// Lists the kernels to build, with empty units for them, and gives the images that those need.
  std::vector<Piece> plan_units() {
    std::vector<Piece> pieces;
    for (const ptx::Group& group : groups_) {
      const auto unit = static_cast<std::uint32_t>(product_.units.size());
      const std::size_t before = product_.kernels.size();
      for (const NamedKernel& named : signatures_.named) {
        if (!llvm::is_contained(group.kernels, named.kernel)) continue;
        if (!plan_.selects(source_, named.function)) {
          product_.unselected.push_back(named.function);
          continue;
        }
        product_.kernels.push_back(
            {named.function, named.declaration, named.contract, named.params, {}, unit});
        origins_.push_back(named.kernel);
      }
      // Relocatable code may be there only for other sources to call.
      if (product_.kernels.size() == before && !plan_.flags.relocatable) continue;
      product_.units.push_back({"", plan_.cuda_version});
      for (const Arch arch : plan_.images) {
        for (std::size_t i = 0; i < targets_.size(); ++i) {
          if (targets_[i].arch == arch.as(Arch::Code::ptx) && group.parts[i])
            pieces.push_back({unit, arch, i, &*group.parts[i]});
        }
      }
    }
    return pieces;
  }

  llvm::Error assemble_units() {
    const std::vector<Piece> pieces = plan_units();
    // The longest go first, so that none is left to run alone at the end.
    std::vector<std::size_t> order(pieces.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
      return pieces[a].part->text.size() > pieces[b].part->text.size();
    });
    auto assembled = KBUILD_TRY(
        session_.scheduler.map<Assembly>(order.size(), [&](std::size_t i) -> Expected<Assembly> {
          const Piece& piece = pieces[order[i]];
          if (piece.arch.is_ptx()) return Assembly{piece.part->text + '\0'};
          return assemble(session_, piece.part->text, piece.arch, source_.relative);
        }));
    std::vector<Assembly> in_order(pieces.size());
    for (std::size_t i = 0; i < order.size(); ++i) in_order[order[i]] = std::move(assembled[i]);
    for (std::size_t i = 0; i < pieces.size(); ++i) add_image(pieces[i], std::move(in_order[i]));
    return llvm::Error::success();
  }

  void add_image(const Piece& piece, Assembly assembly) {
    for (std::size_t i = 0; i < product_.kernels.size(); ++i) {
      const auto index = signatures_.symbols[origins_[i]][piece.target];
      if (product_.kernels[i].unit != piece.unit || !index) continue;
      const ptx::Symbol& symbol = targets_[piece.target].module.symbols()[*index];
      product_.kernels[i].entries.push_back(
          {piece.arch, symbol.name, symbol.bounds, assembly.resources_of(symbol.name)});
    }
    if (!assembly.messages.empty()) add_diagnostics({{.message = join(assembly.messages, "\n")}});
    product_.units[piece.unit].images.push_back(
        {piece.arch, piece.part->variables, std::move(assembly.cubin)});
  }

  Session& session_;
  const Plan& plan_;
  Compiler& compiler_;
  const Source& source_;
  const IncludeGraph& graph_;
  std::vector<ReflectedTarget> targets_;
  Signatures signatures_;
  std::vector<ptx::Group> groups_;
  std::vector<std::size_t>
      origins_;  // for each of the product's kernels, its place in `signatures_.symbols`
  std::set<std::string> seen_;
  Product product_;
};

}  // namespace

Expected<Product> run_pipeline(Session& session, Compiler& compiler, const Source& source,
                               const IncludeGraph& graph, const std::string& appendix,
                               InputRecorder& inputs) {
  return Pipeline(session, compiler, source, graph).run(appendix, inputs);
}

}  // namespace kbuild::tool
