#include "launcher/host_flags.hpp"

#include <llvm/ADT/STLExtras.h>

namespace kbuild::tool::launcher {
namespace {

using llvm::StringRef;

bool starts_with_one(std::string_view flag, std::string_view starts) {
  return llvm::any_of(artifacts::split(starts, " "),
                      [&](std::string_view start) { return flag.starts_with(start); });
}

bool is_one_of(std::string_view flag, std::string_view flags) {
  return llvm::is_contained(artifacts::split(flags, " "), flag);
}

bool maps_prefix(StringRef flag) { return ends_with(flag.split('=').first, "-prefix-map"); }

/// Whether it bears only on the object and the messages.
bool is_self_contained(StringRef flag) {
  if (maps_prefix(flag) || starts_with_one(flag, "--sysroot= -Wl, -Wp,-D -Wp,-U -Wa,--noexecstack"))
    return true;
  constexpr std::string_view with_files =
      "-Wa, -Wp, -gsplit-dwarf -flto -fplugin -fpass-plugin -fprofile -fauto-profile "
      "-ftest-coverage "
      "-fcoverage -fbranch-probabilities -fdump -fopt-info -fsave- -fstack-usage -fcallgraph "
      "-ftime- "
      "-fmem-report -fmodule -fdeps -fdirectives-only -fpreprocessed -fsyntax-only -fpch -ffat-lto "
      "-fdiagnostics-format -fdiagnostics-add-output -fworking-directory -mllvm";
  const bool may_name_file =
      starts_with(flag, "-f") && (flag.contains('/') || flag.contains("list="));
  if (starts_with_one(flag, with_files) || may_name_file) return false;
  return starts_with_one(flag,
                         "-O -W -f -g -m -std= -stdlib= -pedantic -nostdinc --target= --param=") ||
         is_one_of(flag, "-E -c -w -ansi -pthread -pipe -pg -shared -rdynamic");
}

}  // namespace

llvm::Error HostFlags::add(const std::vector<std::string>& flags) {
  for (std::size_t i = 0; i < flags.size(); ++i) {
    const StringRef flag = flags[i];
    std::string value;
    const auto takes = [&](std::string_view names) {
      for (const std::string_view name : artifacts::split(names, " ")) {
        if (!starts_with(flag, name)) continue;
        const bool is_apart = flag.size() == name.size() && i + 1 < flags.size();
        value = is_apart ? flags[++i] : flag.substr(name.size()).str();
        return true;
      }
      return false;
    };
    if (takes("-I -isystem -iquote -idirafter")) {
      folders.push_back(value);
    } else if (flag == "-include" && takes("-include")) {
      pre_includes.push_back(value);
    } else if (takes("-D -Wp,-D")) {
      macros.push_back("-D" + value);
    } else if (!takes("-U -x") && !is_self_contained(flag)) {
      return failure("the host compiler gets ", flag.str());
    }
    if (maps_prefix(flag)) folders.push_back(flag.split('=').second.split('=').first.str());
    if (flag != "-g0" && starts_with_one(flag, "-g -fsanitize -frecord-")) records_places = true;
    if (starts_with(flag, "-m") && flag.contains("=native")) asks_for_processor = true;
  }
  return llvm::Error::success();
}

}  // namespace kbuild::tool::launcher
