#include <llvm/Support/Path.h>

#include "artifacts/fatbin.hpp"
#include "call/place.hpp"
#include "commands/commands.hpp"
#include "commands/options.hpp"
#include "support/files.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Image;

constexpr std::string_view extract_help = R"(Usage: kbuild extract ARTIFACT -o FILE [options]

Writes a kernel's code for other tools, and shows the symbol to ask them for. The file's ending
says what to write:

  .fatbin          all its images, from which the driver picks one
  .cubin  .ptx     one image

  --arch ARCH      which image, as in sm_90 or 90; needed where there are several
  --from PLACE     an output folder or a pack, in which ARTIFACT is a name such as pkg::mod::fn

Example:
  kbuild extract out/demo/blas__saxpy.bin -o saxpy.fatbin
)";

struct ExtractOptions : Options {
  ExtractOptions() : Options("extract") {}

  cl::list<std::string> input = positionals();
  cl::opt<std::string> output = option<std::string>("o");
  cl::opt<std::string> arch = option<std::string>("arch");
  cl::opt<std::string> from = option<std::string>("from");
};

bool has_arch(const Image& image, llvm::StringRef wanted) {
  if (!wanted.consume_front("sm_")) wanted.consume_front("compute_");
  return wanted.empty() || image.arch.name().ends_with(cat('_', wanted.str()));
}

Expected<bool> extract_main(const std::vector<std::string>& arguments) {
  ExtractOptions options;
  KBUILD_CHECK(options.parse(arguments));
  const std::string ending = llvm::sys::path::extension(options.output).lower();
  if (options.input.size() != 1 || (ending != ".fatbin" && ending != ".cubin" && ending != ".ptx"))
    return usage_error(
        "name one artifact, and with -o a file that ends in .fatbin, .cubin or .ptx");
  const artifacts::Container artifact = detail::find_artifact(options.input[0], options.from);
  const artifacts::KernelInfo& kernel = *artifact.kernel;

  std::vector<Image> images;
  std::set<std::string> symbols;
  for (const artifacts::Entry& entry : kernel.entries) {
    for (const Image& image : artifact.unit->images) {
      const bool is_of_kind = ending == ".fatbin" || image.arch.is_ptx() == (ending == ".ptx");
      if (image.arch != entry.arch || !is_of_kind || !has_arch(image, options.arch)) continue;
      images.push_back(image);
      symbols.insert(entry.symbol);
    }
  }
  const auto arch_of = [](const auto& one) { return one.arch.name(); };
  if (images.empty()) {
    return failure(kernel.name, " has no such image; it has ", join(kernel.entries, ", ", arch_of),
                   "\n  choose one of those, or build it again with another --arch");
  }
  if (images.size() > 1 && ending != ".fatbin")
    return usage_error(kernel.name, " has ", join(images, ", ", arch_of),
                       "; choose one with --arch");
  std::string bytes = ending == ".fatbin" ? write_fatbin(images) : images[0].code;
  if (ending == ".ptx") bytes.pop_back();
  KBUILD_CHECK(update_output(options.output, bytes, bytes.substr(0, 4)));
  llvm::outs() << cat("kbuild: wrote ", join(images, ", ", arch_of), " to ",
                      options.output.getValue(), "; the kernel's symbol is ", join(symbols, " or "),
                      '\n');
  return true;
}

}  // namespace

const Subcommand extract_command{"extract", "write a kernel's cubin, PTX or fatbin", extract_help,
                                 extract_main};

}  // namespace kbuild::tool
