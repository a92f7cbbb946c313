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

llvm::Expected<Json> Json::parse(const std::string& text) {
  llvm::Expected<json::Value> value = json::parse(text);
  if (!value) return value.takeError();
  Json parsed;
  parsed.value_ = std::make_shared<json::Value>(std::move(*value));
  return parsed;
}

Json Json::part(const json::Value& inner) const {
  Json part;
  part.value_ = {value_, &inner};
  return part;
}

std::optional<Json::Object> Json::members() const {
  const json::Object* object = value_->getAsObject();
  if (object == nullptr) return std::nullopt;
  Object members;
  for (const auto& member : *object) members[member.first.str()] = part(member.second);
  return members;
}

std::optional<Json::Array> Json::items() const {
  const json::Array* array = value_->getAsArray();
  if (array == nullptr) return std::nullopt;
  Array items;
  for (const json::Value& item : *array) items.push_back(part(item));
  return items;
}

std::optional<std::string> Json::string() const {
  const auto text = value_->getAsString();
  return text ? std::optional(text->str()) : std::nullopt;
}

std::optional<std::string> Json::word() const {
  if (value_->kind() == json::Value::Object || value_->kind() == json::Value::Array)
    return std::nullopt;
  return value_->kind() == json::Value::String ? string() : llvm::formatv("{0}", *value_).str();
}

std::string Json::text() const { return llvm::formatv("{0:2}\n", *value_).str(); }

}  // namespace kbuild::tool
