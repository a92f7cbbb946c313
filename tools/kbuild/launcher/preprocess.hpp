#pragma once

#include "launcher/work.hpp"

namespace kbuild::tool::launcher {

/// A file for the depfile.
struct Dependency {
  std::string path;  ///< a view path
  bool is_system = false;

  static void fields(auto& self, auto& visit) { visit(self.path, self.is_system); }
};

struct PreprocessedText {
  Outcome outcome;  ///< its one file is the text
  std::vector<Dependency> dependencies;
};

/// Runs a host compiler's command with `-E`, and adds all that it has looked for to the work's
/// reads. `folder` has the stage's inputs.
Expected<PreprocessedText> preprocess(Work& work, Stage stage, const std::string& folder);

/// What the stages that preprocess the source have given.
struct Texts {
  Files files;
  std::map<const Stage*, Outcome> outcomes;  ///< without their files
  std::vector<Dependency> dependencies;

  bool succeeded() const;
};

Expected<Texts> preprocess_source(Work& work);

/// In nvcc's form.
std::string depfile_text(const Request& request, const std::vector<Dependency>& dependencies,
                         const Places& places);

}  // namespace kbuild::tool::launcher
