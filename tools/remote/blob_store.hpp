#pragma once

#include <istream>

#include "batcher.hpp"
#include "blob.hpp"
#include "connection.hpp"

namespace kbuild::tool::remote {

/// The server's content-addressed storage. Small blobs of many threads travel in one call, a batch.
/// What a batch does not deliver travels alone as a stream, so a fault touches only its own step.
class BlobStore {
 public:
  BlobStore(Connection& connection, const api::CacheCapabilities& server);

  void upload(const Blobs& blobs);
  /// Asks first whether the server has it, and then remembers that it does.
  void upload_once(const Work::ToolkitFile& file);
  /// For when the server may have lost such a file.
  void forget_uploads();
  /// Leaves only the blobs that the server lacks.
  void keep_missing(Blobs& blobs);

  /// The files' contents, each verified against its digest.
  std::vector<std::string> download(const std::vector<api::OutputFile>& files);

 private:
  using Uploads = std::map<Digest, std::string_view>;

  /// Takes from `shares` what it has stored.
  void upload_together(const std::vector<Uploads*>& shares);
  /// Leaves empty what it could not read.
  void download_together(const std::vector<Blobs*>& shares);
  void send_batch(std::uint64_t size, const char* deed,
                  const std::function<grpc::Status(grpc::ClientContext*)>& call);
  void check_size(const Digest& digest) const;
  void write_stream(const Digest& digest, std::istream& bytes);
  std::string read_stream(const Digest& digest);
  std::string resource_name(const std::string& kind, const Digest& digest) const;

  Connection& connection_;
  std::unique_ptr<api::ContentAddressableStorage::Stub> storage_;
  std::atomic<std::uint64_t> batch_limit_;
  std::uint64_t blob_limit_;  // zero for none
  Batcher<Uploads> uploads_;
  Batcher<Blobs> downloads_;
  std::mutex toolkit_mutex_;
  std::set<Digest> uploaded_;
};

}  // namespace kbuild::tool::remote
