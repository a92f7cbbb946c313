#include "backend/ptx/module.hpp"

#include <llvm/Support/Regex.h>
#include <algorithm>
#include <array>

#include "backend/ptx/origin.hpp"
#include "backend/ptx/words.hpp"
#include "source/slice/print.hpp"

namespace kbuild::tool::ptx {
namespace {

using Kind = Symbol::Kind;
using llvm::StringRef;
using Words = std::vector<std::string_view>;

/// `find_first_of`, without a call for each character: PTX runs to megabytes.
template <char... wanted>
std::size_t find_any(std::string_view text, std::size_t at) {
  while (at < text.size() && ((text[at] != wanted) && ...)) ++at;
  return at < text.size() ? at : npos;
}

/// Comments hold the compiler's version and counters, which would make equal units differ.
std::string without_comments(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  for (std::size_t at = 0; at < text.size();) {
    std::size_t end = std::min(find_any<'"', '/'>(text, at), text.size());
    out += text.substr(at, end - at);
    const std::string_view rest = text.substr(end);
    if (rest.starts_with("//")) {
      end = std::min(text.find('\n', end), text.size());
    } else if (rest.starts_with("/*")) {
      end = std::min(text.find("*/", end + 2), text.size()) + 2;
      out += ' ';
    } else if (!rest.empty()) {
      const std::size_t size =
          rest[0] == '"' ? std::min(rest.find_first_of("\"\n", 1), rest.size()) + 1 : 1;
      out += rest.substr(0, size);
      end += size;
    }
    at = end;
  }
  return out;
}

/// The length of the statement that `text` starts with, or npos if it does not end.
std::size_t statement_size(std::string_view text) {
  for (const std::string_view directive :
       {".version", ".target", ".address_size", ".file", ".loc\t", ".loc "}) {
    if (text.starts_with(directive)) return std::min(text.find('\n'), text.size());
  }
  constexpr auto find_mark = find_any<'"', '{', '}', ';', '='>;
  int depth = 0;
  bool has_initializer = false;
  for (std::size_t at = find_mark(text, 0); at != npos; at = find_mark(text, at + 1)) {
    if (text[at] == '"') {
      at = text.find_first_of("\"\n", at + 1);
      if (at == npos) break;
      // A pragma between a function's parameters and its body ends nothing.
      if (depth == 0 && !text.starts_with(".pragma") && text.substr(at).starts_with("\";")) ++at;
    } else if (text[at] == '{') {
      ++depth;
    } else if (text[at] == '=') {
      has_initializer = has_initializer || depth == 0;
    } else if (text[at] == ';' ? depth == 0 : --depth == 0 && !has_initializer) {
      return at + 1;
    }
  }
  return npos;
}

Words words_of(std::string_view text) { return artifacts::split(text, " \t\r\n,()[];"); }

std::uint64_t number(std::string_view word) {
  std::uint64_t value = 0;
  return StringRef(word).getAsInteger(10, value) ? 0 : value;
}

/// Of `.align 16 .b8 name[32]` or `.v2 .f32 name`.
artifacts::Layout layout_of(const Words& words) {
  std::uint64_t size = 1;
  std::uint64_t element = 1;
  std::uint64_t align = 0;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word == ".align" && i + 1 < words.size()) {
      // After `.ptr` it is the alignment of what is pointed to.
      const bool is_pointees =
          std::count(words.begin(), words.begin() + static_cast<std::ptrdiff_t>(i), ".ptr") > 0;
      if (!is_pointees) align = number(words[i + 1]);
      ++i;
    } else if (artifacts::is_digit(word[0])) {
      size *= number(word);
    } else if (word.size() > 2 && word[0] == '.' && number(word.substr(2)) != 0) {
      element *= word[1] == 'v' ? number(word.substr(2)) : number(word.substr(2)) / 8;
    }
  }
  return {size * element, static_cast<std::uint32_t>(align != 0 ? align : element)};
}

void read_kernel(std::string_view heading, Symbol& kernel) {
  const std::size_t open = std::min(heading.find('('), heading.size());
  const std::size_t close = std::min(heading.find(')', open), heading.size());
  kernel.params.clear();
  for (const std::string_view param : artifacts::split(heading.substr(open, close - open), ",")) {
    if (const Words words = words_of(param); !words.empty()) {
      kernel.params.push_back({layout_of(words), param.find('[') != npos});
    }
  }
  kernel.bounds = artifacts::bounds_of_directives(heading.substr(close));
}

std::optional<Kind> kind_of(const Words& words) {
  for (const std::string_view word : words) {
    if (word == ".entry") return Kind::kernel;
    if (word == ".func") return Kind::function;
    if (word == ".global" || word == ".const" || word == ".tex" || word == ".local")
      return Kind::variable;
    if (word == ".shared") return words[0] == ".extern" ? Kind::dynamic_shared : Kind::shared;
    if (word == ".section" || word == ".file" || word == ".pragma") break;
  }
  return std::nullopt;
}

/// The first name outside parentheses, which may hold a result or attributes.
std::string_view declared_name(std::string_view heading) {
  std::string_view found;
  for_each_name(heading, [&](std::size_t at, std::string_view name) {
    const StringRef before = heading.substr(0, at);
    if (found.empty() && before.count('(') == before.count(')')) found = name;
  });
  return found;
}

/// Whether the name at `at` is the target of a `call`.
bool is_called(std::string_view text, std::size_t at) {
  const std::size_t start = text.find_last_of(";{}", at) + 1;
  return llvm::any_of(words_of(text.substr(start, at - start)),
                      [](std::string_view word) { return word == "call" || word == "call.uni"; });
}

}  // namespace

Expected<Module> Module::parse(std::string_view text, IsUsers is_users) {
  Module module;
  const std::string plain = module.line_tables_.take_from(without_comments(text));
  for (StringRef rest = StringRef(plain).ltrim(); !rest.empty(); rest = rest.ltrim()) {
    const std::size_t size = statement_size(rest);
    if (size == npos)
      return failure("cannot read the compiler's PTX: no end to '", rest.take_front(60).str(), "'");
    KBUILD_CHECK(module.add(rest.take_front(size), is_users));
    rest = rest.drop_front(size);
  }
  module.link_uses();
  return module;
}

const Symbol* Module::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? &symbols_[found->second] : nullptr;
}

artifacts::Bounds Module::whole_bounds(std::size_t kernel) const {
  artifacts::Bounds bounds = symbols_[kernel].bounds;
  const std::vector<std::size_t> used = closure({kernel});
  bounds.needs_shared_size = llvm::any_of(
      used, [&](std::size_t index) { return symbols_[index].kind == Kind::dynamic_shared; });
  constexpr std::size_t tensor_map_bytes = 128;
  const auto may_hold_map = [](const Symbol::Param& param) {
    return param.layout.size >= tensor_map_bytes;
  };
  if (llvm::none_of(symbols_[kernel].params, may_hold_map)) return bounds;
  const std::string text = print(used);
  // A copy names its destination first, and a load's is shared memory.
  static const llvm::Regex store(
      R"(cp(\.reduce)?\.async\.bulk\.tensor(\.[^.[:space:]]+)*\.global\.shared)");
  bounds.only_loads_from_maps =
      text.find("cp.async.bulk.tensor") != std::string::npos && !store.match(text);
  return bounds;
}

void Module::append(Statement statement) {
  // A dynamic shared array that goes unused still sets the alignment of the others.
  if (statement.symbol == no_symbol || symbols_[statement.symbol].kind == Kind::dynamic_shared)
    common_statements_.push_back(statements_.size());
  if (statement.symbol != no_symbol)
    symbols_[statement.symbol].statements.push_back(statements_.size());
  statements_.push_back(std::move(statement));
}

llvm::Error Module::add(std::string_view text, IsUsers is_users) {
  const std::string_view heading = text.substr(0, text.find_first_of("{="));
  const Words words = words_of(heading);
  const bool is_alias = text.starts_with(".alias");
  const auto kind = is_alias ? Kind::function : kind_of(words);
  if (!kind) {
    append({std::string(text)});
    return llvm::Error::success();
  }
  const std::string_view name = declared_name(heading);
  if (name.empty())
    return failure("cannot read the compiler's PTX: no name in '", text.substr(0, 60), "'");

  const auto [position, is_new] = by_name_.try_emplace(name, symbols_.size());
  if (is_new) symbols_.push_back({std::string(name), *kind});
  append({std::string(text), position->second});
  Symbol& symbol = symbols_[position->second];
  if (is_new) symbol.is_toolkits = belongs_to_toolkit(symbol, is_users);
  const bool is_code = *kind == Kind::kernel || *kind == Kind::function;
  if (is_alias || words[0] == ".extern" || (is_code && heading.size() == text.size()))
    return llvm::Error::success();

  symbol.is_defined = true;
  symbol.is_local = words[0] != ".visible" && words[0] != ".weak" && words[0] != ".common";
  symbol.is_absent = is_code && StringRef(text).contains(cat(slice::cut_body_mark, ';'));
  if (*kind == Kind::kernel) read_kernel(heading, symbol);
  if (*kind == Kind::variable) {
    symbol.size = layout_of(words).size;
    symbol.is_managed = llvm::is_contained(words, ".managed");
    symbol.initializer = text.substr(heading.size());
  }
  return llvm::Error::success();
}

void Module::link_uses() {
  // Most names in a body are instructions, and their first letter rules them out.
  std::array<bool, 256> is_initial{};
  for (const Symbol& symbol : symbols_)
    is_initial[static_cast<unsigned char>(symbol.name[0])] = true;
  for (const Statement& statement : statements_) {
    if (statement.symbol == no_symbol) continue;
    Symbol& dependent = symbols_[statement.symbol];
    const std::string_view text = statement.text;
    if (StringRef(text).contains(".callprototype") || StringRef(text).contains(".calltargets"))
      dependent.has_function_pointers = true;
    const std::size_t body = text.starts_with(".alias") ? npos : text.find_first_of("{=");
    for_each_name(text, [&](std::size_t at, std::string_view name) {
      if (!is_initial[static_cast<unsigned char>(name[0])]) return;
      const auto used = by_name_.find(name);
      if (used == by_name_.end()) return;
      const bool is_function = symbols_[used->second].kind == Kind::function;
      if (is_function && at > body && !is_called(text, at)) dependent.has_function_pointers = true;
      dependent.uses.push_back(used->second);
    });
    std::sort(dependent.uses.begin(), dependent.uses.end());
    dependent.uses.erase(std::unique(dependent.uses.begin(), dependent.uses.end()),
                         dependent.uses.end());
  }
}

std::vector<std::size_t> Module::closure(std::vector<std::size_t> roots) const {
  std::vector<bool> seen(symbols_.size());
  std::vector<std::size_t> reached;
  while (!roots.empty()) {
    const std::size_t next = roots.back();
    roots.pop_back();
    if (seen[next]) continue;
    seen[next] = true;
    reached.push_back(next);
    roots.insert(roots.end(), symbols_[next].uses.begin(), symbols_[next].uses.end());
  }
  std::sort(reached.begin(), reached.end());
  return reached;
}

std::string Module::print(const std::vector<std::size_t>& symbols) const {
  std::vector<std::size_t> wanted = common_statements_;
  for (const std::size_t symbol : symbols) llvm::append_range(wanted, symbols_[symbol].statements);
  llvm::sort(wanted);
  wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
  std::string text;
  for (const std::size_t statement : wanted) (text += statements_[statement].text) += '\n';
  return line_tables_.added_to(std::move(text));
}

}  // namespace kbuild::tool::ptx
