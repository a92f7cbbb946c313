#include "launcher/messages.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/StringExtras.h>

#include <map>

namespace kbuild::tool::launcher {
namespace {

using llvm::StringRef;
/// Each with all of its lines.
using Messages = std::vector<std::string>;

constexpr std::string_view remark =
    "Remark: The warnings can be suppressed with \"-diag-suppress <warning-number>\"\n\n";

Messages messages_in(StringRef log) {
  Messages messages;
  while (!log.empty()) {
    const StringRef message = log.take_front(std::min(log.find("\n\n"), log.size()) + 2);
    if (message != StringRef(remark)) messages.push_back(message.str());
    log = log.drop_front(message.size());
  }
  return messages;
}

StringRef heading_of(StringRef message) { return message.split('\n').first; }

std::string log_of(const Messages& messages) {
  std::string log;
  bool has_remark = false;
  for (const std::string& message : messages) {
    log += message;
    if (heading_of(message).contains("): warning #") && !std::exchange(has_remark, true))
      log += remark;
  }
  return log;
}

Diagnostic diagnostic_of(StringRef message) {
  const std::vector<Diagnostic> parsed = parse_diagnostics(heading_of(message));
  return parsed.empty() ? Diagnostic{} : parsed[0];
}

std::string in_nvccs_form(const Diagnostic& diagnostic, const Places& places) {
  if (diagnostic.path.empty()) return diagnostic.message + '\n';
  std::string text = cat(places.own_path(diagnostic.path), '(', diagnostic.line,
                         "): ", places.unmasked(diagnostic.message), '\n');
  if (!diagnostic.quoted.empty())
    text += cat("  ", diagnostic.quoted, '\n', std::string(diagnostic.column + 1, ' '), "^\n");
  for (const std::string& note : diagnostic.notes)
    text += cat(note.starts_with("  ") ? "        " : "", places.unmasked(note), '\n');
  return text + '\n';
}

/// Decides which of cudafe++'s messages cicc would have given too, of those that no slice has.
class Judge {
 public:
  Judge(const slice::Outline& outline, const llvm::BitVector& compiled)
      : outline_(outline), tokens_(outline.tokens), compiled_(compiled) {}

  bool holds_on_device(const Diagnostic& diagnostic, const std::string& path) const {
    for (slice::EntryId id = 0; id < outline_.entries.size(); ++id) {
      const slice::Entry& entry = outline_.entries[id];
      if (entry.begin == entry.end || !spans(entry.begin, entry.end - 1, path, diagnostic.line))
        continue;
      if (id >= compiled_.size() || !compiled_[id]) return true;
      const bool is_about_use = diagnostic.is_about_unused();
      if (is_about_use && name_in(diagnostic) == tokens_.spelling(entry.name_at))
        return is_spelt_once(name_in(diagnostic));
      for (const slice::Body& body : entry.bodies) {
        if (spans(body.open, tokens_.at(body.open).extent, path, diagnostic.line))
          return body.is_host_only;
      }
      return is_about_use && is_spelt_once(name_in(diagnostic));
    }
    return false;
  }

 private:
  static std::string_view name_in(const Diagnostic& diagnostic) {
    const StringRef name = StringRef(diagnostic.message).split('"').second.split('"').first;
    return name.substr(name.rfind(':') + 1);
  }

  bool spans(slice::Index first, slice::Index last, const std::string& path, unsigned line) const {
    const std::uint32_t begin = tokens_.at(first).offset;
    return slice::unescaped(tokens_.marker_at(begin).file) == path &&
           tokens_.place_of(begin).line <= line &&
           line <= tokens_.place_of(tokens_.at(last).offset).line;
  }

  bool is_spelt_once(std::string_view name) const {
    const slice::Word word = tokens_.dictionary.find(name);
    unsigned count = 0;
    for (slice::Index at = 0; at < tokens_.size() && count < 2; ++at)
      count += tokens_[at] == word ? 1 : 0;
    return count == 1;
  }

  const slice::Outline& outline_;
  const slice::Tokens& tokens_;
  const llvm::BitVector& compiled_;
};

}  // namespace

std::string without_unused(std::string_view front_end_log) {
  Messages messages = messages_in(front_end_log);
  std::erase_if(messages,
                [](const std::string& one) { return diagnostic_of(one).is_about_unused(); });
  return log_of(messages);
}

std::string cicc_log(std::string_view front_end_log, const std::vector<Diagnostic>& of_slices,
                     const slice::Outline& outline, const llvm::BitVector& compiled,
                     const Places& places) {
  Messages from_slices;
  NameSet headings;
  for (const Diagnostic& diagnostic : of_slices) {
    std::string message = in_nvccs_form(diagnostic, places);
    if (headings.emplace(heading_of(message)).second) from_slices.push_back(std::move(message));
  }
  const Judge judge(outline, compiled);
  Messages messages;
  NameSet told;
  for (std::string& message : messages_in(front_end_log)) {
    const Diagnostic diagnostic = diagnostic_of(message);
    if (headings.contains(heading_of(message)) ||
        judge.holds_on_device(diagnostic, places.view_path(diagnostic.path))) {
      told.emplace(heading_of(message));
      messages.push_back(std::move(message));
    }
  }
  llvm::copy_if(from_slices, std::back_inserter(messages),
                [&](const std::string& message) { return !told.contains(heading_of(message)); });
  return log_of(messages);
}

std::string ptxas_log(const std::vector<std::string>& logs) {
  if (logs.size() == 1) return logs[0];
  // With -v, each begins `ptxas info    : 8 bytes gmem, 16 bytes cmem[3]`.
  llvm::MapVector<StringRef, std::uint64_t> totals;
  std::string lead, start, rest;
  NameSet said;
  for (const std::string& log : logs) {
    bool is_at_start = true;
    for (const StringRef line : artifacts::split(log, "\n")) {
      is_at_start =
          is_at_start && !line.contains("Compiling entry") && !line.contains("Function properties");
      if (is_at_start && line.contains(" bytes gmem")) {
        lead = line.split(": ").first.str();
        for (const StringRef figure : llvm::split(line.split(": ").second, ", ")) {
          std::uint64_t bytes = 0;
          llvm::to_integer(figure.split(' ').first, bytes);
          totals[figure.split(' ').second] += bytes;
        }
      } else if (!is_at_start || said.emplace(line).second) {
        (is_at_start ? start : rest) += line.str() + '\n';
      }
    }
  }
  const auto figure = [](const auto& total) { return cat(total.second, ' ', total.first.str()); };
  return cat(start, totals.empty() ? "" : cat(lead, ": ", join(totals, ", ", figure), '\n'), rest);
}

}  // namespace kbuild::tool::launcher
