#include "backend/ptx/normalize.hpp"

#include <llvm/ADT/StringExtras.h>

#include <map>
#include <set>

#include "backend/ptx/words.hpp"

namespace kbuild::tool::ptx {
namespace {

using artifacts::is_digit;
using llvm::StringRef;

/// Replaces each `<length><marker><8 digits>_<n>_<file name of n letters>_<tail>`.
void cut_file_id(std::string& name, std::string_view marker, std::string_view replacement) {
  for (std::size_t at = name.find(marker); at != npos; at = name.find(marker, at + 1)) {
    const StringRef digits = StringRef(name).substr(at + marker.size() + 9).take_while(is_digit);
    std::size_t file_size = 0;
    if (digits.getAsInteger(10, file_size)) continue;
    const std::size_t least = marker.size() + 9 + digits.size() + 1 + file_size + 1;
    // The name before may end in a digit, so the length is the shortest one that is long enough.
    for (std::size_t width = 2; width <= 3 && width <= at; ++width) {
      std::size_t length = 0;
      if (StringRef(name).substr(at - width, width).getAsInteger(10, length) || length < least)
        continue;
      name.replace(at - width, width + length, replacement);
      break;
    }
  }
}

bool is_numbered(std::string_view name, std::string_view stem) {
  return name.size() > stem.size() && name.starts_with(stem) && is_digit(name[stem.size()]);
}

/// Gives a unit's labels, literals and copies names that do not depend on the rest of the module.
class Renumberer {
 public:
  explicit Renumberer(const Module& module) : module_(module) {}

  std::string operator()(std::string_view name) {
    if (name[0] != '$' && name[0] != '_' && name[0] != 'p') return {};
    const std::string_view original = name.substr(0, name.find(copy_mark));
    const Symbol* symbol = name.starts_with("$L__") ? nullptr : module_.find(name);
    if (symbol != nullptr && is_fixed(*symbol)) return {};
    // These carry the function's number, and are local to it.
    for (const std::string_view stem : {"$L__BB", "__local_depot"}) {
      if (symbol == nullptr && is_numbered(name, stem))
        return cat(stem, '0', StringRef(name.substr(stem.size())).drop_while(is_digit).str());
    }
    for (const std::string_view stem : {"$str$", "$str", "__unnamed_", "prototype_"}) {
      const bool is_made_up = symbol == nullptr || symbol->is_toolkits;
      if (is_made_up && original.starts_with(stem) &&
          llvm::all_of(original.substr(stem.size()), is_digit))
        return numbered(name, stem == "$str" ? "$str$" : stem);
    }
    if (symbol == nullptr) return {};
    const auto [position, is_new] = names_.try_emplace(name, original);
    if (const std::size_t earlier = is_new ? copies_[original]++ : 0)
      position->second += cat(copy_mark, earlier);
    return position->second;
  }

 private:
  /// The loader asks for these by name.
  static bool is_fixed(const Symbol& symbol) {
    return symbol.kind == Symbol::Kind::kernel || symbol.is_state() || !symbol.is_defined;
  }

  std::string numbered(std::string_view name, std::string_view stem) {
    std::string& given = names_[name];
    while (given.empty()) {
      given = cat(stem, next_++);
      if (const Symbol* taken = module_.find(given); taken != nullptr && !taken->is_toolkits)
        given.clear();
    }
    return given;
  }

  const Module& module_;
  std::map<std::string_view, std::string> names_;
  std::map<std::string_view, std::size_t> copies_;
  std::size_t next_ = 0;
};

}  // namespace

std::string without_file_ids(std::string_view text) {
  return rename_all(text, [](std::string_view name) {
    if (name.size() < 24) return std::string();
    std::string plain(artifacts::without_static_prefix(name));
    if (plain.find("_Z") == npos) return plain;
    cut_file_id(plain, "_INTERNAL_", "9_INTERNAL");
    cut_file_id(plain, "_GLOBAL__N__", "12_GLOBAL__N_1");
    return plain;
  });
}

std::string with_unique_locals(std::string_view text, const Module& module, std::string_view id) {
  std::set<std::string_view> locals;
  for (const Symbol& symbol : module.symbols()) {
    const bool is_named_by_host =
        symbol.kind == Symbol::Kind::kernel || symbol.kind == Symbol::Kind::variable;
    if (symbol.is_local && is_named_by_host && !symbol.name.starts_with('$'))
      locals.insert(symbol.name);
  }
  return rename_all(text, [&](std::string_view name) {
    return locals.contains(name) ? cat("__nv_static_", id.size(), '_', id, '_', name)
                                 : std::string();
  });
}

std::string renumbered(std::string_view text, const Module& module) {
  return rename_all(text, Renumberer(module));
}

std::string with_paths(std::string_view text,
                       llvm::function_ref<std::string(std::string_view)> real) {
  std::string out;
  for (StringRef rest = text; !rest.empty(); rest = rest.split('\n').second) {
    const StringRef line = rest.split('\n').first;
    const std::size_t open = line.find('"');
    const std::size_t close = line.rfind('"');
    if (!std::string_view(line.ltrim()).starts_with(".file") || open == close) {
      out += line;
    } else {
      // ptxas takes only ASCII, and no quote even after a backslash.
      out += line.take_front(open + 1);
      for (const char c : real(line.slice(open + 1, close))) {
        const auto byte = static_cast<unsigned char>(c);
        const bool is_plain = llvm::isPrint(c) && c != '"' && c != '\\';
        out += is_plain ? cat(c) : cat('\\', byte >> 6, byte >> 3 & 7, byte & 7);
      }
      out += '"';
    }
    out += '\n';
  }
  return out;
}

}  // namespace kbuild::tool::ptx
