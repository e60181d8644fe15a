#pragma once

#include "dist-runtime/train/rank.hpp"
#include "dist-runtime/train/results/prediction_formats.hpp"

namespace drover::train {

/// Some rows of every table. Pieces are joined in the order of their numbers, which begin at 0.
struct ResultPiece {
  using Visit = std::function<void(ResultRow, const std::string& id)>;

  int number = 0;
  uint64_t rows = 0;
  std::function<void(const Visit&)> for_each;
};

/// Writes the rank's pieces of the tables, and adds the files and any warnings to `finished`. The
/// tables begin with the same columns of keys. All ranks call it together.
void write_results(const Rank& rank, const protocol::PredictSpec& spec,
                   std::span<const ResultTable> tables, std::span<const ResultPiece> pieces,
                   protocol::Finished& finished);

}  // namespace drover::train
