#include "commands/build_plan.hpp"

#include <map>

#include "artifacts/names.hpp"
#include "package/family/axes.hpp"
#include "support/files.hpp"
#include "toolchain/project_flags.hpp"

namespace kbuild::tool {
namespace {

/// The options before the first --for, or after one.
struct Section {
  std::string path;  // of a source or a folder
  std::vector<std::string> archs;
  std::vector<Flags::List> flags;
};

std::vector<Section> sections_of(const BuildOptions& options) {
  std::map<unsigned, std::pair<std::string, std::string>> by_position;
  for (const cl::list<std::string>& values :
       {std::cref(options.sections), std::cref(options.archs), std::cref(options.include_dirs),
        std::cref(options.defines), std::cref(options.undefines),
        std::cref(options.project_flags)}) {
    for (unsigned i = 0; i < values.size(); ++i)
      by_position[values.getPosition(i)] = {values.ArgStr.str(), values[i]};
  }
  std::vector<Section> sections(1);
  for (const auto& [name, value] : llvm::make_second_range(by_position)) {
    std::vector<Flags::List>& lists = sections.back().flags;
    const Flags::Origin origin = name == "flag" ? Flags::Origin::project : Flags::Origin::option;
    if (name == "for") {
      sections.push_back({value});
    } else if (name == "arch") {
      sections.back().archs.push_back(value);
    } else {
      if (lists.empty() || lists.back().origin != origin) lists.push_back({origin});
      lists.back().arguments.push_back(name == "flag" ? value : cat('-', name, '=', value));
    }
  }
  return sections;
}

bool covers(const Section& section, const Source& source) {
  const std::string place = real_path(absolute_path(section.path));
  const std::string path = real_path(source.path());
  return path == place || !below(place, path).empty();
}

Expected<Flags> parse_flags(const Plan& plan, std::vector<Flags::List> lists) {
  Flags flags = KBUILD_TRY(Flags::parse(std::move(lists)));
  if (plan.backend == Backend::nvrtc && !flags.nvcc_only.empty()) {
    return usage_error("only nvcc knows the flag ", flags.nvcc_only,
                       "; leave it out, or leave out --backend nvrtc");
  }
  return flags;
}

/// Those of --arch, or else all that the project names.
Expected<std::string> choose_archs(const BuildOptions& options, std::vector<std::string> archs,
                                   const Flags& flags) {
  if (archs.empty()) {
    archs = KBUILD_TRY(archs_of(flags.project_archs));
    llvm::append_range(archs, options.project_archs);
  }
  return join(archs, ",");
}

Expected<std::size_t> add_subplan(Plan& plan, const BuildOptions& options, Section common,
                                  const std::vector<const Section*>& sections) {
  for (const Section* section : sections) {
    llvm::append_range(common.flags, section->flags);
    if (!section->archs.empty()) common.archs = section->archs;
  }
  Flags flags = KBUILD_TRY(parse_flags(plan, std::move(common.flags)));
  std::string archs = KBUILD_TRY(choose_archs(options, std::move(common.archs), flags));
  // As in CMake, a source's own folders are searched first.
  std::stable_partition(
      flags.include_dirs.begin(), flags.include_dirs.end(),
      [&](const std::string& dir) { return !llvm::is_contained(plan.flags.include_dirs, dir); });
  return plan.add_subplan(std::move(flags), std::move(archs));
}

/// Sources that the same sections cover share a subplan.
llvm::Error add_subplans(Plan& plan, const BuildOptions& options, const Section& common,
                         llvm::ArrayRef<Section> sections) {
  for (const Section& section : sections) {
    if (llvm::any_of(plan.sources, [&](const Source& source) { return covers(section, source); }))
      continue;
    return usage_error("--for names ", section.path, ", which is not among the sources");
  }
  std::map<std::vector<const Section*>, std::size_t> subplans{{{}, 0}};
  for (Source& source : plan.sources) {
    std::vector<const Section*> own;
    for (const Section& section : sections) {
      if (covers(section, source)) own.push_back(&section);
    }
    if (!subplans.contains(own))
      subplans[own] = KBUILD_TRY(add_subplan(plan, options, common, own));
    source.subplan = subplans[own];
  }
  return llvm::Error::success();
}

Expected<Export> parse_export(llvm::StringRef text) {
  const bool is_named = text.find('=') < text.find_first_of("<(");
  Export parsed{is_named ? text.split('=').first.trim().str() : "",
                (is_named ? text.split('=').second : text).trim().str()};
  const bool is_plain =
      llvm::all_of(parsed.name, [](char c) { return artifacts::is_word_char(c) || c == ':'; });
  if (parsed.kernel.empty() || !is_plain || text.find_first_of("\r\n") != llvm::StringRef::npos) {
    return usage_error(
        "--export takes NAME=kernel<args>, where NAME has letters, digits, _ and ::, not '",
        text.str(), "'");
  }
  return parsed;
}

Expected<Export> parse_family(llvm::StringRef text) {
  const std::size_t clauses = std::min(text.find(" select("), text.find(" tune("));
  const auto [name, kernel] = text.take_front(clauses).split('=');
  if (clauses == llvm::StringRef::npos || name.trim().empty() || kernel.trim().empty()) {
    return usage_error(
        "--family takes 'NAME=kernel<T, N> select(T: float, half) tune(N: 1, 2) "
        "CONTRACT', not '",
        text.str(), "'");
  }
  Export parsed = KBUILD_TRY(parse_export(text.take_front(clauses)));
  std::string_view contract;
  if (llvm::Error error = Axes::parse(text.drop_front(clauses), &contract).takeError()) {
    return usage_error("in --family ", parsed.name, ": ", toString(std::move(error)));
  }
  parsed.axes = text.drop_front(clauses).drop_back(contract.size()).str();
  parsed.contract = contract;
  return parsed;
}

Expected<GivenContract> parse_given_contract(llvm::StringRef text,
                                             const std::vector<GivenContract>& earlier) {
  const auto [name, contract] = text.split('=');
  if (!text.contains('=') || name.trim().empty() || name.contains('['))
    return usage_error("--contract takes 'KERNEL=CONTRACT', not '", text.str(), "'");
  if (std::ranges::count(earlier, name.trim().str(), &GivenContract::name) != 0)
    return usage_error("--contract is given twice for ", name.trim().str());
  return GivenContract{name.trim().str(), contract.str()};
}

}  // namespace

Expected<Plan> make_plan(const BuildOptions& options,
                         const std::vector<std::string>& compiler_flags) {
  if (options.inputs.empty()) return usage_error("name a source or a folder to build");
  if (options.out_dir.empty()) return usage_error("name the output folder with -o");
  if (options.package.empty()) return usage_error("name the package with -p");
  if (options.package.find_first_of("/:.") != std::string::npos) {
    return usage_error("the package '", options.package.getValue(),
                       "' is one name, with no '/', ':' or '.'");
  }
  Plan plan{.package = artifacts::sanitize(options.package),
            .compiles_whole = options.whole,
            .only = {options.only.begin(), options.only.end()},
            .is_lazy = !options.lazy.empty(),
            .lists_only = !options.lazy.empty() && options.only.empty(),
            .further_values = {options.further_values.begin(), options.further_values.end()}};
  if (plan.lists_only) plan.only = {"*"};
  if (options.backend == "nvrtc") {
    plan.backend = Backend::nvrtc;
  } else if (options.backend != "auto" && options.backend != "nvcc") {
    return usage_error("--backend is auto, nvrtc or nvcc, not '", options.backend.getValue(), "'");
  }
  if (llvm::is_contained(options.archs, ""))
    return usage_error("--arch is empty; name one, as in 90");
  const std::vector<Section> sections = sections_of(options);
  Section common = sections[0];
  common.flags.push_back({Flags::Origin::nvcc, compiler_flags});
  plan.flags = KBUILD_TRY(parse_flags(plan, common.flags));
  plan.archs = KBUILD_TRY(choose_archs(options, common.archs, plan.flags));
  for (const std::string& text : options.exports)
    plan.exports.push_back(KBUILD_TRY(parse_export(text)));
  for (const std::string& text : options.families)
    plan.exports.push_back(KBUILD_TRY(parse_family(text)));
  for (const std::string& text : options.contracts)
    plan.contracts.push_back(KBUILD_TRY(parse_given_contract(text, plan.contracts)));
  plan.sources =
      KBUILD_TRY(find_sources({options.inputs.begin(), options.inputs.end()}, options.root));
  plan.toolkit = KBUILD_TRY(Toolkit::find(options.cuda_path));
  plan.settle(plan.sources);
  KBUILD_CHECK(add_subplans(plan, options, common, llvm::ArrayRef<Section>(sections).drop_front()));
  return plan;
}

}  // namespace kbuild::tool
