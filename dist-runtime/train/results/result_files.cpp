#include "dist-runtime/train/results/result_files.hpp"

#include "base/hash.hpp"
#include "base/text.hpp"

namespace drover::train {
namespace {

std::vector<ResultFormat> formats_of(std::span<const ResultTable> tables,
                                     const protocol::PredictSpec& spec, int64_t& escaped) {
  std::vector<ResultFormat> formats;
  for (const ResultTable& table : tables) {
    if (!spec.npy) {
      formats.push_back(csv_format(table, spec.raw_text ? nullptr : &escaped));
      continue;
    }
    for (const TextColumn& column : table.texts) {
      ResultFormat format = npy_format(column);
      if (std::ranges::count(formats, format.name, &ResultFormat::name) == 0)
        formats.push_back(std::move(format));
    }
    for (const NumberColumns& columns : table.numbers) formats.push_back(npy_format(columns));
  }
  return formats;
}

/// A shard that stays on the host is a whole file. Downloaded shards are pieces of one file.
protocol::ResultFile write_piece(const Rank& rank, const protocol::PredictSpec& spec,
                                 const ResultFormat& format, const ResultPiece& piece,
                                 uint64_t all_rows) {
  const bool stays = !spec.shard_directory.empty();
  std::string pending =
      stays || piece.number == 0 ? format.header(stays ? piece.rows : all_rows) : "";
  const fs::path directory = stays ? spec.shard_directory : rank.info.self.results_path;
  make_directories(directory);
  const fs::path name = format.name;
  protocol::ResultFile result{.name = name, .piece = piece.number};
  result.path =
      directory / strf("{}-{}{}", name.stem().native(), piece.number, name.extension().native());
  AtomicFile file(result.path);
  Hasher hasher;
  const auto flush = [&] {
    file.write(pending);
    hasher.add(pending);
    result.size += pending.size();
    pending.clear();
    rank.progress.beat();
  };
  piece.for_each([&](ResultRow row, const std::string& id) {
    format.append(pending, row, id);
    if (pending.size() >= mib) flush();
  });
  flush();
  file.commit(stays ? Durability::synced : Durability::cached);
  result.hash = hasher.digest();
  return result;
}

}  // namespace

void write_results(const Rank& rank, const protocol::PredictSpec& spec,
                   std::span<const ResultTable> tables, std::span<const ResultPiece> pieces,
                   protocol::Finished& finished) {
  int64_t rows = 0;
  for (const ResultPiece& piece : pieces) rows += static_cast<int64_t>(piece.rows);
  rank.collectives.sum({&rows, 1}, protocol::Activity::reducing_evaluation);
  int64_t escaped = 0;
  for (const ResultFormat& format : formats_of(tables, spec, escaped)) {
    for (const ResultPiece& piece : pieces)
      finished.files.push_back(write_piece(rank, spec, format, piece, rows));
    if (format.name.ends_with(".txt")) {
      finished.warnings.push_back(
          strf("{} has a line for each row, since NumPy would pad every row to the longest",
               format.name));
    }
  }
  rank.collectives.sum({&escaped, 1}, protocol::Activity::reducing_evaluation);
  if (escaped == 0) return;
  finished.warnings.push_back(
      strf("put ' before {} that a spreadsheet would evaluate; --raw-text and --format parquet are "
           "exact",
           counted(escaped, "field")));
}

}  // namespace drover::train
