#include "dist-runtime/trainer/embedding_files.hpp"

#include <fcntl.h>

#include "dist-runtime/checkpoint/safetensors.hpp"
#include "dist-runtime/embedding/optimizer.hpp"
#include "dist-runtime/process/fault.hpp"

namespace drover {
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

EmbeddingFiles::EmbeddingFiles(const Rank& rank)
    : rank_(rank), table_disk_(rank.member.embeddings_disk()) {
  const int64_t width = rank.train().embedding_dim;
  for (const Part& part : rank.data.shard.parts()) {
    if (width == 0 || !rank.keeps(part)) continue;
    const int64_t nodes = part.nodes().size();
    const auto ids = rank.data.manifest.has_node_types() ? std::span<const std::byte>()
                                                         : part.bytes(array::original_ids());
    std::vector<TensorSpec> tensors{{.name = "embeddings", .shape = {nodes, width}}};
    if (!ids.empty()) tensors.insert(tensors.begin(), {"ids", {nodes}, true});
    const std::string header = safetensors_header(tensors, {{"part", strf("{}", part.number())}});

    const fs::path path = fs::path(rank.member.self.results_path) / embeddings_file(part.number());
    Kept kept{.part = part, .path = path, .best = open_file(path, O_RDWR | O_CREAT | O_TRUNC)};
    kept.rows_at = header.size() + ids.size();
    kept.size = kept.rows_at + nodes * width * sizeof(float);
    kept.disk = WriteBehind(kept.best.get());
    reserve(kept.best.get(), kept.size, path.native(), [&] { rank.progress.beat(); });
    write_at(kept.best, path, 0, bytes_in(header));
    write_at(kept.best, path, header.size(), ids);
    kept_.push_back(std::move(kept));
  }
}

void EmbeddingFiles::initialise() {
  for (const Kept& kept : kept_) {
    const Manifest& graph = rank_.data.manifest;
    for (size_t type = 0; type < graph.node_types.size(); ++type) {
      const NodeRange nodes = kept.part.nodes_of(type);
      const std::string prefix = graph.has_node_types() ? graph.node_types[type].name + '\0' : "";
      for (uint32_t at = 0; at < nodes.size(); ++at) {
        const auto row =
            rank_.data.shard.writable_row(ColumnId::embeddings, NodeId{nodes.begin + at});
        initialise_row(rank_.train(), prefix + kept.part.original_id(type, at), row);
        table_disk_.note(row.size_bytes());
        if (at % 1024 == 0) rank_.progress.beat();
      }
    }
  }
}

void EmbeddingFiles::keep_best() {
  const Waiting saving(rank_.progress, Activity::saving);
  const Shard& shard = rank_.data.shard;
  const size_t row_bytes = shard.row_bytes(ColumnId::embeddings);
  std::vector<std::byte> piece;
  for (Kept& kept : kept_) {
    uint64_t offset = kept.rows_at;
    for (uint32_t node = kept.part.nodes().begin; node < kept.part.nodes().end; ++node) {
      const std::byte* row = shard.row(ColumnId::embeddings, NodeId{node});
      piece.insert(piece.end(), row, row + row_bytes);
      if (piece.size() < Holding::piece_bytes && node + 1 < kept.part.nodes().end) continue;
      write_at(kept.best, kept.path, offset, piece);
      kept.disk.note(piece.size());
      offset += piece.size();
      piece.clear();
      rank_.progress.beat();
    }
  }
}

Holding EmbeddingFiles::table_holding(int part, const Kept* kept) {
  Holding holding{.name = embeddings_file(part)};
  if (kept == nullptr) return holding;
  const auto rows = rank_.data.shard.writable_rows(ColumnId::embeddings, kept->part.nodes());
  const auto stride = static_cast<int64_t>(embedding_stride(rank_.train()) / sizeof(float));
  const std::array tensors{
      TensorSpec{.name = "rows", .shape = {kept->part.nodes().size(), stride}}};
  const std::string header = safetensors_header(tensors, {{"part", strf("{}", part)}});
  holding.size = header.size() + rows.size();
  holding.read = [=](uint64_t offset, std::span<std::byte> out) {
    const auto [of_header, start] = overlap(bytes_in(header), 0, out, offset);
    std::ranges::copy(of_header, start.begin());
    const auto [of_rows, rest] = overlap(rows, header.size(), out, offset);
    std::ranges::copy(of_rows, rest.begin());
  };
  holding.write = [=, this](uint64_t offset, std::span<const std::byte> in) {
    const auto [of_rows, rest] = overlap(rows, header.size(), in, offset);
    std::ranges::copy(rest, of_rows.begin());
    table_disk_.note(rest.size());
  };
  return holding;
}

Holding EmbeddingFiles::best_holding(int part, Kept* kept) {
  Holding holding{.name = "best-" + embeddings_file(part)};
  if (kept == nullptr) return holding;
  holding.size = kept->size;
  holding.read = [kept](uint64_t offset, std::span<std::byte> out) {
    read_at(kept->best, kept->path, offset, out);
  };
  holding.write = [kept](uint64_t offset, std::span<const std::byte> in) {
    write_at(kept->best, kept->path, offset, in);
    kept->disk.note(in.size());
  };
  return holding;
}

std::vector<Holding> EmbeddingFiles::holdings(bool with_best) {
  std::vector<Holding> all;
  if (rank_.train().embedding_dim == 0) return all;
  for (int part = 0; part < std::ssize(rank_.data.manifest.parts); ++part) {
    const auto found =
        std::ranges::find(kept_, part, [](const Kept& kept) { return kept.part.number(); });
    Kept* kept = found == kept_.end() ? nullptr : &*found;
    const auto add = [&](Holding holding) {
      holding.what = strf("the embeddings of part {}", part);
      holding.rank = rank_.member.keeper_of(part);
      all.push_back(std::move(holding));
    };
    add(table_holding(part, kept));
    if (with_best) add(best_holding(part, kept));
  }
  return all;
}

std::vector<ResultFile> EmbeddingFiles::results() const {
  std::vector<ResultFile> files;
  files.reserve(kept_.size());
  for (const Kept& kept : kept_) {
    const auto read = [&](uint64_t offset, std::span<std::byte> out) {
      read_at(kept.best, kept.path, offset, out);
    };
    files.push_back({.name = kept.path.filename(),
                     .piece = kept.part.number(),
                     .path = kept.path,
                     .size = kept.size,
                     .hash = pump(kept.size, read, nullptr, rank_.progress)});
  }
  return files;
}

void refuse_model_file(const fs::path& path) {
  throw Fault(Cause::bad_data,
              strf("{} is damaged: its checksum is not model.json's", path.native()),
              "copy the model again, or remove it if it is a copy under cluster.scratch");
}

void load_embeddings(const Rank& rank, const PredictSpec& spec) {
  WriteBehind disk = rank.member.embeddings_disk();
  for (const Part& part : rank.data.shard.parts()) {
    if (rank.train().embedding_dim == 0 || !rank.keeps(part)) continue;
    const fs::path path = fs::path(rank.member.self.model_path) / embeddings_file(part.number());
    const Fd file = open_file(path, O_RDONLY);
    const uint64_t size = fs::file_size(path);
    const auto rows = rank.data.shard.writable_rows(ColumnId::embeddings, part.nodes());
    if (size < rows.size()) refuse_model_file(path);
    const std::string hash = pump(
        size, [&](uint64_t offset, std::span<std::byte> out) { read_at(file, path, offset, out); },
        [&](uint64_t offset, std::span<const std::byte> in) {
          const auto [of_rows, rest] = overlap(rows, size - rows.size(), in, offset);
          std::ranges::copy(rest, of_rows.begin());
          disk.note(rest.size());
        },
        rank.progress);
    if (hash != spec.hashes.at(path.filename())) refuse_model_file(path);
  }
}

}  // namespace drover
