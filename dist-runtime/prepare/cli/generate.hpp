#pragma once

#include <cstdint>
#include <string>

namespace drover::prepare {

struct GenerateOptions {
  std::string out;
  uint32_t nodes = 0;
  double degree = 24;  ///< The mean, once each edge is stored both ways.
  double exponent = 2.5;
  double max_weight = 1000;
  uint32_t communities = 47;
  double inside = 0.8;  ///< The share of edges that stay within a community.
  uint32_t features = 100;
  double signal = 0.15;  ///< How far a community moves its nodes' features, against noise of 1.
  double train = 0.08;
  double valid = 0.02;
  double test = 0.02;
  uint64_t seed = 0;
  bool npy = false;
  bool tables = false;
  bool force = false;
};

/// `drover generate`: writes a SyntheticGraph, whose communities are its labels, in OGB's layout or
/// as tables of users and friends. Each edge is listed once.
void generate(const GenerateOptions& options);

}  // namespace drover::prepare
