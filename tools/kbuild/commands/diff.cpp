#include "commands/commands.hpp"
#include "commands/diff/listing.hpp"
#include "commands/diff/tables.hpp"
#include "commands/options.hpp"

namespace kbuild::tool {
namespace {

constexpr std::string_view diff_help = R"(Usage: kbuild diff OLD NEW [options]

Lists the kernels that were added, removed or changed, the worst first. It needs no GPU.
Each side is an artifact, a pack or an output folder; or a cubin, an object, an archive, a library
or a program; or a folder of those.

  --kernel NAME          only this kernel, with the difference in its machine code
  --fail-on LIST         exit with 1 if any of these holds:
                           spills, stack, registers, shared, size   it has grown
                           occupancy                                it has fallen
                           breaking                                 a caller may have to change
                           added, removed, changed                  some kernel was
  --markdown             a table for a pull request
  --json                 one object

Example:
  kbuild diff old/out new/out --fail-on spills,breaking --markdown
)";

struct DiffOptions : Options {
  DiffOptions() : Options("diff") {}

  cl::list<std::string> places = positionals();
  cl::opt<std::string> kernel = option<std::string>("kernel");
  cl::list<std::string> conditions = list("fail-on", cl::CommaSeparated);
  cl::opt<bool> markdown = option<bool>("markdown");
  cl::opt<bool> json = option<bool>("json");
};

const Measure* measure_named(std::string_view name) {
  const auto* const found = std::ranges::find(measures, name, &Measure::name);
  return found != measures.end() ? found : nullptr;
}

llvm::Error check_options(const DiffOptions& options) {
  if (options.places.size() != 2) return usage_error("name the old build and the new one");
  if (options.markdown && options.json) return usage_error("give --markdown or --json, not both");
  constexpr std::array others{"breaking", "added", "removed", "changed"};
  for (const std::string& condition : options.conditions) {
    if (measure_named(condition) != nullptr || llvm::is_contained(others, condition)) continue;
    return usage_error("--fail-on takes ", join(measures, ", ", std::mem_fn(&Measure::name)), ", ",
                       join(others, ", "), ", and not '", condition, "'");
  }
  return llvm::Error::success();
}

/// Leaves the kernels that have this whole name or, failing that, the one name that contains it.
llvm::Error keep_only(const std::string& wanted, std::array<std::vector<BuiltKernel>, 2>& sides) {
  const auto own_name = [](const BuiltKernel& kernel) {
    return kernel.artifact ? kernel.artifact->kernel.value().name : kernel.name;
  };
  const auto is_whole = [&](const BuiltKernel& kernel) {
    return ("::" + own_name(kernel)).ends_with("::" + wanted) ||
           ("::" + kernel.name).ends_with("::" + wanted);
  };
  const bool has_whole = llvm::any_of(sides[0], is_whole) || llvm::any_of(sides[1], is_whole);
  NameSet names;
  for (std::vector<BuiltKernel>& side : sides) {
    std::erase_if(side, [&](const BuiltKernel& kernel) {
      return !kernel.cubin || (has_whole && !is_whole(kernel));
    });
    for (const BuiltKernel& kernel : side) names.insert(kernel.name);
  }
  if (names.empty()) return failure("neither build has a kernel with '", wanted, "' in its name");
  if (names.size() == 1 || has_whole) return llvm::Error::success();
  std::vector<std::string> listed(names.begin(), names.end());
  listed.resize(std::min<std::size_t>(listed.size(), 10));
  return failure(names.size(), " kernels have '", wanted, "' in their names; give one, such as\n  ",
                 join(listed, "\n  "));
}

/// A line for each condition that holds.
Expected<std::vector<std::string>> failures_of(const DiffOptions& options, const Changes& changes,
                                               const std::vector<BuiltKernel>& after) {
  std::vector<std::string> lines;
  for (const std::string& condition : options.conditions) {
    const Measure* measure = measure_named(condition);
    if (measure != nullptr && !after.empty() && llvm::none_of(after, measure->of))
      return failure(
          "--fail-on ", condition, " could never fail, as ", options.places[1],
          " has no cubin that tells it; build for a real architecture, as with --arch 90");
    const auto holds = [&](const Change& change) {
      if (measure != nullptr) return change.loss_in(*measure) > 0;
      return condition == "breaking" ? !change.breaks.empty() : change.kind() == condition;
    };
    const auto first = llvm::find_if(changes.worst_first, holds);
    if (first == changes.worst_first.end()) continue;
    const auto others = static_cast<std::size_t>(llvm::count_if(changes.worst_first, holds)) - 1;
    lines.push_back(cat(condition, ": ", first->name, " for ", first->arch.name(),
                        others != 0 ? cat(", and ", others, " more") : ""));
  }
  return lines;
}

Expected<bool> diff_main(const std::vector<std::string>& arguments) {
  DiffOptions options;
  KBUILD_CHECK(options.parse(arguments));
  KBUILD_CHECK(check_options(options));
  std::array<std::vector<BuiltKernel>, 2> sides;
  for (std::size_t i = 0; i < sides.size(); ++i)
    sides.at(i) = KBUILD_TRY(kernels_built_in(options.places[i], options.kernel));
  if (!options.kernel.empty()) KBUILD_CHECK(keep_only(options.kernel, sides));
  const Changes changes = Changes::between(sides[0], sides[1]);
  const std::vector<std::string> failures = KBUILD_TRY(failures_of(options, changes, sides[1]));
  std::string code;
  for (const Change& change : changes.worst_first)
    code += options.kernel.empty() ? "" : KBUILD_TRY(difference_in_code(change));
  if (options.json) {
    Json::Object json = changes_as_json(changes);
    json["failures"] = failures;
    if (!options.kernel.empty()) json["code"] = code;
    llvm::outs() << Json(json).text();
  } else if (options.markdown) {
    llvm::outs() << changes_as_markdown(changes)
                 << (code.empty() ? "" : cat("\n```diff\n", code, "```\n"));
  } else {
    llvm::outs() << changes_as_text(changes) << code;
  }
  llvm::outs().flush();
  for (const std::string& line : failures) llvm::errs() << cat("kbuild: FAILED on ", line, '\n');
  return failures.empty();
}

}  // namespace

const Subcommand diff_command{"diff", "compare the kernels of two builds", diff_help, diff_main};

}  // namespace kbuild::tool
