#include "backend/nvcc/host_compiler.hpp"

namespace kbuild::tool::nvcc {
namespace {

Expected<HostCompiler> ask_host(const Context& context, const std::string& path) {
  Exit exit = KBUILD_TRY(context.workspace.run({path, "-v", "-E", "-x", "c++", "/dev/null"}, "/"));
  HostCompiler host;
  for (const std::string& dir : SearchList::take_from(exit.output).dirs) {
    // gcc shortens the paths of system headers.
    if (llvm::StringRef(dir + '/').contains("/c++/"))
      host.standard_folders.insert(host.standard_folders.end(), {dir, real_path(dir)});
  }
  for (llvm::StringRef line : artifacts::split(exit.output, "\n")) {
    if (line.consume_front("COLLECT_GCC=")) {
      host.succeeded = exit.status == 0 && real_path(line.str()) == real_path(path);
    } else if (starts_with(line, " ") && (line.contains("/cc1plus") || line.contains(" -cc1 "))) {
      host.front_end = shell_words(line.str())[0];
      host.is_clang = line.contains(" -cc1 ");
      if (!host.succeeded) host.command = line.str();
    }
  }
  return host;
}

}  // namespace

SearchList SearchList::take_from(std::string& log) {
  SearchList list;
  std::string rest;
  bool in_list = false;
  for (const llvm::StringRef line : artifacts::split(log, "\n")) {
    if (ends_with(line, "search starts here:") || line == "End of search list.") {
      in_list = starts_with(line, "#");
    } else if (in_list) {
      if (!llvm::is_contained(list.dirs, line.substr(1))) list.dirs.emplace_back(line.substr(1));
    } else if (starts_with(line, "ignoring ")) {
      list.candidates.emplace_back(line.split('"').second.rsplit('"').first);
    } else if (!starts_with(line, "  as it is a non-system") &&
               !starts_with(line, "clang -cc1 version")) {
      rest += line.str() + '\n';
    }
  }
  log = std::move(rest);
  llvm::append_range(list.candidates, list.dirs);
  return list;
}

Expected<HostCompiler> HostCompiler::at(const Context& context, const std::string& path) {
  const Key key = Key()
                      .add("program", context.steps.program(path), path, real_path(path))
                      .add("environment", compiler_environment());
  return KBUILD_TRY(context.steps.run<HostCompiler>({"ask-host", file_name_of(path), key},
                                                    [&] { return ask_host(context, path); }))
      .value;
}

}  // namespace kbuild::tool::nvcc
