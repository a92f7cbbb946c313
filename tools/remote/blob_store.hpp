#pragma once

#include <istream>

#include "batcher.hpp"
#include "blob.hpp"
#include "connection.hpp"

namespace kbuild::tool::remote {

/// The server's content-addressed storage. Small blobs of many threads travel in one call.
class BlobStore {
 public:
  /// `server_limit` is for one such call, and zero where the server names none.
  BlobStore(Connection& connection, std::uint64_t server_limit);

  void upload(const Blobs& blobs);
  /// Asks first whether the server has it, and then remembers that it does.
  void upload_once(const Work::ToolkitFile& file);
  /// For when the server may have lost such a file.
  void forget_uploads();

  /// The files' contents, each verified against its digest.
  std::vector<std::string> download(const std::vector<api::ActionResult::File>& files);

 private:
  using Uploads = std::vector<const Blobs::value_type*>;

  void upload_together(const std::vector<Uploads*>& groups);
  void download_together(const std::vector<Blobs*>& groups);
  void write_stream(const Digest& digest, std::istream& bytes);
  std::string read_stream(const Digest& digest);
  std::string resource_name(const std::string& kind, const Digest& digest) const;

  Connection& connection_;
  std::unique_ptr<api::ContentAddressableStorage::Stub> storage_;
  std::uint64_t batch_limit_;
  Batcher<Uploads> uploads_;
  Batcher<Blobs> downloads_;
  std::mutex toolkit_mutex_;
  std::set<Digest> uploaded_;
};

}  // namespace kbuild::tool::remote
