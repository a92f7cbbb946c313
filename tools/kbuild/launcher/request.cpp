#include "launcher/request.hpp"

#include <llvm/Support/Path.h>

#include "support/machine.hpp"
#include "toolchain/named_paths.hpp"

namespace kbuild::tool::launcher {
namespace {

/// These make other things, show nvcc's own work, or read or write files beside the usual ones.
bool is_for_nvcc_alone(const NvccArgument& argument) {
  return argument.is({"cuda",
                      "optix-ir",
                      "ltoir",
                      "preprocess",
                      "generate-dependencies",
                      "generate-nonsystem-dependencies",
                      "device-link",
                      "link",
                      "lib",
                      "run",
                      "objdir-as-tempdir",
                      "dryrun",
                      "verbose",
                      "keep",
                      "save-temps",
                      "clean-targets",
                      "source-in-ptx",
                      "list-gpu-code",
                      "list-gpu-arch",
                      "help",
                      "version",
                      "time",
                      "fdevice-time-trace",
                      "fdevice-syntax-only",
                      "relocatable-link"});
}

/// Those that pass only messages' numbers to the front end do not count.
bool sets_front_end(const NvccArgument& argument) {
  const auto is_about_messages = [](llvm::StringRef word) {
    return starts_with(word, "--diag_") || word == "--display_error_number" ||
           !starts_with(word, "-");
  };
  return argument.is({"cudafe-options", "cicc-options"}) &&
         !llvm::all_of(words_passed_on(argument.value), is_about_messages);
}

std::string why_no_slices(const NvccArgument& argument) {
  if (argument.is({"device-c", "extensible-whole-program", "relocatable-ptx"}) ||
      (argument.is({"relocatable-device-code"}) && argument.value == "true"))
    return "other sources may call any function of relocatable code";
  if (argument.is({"dlink-time-opt", "lto", "gen-opt-lto"}) ||
      (argument.is({"generate-code", "gpu-code", "gpu-architecture"}) &&
       llvm::StringRef(argument.value).contains("lto_")))
    return "its code is optimized when it is linked";
  if (argument.is({"device-debug"})) return "debug information describes all of the source";
  const bool is_for_whole =
      argument.is({"keep-device-functions", "compile-as-tools-patch", "entries",
                   "optimization-info", "sanitize", "split-compile", "split-compile-extended",
                   "no-display-error-number", "brief-diagnostics"});
  return is_for_whole || sets_front_end(argument) ? argument.spelling + " bears on the whole source"
                                                  : "";
}

Expected<std::vector<NvccArgument>> all_arguments(const std::vector<std::string>& words) {
  const auto in_variable = [](const char* name) {
    return words_of_variable(name, environment_variable(name));
  };
  std::vector<std::string> all = KBUILD_TRY(in_variable("NVCC_PREPEND_FLAGS"));
  llvm::append_range(all, words);
  llvm::append_range(all, KBUILD_TRY(in_variable("NVCC_APPEND_FLAGS")));
  NamedPaths files;
  return parse_nvcc_arguments(all,
                              [&](const std::string& path) -> Expected<std::vector<std::string>> {
                                return words_of_options_file(KBUILD_TRY(files.read_options(path)));
                              });
}

}  // namespace

bool is_compiling_phase(const NvccArgument& argument) {
  return argument.is({"compile", "device-c", "device-w", "cubin", "ptx", "fatbin"});
}

Expected<Request> Request::read(const std::vector<std::string>& words) {
  const std::vector<NvccArgument> arguments = KBUILD_TRY(all_arguments(words));
  Request request;
  std::string folder, output;
  std::vector<std::string> sources;
  for (const NvccArgument& argument : arguments) {
    if (is_for_nvcc_alone(argument)) return failure("it has ", argument.spelling);
    request.arguments.push_back(argument.word());
    if (argument.name.empty()) {
      const bool is_flag = argument.spelling.starts_with('-') && argument.spelling != "-";
      (is_flag ? request.unknown_flags : sources).push_back(argument.spelling);
    }
    if (request.why_not_sliced.empty()) request.why_not_sliced = why_no_slices(argument);
    if (argument.is({"gpu-architecture"})) request.asks_for_gpu = argument.value == "native";
    if (argument.is({"threads"})) request.threads = argument.value;
    if (argument.is({"output-directory"})) folder = argument.value + '/';
    if (argument.is({"output-file"})) output = argument.value;
    if (argument.is({"dependency-target-name"})) request.target = argument.value;
    if (argument.is({"generate-dependencies-with-compile"})) request.lists_system_headers = true;
    if (argument.is({"generate-dependency-targets"})) request.adds_empty_rules = true;
  }
  if (llvm::none_of(arguments, is_compiling_phase)) return failure("it links");
  if (sources.size() != 1 || sources[0] == "-") return failure("it does not name one source");
  request.source = sources[0];
  if (output.empty()) output = llvm::sys::path::stem(sources[0]).str() + ".o";
  request.target = folder + (request.target.empty() ? output : request.target);
  return request;
}

}  // namespace kbuild::tool::launcher
