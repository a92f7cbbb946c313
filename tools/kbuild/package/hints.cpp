#include "package/hints.hpp"

#include <llvm/Demangle/Demangle.h>
#include <llvm/Support/Regex.h>

#include <cstdlib>
#include <map>

#include "package/users_files.hpp"
#include "source/scan/names.hpp"
#include "support/process.hpp"
#include "support/text_file.hpp"

namespace kbuild::tool {
namespace {

std::vector<std::string> declared_kernels(const std::vector<UsersFile>& files) {
  std::vector<std::string> kernels;
  for (const UsersFile& file : files) {
    llvm::append_range(kernels, FileNames::of(file.contents->text).kernels);
  }
  return kernels;
}

bool is_about_our_macro(const Diagnostic& diagnostic) {
  return diagnostic.message.find("kbuild::record::") != std::string::npos;
}

Diagnostic annotation_error(Diagnostic first, const std::vector<UsersFile>& files) {
  static const llvm::Regex undefined(R"re((identifier|no member) "([A-Za-z0-9_]+)")re");
  llvm::SmallVector<llvm::StringRef> parts;
  const std::vector<std::string> kernels = declared_kernels(files);
  if (is_about_our_macro(first)) {
    first.message =
        "error: this names no single kernel; give a template its arguments, as in "
        "KBUILD_KERNEL_AS(name, \"\", kernel<float>), and pick an overload with a cast";
  } else if (undefined.match(first.message, &parts) && !kernels.empty()) {
    first.message += cat("; did you mean ", artifacts::nearest(parts[2].str(), kernels)[0], '?');
  }
  first.notes.clear();
  return first;
}

/// A wrong name in an annotation fails each use that the macro makes of it.
void shorten_annotation_errors(std::vector<Diagnostic>& diagnostics,
                               const std::vector<UsersFile>& files) {
  std::map<std::pair<std::string, unsigned>, bool> is_explained;
  for (const Diagnostic& diagnostic : diagnostics) {
    if (is_about_our_macro(diagnostic)) is_explained[{diagnostic.path, diagnostic.line}];
  }
  for (Diagnostic& diagnostic : std::exchange(diagnostics, {})) {
    const auto place = is_explained.find({diagnostic.path, diagnostic.line});
    if (place == is_explained.end()) {
      diagnostics.push_back(std::move(diagnostic));
    } else if (!View::is_built_in(diagnostic.path) && !std::exchange(place->second, true)) {
      diagnostics.push_back(annotation_error(std::move(diagnostic), files));
    }
  }
}

void blame_missing_header(std::vector<Diagnostic>& diagnostics) {
  // Where the macro is defined, the compiler quotes what it expands to.
  const auto is_unexpanded = [](const Diagnostic& diagnostic) {
    return diagnostic.quoted.find("KBUILD_KERNEL") != std::string::npos &&
           diagnostic.message.find("no storage class") != std::string::npos;
  };
  const auto found = llvm::find_if(diagnostics, is_unexpanded);
  if (found == diagnostics.end()) return;
  Diagnostic hint = *found;
  hint.message = "error: the annotation's macro is not defined; add #include <kbuild/kernel.cuh>";
  std::erase_if(diagnostics, [](const Diagnostic& diagnostic) {
    return diagnostic.quoted.find("KBUILD_KERNEL") != std::string::npos;
  });
  diagnostics.insert(diagnostics.begin(), std::move(hint));
}

void suggest_specific_arch(std::vector<Diagnostic>& diagnostics) {
  static const llvm::Regex refusal(
      R"('(wgmma|setmaxnreg|tcgen05)[^']*' not supported on \.target '(sm|compute)_([0-9]+)')");
  llvm::SmallVector<llvm::StringRef> parts;
  for (const Diagnostic& diagnostic : diagnostics) {
    if (!refusal.match(diagnostic.message, &parts)) continue;
    const std::string arch = parts[1] == "tcgen05" ? "100a" : "90a";
    return diagnostics.push_back(
        {.message = cat("note: ", parts[1].str(), " needs the architecture ", arch,
                        ", with its 'a'; build this source with --arch ", arch,
                        ", or give it CUDA_ARCHITECTURES ", arch, " in CMake")});
  }
}

void blame_toolchain(const Plan& plan, std::vector<Diagnostic>& diagnostics) {
  static const llvm::Regex refusal(
      "unsupported [A-Za-z ]*(version|compiler)|[Hh]ost compiler (targets|properties)");
  const auto is_refusal = [](const Diagnostic& one) { return refusal.match(one.message); };
  if (llvm::any_of(diagnostics, is_refusal)) {
    const std::string& setting = plan.flags.ccbin_setting;
    diagnostics.push_back(
        {.message = cat("note: nvcc refuses the host compiler ", plan.host_compiler, ", from ",
                        setting.empty() ? "PATH" : setting, "; name another with ",
                        setting.empty() ? "CUDAHOSTCXX or '-- -ccbin PATH'" : setting)});
  }
  if (!plan.toolkit.mismatch.empty())
    diagnostics.push_back({.message = "note: the cause may be that " + plan.toolkit.mismatch});
}

/// `sum` and `ns::sum<float, 256>`, for a template's instance.
std::optional<std::pair<std::string, std::string>> template_and_instance(
    const std::string& symbol) {
  llvm::ItaniumPartialDemangler demangler;
  if (demangler.partialDemangle(symbol.c_str()) || !demangler.isFunction()) return std::nullopt;
  const auto owned = [](char* text) {
    return std::string(std::unique_ptr<char, decltype(&std::free)>(text, std::free).get());
  };
  std::string instance = owned(demangler.getFunctionName(nullptr, nullptr));
  if (!instance.ends_with('>')) return std::nullopt;
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = instance.find(unnamed)) != std::string::npos;)
    instance.erase(at, unnamed.size());
  return std::pair(owned(demangler.getFunctionBaseName(nullptr, nullptr)), instance);
}

}  // namespace

std::string wide_encoding_message(const std::string& path) {
  return display_path(path) +
         " is UTF-16 or UTF-32 text, which CUDA's compilers cannot read; save it as UTF-8";
}

void explain_failure(const Context& context, const Source& source, Product& product) {
  const std::vector<UsersFile> files = users_files(source, context);
  for (const UsersFile& file : files) {
    if (!has_wide_encoding(file.contents->text)) continue;
    const std::string path = context.plan.view_of(source).real(file.path);
    product.diagnostics = {{.message = "error: " + wide_encoding_message(path)}};
  }
  shorten_annotation_errors(product.diagnostics, files);
  blame_missing_header(product.diagnostics);
  suggest_specific_arch(product.diagnostics);
  blame_toolchain(context.plan.of(source), product.diagnostics);
}

void explain_removal(const Context& context, const Source& source,
                     const std::vector<artifacts::KernelInfo>& removed, Product& product) {
  if (removed.empty()) return;
  const std::string path = display_path(source.path());
  const std::vector<std::string> declared = declared_kernels(users_files(source, context));
  std::vector<std::string> gone;
  for (const artifacts::KernelInfo& kernel : removed) {
    const auto names = template_and_instance(kernel.entries.front().symbol);
    if (!names || !llvm::is_contained(declared, names->first)) {
      gone.push_back(kernel.name);
      continue;
    }
    const std::string function =
        kernel.name.substr(cat(context.plan.package, "::", source.module, "::").size());
    product.diagnostics.push_back(
        {.message = cat("kbuild: warning: ", kernel.name, " was removed, as nothing in ", path,
                        " instantiates it any more; to keep it, add --export ",
                        shell_quoted(cat(function, '=', names->second)), " (EXPORTS in CMake)")});
  }
  if (gone.empty()) return;
  constexpr std::size_t most_named = 5;
  const std::size_t unnamed = gone.size() - std::min(gone.size(), most_named);
  gone.resize(gone.size() - unnamed);
  product.diagnostics.push_back({.message = cat("kbuild: note: removed ", join(gone, ", "),
                                                unnamed != 0 ? cat(" and ", unnamed, " more") : "",
                                                ", which ", path, " does not have")});
}

}  // namespace kbuild::tool
