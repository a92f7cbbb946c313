#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "backend/compiler.hpp"
#include "backend/nvcc/host_compiler.hpp"
#include "launcher/places.hpp"
#include "source/slice/slicer.hpp"

namespace kbuild::tool::launcher {

/// What a stage has given.
struct Outcome {
  bool succeeded = false;
  int status = 0;
  std::string log;
  std::vector<std::string> files;  ///< as `Stage::outputs`

  static void fields(auto& self, auto& visit) { visit(self.succeeded, self.log, self.files); }
};

/// What nvcc would have given.
struct Product {
  int status = 0;
  std::string messages;
  std::string bytes;  ///< of the output
};

/// One command on its way through the stages. Its threads share it.
class Work {
 public:
  Work(const Context& its_context, const Recipe& its_recipe, const Places& its_places,
       nvcc::HostCompiler its_host)
      : context(its_context),
        recipe(its_recipe),
        places(its_places),
        host(std::move(its_host)),
        reads_{InputRecorder(context.snapshot, places.view())} {}

  /// Runs a stage of NVIDIA's, unless the cache has these very inputs. `part` tells several runs of
  /// it apart, and `more` is whatever else the result depends on.
  Expected<Outcome> run(const Stage& stage, const Files& files, const std::string& part = "",
                        const Key& more = {});
  /// Runs a command in the user's folder and environment, as nvcc would.
  Expected<Exit> run_in_place(std::vector<std::string> arguments, std::uint64_t expected_bytes);
  /// The same for a stage. `folder` has its inputs, and gets its outputs.
  Expected<Outcome> run_in_place(const Stage& stage, const std::string& folder,
                                 std::uint64_t expected_bytes);
  /// A new folder with a stage's inputs.
  Expected<std::string> folder_for(const Stage& stage, const Files& files);

  /// For preprocessed text with view paths, of which it keeps views.
  Expected<slice::Slicer> slicer_of(std::string_view text) const;

  void add_reads(const Reads& reads);
  const Reads& reads() const { return reads_; }
  /// The output depends on where the source or the working folder is.
  void note_own_place() { has_own_place_ = true; }
  bool has_own_place() const { return has_own_place_; }

  /// Adds a line for KBUILD_EXPLAIN.
  void explain(std::string line);
  /// The same, for what has become of a step.
  void explain(const std::string& step, Origin origin);
  const std::vector<std::string>& explanation() const { return explanation_; }

  const Context& context;
  const Recipe& recipe;
  const Places& places;
  const nvcc::HostCompiler host;

 private:
  std::mutex mutex_;
  Reads reads_;
  std::atomic<bool> has_own_place_ = false;
  std::vector<std::string> explanation_;
};

/// What decides the language and the quotation marks of the host compiler's messages.
std::string locale_of_messages();

}  // namespace kbuild::tool::launcher
