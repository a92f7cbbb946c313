#include "commands/diff/listing.hpp"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>
#include <llvm/Support/Regex.h>

#include <map>

#include "toolchain/toolkit.hpp"

namespace kbuild::tool {
namespace {

Expected<std::string> find_disassembler() {
  if (const auto toolkit = llvm::expectedToOptional(Toolkit::find(""))) {
    const std::string beside = parent_of(toolkit->ptxas) + "/nvdisasm";
    if (llvm::sys::fs::can_execute(beside)) return beside;
  }
  if (const auto found = llvm::sys::findProgramByName("nvdisasm")) return *found;
  return failure(
      "showing machine code needs nvdisasm, which is neither in the toolkit nor on PATH; "
      "install it, as with 'pip install nvidia-cuda-nvdisasm'");
}

/// Without addresses, and with labels counted from the kernel's first. Else one new instruction
/// would change every line after it.
std::string instructions_in(llvm::StringRef listing) {
  static const llvm::Regex instruction("^ */\\*[0-9a-f]+\\*/ *(.*[^ ]) *;");
  static const llvm::Regex label("\\.L_[x_0-9]+");
  std::map<std::string, std::size_t> numbers;
  std::string out;
  for (const llvm::StringRef line : artifacts::split(listing, "\n")) {
    llvm::SmallVector<llvm::StringRef, 2> parts;
    const bool is_instruction = instruction.match(line, &parts);
    if (!is_instruction && !starts_with(line, ".L_")) continue;
    std::string text =
        is_instruction ? "  " + join(artifacts::split(parts[1], " "), " ") : line.str();
    if (label.match(text, &parts))
      text = label.sub(cat('L', numbers.try_emplace(parts[0].str(), numbers.size()).first->second),
                       text);
    if (text != "  NOP") out += text + '\n';
  }
  return out;
}

Expected<std::string> listing_of(const BuiltKernel* kernel, const std::string& folder,
                                 Supervisor& supervisor) {
  if (kernel == nullptr || kernel->arch.is_ptx()) return kernel != nullptr ? kernel->code.ptx : "";
  KBUILD_CHECK(write_file(folder + "/code.cubin", *kernel->cubin));
  const std::string program = KBUILD_TRY(find_disassembler());
  const Exit exit = KBUILD_TRY(supervisor.run(
      {{program, "-c", "-fun", cat(kernel->code.symbol_index), "code.cubin"}, folder}));
  if (exit.status != 0)
    return failure("nvdisasm cannot read the code for ", kernel->arch.name(), ": ", exit.output);
  return instructions_in(exit.output);
}

}  // namespace

Expected<std::string> difference_in_code(const Change& change) {
  const WorkFolder work = KBUILD_TRY(WorkFolder::create(temporary_folder()));
  Supervisor supervisor;
  KBUILD_CHECK(write_file(work.path() + "/old",
                          KBUILD_TRY(listing_of(change.before, work.path(), supervisor))));
  KBUILD_CHECK(write_file(work.path() + "/new",
                          KBUILD_TRY(listing_of(change.after, work.path(), supervisor))));
  const auto program = llvm::sys::findProgramByName("diff");
  if (!program) return failure("showing machine code needs the program diff; install diffutils");
  const Exit exit =
      KBUILD_TRY(supervisor.run({{*program, "-u", "--label", "old, " + change.arch.name(),
                                  "--label", "new, " + change.arch.name(), "old", "new"},
                                 work.path()}));
  if (exit.status > 1) return failure("diff failed: ", exit.output);
  return exit.status == 1 ? exit.output
                          : cat("its instructions for ", change.arch.name(), " are the same\n");
}

}  // namespace kbuild::tool
