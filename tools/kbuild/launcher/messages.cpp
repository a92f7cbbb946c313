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
  if (diagnostic.column != 0)
    text += cat("  ", diagnostic.quoted, '\n', std::string(diagnostic.column + 1, ' '), "^\n");
  for (const std::string& note : diagnostic.notes)
    text += cat(note.starts_with("  ") ? "        " : "", places.unmasked(note), '\n');
  return text + '\n';
}

std::string_view name_in(const Diagnostic& diagnostic) {
  const StringRef name = StringRef(diagnostic.message).split('"').second.split('"').first;
  return name.substr(name.rfind(':') + 1);
}

/// And not in a header.
bool is_in_source(const slice::Entry& entry, const slice::Tokens& tokens) {
  return tokens.marker_at(tokens.at(entry.begin).offset).found_at.empty();
}

/// Tells where in the device's text a message of cudafe++'s belongs.
class Locator {
 public:
  Locator(const slice::Outline& outline, const Diagnostic& diagnostic, std::string view_path)
      : outline_(outline),
        tokens_(outline.tokens),
        diagnostic_(diagnostic),
        path_(std::move(view_path)) {}

  /// Nothing where only the host has that text. Of several in a line, the one that has its name.
  std::optional<slice::EntryId> entry() const {
    const slice::Word name = tokens_.dictionary.find(name_in(diagnostic_));
    std::optional<slice::EntryId> found;
    for (slice::EntryId id = 0; id < outline_.entries.size(); ++id) {
      const slice::Entry& entry = outline_.entries[id];
      if (entry.is_library || entry.begin == entry.end || !spans(entry.begin, entry.end - 1))
        continue;
      if (!found || tokens_.mentions(entry.begin, entry.end, name)) found = id;
    }
    return found;
  }

  bool is_about_itself(const slice::Entry& entry) const {
    return diagnostic_.is_about_unused() &&
           llvm::is_contained(entry.names, tokens_.dictionary.find(name_in(diagnostic_)));
  }

  bool is_in_host_body(const slice::Entry& entry) const {
    return llvm::any_of(entry.bodies, [&](const slice::Body& body) {
      return body.is_host_only && spans(body.open, tokens_.at(body.open).extent);
    });
  }

  bool is_name_spelt_once() const {
    const slice::Word word = tokens_.dictionary.find(name_in(diagnostic_));
    unsigned count = 0;
    for (slice::Index at = 0; at < tokens_.size() && count < 2; ++at)
      count += tokens_[at] == word ? 1 : 0;
    return count == 1;
  }

 private:
  bool spans(slice::Index first, slice::Index last) const {
    const std::uint32_t begin = tokens_.at(first).offset;
    return slice::unescaped(tokens_.marker_at(begin).file) == path_ &&
           tokens_.place_of(begin).line <= diagnostic_.line &&
           diagnostic_.line <= tokens_.place_of(tokens_.at(last).offset).line;
  }

  const slice::Outline& outline_;
  const slice::Tokens& tokens_;
  const Diagnostic& diagnostic_;
  std::string path_;
};

/// As in `std::lock_guard lock(mutex);`.
bool looks_like_guard(StringRef message, const Diagnostic& diagnostic) {
  const StringRef quoted = message.split('\n').second;
  return StringRef(diagnostic.message).contains(": variable ") &&
         (quoted.contains(cat(' ', name_in(diagnostic), '(')) ||
          quoted.contains(cat(' ', name_in(diagnostic), '{')));
}

}  // namespace

std::string without_unused(std::string_view front_end_log) {
  Messages messages = messages_in(front_end_log);
  std::erase_if(messages,
                [](const std::string& one) { return diagnostic_of(one).is_about_unused(); });
  return log_of(messages);
}

CiccLog::CiccLog(std::string_view front_end_log, const std::vector<Diagnostic>& of_slices,
                 const slice::Outline& outline, const llvm::BitVector& compiled,
                 const Places& places, bool is_thorough)
    : places_(places) {
  Messages untold;
  NameSet headings;
  for (const Diagnostic& diagnostic : of_slices) {
    std::string message = in_nvccs_form(diagnostic, places);
    if (headings.emplace(heading_of(message)).second) untold.push_back(std::move(message));
  }
  // cudafe++ has the messages in the order of the source, as cicc would.
  for (const std::string& message : messages_in(front_end_log)) {
    if (headings.contains(heading_of(message))) {
      const auto own = llvm::find_if(
          untold, [&](const std::string& one) { return heading_of(one) == heading_of(message); });
      if (own == untold.end()) continue;
      // Only cudafe++ knows what asked for an instance. But it quotes the host's text, and speaks
      // of unused things as they were before an edit; see front_end.hpp.
      const bool knows_more = StringRef(message).contains("detected during") &&
                              !diagnostic_of(message).is_about_unused();
      messages_.push_back({knows_more ? message : *own});
      untold.erase(own);
      continue;
    }
    const Diagnostic diagnostic = diagnostic_of(message);
    const bool is_suspicion = diagnostic.is_about_unused();
    if (is_suspicion && !is_thorough && looks_like_guard(message, diagnostic)) continue;
    const Locator locator(outline, diagnostic, places.view_path(diagnostic.path));
    const std::optional<slice::EntryId> id = locator.entry();
    if (!id) continue;
    const slice::Entry& entry = outline.entries[*id];
    const bool is_in_slice = *id < compiled.size() && compiled[*id];
    // cicc does not mind what a header declares in vain.
    const bool may_hold =
        locator.is_about_itself(entry)
            ? is_in_source(entry, outline.tokens) && (!is_in_slice || locator.is_name_spelt_once())
            : !is_in_slice || locator.is_in_host_body(entry);
    if (!may_hold) continue;
    messages_.push_back({message, is_suspicion});
    if (is_suspicion) suspects_.push_back(*id);
  }
  for (std::string& message : untold) messages_.push_back({std::move(message)});
  // Only cicc knows what device code may not do. Headers have too many such functions to ask it.
  for (slice::EntryId id = 0; id < outline.entries.size(); ++id) {
    const slice::Entry& entry = outline.entries[id];
    if (entry.is_on_device && !entry.bodies.empty() && !entry.is_kernel &&
        (id >= compiled.size() || !compiled[id]) && is_in_source(entry, outline.tokens))
      suspects_.push_back(id);
  }
}

std::string CiccLog::text(const std::vector<Diagnostic>& of_suspects) const {
  NameSet confirmed;
  for (const Diagnostic& diagnostic : of_suspects)
    confirmed.emplace(heading_of(in_nvccs_form(diagnostic, places_)));
  Messages messages;
  for (const auto& [message, is_suspicion] : messages_) {
    if (!is_suspicion || confirmed.contains(heading_of(message))) messages.push_back(message);
  }
  for (const Diagnostic& diagnostic : of_suspects) {
    std::string message = in_nvccs_form(diagnostic, places_);
    const auto is_same = [&](const std::string& one) {
      return heading_of(one) == heading_of(message);
    };
    if (!diagnostic.is_about_unused() && llvm::none_of(messages, is_same))
      messages.push_back(std::move(message));
  }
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
