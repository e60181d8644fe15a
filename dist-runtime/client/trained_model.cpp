#include "dist-runtime/client/trained_model.hpp"

#include <fcntl.h>

#include <cstring>

#include "base/hash.hpp"
#include "dist-runtime/client/checkpoint/safetensors.hpp"
#include "dist-runtime/client/embedding_files.hpp"
#include "protocol/fault.hpp"

namespace drover::client {
namespace {

[[noreturn]] void refuse_model_file(const fs::path& path) {
  throw protocol::Fault(protocol::Cause::bad_data,
                        strf("{} is damaged: its checksum is not model.json's", path.native()),
                        "copy the model again, or remove it if it is a copy under cluster.scratch");
}

/// One of the model's files, mapped once its checksum is seen to be right.
class ModelFile {
 public:
  ModelFile(const Session& session, const protocol::ModelFiles& model, const std::string& name)
      : path_(fs::path(session.info().self.model_path) / name),
        mapping_(open_file(path_, O_RDONLY).get(), Mapping::Access::read, path_.native()) {
    Hasher hasher;
    for (std::span<const std::byte> rest = bytes(); !rest.empty(); session.progress().beat()) {
      const size_t size = std::min<size_t>(rest.size(), CheckpointShard::piece_bytes);
      hasher.add(std::exchange(rest, rest.subspan(size)).first(size));
    }
    if (hasher.digest() != model.hashes.at(name)) refuse_model_file(path_);
  }

  std::span<const std::byte> bytes() const { return mapping_.bytes(); }
  /// The values of its tensors, or only the last `size` bytes of those.
  std::span<const std::byte> values(std::optional<uint64_t> size = {}) const {
    uint64_t header = UINT64_MAX;
    if (bytes().size() >= sizeof header) std::memcpy(&header, bytes().data(), sizeof header);
    if (header > bytes().size() - sizeof header) refuse_model_file(path_);
    const auto all = bytes().subspan(sizeof header + header);
    if (size > all.size()) refuse_model_file(path_);
    return all.last(size.value_or(all.size()));
  }

 private:
  fs::path path_;
  Mapping mapping_;
};

/// Copies rows into a table that may be on disk.
struct RowWriter {
  const Session& session;
  WriteBehind disk = session.info().embeddings_disk();
  graph::Shard& shard = session.host_graph().shard;
  graph::ColumnId column = shard.find(graph::embeddings_column);
  size_t row_bytes = shard.column(column).row_bytes();

  void write(std::span<const std::byte> rows, size_t row, std::byte* out) {
    std::memcpy(out, &rows[row * row_bytes], row_bytes);
    disk.note(row_bytes);
    if (row % 1024 == 0) session.progress().beat();
  }
};

void load_in_place(const Session& session, const protocol::ModelFiles& model) {
  RowWriter writer{.session = session};
  const size_t stride = budget::embedding_stride(session.info().job.train);
  for (const graph::Part& part : writer.shard.parts()) {
    if (!session.owns(part)) continue;
    const std::span<std::byte> table = writer.shard.writable_rows(writer.column, part);
    const ModelFile file(session, model, protocol::embeddings_file(part.number()));
    const auto rows = file.values(table.size() / stride * writer.row_bytes);
    for (size_t row = 0; row < table.size() / stride; ++row)
      writer.write(rows, row, &table[row * stride]);
  }
}

uint64_t load_by_key(const Session& session, const protocol::ModelFiles& model) {
  RowWriter writer{.session = session};
  std::vector<std::pair<uint64_t, graph::NodeId>> own;
  for (const graph::Part& part : writer.shard.parts()) {
    if (!session.owns(part)) continue;
    for_each_embedded(session, part, [&](graph::NodeId node, const std::string& name) {
      own.emplace_back(embedding_key(name), node);
    });
  }
  std::ranges::sort(own);
  uint64_t found = 0;
  for (int part = 0; !own.empty() && model.hashes.contains(protocol::embeddings_file(part));
       ++part) {
    const ModelFile key_file(session, model, protocol::embedding_keys_file(part));
    const auto keys = graph::view_as<uint64_t>(key_file.values());
    const ModelFile file(session, model, protocol::embeddings_file(part));
    const auto rows = file.values(keys.size() * writer.row_bytes);
    for (size_t row = 0; row < keys.size(); ++row) {
      if (row % 65536 == 0) session.progress().beat();
      const auto match = std::ranges::lower_bound(own, std::pair(keys[row], graph::NodeId()));
      if (match == own.end() || match->first != keys[row]) continue;
      writer.write(
          rows, row,
          std::as_writable_bytes(writer.shard.writable_row(writer.column, match->second)).data());
      ++found;
    }
  }
  return own.size() - std::min<uint64_t>(found, own.size());
}

}  // namespace

std::vector<NamedArray> read_weights(const Session& session, const protocol::ModelFiles& model) {
  const ModelFile file(session, model, protocol::weights_file);
  const auto text = graph::view_as<char>(file.bytes());
  return from_safetensors({text.data(), text.size()});
}

uint64_t load_embeddings(const Session& session, const protocol::ModelFiles& model) {
  if (session.info().job.train.embedding_dim == 0) return 0;
  if (!model.own_graph) return load_by_key(session, model);
  load_in_place(session, model);
  return 0;
}

}  // namespace drover::client
