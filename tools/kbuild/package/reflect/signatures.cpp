#include "package/reflect/signatures.hpp"

#include "artifacts/contract.hpp"
#include "package/reflect/spelling.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Param;
using artifacts::ParamKind;
using artifacts::TermPtr;
using Kind = artifacts::Term::Kind;

constexpr artifacts::Integer max_threads_per_block = 1024;

Param make_param(const ParamType& known, const ptx::Symbol::Param& declared) {
  const artifacts::Layout& layout = declared.layout;
  Param param{.type = "?", .size = static_cast<std::uint32_t>(layout.size), .align = layout.align};
  if (!known.type || known.type->contains(Kind::unresolved)) return param;
  param.type = canonical(*known.type);
  param.kind = artifacts::kind_of(param.type);
  if (param.kind == ParamKind::value && known.type->kind == Kind::name && !declared.is_aggregate) {
    param.kind = ParamKind::enumeration;
  }
  if (known.type->kind != Kind::indirect || known.type->parts[0]->kind == Kind::function)
    return param;
  param.kind = ParamKind::pointer;
  param.element.type =
      canonical(*artifacts::unqualified(known.type->parts[0], param.element.is_const));
  param.element.size = known.pointee.size;
  param.element.align = known.pointee.align;
  return param;
}

/// A kernel across the targets that have it.
struct Merged {
  const FoundKernel* first;
  const ReflectedTarget* first_target;
  std::vector<Param> params;
  std::vector<std::optional<std::size_t>> symbols;
  std::vector<const Annotation*> annotations;
  bool has_same_structs = true;
};

/// Structs whose members differ between architectures are left unknown.
artifacts::KernelInfo info_of(const Merged& kernel) {
  artifacts::KernelInfo info{.params = kernel.params};
  const KernelTypes& structs = kernel.first->structs;
  if (kernel.has_same_structs) info.definitions = structs.definitions;
  for (std::size_t i = 0; i < info.params.size(); ++i) {
    Param& param = info.params[i];
    param.source_name = kernel.first->heading.params[i].name;
    param.is_restrict = kernel.first->heading.params[i].is_restrict;
    const auto place = kernel.has_same_structs ? structs.by_param[i] : std::nullopt;
    if (place && (param.kind == ParamKind::pointer || info.definitions[*place].size == param.size))
      param.definition = place;
  }
  return info;
}

class Settler {
 public:
  explicit Settler(const std::vector<ReflectedTarget>& targets) : targets_(targets) {}

  Signatures run() {
    for (const ReflectedTarget& target : targets_) note_overloads(target);
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      for (const FoundKernel& kernel : targets_[i].kernels) merge(kernel, i);
    }
    for (const auto& [key, kernel] : merged_) name(kernel);
    std::stable_sort(
        out_.named.begin(), out_.named.end(),
        [](const NamedKernel& a, const NamedKernel& b) { return a.function < b.function; });
    return std::move(out_);
  }

 private:
  static const ptx::Symbol& symbol_of(const FoundKernel& kernel, const ReflectedTarget& target) {
    return target.module.symbols()[kernel.symbol];
  }

  static std::string cpp_name(const FoundKernel& kernel, const ReflectedTarget& target) {
    return kernel.name ? canonical(*kernel.name) : symbol_of(kernel, target).name;
  }

  void note_overloads(const ReflectedTarget& target) {
    NameSet seen;
    for (const FoundKernel& kernel : target.kernels) {
      if (!seen.insert(cpp_name(kernel, target)).second)
        overloaded_.insert(cpp_name(kernel, target));
    }
  }

  void merge(const FoundKernel& kernel, std::size_t index) {
    const ReflectedTarget& target = targets_[index];
    std::vector<Param> params;
    params.reserve(kernel.types.size());
    for (std::size_t i = 0; i < kernel.types.size(); ++i) {
      params.push_back(make_param(kernel.types[i], symbol_of(kernel, target).params[i]));
    }
    const std::string name = cpp_name(kernel, target);
    std::string key = overloaded_.contains(name) ? name + parameter_list(params) : name;
    // Two may be alike in canonical types, as long and long long are.
    while (merged_.contains(key) && merged_[key].symbols[index]) key += '\'';
    Merged& merged = merged_.try_emplace(key, Merged{&kernel, &target, params}).first->second;
    merged.symbols.resize(targets_.size());
    merged.symbols[index] = kernel.symbol;
    if (merged.params != params) {
      const bool same_text = parameter_list(params) == parameter_list(merged.params);
      out_.errors.push_back(
          {.message = cat("error: the signature of ", name, " differs between architectures",
                          same_text ? ", in the size or alignment of a type" : "",
                          "; make it the same, or give each its own name"),
           .notes = {
               cat("  ", cubin_name(*merged.first_target), ": ", parameter_list(merged.params)),
               cat("  ", cubin_name(target), ": ", parameter_list(params))}});
    }
    merged.has_same_structs = merged.has_same_structs && kernel.structs == merged.first->structs;
    for (const Annotation& annotation : kernel.annotations) add_annotation(merged, annotation);
  }

  static std::string cubin_name(const ReflectedTarget& target) {
    return target.arch.as(artifacts::Arch::Code::cubin).name();
  }

  void add_annotation(Merged& merged, const Annotation& annotation) {
    for (const Annotation* earlier : merged.annotations) {
      if (earlier->name != annotation.name) continue;
      if (earlier->contract != annotation.contract) {
        fail(annotation, cat("the kernel has another contract under the same name, at line ",
                             earlier->line, "; one contract holds for every architecture"));
      } else if (earlier->constants != annotation.constants) {
        fail(annotation,
             "a constant in this contract differs between architectures; one contract "
             "holds for all of them");
      }
      return;
    }
    merged.annotations.push_back(&annotation);
  }

  void fail(const Annotation& annotation, std::string_view message) {
    // A family's variants share a line, and mostly its faults.
    if (annotation.variant && !failed_families_.insert(annotation.variant->family).second) return;
    out_.errors.push_back(error_at(annotation, message));
  }

  std::string own_name(const Merged& kernel) const {
    const std::string& symbol = symbol_of(*kernel.first, *kernel.first_target).name;
    if (!kernel.first->name)
      return cat(artifacts::symbol_stem(symbol), '_', Hash::of(symbol).hex().substr(0, 12));
    std::string name = readable_name(*kernel.first->name);
    if (!overloaded_.contains(cpp_name(*kernel.first, *kernel.first_target))) return name;
    std::vector<TermPtr> types;
    for (const ParamType& param : kernel.first->types) {
      if (param.type) types.push_back(param.type);
    }
    return name + overload_suffix(types);
  }

  void name(const Merged& kernel) {
    const NamedKernel plain{
        shortened(own_name(kernel)),
        cpp_name(*kernel.first, *kernel.first_target) + parameter_list(kernel.params),
        info_of(kernel), out_.symbols.size()};
    out_.symbols.push_back(kernel.symbols);
    if (kernel.annotations.empty()) out_.named.push_back(plain);
    for (const Annotation* annotation : kernel.annotations) {
      NamedKernel& named = out_.named.emplace_back(plain);
      if (!annotation->name.empty()) named.function = shortened(given_name(annotation->name));
      named.info.contract = annotation->contract;
      named.info.constants = annotation->constants;
      named.info.variant = annotation->variant;
      apply_contract(named, *annotation, symbol_of(*kernel.first, *kernel.first_target).bounds);
      if (annotation->variant) check_variant(named, *annotation);
    }
  }

  /// A call must be able to go to any variant that has its `select` values.
  void check_variant(const NamedKernel& named, const Annotation& annotation) {
    const artifacts::Variant& variant = *annotation.variant;
    const auto axes_of = [](const artifacts::Variant& one) {
      return join(one.values, "",
                  [](const auto& value) { return value.is_tuned ? "" : value.axis + ' '; });
    };
    const auto names_of = [](const NamedKernel& one) {
      return join(one.info.params, ", ", [](const Param& param) { return param.best_name(); });
    };
    const NamedKernel& first =
        alike_.try_emplace({variant.family, std::nullopt}, named).first->second;
    const NamedKernel& alternative =
        alike_.try_emplace({variant.family, variant.selection()}, named).first->second;
    const auto refuse = [&](const NamedKernel& other, std::string_view difference) {
      fail(annotation, cat("in the family ", variant.family, ": ", other.function,
                           parameter_list(other.info.params), " and ", named.function,
                           parameter_list(named.info.params), " differ in ", difference));
    };
    if (axes_of(*first.info.variant) != axes_of(variant)) return refuse(first, "their select axes");
    if (names_of(first) != names_of(named)) return refuse(first, "their parameters' names");
    if (signature_hash(alternative.info.params) != signature_hash(named.info.params))
      refuse(alternative,
             "their parameters' types, so an axis of tune(...) belongs in select(...)");
  }

  void apply_contract(NamedKernel& named, const Annotation& annotation,
                      const artifacts::Bounds& bounds) {
    const std::string heading = cat("in the contract of ", named.function, ": ");
    if (named.function.empty()) return fail(annotation, "the name given to the kernel is empty");
    const auto contract = parse_contract(named.info);
    if (!contract) return fail(annotation, heading + contract.problem().message);
    for (std::size_t i = 0; i < named.info.params.size(); ++i)
      named.info.params[i].name = contract->params[i].name;

    const artifacts::Integer most =
        bounds.max_threads != 0 ? bounds.max_threads : max_threads_per_block;
    artifacts::Integer threads = 1;
    for (const artifacts::Expression& size : contract->block) {
      if (size.is_constant())
        threads *= std::min(size.nodes.back().value, max_threads_per_block + 1);
    }
    if (threads > most) {
      fail(annotation,
           cat(heading, "the block has more than the ", artifacts::integer_text(most),
               " threads that ",
               bounds.max_threads != 0 ? "its __launch_bounds__ allow" : "CUDA allows"));
    }
  }

  const std::vector<ReflectedTarget>& targets_;
  NameSet overloaded_;
  std::map<std::string, Merged> merged_;
  /// The first variant of each family, and of each selection in it.
  std::map<std::pair<std::string, std::optional<std::string>>, NamedKernel> alike_;
  NameSet failed_families_;
  Signatures out_;
};

}  // namespace

Signatures settle_signatures(const std::vector<ReflectedTarget>& targets) {
  return Settler(targets).run();
}

}  // namespace kbuild::tool
