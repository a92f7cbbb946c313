#pragma once

// Reads what annotations and probes leave in the compiler's output; see kernel.cuh.

#include <optional>
#include <string>
#include <vector>

#include "artifacts/canonical.hpp"
#include "artifacts/metadata.hpp"
#include "backend/diagnostics.hpp"
#include "backend/ptx/module.hpp"

namespace kbuild::tool {

struct ParamType {
  artifacts::TermPtr type;
  artifacts::Layout pointee;  ///< zero where there is none, or it is unknown
};

struct Record {
  std::vector<ParamType> params;
  artifacts::TermPtr kernel;  ///< an entity; null where the record does not say
};

struct Annotation {
  Record record;
  std::string path;
  unsigned line = 0;
  std::string name;  ///< empty for KBUILD_KERNEL
  std::string contract;
  std::vector<std::string> scope;  ///< the namespaces around it; an unnamed one is empty
  std::vector<artifacts::Constant> constants;
  std::optional<artifacts::Variant> variant;
};

std::vector<Annotation> read_annotations(const ptx::Module& module);

/// A KBUILD_FAMILY. Its annotation has no record.
struct FamilyRecord {
  Annotation annotation;
  std::string kernel;
  std::string axes;
};

/// In the order of their lines.
std::vector<FamilyRecord> read_families(const ptx::Module& module);

/// An error at an annotation's line. The message may have several lines.
Diagnostic error_at(const Annotation& annotation, std::string_view message);

/// `text` inside the namespaces of an annotation's scope.
std::string in_scope(const std::vector<std::string>& scope, std::string text);

/// A probe's number and record.
std::optional<std::pair<std::size_t, Record>> read_probe(const std::string& symbol);

}  // namespace kbuild::tool
