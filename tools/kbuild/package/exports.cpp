#include "package/exports.hpp"

#include "package/family/axes.hpp"
#include "package/users_files.hpp"
#include "source/scan/names.hpp"

namespace kbuild::tool {
namespace {

/// Higher is surer; 0 is not at all.
int certainty(const std::vector<FileNames>& files, const Export& wanted) {
  const std::string kernel = kernel_identifier(wanted.kernel);
  const bool is_template = wanted.kernel.find('<') != std::string::npos;
  int best = 0;
  for (const FileNames& file : files) {
    const bool is_source = &file == files.data();
    if (is_template && file.plain.contains(kernel)) {
      best = std::max(best, 1);
    } else if (file.kernels.contains(kernel)) {
      best = std::max(best, is_source ? 5 : 4);
    } else if (file.identifiers.contains(kernel)) {
      best = std::max(best, is_source ? 3 : 2);
    }
  }
  return best;
}

const char* option_of(const Export& wanted) {
  return wanted.axes.empty() ? "--export" : "--family";
}

std::string annotation_of(const Export& wanted) {
  if (wanted.axes.empty())
    return cat("KBUILD_DETAIL_ANNOTATE(\"", wanted.name, "\", \"\", ", wanted.kernel, ");\n");
  return cat("KBUILD_FAMILY(", wanted.name, ", ", quoted_literal(wanted.contract), ", ",
             quoted_literal(wanted.axes), ", ", wanted.kernel, ");\n");
}

}  // namespace

Expected<std::vector<std::string>> place_exports(const Context& context) {
  const Plan& plan = context.plan;
  std::vector<std::string> appendices(plan.sources.size());
  if (plan.exports.empty()) return appendices;

  std::vector<std::vector<int>> scores(plan.exports.size(), std::vector<int>(plan.sources.size()));
  context.scheduler.for_each(plan.sources.size(), [&](std::size_t i) {
    std::vector<FileNames> files;
    for (const UsersFile& file : users_files(plan.sources[i], context))
      files.push_back(FileNames::of(file.contents->text));
    for (std::size_t e = 0; e < scores.size(); ++e)
      scores[e][i] = certainty(files, plan.exports[e]);
  });
  for (std::size_t e = 0; e < scores.size(); ++e) {
    const Export& wanted = plan.exports[e];
    const int best = *std::max_element(scores[e].begin(), scores[e].end());
    if (best == 0 && plan.sources.size() > 1) {
      return failure("no source declares the kernel '", kernel_identifier(wanted.kernel), "' of ",
                     option_of(wanted), ' ', wanted.kernel, "; check its spelling");
    }
    for (std::size_t i = 0; i < appendices.size(); ++i) {
      if (scores[e][i] != best) continue;
      if (appendices[i].empty()) appendices[i] = "#include <kbuild/kernel.cuh>\n";
      appendices[i] +=
          cat("#line ", e + 1, " \"", option_of(wanted), "\"\n", annotation_of(wanted));
    }
  }
  return appendices;
}

}  // namespace kbuild::tool
