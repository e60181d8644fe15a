#include "dist-runtime/client/embedding_files.hpp"

#include <fcntl.h>

#include "base/hash.hpp"
#include "dist-runtime/client/checkpoint/safetensors.hpp"
#include "dist-runtime/data/embedding/optimizer.hpp"

namespace drover::client {
namespace {

std::span<const std::byte> bytes_in(const std::string& text) {
  return std::as_bytes(std::span(text));
}

/// The piece of `all` that lies where `piece` does, if `all` starts at `start`.
template <class Byte, class Other>
std::pair<std::span<Byte>, std::span<Other>> overlap(std::span<Byte> all, uint64_t start,
                                                     std::span<Other> piece, uint64_t offset) {
  const uint64_t begin = std::max(start, offset);
  const uint64_t end = std::min(start + all.size(), offset + piece.size());
  if (begin >= end) return {};
  return {all.subspan(begin - start, end - begin), piece.subspan(begin - offset, end - begin)};
}

}  // namespace

EmbeddingFiles::EmbeddingFiles(const Session& session)
    : session_(session),
      column_(session.host_graph().shard.find(graph::embeddings_column)),
      table_disk_(session.info().embeddings_disk()) {
  const int64_t width = session.info().job.train.embedding_dim;
  for (const graph::Part& part : session.host_graph().shard.parts()) {
    if (width == 0 || !session.owns(part)) continue;
    const auto nodes =
        static_cast<int64_t>(session.host_graph().shard.writable_rows(column_, part).size() /
                             budget::embedding_stride(session.info().job.train));
    const auto ids = session.host_graph().manifest.has_node_types()
                         ? std::span<const std::byte>()
                         : part.bytes(graph::array::original_ids());
    std::vector<TensorSpec> tensors{{.name = "embeddings", .shape = {nodes, width}}};
    if (!ids.empty()) tensors.insert(tensors.begin(), {"ids", {nodes}, true});
    const std::string header = safetensors_header(tensors, {{"part", strf("{}", part.number())}});

    const fs::path path =
        fs::path(session.info().self.results_path) / protocol::embeddings_file(part.number());
    Kept kept{.part = part,
              .path = path,
              .best = open_file(path, O_RDWR | O_CREAT | O_TRUNC),
              .rows = nodes};
    kept.rows_at = header.size() + ids.size();
    kept.size = kept.rows_at + nodes * width * sizeof(float);
    kept.disk = WriteBehind(kept.best.get());
    reserve(kept.best.get(), {.bytes = kept.size}, path.native(),
            [&] { session.progress().beat(); });
    write_at(kept.best, path, 0, bytes_in(header));
    write_at(kept.best, path, header.size(), ids);
    kept_.push_back(std::move(kept));
  }
}

void EmbeddingFiles::initialise() {
  const catalog::TrainSpec& train = session_.info().job.train;
  for (const Kept& kept : kept_) {
    for_each_embedded(session_, kept.part, [&](graph::NodeId node, const std::string& name) {
      const auto row = session_.host_graph().shard.writable_row(column_, node);
      data::initialise_row(train.seed, train.embedding_dim, name, row);
      table_disk_.note(row.size_bytes());
    });
  }
}

void EmbeddingFiles::keep_best() {
  write_as_best(false);
}

void EmbeddingFiles::swap_with_best() {
  write_as_best(true);
}

void EmbeddingFiles::write_as_best(bool swap) {
  const protocol::Waiting saving(session_.progress(), protocol::Activity::saving);
  graph::Shard& shard = session_.host_graph().shard;
  const size_t row_bytes = shard.column(column_).row_bytes();
  const size_t stride = budget::embedding_stride(session_.info().job.train);
  std::vector<std::byte> piece;
  for (Kept& kept : kept_) {
    uint64_t offset = kept.rows_at;
    for (auto rows = shard.writable_rows(column_, kept.part); !rows.empty();) {
      const size_t count =
          std::min(rows.size() / stride, CheckpointShard::piece_bytes / row_bytes + 1);
      piece.resize(count * row_bytes);
      if (swap) read_at(kept.best, kept.path, offset, piece);
      for (size_t at = 0; at < piece.size(); at += row_bytes, rows = rows.subspan(stride)) {
        if (swap) {
          std::ranges::swap_ranges(rows.first(row_bytes), std::span(piece).subspan(at));
          table_disk_.note(row_bytes);
        } else {
          std::ranges::copy(rows.first(row_bytes), &piece[at]);
        }
      }
      write_at(kept.best, kept.path, offset, piece);
      kept.disk.note(piece.size());
      offset += piece.size();
      session_.progress().beat();
    }
  }
}

CheckpointShard EmbeddingFiles::table_shard(int part, const Kept* kept) {
  CheckpointShard shard{.name = protocol::embeddings_file(part)};
  if (kept == nullptr) return shard;
  const auto rows = session_.host_graph().shard.writable_rows(column_, kept->part);
  const auto stride =
      static_cast<int64_t>(budget::embedding_stride(session_.info().job.train) / sizeof(float));
  const std::array tensors{TensorSpec{.name = "rows", .shape = {kept->rows, stride}}};
  const std::string header = safetensors_header(tensors, {{"part", strf("{}", part)}});
  shard.size = header.size() + rows.size();
  shard.read = [=](uint64_t offset, std::span<std::byte> out) {
    const auto [of_header, start] = overlap(bytes_in(header), 0, out, offset);
    std::ranges::copy(of_header, start.begin());
    const auto [of_rows, rest] = overlap(rows, header.size(), out, offset);
    std::ranges::copy(of_rows, rest.begin());
  };
  shard.write = [=, this](uint64_t offset, std::span<const std::byte> in) {
    const auto [of_rows, rest] = overlap(rows, header.size(), in, offset);
    std::ranges::copy(rest, of_rows.begin());
    table_disk_.note(rest.size());
  };
  return shard;
}

CheckpointShard EmbeddingFiles::best_shard(int part, Kept* kept) {
  CheckpointShard shard{.name = "best-" + protocol::embeddings_file(part)};
  if (kept == nullptr) return shard;
  shard.size = kept->size;
  shard.read = [kept](uint64_t offset, std::span<std::byte> out) {
    read_at(kept->best, kept->path, offset, out);
  };
  shard.write = [kept](uint64_t offset, std::span<const std::byte> in) {
    write_at(kept->best, kept->path, offset, in);
    kept->disk.note(in.size());
  };
  return shard;
}

std::vector<CheckpointShard> EmbeddingFiles::shards(bool with_best) {
  std::vector<CheckpointShard> all;
  if (session_.info().job.train.embedding_dim == 0) return all;
  for (int part = 0; part < std::ssize(session_.host_graph().manifest.parts); ++part) {
    const auto found =
        std::ranges::find(kept_, part, [](const Kept& kept) { return kept.part.number(); });
    Kept* kept = found == kept_.end() ? nullptr : &*found;
    const auto add = [&](CheckpointShard shard) {
      shard.what = strf("the embeddings of part {}", part);
      shard.rank = session_.info().owner_of(part);
      all.push_back(std::move(shard));
    };
    add(table_shard(part, kept));
    if (with_best) add(best_shard(part, kept));
  }
  return all;
}

std::vector<protocol::ResultFile> EmbeddingFiles::results() const {
  std::vector<protocol::ResultFile> files;
  files.reserve(kept_.size());
  for (const Kept& kept : kept_) {
    const auto read = [&](uint64_t offset, std::span<std::byte> out) {
      read_at(kept.best, kept.path, offset, out);
    };
    files.push_back({.name = kept.path.filename(),
                     .piece = kept.part.number(),
                     .path = kept.path,
                     .size = kept.size,
                     .hash = copy_in_pieces(kept.size, read, nullptr, session_.progress())});
  }
  return files;
}

std::vector<protocol::ResultFile> EmbeddingFiles::write_keys() const {
  std::vector<protocol::ResultFile> files;
  for (const Kept& kept : kept_) {
    const std::array tensors{TensorSpec{.name = "keys", .shape = {kept.rows}, .integers = true}};
    std::string pending = safetensors_header(tensors, {{"part", strf("{}", kept.part.number())}});
    protocol::ResultFile result{.name = protocol::embedding_keys_file(kept.part.number()),
                                .piece = kept.part.number()};
    result.path = kept.path.parent_path() / result.name;
    AtomicFile file(result.path);
    Hasher hasher;
    const auto flush = [&] {
      file.write(pending);
      hasher.add(pending);
      result.size += std::exchange(pending, {}).size();
    };
    for_each_embedded(session_, kept.part, [&](graph::NodeId, const std::string& name) {
      const auto key = std::bit_cast<std::array<char, 8>>(embedding_key(name));
      pending.append(key.begin(), key.end());
      if (pending.size() >= mib) flush();
    });
    flush();
    file.commit(Durability::cached);
    result.hash = hasher.digest();
    files.push_back(std::move(result));
  }
  return files;
}

void for_each_embedded(const Session& session, const graph::Part& part,
                       const std::function<void(graph::NodeId, const std::string&)>& visit) {
  const graph::Manifest& graph = session.host_graph().manifest;
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    if (!session.info().job.train.embeds(type)) continue;
    const graph::NodeRange nodes = part.nodes_of(type);
    const std::string prefix = graph.has_node_types() ? graph.node_types[type].name + '\0' : "";
    part.for_each_id(type, nodes.size(), [&](uint32_t at, std::string_view id) {
      visit(graph::NodeId{nodes.begin + at}, prefix + std::string(id));
      if (at % 1024 == 0) session.progress().beat();
    });
  }
}

uint64_t embedding_key(std::string_view name) {
  return std::stoull(hash_bytes(name), nullptr, 16);
}

}  // namespace drover::client
