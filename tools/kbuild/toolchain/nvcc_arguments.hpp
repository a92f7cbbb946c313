#pragma once

// Reads nvcc's command line as nvcc does. What kbuild makes of each flag is decided in flags.cpp.

#include <functional>
#include <string>
#include <vector>

#include "support/error.hpp"

namespace kbuild::tool {

/// A flag with its value, or a word that is no flag of nvcc's.
struct NvccArgument {
  /// The long name without its dashes, as in "define-macro". It is empty for any other word.
  std::string_view name;
  std::string spelling;  ///< as given, without the value
  std::string value;     ///< empty for a switch

  /// Whether it is one of the flags with these long names.
  bool is(std::initializer_list<std::string_view> names) const;
  /// As one word.
  std::string word() const { return value.empty() ? spelling : cat(spelling, '=', value); }
};

/// Gives the words that stand for a `--options-file`, from its path.
using OptionsReader = std::function<Expected<std::vector<std::string>>(const std::string&)>;

/// Options files are read in their places. A missing value, or a wrong kind of one, is an error.
Expected<std::vector<NvccArgument>> parse_nvcc_arguments(const std::vector<std::string>& words,
                                                         const OptionsReader& read_options);

/// Whether nvcc knows this word as a flag.
bool is_nvcc_flag(std::string_view word);

// nvcc's quoting is not a shell's. Only double quotes group, and where they are removed depends on
// where the text stands. These all define A as the string "hi":
//
//   as an argument, after the shell    -DA="hi"  or  -DA=\"hi\"
//   in NVCC_APPEND_FLAGS               -DA="hi"
//   in an options file                 -DA=\\"hi\\"

/// The words of NVCC_PREPEND_FLAGS or NVCC_APPEND_FLAGS, which keep their quotes.
Expected<std::vector<std::string>> words_of_variable(std::string_view name, std::string_view text);
/// The words of an options file, which lose their quotes and one level of backslashes.
std::vector<std::string> words_of_options_file(std::string_view text);

// nvcc splits a value at its commas. Where that could not be meant, these keep it whole.

std::vector<std::string> listed_paths(const std::string& value);
std::vector<std::string> listed_macros(const std::string& value);
/// For names that never hold a comma, a quote or a bracket.
std::vector<std::string> listed_names(std::string_view value);

}  // namespace kbuild::tool
