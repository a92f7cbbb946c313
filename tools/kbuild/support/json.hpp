#pragma once

#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/JSON.h>

#include <string>

namespace kbuild::tool {

/// JSON holds only UTF-8, and paths need not be.
inline llvm::json::Value json_text(const std::string& text) {
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

inline std::string json_document(const llvm::json::Value& value) {
  return llvm::formatv("{0:2}\n", value).str();
}

}  // namespace kbuild::tool
