#include "blob_store.hpp"

#include <cstdio>
#include <fstream>
#include <random>
#include <sstream>

#include "streams.grpc.pb.h"

namespace kbuild::tool::remote {
namespace {

namespace streams = google::bytestream;

// gRPC's usual limit on a message is 4 MiB. Buildbarn names none, and is often set to 2 MiB.
constexpr std::uint64_t largest_batch = 3 << 20;
constexpr std::uint64_t assumed_batch_limit = 1 << 20;
constexpr std::uint64_t piece_size = 256 << 10;
constexpr std::uint64_t most_bytes_given_time = 64 << 20;
constexpr std::chrono::milliseconds batch_patience(1);
constexpr const char* to_store = "store a file";
constexpr const char* to_read = "read a file";

/// With its digest and its framing.
std::uint64_t weight_of(const Digest& digest) { return digest.size + 128; }

std::string random_uuid() {
  std::random_device random;
  std::array<char, 37> text{};
  std::snprintf(text.data(), text.size(), "%08x-%04x-4%03x-8%03x-%04x%08x", random(),
                random() & 0xffff, random() & 0xfff, random() & 0xfff, random() & 0xffff, random());
  return text.data();
}

}  // namespace

BlobStore::BlobStore(Connection& connection, const api::CacheCapabilities& server)
    : connection_(connection),
      storage_(api::ContentAddressableStorage::NewStub(connection.channel)),
      batch_limit_(server.max_batch_total_size_bytes() > 0
                       ? std::min<std::uint64_t>(server.max_batch_total_size_bytes(), largest_batch)
                       : assumed_batch_limit),
      blob_limit_(static_cast<std::uint64_t>(server.max_cas_blob_size_bytes())) {}

void BlobStore::check_size(const Digest& digest) const {
  if (blob_limit_ == 0 || digest.size <= blob_limit_) return;
  throw Fault(Fault::Kind::bad_data, cat("takes no file over ", artifacts::byte_size(blob_limit_),
                                         ", and one has ", artifacts::byte_size(digest.size)));
}

void BlobStore::send_batch(std::uint64_t size, const char* deed,
                           const std::function<grpc::Status(grpc::ClientContext*)>& call) try {
  connection_.retrying([&] { connection_.check(call(Call(connection_, size).context()), deed); });
} catch (const Fault& fault) {
  if (fault.kind != Fault::Kind::failed) throw;
  const bool may_be_too_large =
      fault.code == grpc::RESOURCE_EXHAUSTED || fault.code == grpc::INVALID_ARGUMENT;
  if (may_be_too_large) batch_limit_ = std::min(batch_limit_.load(), size / 2);
}

void BlobStore::upload(const Blobs& blobs) {
  const std::uint64_t limit = batch_limit_;
  Uploads small, left;
  std::uint64_t weight = 0;
  for (const auto& [digest, bytes] : blobs) {
    check_size(digest);
    const bool fits = weight + weight_of(digest) <= limit;
    weight += fits ? weight_of(digest) : 0;
    (fits ? small : left).emplace(digest, bytes);
  }
  if (!small.empty()) {
    uploads_.submit(small, weight, limit, batch_patience,
                    [this](const auto& shares) { upload_together(shares); });
  }
  left.merge(small);
  for (const auto& [digest, bytes] : left) {
    std::istringstream stream{std::string(bytes)};
    write_stream(digest, stream);
  }
}

void BlobStore::upload_together(const std::vector<Uploads*>& shares) {
  auto request = connection_.request<api::BatchUpdateBlobsRequest>();
  Uploads distinct;
  for (const Uploads* share : shares) distinct.insert(share->begin(), share->end());
  for (const auto& [digest, bytes] : distinct) {
    api::BatchUpdateBlobsRequest::Request& added = *request.add_requests();
    *added.mutable_digest() = to_api(digest);
    added.set_data(bytes.data(), bytes.size());
  }
  api::BatchUpdateBlobsResponse answer;
  send_batch(request.ByteSizeLong(), to_store, [&](grpc::ClientContext* context) {
    return storage_->BatchUpdateBlobs(context, request, &answer);
  });
  connection_.bytes_sent += request.ByteSizeLong();
  for (const auto& blob : answer.responses()) {
    if (blob.status().code() != grpc::OK) continue;
    for (Uploads* share : shares) share->erase(from_api(blob.digest()));
  }
}

void BlobStore::keep_missing(Blobs& blobs) {
  auto request = connection_.request<api::FindMissingBlobsRequest>();
  for (const auto& [digest, bytes] : blobs) *request.add_blob_digests() = to_api(digest);
  api::FindMissingBlobsResponse answer;
  connection_.retrying([&] {
    connection_.check(storage_->FindMissingBlobs(Call(connection_).context(), request, &answer),
                      "look for a file");
  });
  Blobs missing;
  for (const api::Digest& digest : answer.missing_blob_digests())
    missing.insert(blobs.extract(from_api(digest)));
  blobs = std::move(missing);
}

void BlobStore::upload_once(const Work::ToolkitFile& file) {
  const std::lock_guard lock(toolkit_mutex_);
  if (uploaded_.contains(file.digest)) return;
  Blobs missing;
  missing.emplace(file.digest, "");
  keep_missing(missing);
  if (!missing.empty()) {
    check_size(file.digest);
    std::ifstream bytes(file.path, std::ios::binary);
    write_stream(file.digest, bytes);
  }
  uploaded_.insert(file.digest);
}

void BlobStore::forget_uploads() {
  const std::lock_guard lock(toolkit_mutex_);
  uploaded_.clear();
}

std::vector<std::string> BlobStore::download(const std::vector<api::OutputFile>& files) {
  const std::uint64_t limit = batch_limit_;
  Blobs small;
  std::uint64_t weight = 0;
  for (const api::OutputFile& file : files) {
    const Digest digest = from_api(file.digest());
    const bool fits = digest.size < limit && weight + weight_of(digest) <= limit;
    if (!fits || digest.size == 0 || !file.contents().empty()) continue;
    weight += weight_of(digest);
    small.emplace(digest, "");
  }
  if (!small.empty()) {
    downloads_.submit(small, weight, limit, batch_patience,
                      [this](const auto& shares) { download_together(shares); });
  }
  std::vector<std::string> contents;
  for (const api::OutputFile& file : files) {
    const Digest digest = from_api(file.digest());
    std::string& bytes =
        contents.emplace_back(small.contains(digest) ? small[digest] : file.contents());
    if (bytes.empty() && digest.size != 0) bytes = read_stream(digest);
    connection_.bytes_received += bytes.size();
    if (digest_of(bytes) != digest)
      throw Fault(Fault::Kind::bad_data, "sent a damaged file; check its disks");
  }
  return contents;
}

void BlobStore::download_together(const std::vector<Blobs*>& shares) {
  auto request = connection_.request<api::BatchReadBlobsRequest>();
  Blobs distinct;
  for (const Blobs* share : shares) distinct.insert(share->begin(), share->end());
  std::uint64_t size = 0;
  for (const auto& [digest, bytes] : distinct) {
    *request.add_digests() = to_api(digest);
    size += weight_of(digest);
  }
  api::BatchReadBlobsResponse answer;
  send_batch(size, to_read, [&](grpc::ClientContext* context) {
    return storage_->BatchReadBlobs(context, request, &answer);
  });
  for (const auto& blob : answer.responses()) {
    if (blob.status().code() != grpc::OK) continue;
    for (Blobs* share : shares) {
      if (const auto wanted = share->find(from_api(blob.digest())); wanted != share->end())
        wanted->second = blob.data();
    }
  }
}

std::string BlobStore::resource_name(const std::string& kind, const Digest& digest) const {
  const std::string& instance = connection_.server.instance;
  return cat(instance, instance.empty() ? "" : "/", kind, '/', digest.hash, '/', digest.size);
}

void BlobStore::write_stream(const Digest& digest, std::istream& bytes) {
  connection_.retrying([&] {
    bytes.seekg(0);
    Call call(connection_, digest.size);
    streams::WriteResponse response;
    const auto stub = streams::ByteStream::NewStub(connection_.channel);
    const auto writer = stub->Write(call.context(), &response);
    streams::WriteRequest piece;
    piece.set_resource_name(resource_name(cat("uploads/", random_uuid(), "/blobs"), digest));
    // The server ends the call early if someone else has just sent the same.
    for (std::uint64_t done = 0; !piece.finish_write(); done += piece.data().size()) {
      std::string& data = *piece.mutable_data();
      data.resize(std::min(piece_size, digest.size - done));
      bytes.read(data.data(), std::ssize(data));
      piece.set_write_offset(static_cast<std::int64_t>(done));
      piece.set_finish_write(done + data.size() == digest.size);
      if (!writer->Write(piece)) break;
      connection_.bytes_sent += data.size();
    }
    writer->WritesDone();
    connection_.check(writer->Finish(), to_store);
  });
}

std::string BlobStore::read_stream(const Digest& digest) {
  streams::ReadRequest request;
  request.set_resource_name(resource_name("blobs", digest));
  const auto stub = streams::ByteStream::NewStub(connection_.channel);
  std::string bytes;
  connection_.retrying([&] {
    // A damaged result may name any size, which must not buy it any time.
    Call call(connection_, std::min(digest.size, most_bytes_given_time));
    const auto reader = stub->Read(call.context(), request);
    bytes.clear();
    for (streams::ReadResponse piece; reader->Read(&piece);) bytes += piece.data();
    const grpc::Status status = reader->Finish();
    if (status.error_code() == grpc::NOT_FOUND)
      throw Fault(Fault::Kind::bad_data, "has lost a file that one of its results names");
    connection_.check(status, to_read);
  });
  return bytes;
}

}  // namespace kbuild::tool::remote
