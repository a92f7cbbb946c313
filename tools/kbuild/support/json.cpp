#include "support/json.hpp"

#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/JSON.h>

#include <cmath>

namespace kbuild::tool {

namespace json = llvm::json;

Json::Json() : value_(std::make_shared<json::Value>(nullptr)) {}
Json::Json(bool value) : value_(std::make_shared<json::Value>(value)) {}
Json::Json(std::int64_t value) : value_(std::make_shared<json::Value>(value)) {}
Json::Json(double value)
    : value_(std::isfinite(value) ? std::make_shared<json::Value>(value) : Json().value_) {}
Json::Json(const std::string& text)
    : value_(std::make_shared<json::Value>(json::isUTF8(text) ? text : json::fixUTF8(text))) {}

Json::Json(const Object& members) {
  json::Object object;
  for (const auto& [key, member] : members) object[key] = *member.value_;
  value_ = std::make_shared<json::Value>(std::move(object));
}

Json::Json(const Array& items) {
  json::Array array;
  for (const Json& item : items) array.push_back(*item.value_);
  value_ = std::make_shared<json::Value>(std::move(array));
}

std::string Json::text() const { return llvm::formatv("{0:2}\n", *value_).str(); }

}  // namespace kbuild::tool
