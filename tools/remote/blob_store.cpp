#include "blob_store.hpp"

#include <cstdio>
#include <fstream>
#include <random>
#include <sstream>

#include "streams.grpc.pb.h"

namespace kbuild::tool::remote {
namespace {

namespace streams = google::bytestream;

constexpr std::uint64_t usual_batch_limit = 3 << 20;  // gRPC's usual limit is 4 MiB
constexpr std::uint64_t piece_size = 1 << 20;
constexpr std::chrono::milliseconds batch_patience(1);
constexpr const char* to_store = "store a file";
constexpr const char* to_read = "read a file";

/// With its digest and its framing.
std::uint64_t weight_of(const Digest& digest) { return digest.size + 128; }

Fault lost_file() {
  return {Fault::Kind::bad_data, "has lost a file that one of its results names"};
}

std::string random_uuid() {
  std::random_device random;
  std::array<char, 37> text{};
  std::snprintf(text.data(), text.size(), "%08x-%04x-4%03x-8%03x-%04x%08x", random(),
                random() & 0xffff, random() & 0xfff, random() & 0xfff, random() & 0xffff, random());
  return text.data();
}

}  // namespace

BlobStore::BlobStore(Connection& connection, std::uint64_t server_limit)
    : connection_(connection),
      storage_(api::ContentAddressableStorage::NewStub(connection.channel)),
      batch_limit_(server_limit != 0 ? std::min(server_limit, usual_batch_limit)
                                     : usual_batch_limit) {}

void BlobStore::upload(const Blobs& blobs) {
  Uploads small;
  std::uint64_t weight = 0;
  for (const auto& blob : blobs) {
    if (weight + weight_of(blob.first) <= batch_limit_) {
      weight += weight_of(blob.first);
      small.push_back(&blob);
    } else {
      std::istringstream bytes(blob.second);
      write_stream(blob.first, bytes);
    }
  }
  uploads_.submit(small, weight, batch_limit_, batch_patience,
                  [this](const auto& groups) { upload_together(groups); });
}

void BlobStore::upload_together(const std::vector<Uploads*>& groups) {
  api::Uploads request;
  request.set_instance_name(connection_.server.instance);
  std::set<Digest> seen;
  for (const Uploads* group : groups) {
    for (const auto* blob : *group) {
      if (!seen.insert(blob->first).second) continue;
      api::Blob& added = *request.add_blobs();
      *added.mutable_digest() = to_api(blob->first);
      added.set_data(blob->second);
    }
  }
  const std::uint64_t size = request.ByteSizeLong();
  api::UploadStatuses statuses;
  connection_.check(
      storage_->BatchUpdateBlobs(Call(connection_, size).context(), request, &statuses), to_store);
  connection_.bytes_sent += size;
  for (const auto& item : statuses.items()) connection_.check(item.status(), to_store);
}

void BlobStore::upload_once(const Work::ToolkitFile& file) {
  const std::lock_guard lock(toolkit_mutex_);
  if (uploaded_.contains(file.digest)) return;
  api::DigestList asked, missing;
  asked.set_instance_name(connection_.server.instance);
  *asked.add_digests() = to_api(file.digest);
  connection_.check(storage_->FindMissingBlobs(Call(connection_).context(), asked, &missing),
                    "look for a file");
  if (!missing.digests().empty()) {
    std::ifstream bytes(file.path, std::ios::binary);
    write_stream(file.digest, bytes);
  }
  uploaded_.insert(file.digest);
}

void BlobStore::forget_uploads() {
  const std::lock_guard lock(toolkit_mutex_);
  uploaded_.clear();
}

std::vector<std::string> BlobStore::download(const std::vector<api::ActionResult::File>& files) {
  Blobs small, others;
  std::uint64_t weight = 0;
  for (const api::ActionResult::File& file : files) {
    const Digest digest = from_api(file.digest());
    if (digest.size == 0 || !file.contents().empty()) {
      connection_.bytes_received += file.contents().size();
      others.emplace(digest, file.contents());
    } else if (digest.size < batch_limit_ && weight + weight_of(digest) <= batch_limit_) {
      weight += weight_of(digest);
      small.emplace(digest, "");
    } else {
      others.emplace(digest, read_stream(digest));
    }
  }
  if (!small.empty()) {
    downloads_.submit(small, weight, batch_limit_, batch_patience,
                      [this](const auto& groups) { download_together(groups); });
  }
  others.merge(small);
  std::vector<std::string> contents;
  for (const api::ActionResult::File& file : files) {
    const Digest digest = from_api(file.digest());
    const std::string& bytes = contents.emplace_back(others.at(digest));
    if (bytes.empty() && digest.size != 0) throw lost_file();
    if (digest_of(bytes) != digest)
      throw Fault(Fault::Kind::bad_data, "sent a damaged file; check its disks");
  }
  return contents;
}

void BlobStore::download_together(const std::vector<Blobs*>& groups) {
  api::DigestList request;
  request.set_instance_name(connection_.server.instance);
  std::set<Digest> seen;
  std::uint64_t size = 0;
  for (const Blobs* group : groups) {
    for (const auto& [digest, bytes] : *group) {
      if (!seen.insert(digest).second) continue;
      *request.add_digests() = to_api(digest);
      size += digest.size;
    }
  }
  api::Downloads downloads;
  connection_.check(
      storage_->BatchReadBlobs(Call(connection_, size).context(), request, &downloads), to_read);
  connection_.bytes_received += downloads.ByteSizeLong();
  // One that the server could not read stays empty, and so fails only the step that needs it.
  for (const api::Blob& blob : downloads.blobs()) {
    for (Blobs* group : groups) {
      if (const auto wanted = group->find(from_api(blob.digest())); wanted != group->end())
        wanted->second = blob.data();
    }
  }
}

std::string BlobStore::resource_name(const std::string& kind, const Digest& digest) const {
  const std::string& instance = connection_.server.instance;
  return cat(instance, instance.empty() ? "" : "/", kind, '/', digest.hash, '/', digest.size);
}

void BlobStore::write_stream(const Digest& digest, std::istream& bytes) {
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
}

std::string BlobStore::read_stream(const Digest& digest) {
  // A damaged result may name any size, which must not buy it any time.
  Call call(connection_, std::min(digest.size, 64 * piece_size));
  streams::ReadRequest request;
  request.set_resource_name(resource_name("blobs", digest));
  const auto stub = streams::ByteStream::NewStub(connection_.channel);
  const auto reader = stub->Read(call.context(), request);
  std::string bytes;
  for (streams::ReadResponse piece; reader->Read(&piece);) bytes += piece.data();
  connection_.bytes_received += bytes.size();
  const grpc::Status status = reader->Finish();
  if (status.error_code() == grpc::NOT_FOUND) throw lost_file();
  connection_.check(status, to_read);
  return bytes;
}

}  // namespace kbuild::tool::remote
