#include "commands/diff/built.hpp"

#include <dlfcn.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Parallel.h>

#include <list>
#include <map>

#include "artifacts/canonical.hpp"
#include "artifacts/elf.hpp"
#include "artifacts/fatbin.hpp"
#include "artifacts/names.hpp"
#include "artifacts/zstd.hpp"
#include "call/place.hpp"
#include "commands/collection.hpp"
#include "support/files.hpp"

namespace kbuild::tool {
namespace {

using StoredImage = artifacts::StoredFatbin::Image;

constexpr std::string_view archive_magic = "!<arch>\n";

BuiltKernel named(KernelCode code, artifacts::Arch arch) {
  const std::string symbol(artifacts::without_static_prefix(code.symbol));
  BuiltKernel kernel{symbol, "", arch, std::move(code)};
  // Canonical names have no anonymous namespaces, whose symbols differ from one folder to the next.
  if (const artifacts::TermPtr entity = artifacts::parse_mangled_symbol(symbol)) {
    kernel.name = canonical(*entity->parts[0]);
    kernel.parameters = join(llvm::drop_begin(entity->parts), ", ",
                             [](const auto& one) { return canonical(*one); });
  } else {
    kernel.name = llvm::demangle(symbol);
  }
  return kernel;
}

bool holds_artifacts(const std::string& path) {
  const auto is_ours = [](const std::string& name) {
    return name.ends_with(artifacts::failure_extension) ||
           (name.ends_with(artifacts::artifact_extension) && name.find("__") != std::string::npos);
  };
  if (!llvm::sys::fs::is_directory(path))
    return path.ends_with(artifacts::artifact_extension) || detail::Place::holds_pack(path);
  return llvm::any_of(list_folder(path), [&](const std::string& name) {
    return is_ours(name) || llvm::any_of(list_folder(cat(path, '/', name)), is_ours);
  });
}

bool has_cubin_for(artifacts::Arch ptx, const auto& images) {
  return ptx.is_ptx() && llvm::any_of(images, [&](const auto& one) {
           return one.arch == ptx.as(artifacts::Arch::Code::cubin);
         });
}

Expected<std::vector<BuiltKernel>> kernels_of_artifacts(const std::string& path,
                                                        const std::string& wanted) {
  std::vector<BuiltKernel> found;
  // Kernels that share a unit each come with all of it.
  std::map<std::pair<artifacts::Hash, artifacts::Arch>, std::vector<KernelCode>> units;
  KBUILD_CHECK(for_each_artifact(path, [&](const std::string&, artifacts::Container& artifact) {
    const artifacts::Unit unit = std::exchange(artifact.unit, std::nullopt).value();
    const auto shared = std::make_shared<const artifacts::Container>(std::move(artifact));
    const artifacts::KernelInfo& info = shared->kernel.value();
    for (const artifacts::Entry& entry : info.entries) {
      const auto image = std::ranges::find(unit.images, entry.arch, &artifacts::Image::arch);
      if (image == unit.images.end() || has_cubin_for(entry.arch, info.entries)) continue;
      const auto [known, is_new] = units.try_emplace({shared->unit_hash, entry.arch});
      if (is_new) known->second = kernels_in_image(image->code).value_or(std::vector<KernelCode>());
      const auto code = std::ranges::find(known->second, entry.symbol, &KernelCode::symbol);
      if (code == known->second.end()) continue;
      BuiltKernel& kernel = found.emplace_back(named(*code, entry.arch));
      kernel.artifact = shared;
      if (!code->has_spill_marks && !entry.arch.is_ptx())
        kernel.code.figures.spills = entry.resources.spill_stores + entry.resources.spill_loads;
      if (!wanted.empty() && cat(info.name, ' ', kernel.name).find(wanted) != std::string::npos)
        kernel.cubin = std::make_shared<const std::string>(image->code);
    }
  }));
  return found;
}

Expected<std::string> decompressed(const StoredImage& image) {
  using enum StoredImage::Compression;
  if (image.compression == none) return std::string(image.bytes);
  if (image.compression == zstd) {
    auto plain = artifacts::zstd::decompress(image.bytes, "", artifacts::max_container_bytes);
    if (!plain)
      return failure(plain.problem().kind == artifacts::Problem::Kind::no_library
                         ? plain.problem().message
                         : "an image is damaged");
    return std::move(*plain);
  }
  static void* const library = dlopen("liblz4.so.1", RTLD_LAZY);
  if (library == nullptr)
    return failure("its code is compressed with LZ4, and liblz4.so.1 is not installed");
  // LZ4 shrinks nothing more than 255 times, so a false size cannot claim memory.
  std::string plain(
      std::min({image.plain_size, 255 * image.bytes.size(), std::uint64_t{INT32_MAX}}), '\0');
  const auto decompress = reinterpret_cast<int (*)(const char*, char*, int, int)>(
      dlsym(library, "LZ4_decompress_safe"));
  if (std::cmp_not_equal(
          decompress(image.bytes.data(), plain.data(), static_cast<int>(image.bytes.size()),
                     static_cast<int>(plain.size())),
          image.plain_size))
    return failure("an image is damaged");
  return plain;
}

/// Gathers the images of nvcc's files, and then reads them all at once.
class ImageFinder {
 public:
  llvm::Error add_file(const std::string& path) {
    files_.push_back(KBUILD_TRY(read_buffer(path)));
    const std::size_t before = images_.size();
    if (!add(files_.back()->getBuffer(), path))
      return failure(path, " is cut short or damaged; build it again");
    if (images_.size() == before) files_.pop_back();
    return llvm::Error::success();
  }

  Expected<std::vector<BuiltKernel>> kernels(const std::string& wanted) {
    llvm::parallelForEach(images_, [&](Found& found) { read(found, wanted); });
    std::vector<BuiltKernel> all;
    for (Found& found : images_) {
      if (!found.fault.empty()) return failure("cannot read ", found.path, ": ", found.fault);
      std::ranges::move(found.kernels, std::back_inserter(all));
    }
    return all;
  }

 private:
  struct Found {
    StoredImage image;
    std::string path;
    std::vector<BuiltKernel> kernels;
    std::string fault;
  };

  /// Whether it is whole. A file of another kind is.
  bool add(std::string_view bytes, const std::string& path) {
    if (bytes.starts_with(archive_magic))
      return add_archive(bytes.substr(archive_magic.size()), path);
    if (artifacts::is_fatbin(bytes)) return add_fatbins(bytes, path);
    if (!bytes.starts_with(cat(ELFMAG, char{ELFCLASS64}))) return true;
    const auto elf = artifacts::ElfFile::open(bytes);
    if (!elf) return false;
    if (elf->header().e_machine == EM_CUDA)
      images_.push_back({{arch_of_cubin(bytes), bytes, StoredImage::Compression::none, 0}, path});
    for (std::size_t i = 0; i < elf->section_count(); ++i) {
      const Elf64_Shdr section = elf->section(i);
      if (elf->name_of(section).find("fatbin") != std::string_view::npos &&
          !(elf->holds(section) && add_fatbins(elf->bytes_of(section), path)))
        return false;
    }
    return true;
  }

  /// Each member has a header of 60 bytes, with its size in decimal from byte 48 on.
  bool add_archive(std::string_view members, const std::string& path) {
    constexpr std::size_t header_size = 60;
    while (members.size() >= header_size) {
      std::size_t size = 0;
      if (llvm::StringRef(members).substr(48, 10).trim().getAsInteger(10, size) ||
          size > members.size() - header_size)
        return false;
      const std::string_view member = members.substr(header_size, size);
      if (!member.starts_with(archive_magic) && !add(member, path)) return false;
      members.remove_prefix(std::min(members.size(), header_size + size + size % 2));
    }
    return members.empty();
  }

  /// A linker puts them one after another, with zeros between.
  bool add_fatbins(std::string_view bytes, const std::string& path) {
    while (true) {
      bytes.remove_prefix(std::min(bytes.find_first_not_of('\0'), bytes.size()));
      if (bytes.empty()) return true;
      const auto fatbin = artifacts::StoredFatbin::read(bytes);
      if (!fatbin || fatbin->size == 0) return false;
      for (const StoredImage& image : fatbin->images) {
        if (!has_cubin_for(image.arch, fatbin->images)) images_.push_back({image, path});
      }
      bytes.remove_prefix(fatbin->size);
    }
  }

  static void read(Found& found, const std::string& wanted) {
    auto plain = decompressed(found.image);
    if (!plain) return void(found.fault = toString(plain.takeError()));
    const auto image = std::make_shared<const std::string>(std::move(*plain));
    auto codes = kernels_in_image(*image);
    if (!codes) return void(found.fault = "a cubin is not whole");
    for (KernelCode& code : *codes) {
      BuiltKernel& kernel = found.kernels.emplace_back(named(std::move(code), found.image.arch));
      const bool is_wanted = !wanted.empty() && kernel.name.find(wanted) != std::string::npos;
      if (is_wanted) kernel.cubin = image;
      if (!is_wanted) kernel.code.ptx = {};
    }
  }

  std::list<std::unique_ptr<llvm::MemoryBuffer>> files_;
  std::vector<Found> images_;
};

}  // namespace

Expected<std::vector<BuiltKernel>> kernels_built_in(const std::string& path,
                                                    const std::string& wanted) {
  namespace fs = llvm::sys::fs;
  if (holds_artifacts(path)) return kernels_of_artifacts(path, wanted);
  std::vector<std::string> files;
  std::error_code error;
  if (!fs::is_directory(path)) files.push_back(path);
  for (fs::recursive_directory_iterator it(path, error, false), end; !error && it != end;
       it.increment(error)) {
    if (fs::is_regular_file(it->path())) files.push_back(it->path());
  }
  if (error && fs::is_directory(path))
    return failure("cannot read all of ", path, ": ", error.message());
  llvm::sort(files);
  ImageFinder finder;
  for (const std::string& file : files) KBUILD_CHECK(finder.add_file(file));
  std::vector<BuiltKernel> found = KBUILD_TRY(finder.kernels(wanted));
  if (found.empty())
    return failure("there is no kernel in ", path, "; name what 'kbuild build' or nvcc has made");
  return found;
}

}  // namespace kbuild::tool
