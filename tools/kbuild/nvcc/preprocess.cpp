#include "nvcc/preprocess.hpp"

#include <set>

#include "support/depfile.hpp"

namespace kbuild::tool::nvcc {
namespace {

/// Takes out of the log what `-v` made the preprocessor say, and gives its search list.
std::vector<std::string> take_search_dirs(std::string& log) {
  std::vector<std::string> dirs;
  std::string rest;
  bool in_list = false;
  for (const std::string_view line : artifacts::split(log, "\n")) {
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

std::string without_dots_in_markers(llvm::StringRef text) {
  constexpr llvm::StringRef start = " \"./";
  std::string out;
  for (std::size_t at = 0; (at = text.find(start)) != llvm::StringRef::npos;) {
    llvm::StringRef line = text.slice(text.rfind('\n', at) + 1, at);
    const bool is_marker = line.consume_front("# ") && llvm::all_of(line, artifacts::is_digit);
    out += text.take_front(at + start.size() - (is_marker ? 2 : 0));
    text = text.drop_front(at + start.size());
  }
  return out += text;
}

}  // namespace

std::string stem_of(const Job& job) {
  return "kbuild_" +
         Hash::of(artifacts::encode(job.source.relative, job.target)).hex().substr(0, 16);
}

std::string pre_includes(const Mounts& mounts) {
  return join(mounts.pre_includes(), "",
              [](const std::string& name) { return cat("#include \"", name, "\"\n"); });
}

std::string wrapper_text(const Job& job, const Mounts& mounts) {
  return cat(pre_includes(mounts), "#include \"", Mounts::view_path(job.source), "\"\n",
             job.appendix);
}

std::vector<std::string> listing_flags(const std::string& stem) {
  return {"-MD", "-MF", stem + ".d", "-MT", "ptx", "-Wp,-v"};
}

Expected<Preprocessed> read_listings(Exit exit, const std::string& view, const std::string& stem) {
  Preprocessed run{exit.status == 0, std::move(exit.output)};
  run.search_dirs = take_search_dirs(run.log);
  if (!run.succeeded) return run;
  run.files_read = parse_depfile(KBUILD_TRY(take_file(cat(view, '/', stem, ".d"))));
  std::erase_if(run.files_read,
                [](const std::string& path) { return path.starts_with("kbuild_"); });
  return run;
}

Expected<Preprocessed> Preprocessor::run(const std::string& stem, std::string_view text,
                                         bool is_start,
                                         const std::vector<std::string>& more_flags) const {
  const std::string view = KBUILD_TRY(context.workspace.view(mounts));
  const Commands& commands = *toolchain.commands;
  std::vector<std::string> arguments;
  for (const std::string& argument : commands.preprocessor) {
    if (argument == Commands::users_flags) {
      llvm::append_range(arguments, preprocessor_flags(context.plan, mounts));
    } else {
      arguments.push_back(argument);
    }
  }
  if (is_start)
    arguments.insert(arguments.end(), {"-include", std::string(Commands::implicit_header)});
  llvm::append_range(arguments, listing_flags(stem));
  llvm::append_range(arguments, more_flags);
  // To clang, a header beside our own files is `./src/a.h`. The same one is `src/a.h` in a copy.
  const bool is_clang = llvm::is_contained(commands.compiler, "--clang");
  if (is_clang) arguments.emplace_back("-fmacro-prefix-map=./=");
  arguments.insert(arguments.end(), {stem + ".cu", "-o", stem + ".ii"});
  KBUILD_CHECK(write_file(cat(view, '/', stem, ".cu"), text));
  Preprocessed run = KBUILD_TRY(read_listings(
      KBUILD_TRY(context.workspace.run(std::move(arguments), view, commands.environment)), view,
      stem));
  if (run.succeeded) run.text = KBUILD_TRY(take_file(cat(view, '/', stem, ".ii")));
  if (is_clang) run.text = without_dots_in_markers(run.text);
  return run;
}

void Preprocessor::record(const Preprocessed& run, Sources& sources) const {
  // The depfile does not say how a header was spelt, so every spelling that fits is covered.
  std::vector<std::string> dirs = run.search_dirs;
  std::vector<std::string> prefixes = dirs;
  for (const std::string& dir : dirs) {
    if (dir.starts_with('/')) prefixes.push_back(real_path(dir));  // gcc shortens system paths
  }
  std::set<std::string> names;
  for (const std::string& path : run.files_read) {
    for (const std::string& prefix : prefixes) {
      if (const std::string_view name = below(prefix, path); !name.empty()) names.emplace(name);
    }
    const Snapshot::File* file = sources.files.look_up("", path);
    if (file == nullptr) continue;
    const bool is_users = Mounts::is_users(path);
    const FileFacts& facts = context.facts.get(*file, is_users);
    sources.note(facts);
    if (facts.computes_include) dirs.push_back(parent_of(path));
    for (const HeaderUse& header : facts.headers) {
      if (header.only_tested) names.insert(header.name);
      if (header.quoted && is_users) sources.files.look_up(parent_of(path), header.name);
    }
  }
  for (const std::string& name : names) {
    for (const std::string& dir : dirs) sources.files.look_up(dir, name);
  }
}

}  // namespace kbuild::tool::nvcc
