#include <map>
#include <set>

#include "artifacts/names.hpp"
#include "commands/collection.hpp"
#include "commands/commands.hpp"
#include "commands/header_structs.hpp"
#include "commands/options.hpp"
#include "commands/python_stub.hpp"
#include "support/files.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Param;
using artifacts::ParamKind;

constexpr std::string_view header_help = R"(Usage: kbuild header DIR_OR_PACK -o FILE

Writes a C++ header with one typed function for each kernel, such as
demo::blas::saxpy(stream, n, a, x, y). The file is rewritten only when a signature changes.
A FILE that ends in .pyi gets the types for Python.

Example:
  kbuild header out/demo -o demo_kernels.hpp
)";

struct HeaderOptions : Options {
  HeaderOptions() : Options("header") {}

  cl::list<std::string> input = positionals();
  cl::opt<std::string> output = option<std::string>("o");
};

// C++'s keywords, and macros that the standard headers or the compiler define in lower case.
constexpr std::string_view reserved_words =
    " alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char char8_t "
    "char16_t char32_t"
    " class co_await co_return co_yield compl concept const const_cast consteval constexpr "
    "constinit continue"
    " decltype default delete do double dynamic_cast else enum errno explicit export extern false "
    "float for friend"
    " goto if inline int linux long mutable namespace new noexcept not not_eq nullptr offsetof "
    "operator or or_eq"
    " private protected public register reinterpret_cast requires return short signed sizeof "
    "static static_assert"
    " static_cast stderr stdin stdout struct switch template this thread_local throw true try "
    "typedef typeid"
    " typename typeof union unix unsigned using virtual void volatile wchar_t while xor xor_eq EOF "
    "NULL ";

std::string identifier(std::string_view name) {
  const std::string plain = artifacts::sanitize(name);
  if (artifacts::is_digit(plain[0])) return '_' + plain;
  return reserved_words.find(cat(' ', plain, ' ')) != std::string_view::npos ? plain + '_' : plain;
}

std::string wrapper_type(const Param& param, const std::string& checker) {
  if (param.is_integer()) return "Whole";
  const std::string end = checker.empty() ? ">" : cat(", ", checker, '>');
  switch (param.kind) {
    case ParamKind::floating: return cat("Real<", short_name(param.type), '>');
    case ParamKind::pointer:
      return cat(param.element.is_const ? "Readable<" : "Writable<", short_name(param.element.type),
                 end);
    case ParamKind::opaque: return "Value<\"\">";
    default: return cat("Value<", short_name(param.type), end);
  }
}

/// The type of a parameter, among all variants.
std::string parameter_type(const Launchable& launchable, std::size_t index, StructChecks& structs) {
  std::vector<std::string> types;
  for (const artifacts::KernelInfo& kernel : launchable.kernels) {
    const Param& param = kernel.params.at(index);
    const std::string type =
        "::kbuild::detail::" + wrapper_type(param, structs.checker_of(param, kernel));
    if (!llvm::is_contained(types, type)) types.push_back(type);
  }
  return types.size() == 1 ? types[0] : cat("::kbuild::detail::OneOf<", join(types, ", "), '>');
}

std::string functions(const Launchable& launchable, const std::string& name,
                      StructChecks& structs) {
  const artifacts::KernelInfo& kernel = launchable.kernels.front();
  std::set<std::string> taken{"stream", "options", name};
  if (launchable.is_family()) taken.insert("named");
  std::string declared;
  std::string passed;
  for (std::size_t i = 0; i < kernel.params.size(); ++i) {
    // Only a contract's names are used, as the source's may be macros of the program.
    std::string param =
        kernel.params[i].name.empty() ? cat("arg", i + 1) : identifier(kernel.params[i].name);
    while (!taken.insert(param).second) param += '_';
    declared += cat(",\n    const ", parameter_type(launchable, i, structs), "& ", param);
    passed += ", " + param;
  }
  std::string summary = launchable.name + parameter_list(kernel.params);
  std::erase_if(summary, [](char c) { return c == '\n' || c == '\r' || c == '\\'; });
  const bool checks_structs = !kernel.definitions.empty() && !launchable.is_family();
  const std::string load =
      cat("::kbuild::detail::typed_", launchable.is_family() ? "family" : "kernel", "<\"",
          join(artifacts::split(launchable.name, ":"), "::", artifacts::sanitize), "\", ",
          signature_hash(kernel.params),
          checks_structs ? cat("ULL, ", definitions_hash(kernel.definitions)) : "", "ULL>()");
  // Inlined, the arguments are described in place and never copied.
  const auto overload = [&](const std::string& first_declared, const std::string& first_passed) {
    return cat("[[gnu::always_inline]] KBUILD_LOCAL inline void ", name, "(\n    ", first_declared,
               "::kbuild::StreamView stream", declared, ") {\n  ", load, "\n      .launch(",
               first_passed, "stream", passed, ");\n}\n");
  };
  const std::string options = "const ::kbuild::LaunchOptions& options, ";
  const std::string named = "::kbuild::detail::Selection named, ";
  std::string text = cat("/// ", summary, '\n', overload("", ""), overload(options, "options, "));
  if (launchable.select_axes().empty()) return text;
  return cat(text, "/// With values along ", join(launchable.select_axes(), ", "), ".\n",
             overload(named, "named, "), overload(named + options, "named, options, "));
}

std::string header_text(const std::vector<Launchable>& kernels) {
  std::map<std::string, std::vector<const Launchable*>> by_scope;
  std::set<std::string> taken;
  for (const Launchable& kernel : kernels) {
    std::vector<std::string_view> parts = artifacts::split(kernel.name, ":");
    parts.pop_back();
    std::string scope;
    for (const std::string_view part : parts) {
      scope += cat(scope.empty() ? "" : "::", identifier(part),
                   scope.empty() && part == "main" ? "_" : "");
      taken.insert(scope);
    }
    by_scope[scope].push_back(&kernel);
  }
  const auto name_of = [](const Launchable& kernel) { return kernel.name; };
  StructChecks structs("kbuild_structs_" +
                       artifacts::Hash::of(join(kernels, " ", name_of)).hex().substr(0, 16));
  std::string text;
  for (const auto& [scope, members] : by_scope) {
    text += cat("\nnamespace ", scope, " {\n");
    for (const Launchable* kernel : members) {
      // A function cannot have the name of a namespace beside it.
      std::string name = identifier(artifacts::split(kernel->name, ":").back());
      while (!taken.insert(cat(scope, "::", name)).second) name += '_';
      text += '\n' + functions(*kernel, name, structs);
    }
    text += cat("\n}  // namespace ", scope, '\n');
  }
  return cat("// Generated by kbuild header.\n#pragma once\n\n#include <kbuild/detail/typed.hpp>\n",
             structs.text(), text);
}

Expected<bool> header_main(const std::vector<std::string>& arguments) {
  HeaderOptions options;
  KBUILD_CHECK(options.parse(arguments));
  if (options.input.size() != 1 || options.output.empty())
    return usage_error("name one folder or pack, and the header with -o");
  KBUILD_CHECK(write_typed_header(options.input[0], options.output));
  return true;
}

}  // namespace

llvm::Error write_typed_header(const std::string& place, const std::string& header,
                               const NameSet* only) {
  const std::vector<Launchable> kernels = KBUILD_TRY(launchables_in(place, only));
  if (header.ends_with(".pyi"))
    return update_output(header, python_stub(kernels), python_stub_mark);
  return update_output(header, header_text(kernels), "// Generated by kbuild");
}

const Subcommand header_command{"header", "write a typed C++ function for each kernel", header_help,
                                header_main};

}  // namespace kbuild::tool
