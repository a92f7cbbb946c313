#include "compile/nvcc.hpp"

#include <algorithm>

#include "artifacts/names.hpp"
#include "support/built_in_headers.hpp"
#include "support/depfile.hpp"

namespace kbuild::tool {
namespace {

using artifacts::split;

/// One argument in a response file of the host compiler's.
std::string response_line(std::string_view argument) {
  std::string line;
  for (const char c : argument) {
    if (!artifacts::is_word_char(c)) line += '\\';
    line += c;
  }
  return line + '\n';
}

/// Takes out of the log what `-v` made the preprocessor say, and gives its search list.
std::vector<std::string> take_search_dirs(std::string& log) {
  std::vector<std::string> dirs;
  std::string rest;
  bool in_list = false;
  for (const std::string_view line : split(log, "\n")) {
    if (line.ends_with("search starts here:") || line == "End of search list.") {
      in_list = line.starts_with('#');
    } else if (in_list) {
      if (!llvm::is_contained(dirs, line.substr(1))) dirs.emplace_back(line.substr(1));
    } else if (!line.starts_with("ignoring ") && !line.starts_with("  as it is a non-system") &&
               !line.starts_with("clang -cc1 version")) {
      rest += cat(line, '\n');
    }
  }
  log = std::move(rest);
  return dirs;
}

/// nvcc hands its arguments to a shell, and splits them at commas. So the user's definitions go
/// past it, in a file that only the preprocessor reads.
Expected<Exit> run_nvcc(Session& session, const Source& source, const std::string& stem,
                        std::string_view text, const std::vector<std::string>& preprocessor,
                        const std::vector<std::string>& mode) {
  const Plan& plan = session.plan();
  const Mounts& mounts = session.mounts(source);
  const std::string view = KBUILD_TRY(session.view(source));
  std::string response = "-D__KBUILD__\n" + join(preprocessor, "", response_line);
  for (const std::string& dir : mounts.include_dirs()) response += cat("-I", dir, '\n');
  for (const std::string& dir : mounts.system_include_dirs())
    response += cat("-isystem ", dir, '\n');
  KBUILD_CHECK(write_file(cat(view, '/', stem, ".flags"), response));
  KBUILD_CHECK(write_file(cat(view, '/', stem, ".cu"), text));

  std::vector<std::string> arguments{plan.toolkit.nvcc, "-Xcompiler", cat('@', stem, ".flags"),
                                     "-Wno-deprecated-gpu-targets"};
  if (!plan.flags.ccbin.empty()) arguments.insert(arguments.end(), {"-ccbin", plan.host_compiler});
  arguments.insert(arguments.end(), plan.flags.nvcc.begin(), plan.flags.nvcc.end());
  arguments.insert(arguments.end(), mode.begin(), mode.end());
  arguments.insert(arguments.end(), {stem + ".cu", "-o", stem + ".out"});
  return session.supervisor.run(session.command(std::move(arguments), view));
}

std::string wrapper_text(const Job& job, const Mounts& mounts) {
  std::string text;
  for (const std::string& name : mounts.pre_includes()) text += cat("#include \"", name, "\"\n");
  text += cat("#include \"", Mounts::view_path(job.source), "\"\n", job.appendix);
  for (std::size_t i = 0; i < job.probes.size(); ++i) {
    text += cat("__device__ const void* kbuild_kept_", i, " = ", job.probes[i], ";\n");
  }
  return text;
}

std::vector<std::string> mode_flags(const Job& job, const Plan& plan, const std::string& stem) {
  // The names of static entities are otherwise made from a random number and the absolute path.
  std::vector<std::string> flags{"-ptx", "-arch=" + job.target.name()};
  if (plan.cuda_version >= 12070) flags.emplace_back("-frandom-seed=1");
  for (const std::string& flag :
       {cat("--orig_src_path_name"), stem, cat("--stub_file_name"), stem + ".stub",
        cat("--gen_c_file_name"), stem + ".c", cat("--gen_device_file_name"), stem + ".gpu"}) {
    flags.insert(flags.end(), {"-Xcicc", flag});
  }
  if (plan.flags.debug) flags.emplace_back("-G");
  if (plan.flags.line_info && !plan.flags.debug) flags.emplace_back("-lineinfo");
  if (plan.flags.relocatable) flags.emplace_back("-rdc=true");

  return flags;
}

std::vector<std::string> probe_symbols(std::string_view ptx) {
  std::vector<std::string> symbols;
  for (const std::string_view line : split(ptx, "\n")) {
    const std::size_t open = line.find("generic(");
    if (line.find(" kbuild_kept_") == std::string_view::npos || open == std::string_view::npos)
      continue;
    symbols.emplace_back(line.substr(open + 8, line.find(')', open) - open - 8));
  }
  return symbols;
}

}  // namespace

bool Nvcc::is_available() const {
  return !session_.plan().toolkit.nvcc.empty() && !session_.plan().host_compiler.empty();
}

Expected<Compilation> Nvcc::compile(const Job& job) {
  const Plan& plan = session_.plan();
  if (plan.toolkit.nvcc.empty())
    return failure("it needs nvcc, which the toolkit at ", plan.toolkit.root, " does not have");
  if (plan.host_compiler.empty()) {
    return failure("nvcc needs a host compiler, and ",
                   plan.flags.ccbin.empty() ? "gcc" : plan.flags.ccbin,
                   " was not found; install it, or name another with '-- -ccbin PATH'");
  }
  const Trace::Span span(session_.trace, job.probes.empty() ? "nvcc" : "nvcc-probe",
                         job.source.relative);
  const std::string stem =
      "kbuild_" + Hash::of(artifacts::encode(job.source.relative, job.target)).hex().substr(0, 16);
  std::vector<std::string> preprocessor = plan.flags.macros;
  preprocessor.insert(preprocessor.end(), {"-MD", "-MF", stem + ".d", "-MT", "ptx", "-Wp,-v"});
  Exit exit = KBUILD_TRY(run_nvcc(session_, job.source, stem,
                                  wrapper_text(job, session_.mounts(job.source)), preprocessor,
                                  mode_flags(job, plan, stem)));

  const std::string base = cat(KBUILD_TRY(session_.view(job.source)), '/', stem);
  const auto take_file = [&](const char* extension) {
    auto text = read_file(base + extension);
    std::remove((base + extension).c_str());
    return text;
  };
  Compilation run{exit.status == 0, std::move(exit.output)};
  run.search_dirs = take_search_dirs(run.log);
  if (!run.succeeded) return run;
  run.ptx = KBUILD_TRY(take_file(".out"));
  run.probe_symbols = probe_symbols(job.probes.empty() ? "" : run.ptx);
  if (auto stub = llvm::expectedToOptional(take_file(".stub"))) run.host_stub = std::move(*stub);
  for (const char* unused : {".c", ".gpu"}) std::remove((base + unused).c_str());
  run.files_read = parse_depfile(KBUILD_TRY(take_file(".d")));
  std::erase(run.files_read, stem + ".cu");
  return run;
}

Expected<std::vector<std::string>> Nvcc::predefined_macros(const Source& source) {
  std::string text;
  for (const BuiltInHeader& header : built_in_headers()) {
    const std::string_view name = below("nvrtc", header.path);
    if (!name.empty() && !name.starts_with("kbuild")) text += cat("#include <", name, ">\n");
  }
  const Trace::Span span(session_.trace, "nvcc-macros", "");
  const Exit exit = KBUILD_TRY(run_nvcc(session_, source, "kbuild_macros", text, {"-dM"}, {"-E"}));
  if (exit.status != 0)
    return failure("nvcc cannot preprocess the standard headers:\n", exit.output);
  const std::string listing =
      KBUILD_TRY(read_file(KBUILD_TRY(session_.view(source)) + "/kbuild_macros.out"));
  std::vector<std::string> names;
  for (const auto& [name, body] : FileFacts::of(listing).defines) names.push_back(name);
  return names;
}

Expected<bool> Nvcc::defines(const Source& source, const std::string& macro) {
  if (!is_available()) return false;
  const std::vector<std::string>* names = KBUILD_TRY(predefined_.get([&] {
    return session_.store.memoized<std::vector<std::string>>(
        session_.compiler_key("macros", source), [&] { return predefined_macros(source); });
  }));
  return std::binary_search(names->begin(), names->end(), macro);
}

void record_nvcc_inputs(const Compilation& run, const IncludeGraph& graph, FactsCache& facts,
                        InputRecorder& inputs) {
  // The depfile does not say how a header was spelt, so every spelling that fits is covered.
  std::vector<std::string> dirs = run.search_dirs;
  std::set<std::string> names;
  std::vector<std::string> prefixes = dirs;
  for (const std::string& dir : dirs) {
    if (dir.starts_with('/')) prefixes.push_back(real_path(dir));  // gcc shortens system paths
  }
  for (const IncludeGraph::File& file : graph.users) {
    if (file.facts->computes_include) dirs.push_back(parent_of(file.path));
  }
  for (const std::string& path : run.files_read) {
    for (const std::string& prefix : prefixes) {
      if (const std::string_view name = below(prefix, path); !name.empty()) names.emplace(name);
    }
    const Snapshot::File* file = inputs.look_up("", path);
    if (file == nullptr) continue;
    // Headers that only a macro names are new to us, and may have neighbours that shadow.
    const bool is_users = !path.starts_with('/') && !Mounts::is_toolkit(path);
    for (const HeaderUse& header : facts.get(*file, is_users).headers) {
      if (header.only_tested) names.insert(header.name);
      if (header.quoted && is_users) inputs.look_up(parent_of(path), header.name);
    }
  }
  for (const std::string& name : names) {
    for (const std::string& dir : dirs) inputs.look_up(dir, name);
  }
}

}  // namespace kbuild::tool
