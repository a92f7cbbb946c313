#pragma once

#include "commands/remote_options.hpp"
#include "toolchain/plan.hpp"

namespace kbuild::tool {

struct BuildOptions : RemoteOptions {
  BuildOptions() : RemoteOptions("build") {}

  cl::list<std::string> inputs = positionals();
  cl::opt<std::string> out_dir = option<std::string>("o");
  cl::opt<std::string> package = option<std::string>("p");
  cl::opt<std::string> root = option<std::string>("root");
  cl::list<std::string> archs = list("arch");
  cl::list<std::string> project_archs = list("project-arch");
  cl::list<std::string> include_dirs = list("I", cl::Prefix);
  cl::list<std::string> defines = list("D", cl::Prefix);
  cl::list<std::string> undefines = list("U", cl::Prefix);
  cl::list<std::string> project_flags = list("flag");
  cl::list<std::string> sections = list("for");
  cl::list<std::string> exports = list("export");
  cl::list<std::string> families = list("family");
  cl::list<std::string> contracts = list("contract");
  cl::list<std::string> tunings = list("tuning");
  cl::list<std::string> only = list("only");
  cl::opt<bool> prune = option<bool>("prune");
  cl::opt<std::string> backend = option<std::string>("backend", cl::init("auto"));
  cl::opt<bool> whole = option<bool>("whole");
  cl::opt<std::string> cuda_path = option<std::string>("cuda-path");
  cl::opt<unsigned> jobs = option<unsigned>("j", cl::Prefix);
  cl::opt<unsigned> timeout = option<unsigned>("timeout");
  cl::opt<std::string> cache_dir = option<std::string>("cache-dir");
  cl::opt<std::string> cache_size = option<std::string>("cache-size");
  cl::opt<bool> no_cache = option<bool>("no-cache");
  cl::opt<bool> explain = option<bool>("explain");
  cl::opt<std::string> trace = option<std::string>("trace");
  cl::opt<std::string> header = option<std::string>("header");
  cl::opt<std::string> pack = option<std::string>("pack");
  cl::opt<std::string> embed = option<std::string>("embed");
  cl::opt<bool> compress = option<bool>("compress");
  cl::opt<bool> only_winners = option<bool>("only-winners");
  cl::opt<std::string> stamp = option<std::string>("stamp");
  cl::opt<std::string> depfile = option<std::string>("depfile");
  cl::opt<std::string> rebuild_command = option<std::string>("rebuild-command");
  /// For Python's lazy builds: the file that gets a hash of all that the build has read.
  cl::opt<std::string> lazy = option<std::string>("internal-lazy");
  /// For `kbuild run --watch`: the file that gets the names of all that the build has read.
  cl::opt<std::string> reads = option<std::string>("internal-reads");
  cl::list<std::string> further_values = list("internal-value");
};

/// `compiler_flags` are those after `--`.
Expected<Plan> make_plan(const BuildOptions& options,
                         const std::vector<std::string>& compiler_flags);

}  // namespace kbuild::tool
