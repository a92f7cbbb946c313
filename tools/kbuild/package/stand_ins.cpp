#include "package/stand_ins.hpp"

#include <map>
#include <set>

#include "package/users_files.hpp"
#include "source/scan/names.hpp"
#include "source/scan/tokens.hpp"

namespace kbuild::tool {
namespace {

using Name = std::vector<std::string>;  // its parts, the package first

/// The names in a package that some files call or open, as far as tokens tell.
class PackageNames {
 public:
  explicit PackageNames(const std::string& package) : aliases_{{package, {package}}} {}

  void read(std::string_view text) {
    std::vector<std::string> tokens;
    for (const TokenLine& line : tokenize(text)) llvm::append_range(tokens, line.tokens);
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      const auto start = aliases_.find(tokens[i]);
      if (start == aliases_.end()) continue;
      const auto before = [&](std::size_t back) { return i >= back ? tokens[i - back] : ""; };
      const std::size_t root = before(1) == "::" ? 1 : 0;
      if (root == 1 && is_identifier(before(2)) && before(2) != "return" && before(2) != "else" &&
          before(2) != "namespace" && before(2) != "using") {
        continue;
      }
      const bool is_opened = before(root + 1) == "namespace";
      const bool is_aliased = before(root + 1) == "=" && before(root + 3) == "namespace";
      const std::string alias = before(root + 2);
      Name name = start->second;
      for (; i + 2 < tokens.size() && tokens[i + 1] == "::" && is_identifier(tokens[i + 2]); i += 2)
        name.push_back(tokens[i + 2]);
      if (is_aliased) aliases_[alias] = name;
      if (is_opened || is_aliased) {
        namespaces.insert(name);
      } else if (name.size() > 2) {
        functions.insert(name);
      }
    }
  }

  std::set<Name> namespaces, functions;

 private:
  std::map<std::string, Name> aliases_;
};

std::string stand_in_text(const std::string& package, const std::vector<UsersFile>& files) {
  PackageNames names(package);
  NameSet kernels;
  for (const UsersFile& file : llvm::reverse(files)) {
    names.read(file.contents->text);
    kernels.merge(FileNames::of(file.contents->text).kernels);
  }
  std::string text = "#pragma once\n#include <kbuild/kbuild.hpp>\n";
  for (Name name : names.namespaces) {
    text += cat("namespace ", join(name, "::"), " {}\n");
    name.emplace_back();
    for (const std::string& kernel : kernels) {
      name.back() = kernel;
      if (name.size() > 2) names.functions.insert(name);
    }
  }
  for (Name name : names.functions) {
    const std::string function = std::move(name.back());
    name.pop_back();
    // What looks like a kernel's name may be a macro's, such as __launch_bounds__.
    text += cat("#ifndef ", function, "\nnamespace ", join(name, "::"), " {\n");
    for (const char* options : {"", "const ::kbuild::LaunchOptions&, "}) {
      text += cat("template <class... Args> void ", function, '(', options,
                  "::kbuild::StreamView, Args&&...);\n");
    }
    text += "}\n#endif\n";
  }
  return text;
}

std::optional<View::StandIn> stand_in_for(const Context& context, const Source& source) {
  const std::string header = context.plan.package + "/kernels.hpp";
  const std::vector<UsersFile> files = users_files(source, context);
  const auto is_included = [&](auto matches) {
    return llvm::any_of(files, [&](const UsersFile& file) {
      return llvm::any_of(context.facts.get(*file.contents, true).headers,
                          [&](const HeaderUse& use) { return matches(use.name); });
    });
  };
  if (is_included([&](const std::string& name) { return name == header; }))
    return View::StandIn{header, stand_in_text(context.plan.package, files)};
  if (is_included([](const std::string& name) {
        return name.starts_with("kbuild/") && name.ends_with(".hpp");
      }))
    return View::StandIn{header, ""};
  return std::nullopt;
}

}  // namespace

void give_stand_ins(const Context& context, Plan& plan) {
  std::vector<std::optional<View::StandIn>> stand_ins(plan.sources.size());
  context.scheduler.for_each(stand_ins.size(), [&](std::size_t i) {
    stand_ins[i] = stand_in_for(context, plan.sources[i]);
  });
  for (std::size_t i = 0; i < stand_ins.size(); ++i) {
    Source& source = plan.sources[i];
    // NVRTC takes no host code, so there the include is never reached.
    if (!stand_ins[i] || plan.backend == Backend::nvrtc) continue;
    Flags flags = plan.of(source).flags;
    flags.stand_in = std::move(stand_ins[i]);
    if (llvm::none_of(flags.nvcc,
                      [](const std::string& flag) { return flag.starts_with("--std="); }))
      flags.nvcc.emplace_back("--std=c++20");
    source.subplan = plan.add_subplan(std::move(flags), plan.of(source).archs);
  }
}

}  // namespace kbuild::tool
