#include "commands/commands.hpp"
#include "commands/options.hpp"
#include "engine/store.hpp"
#include "launcher/statistics.hpp"

namespace kbuild::tool {
namespace {

constexpr std::string_view cache_help = R"(Usage: kbuild cache stats|clear [--cache-dir DIR]

  stats              show the cache's folder, entries, size and limit, and how the commands
                     of 'kbuild nvcc' were served
  clear              remove its entries and those counts, and nothing else in the folder
  --cache-dir DIR    (default: KBUILD_CACHE_DIR, else ~/.cache/kbuild)
)";

struct CacheOptions : Options {
  CacheOptions() : Options("cache") {}

  cl::list<std::string> action = positionals();
  cl::opt<std::string> cache_dir = option<std::string>("cache-dir");
};

Expected<bool> cache_main(const std::vector<std::string>& arguments) {
  CacheOptions options;
  KBUILD_CHECK(options.parse(arguments));
  const std::string action = join(options.action, " ");
  if (action != "stats" && action != "clear")
    return usage_error("say 'kbuild cache stats' or 'kbuild cache clear'");
  const CacheSettings settings = KBUILD_TRY(CacheSettings::resolve(options.cache_dir, ""));
  if (settings.folder.empty())
    return failure("there is no home folder; name the cache with --cache-dir");
  Store store(settings, nullptr);
  const Store::Usage usage = action == "clear" ? KBUILD_TRY(store.clear()) : store.usage();
  const std::string size = artifacts::byte_size(usage.bytes);
  if (action == "clear") {
    launcher::Statistics::clear(settings.folder);
    llvm::outs() << cat("removed ", usage.entries, " entries (", size, ") from ", settings.folder,
                        '\n');
  } else {
    llvm::outs() << cat("folder   ", settings.folder, "\nentries  ", usage.entries, "\nsize     ",
                        size, "\nlimit    ", artifacts::byte_size(settings.limit), '\n',
                        launcher::Statistics::read(settings.folder).text());
  }
  return true;
}

}  // namespace

const Subcommand cache_command{"cache", "show or clear the build cache", cache_help, cache_main};

}  // namespace kbuild::tool
