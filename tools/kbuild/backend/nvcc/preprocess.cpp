#include "backend/nvcc/preprocess.hpp"

#include "backend/nvcc/lookups.hpp"

namespace kbuild::tool::nvcc {
namespace {

using Arguments = std::vector<std::string>;
using Run = Preprocessor::Run;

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

/// One argument in a response file of the host compiler's.
std::string response_line(std::string_view argument) {
  std::string line;
  for (const char c : argument) {
    if (!artifacts::is_word_char(c)) line += '\\';
    line += c;
  }
  return line + '\n';
}

std::string include_line(const std::string& path) { return cat("#include \"", path, "\"\n"); }

Run host_run(const Preprocessor& preprocessor, const std::string& stem,
             const std::string& main_file, const Arguments& flags) {
  const Arguments users = preprocessor_flags(preprocessor.context.plan, preprocessor.view);
  Run run{{}, main_file, stem + ".ii"};
  for (const std::string& argument : preprocessor.toolchain.commands->preprocessor)
    llvm::append_range(run.arguments,
                       argument == Commands::users_flags ? users : Arguments{argument});
  llvm::append_range(run.arguments, flags);
  run.arguments.insert(run.arguments.end(), {main_file, "-o", run.output});
  return run;
}

Expected<Preprocessed> carry_out(const Preprocessor& preprocessor, const Run& run) {
  Workspace& workspace = preprocessor.context.workspace;
  const std::optional<Commands>& commands = preprocessor.toolchain.commands;
  const std::string folder = KBUILD_TRY(workspace.folder_of(preprocessor.view));
  Exit exit = KBUILD_TRY(
      workspace.run(run.arguments, folder, commands ? commands->environment : Arguments()));
  Preprocessed done{exit.status == 0, std::move(exit.output)};
  done.search = SearchList::take_from(done.log);
  // nvcc names the toolkit's folders again, by this machine's paths.
  const Toolkit& toolkit = preprocessor.context.plan.toolkit;
  std::erase_if(done.search.candidates, [&](const std::string& dir) {
    if (!dir.starts_with('/') || llvm::is_contained(done.search.dirs, dir)) return false;
    return real_path(dir) == toolkit.cccl_dir ||
           llvm::is_contained(toolkit.include_dirs, real_path(dir));
  });
  if (done.succeeded) done.text = KBUILD_TRY(take_file(in_folder(folder, run.output)));
  if (preprocessor.toolchain.host.is_clang) done.text = without_dots_in_markers(done.text);
  return done;
}

/// The files are known only after the run, and so are looked at after it. If their folders changed
/// meanwhile, a second run shows whether that mattered.
Expected<Preprocessed> carry_out_and_record(const Preprocessor& preprocessor, const Run& run,
                                            Reads& reads) {
  const Context& context = preprocessor.context;
  std::optional<std::string> first_text;
  for (;;) {
    const std::int64_t started = Snapshot::next_file_time();
    Preprocessed done = KBUILD_TRY(carry_out(preprocessor, run));
    if (!done.succeeded) return done;
    const Lookups lookups = Lookups::take_from(done.text, run.main_file);
    Reads seen{InputRecorder(context.snapshot, preprocessor.view)};
    record_lookups(lookups, done.search, context, preprocessor.view, seen);
    if (first_text != done.text &&
        have_paths_moved(seen.files.inputs(), preprocessor.view, started)) {
      if (!first_text) {
        first_text = std::move(done.text);
        continue;
      }
      seen.give_up("its folders kept changing while it was preprocessed");
    }
    for (const Lookups::File& file : lookups.files_read) done.files_read.push_back(file.path);
    reads.add(seen);
    return done;
  }
}

}  // namespace

std::string stem_of(const Job& job) {
  return "kbuild_" +
         Hash::of(artifacts::encode(job.source.relative, job.target)).hex().substr(0, 16);
}

Arguments Preprocessor::start_flags() const {
  Arguments flags{"-include", std::string(Commands::implicit_header)};
  for (const std::string& name : view.pre_includes) flags.insert(flags.end(), {"-include", name});
  return flags;
}

std::string Preprocessor::view_path_of(const std::string& file) const {
  const std::string below_root = in_folder("src", file);
  return context.snapshot.get(view.real(below_root)).exists() ? below_root : file;
}

Expected<Preprocessed> Preprocessor::run_source(const Job& job, Reads& reads) const {
  if (!toolchain.commands)
    return carry_out_and_record(
        *this, KBUILD_TRY(nvcc_run(job, "-E", "", Lookups::telling_flags())), reads);
  Arguments flags = start_flags();
  llvm::append_range(flags, Lookups::telling_flags());
  return carry_out_and_record(*this, host_run(*this, stem_of(job), job.source.view_path(), flags),
                              reads);
}

Expected<Preprocessed> Preprocessor::macros_after(const Job& job) const {
  Arguments flags = start_flags();
  flags.insert(flags.end(), {"-dM", "-w"});
  return carry_out(*this, host_run(*this, stem_of(job), job.source.view_path(), flags));
}

Expected<Preprocessed> Preprocessor::run_text(const std::string& stem, std::string_view text,
                                              Arguments flags, Reads& reads) const {
  KBUILD_CHECK(
      write_scratch(cat(KBUILD_TRY(context.workspace.folder_of(view)), '/', stem, ".cu"), text));
  llvm::append_range(flags, Lookups::telling_flags());
  // To clang, a header beside our own files is `./src/a.h`.
  if (toolchain.host.is_clang)
    flags.insert(flags.end(), {"-fmacro-prefix-map=./=", "-fmacro-prefix-map=./src/="});
  return carry_out_and_record(*this, host_run(*this, stem, stem + ".cu", flags), reads);
}

/// nvcc hands its arguments to a shell, and splits them at commas. So the user's definitions and
/// unusual names go past it, in files that only the preprocessor reads.
Expected<Run> Preprocessor::nvcc_run(const Job& job, const char* phase, const std::string& after,
                                     const Arguments& host_flags) const {
  const std::string stem = stem_of(job);
  const std::string path = in_folder(KBUILD_TRY(context.workspace.folder_of(view)), stem);
  Arguments flags = preprocessor_flags(context.plan, view);
  llvm::append_range(flags, host_flags);
  KBUILD_CHECK(write_scratch(path + ".flags", join(flags, "", response_line)));
  KBUILD_CHECK(write_scratch(path + ".h", join(view.pre_includes, "", include_line)));
  Run run{nvcc_arguments(context.plan, job.target, phase), job.source.view_path(), stem + ".out"};
  if (!after.empty() || run.main_file.find_first_of("$`,") != std::string::npos) {
    KBUILD_CHECK(write_scratch(path + ".cu", include_line(run.main_file) + after));
    run.main_file = stem + ".cu";
  }
  run.arguments.insert(run.arguments.end(),
                       {"-Xcompiler", cat('@', stem, ".flags"), "-include", stem + ".h", "-x", "cu",
                        run.main_file, "-o", run.output});
  return run;
}

}  // namespace kbuild::tool::nvcc
