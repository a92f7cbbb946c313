#include "scan/dialect.hpp"

#include <array>

#include "support/built_in_headers.hpp"

namespace kbuild::tool {
namespace {

using Names = std::initializer_list<std::string_view>;

// Their overloads give other types under NVRTC. A test derives the list from the two compilers.
constexpr std::array differing_math{"atan2", "fdim",  "fma",     "fmax",      "fmin",
                                    "fmod",  "hypot", "pow",     "nextafter", "isfinite",
                                    "isinf", "isnan", "signbit", "remainder"};

// NVRTC takes the first two for plain words, and its plain enums are signed.
constexpr std::array differing_words{"__COUNTER__",     "__VA_OPT__",        "__underlying_type",
                                     "underlying_type", "underlying_type_t", "to_underlying"};

// Their types use [[no_unique_address]], which NVRTC ignores before C++20.
constexpr std::array differing_headers{"cuda/mdspan", "cuda/std/expected", "cuda/std/mdspan",
                                       "cuda/std/ranges"};

// Reserved names that are the same, or undefined, under both.
constexpr std::array same_under_both{"__CUDA_ARCH__",
                                     "__CUDA_ARCH_LIST__",
                                     "__CUDA_ARCH_SPECIFIC__",
                                     "__CUDA_ARCH_FAMILY_SPECIFIC__",
                                     "__CUDA_ARCH_FEAT_SM90_ALL",
                                     "__CUDA_ARCH_FEAT_SM100_ALL",
                                     "__CUDACC__",
                                     "__CUDACC_VER_MAJOR__",
                                     "__CUDACC_VER_MINOR__",
                                     "__CUDACC_DEBUG__",
                                     "__CUDACC_RDC__",
                                     "__cplusplus",
                                     "__KBUILD__",
                                     "_WIN32",
                                     "_WIN64",
                                     "_MSC_VER",
                                     "__APPLE__",
                                     "__HIPCC__",
                                     "__HIP__",
                                     "__HIP_PLATFORM_AMD__",
                                     "__HIP_PLATFORM_HCC__",
                                     "__INTELLISENSE__",
                                     "__VA_ARGS__"};

bool is_in_prelude(const std::string& macro) {
  static const FileFacts prelude =
      FileFacts::of(llvm::find_if(built_in_headers(), [](const BuiltInHeader& header) {
                      return header.path.ends_with("kbuild_prelude.h");
                    })->text);
  return prelude.defines.contains(macro);
}

bool mentions(const std::vector<const FileFacts*>& files, Names names) {
  return llvm::any_of(files, [&](const FileFacts* file) {
    return llvm::any_of(names,
                        [&](std::string_view name) { return file->identifiers.contains(name); });
  });
}

/// With CCCL, NVRTC's int64_t is `long long` and nvcc's is `long`. Overloads and templates can
/// tell.
bool may_tell_longs_apart(const std::vector<const FileFacts*>& files) {
  if (mentions(files, {"int_fast16_t", "int_fast32_t", "uint_fast16_t", "uint_fast32_t"}))
    return true;
  return mentions(files, {"int64_t", "uint64_t", "intptr_t", "uintptr_t", "intmax_t", "uintmax_t",
                          "int_least64_t", "uint_least64_t", "int_fast64_t", "uint_fast64_t"}) &&
         (mentions(files, {"long", "is_same", "is_same_v", "same_as"}) ||
          (mentions(files, {"size_t", "ptrdiff_t"}) && mentions(files, {"template"})));
}

/// The macros that conditionals depend on, directly or through the user's own definitions.
NameSet tested_macros(const std::vector<const FileFacts*>& files) {
  NameSet tested;
  std::vector<std::string> pending;
  for (const FileFacts* file : files)
    pending.insert(pending.end(), file->tested.begin(), file->tested.end());
  while (!pending.empty()) {
    const std::string macro = std::move(pending.back());
    pending.pop_back();
    if (!tested.insert(macro).second) continue;
    for (const FileFacts* file : files) {
      const auto body = file->defines.find(macro);
      if (body != file->defines.end())
        pending.insert(pending.end(), body->second.begin(), body->second.end());
    }
  }
  return tested;
}

std::optional<std::string> doubt_in(const FileFacts& facts) {
  if (facts.launches) return "launches a kernel";
  if (facts.quirk) return facts.quirk;
  if (facts.computes_include) return "includes a header by a macro";
  for (const char* word : {"__has_include", "__has_include_next"}) {
    if (facts.identifiers.contains(word)) return "uses __has_include";
  }
  for (const char* word : differing_words) {
    if (facts.identifiers.contains(word)) return cat("uses ", word, ", which differs under NVRTC");
  }
  for (const char* function : differing_math) {
    if (facts.identifiers.contains(function))
      return cat("uses ", function, ", whose overloads differ under NVRTC");
  }
  for (const HeaderUse& header : facts.headers) {
    if (llvm::is_contained(differing_headers, header.name))
      return cat("includes <", header.name, ">, whose layouts differ under NVRTC");
  }
  return std::nullopt;
}

}  // namespace

Expected<std::optional<std::string>> find_doubt(
    const IncludeGraph& graph, const FileFacts& command_line,
    llvm::function_ref<Expected<bool>(const std::string&)> nvcc_defines) {
  std::vector<const FileFacts*> files{&command_line};
  if (const auto doubt = doubt_in(command_line)) return "a -D flag " + *doubt;
  for (const IncludeGraph::File& file : graph.users) {
    if (const auto doubt = doubt_in(*file.facts)) return cat(file_name_of(file.path), ' ', *doubt);
    if (file.facts->changes_ndebug)
      return cat(file_name_of(file.path), " changes NDEBUG, which NVRTC takes only as a flag");
    files.push_back(file.facts);
  }
  if (graph.has_cccl && may_tell_longs_apart(files)) {
    return "it may tell long from long long, and CCCL's int64_t differs under NVRTC";
  }
  for (const std::string& macro : tested_macros(files)) {
    if (macro == "defined" || llvm::is_contained(same_under_both, macro) || is_in_prelude(macro))
      continue;
    // The toolkit's headers define macros too, and some of them only under one compiler.
    const bool reserved = macro.starts_with('_') || macro.starts_with("CUDA") ||
                          macro.starts_with("CUB_") || macro.starts_with("THRUST_") ||
                          macro.starts_with("NV_");
    if (reserved || KBUILD_TRY(nvcc_defines(macro))) return cat("it tests the macro ", macro);
  }
  return std::nullopt;
}

std::string as_directives(const std::vector<std::string>& macros) {
  std::string text;
  for (const std::string& flag : macros) {
    std::string body = flag.substr(2);
    const std::size_t equals = body.find('=');
    if (equals != std::string::npos) body[equals] = ' ';
    if (flag.starts_with("-U")) {
      text += cat("#undef ", body, '\n');
    } else {
      text += cat("#define ", body, equals == std::string::npos ? " 1\n" : "\n");
    }
  }
  return text;
}

}  // namespace kbuild::tool
