// LLVM's JSON values, out of sight: LLVM 14's header does not compile as C++20 under clang, so only
// json.cpp includes it, as C++17.
#pragma once

#include <llvm/Support/Error.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

namespace llvm::json {
class Value;
}

namespace kbuild::tool {

class Json {
 public:
  using Object = std::map<std::string, Json>;
  using Array = std::vector<Json>;

  /// Null.
  Json();
  Json(bool value);
  Json(std::int64_t value);
  /// Null where it is not finite.
  Json(double value);
  /// JSON holds only UTF-8, and paths need not be, so other bytes are replaced.
  Json(const std::string& text);
  Json(const Object& members);
  Json(const Array& items);

  Json(std::nullptr_t) = delete;
  Json(const char* text) : Json(std::string(text)) {}
  template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
  Json(T value) : Json(static_cast<std::int64_t>(value)) {}
  template <class T>
  Json(const std::vector<T>& items) : Json(Array(items.begin(), items.end())) {}

  static llvm::Expected<Json> parse(const std::string& text);

  // Each gives nothing for a value of another kind.
  std::optional<Object> members() const;
  std::optional<Array> items() const;
  std::optional<std::string> string() const;
  /// A string as it is, and a number, a bool or null as JSON writes it.
  std::optional<std::string> word() const;

  /// Indented, with sorted keys and a final newline.
  std::string text() const;

 private:
  Json part(const llvm::json::Value& inner) const;

  std::shared_ptr<const llvm::json::Value> value_;
};

}  // namespace kbuild::tool
