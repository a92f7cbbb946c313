#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>

#include "backend/nvcc/openings.hpp"
#include "backend/nvcc/preprocess.hpp"

namespace kbuild::tool::nvcc {

/// Preprocesses each opening once, for all the sources of this and later builds that have it.
class SharedOpenings {
 public:
  explicit SharedOpenings(const Context& context) : context_(context) {}

  /// Learns which openings are common.
  void prepare(std::span<const Compiler::Notice> notices);

  /// The same tokens as preprocessing the whole job gives. It gives nothing where that is in any
  /// doubt, where there is a message to show, or where sharing would not pay.
  Expected<std::optional<std::string>> preprocess(const Job& job, const Preprocessor& preprocessor,
                                                  Reads& reads);

 private:
  /// What the cache keeps of an opening.
  struct Saved {
    bool is_usable = false;
    std::string text;
    std::string macros;
    std::vector<std::string> files_read;

    static void fields(auto& self, auto& visit) {
      visit(self.is_usable, self.text, self.macros, self.files_read);
    }
  };
  struct Ready {
    Saved saved;
    std::vector<Input> inputs;
    FilesByContents read;
    std::string macro_file;  ///< in the view
  };
  struct Slot {
    Lazy<std::shared_ptr<const Ready>> found;
    Lazy<std::shared_ptr<const Ready>> made;
  };
  struct Choice {
    const Opening* opening = nullptr;
    std::shared_ptr<const Ready> ready;
  };

  Expected<Choice> choose(const Source& source, const std::vector<Opening>& openings,
                          const Preprocessor& preprocessor);
  std::optional<std::size_t> longest_common(const Source& source,
                                            const std::vector<Opening>& openings) const;
  Expected<std::shared_ptr<const Ready>> get(const Opening& opening,
                                             const Preprocessor& preprocessor, bool may_make);
  Expected<Saved> save(const Opening& opening, const Preprocessor& preprocessor, Reads& reads);
  Expected<std::shared_ptr<const Ready>> make_ready(Saved saved, std::vector<Input> inputs,
                                                    const View& view);

  const Context& context_;
  std::map<std::pair<std::string, std::string>, unsigned> sharers_;  // by root and directives
  std::set<const Source*> being_edited_;
  SharedMap<Slot> slots_;
};

}  // namespace kbuild::tool::nvcc
