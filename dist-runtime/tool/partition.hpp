#pragma once

#include <functional>
#include <string>
#include <vector>

#include "protocol/manifest.hpp"

namespace drover {

struct PartitionOptions {
  std::string input;
  std::string out;
  int parts = 1;
  bool undirected = false;
  std::string split;
  std::vector<double> split_ratios;  ///< Train, valid and test; in place of `split`.
  int seed = 0;
  bool force = false;
};

/// `drover partition`. `say` gets a line for each stage and each warning.
Manifest partition(const PartitionOptions& options,
                   const std::function<void(const std::string&)>& say);

}  // namespace drover
