#pragma once

#include "catalog/train_spec.hpp"
#include "dist-runtime/train/learner/head.hpp"

namespace drover::train {

/// The rows whose products with others score edges from these sources. `decoder` is DistMult's row
/// for each relation, or is undefined.
at::Tensor link_queries(const at::Tensor& sources, const at::Tensor& relations,
                        const at::Tensor& decoder);

/// The cross-entropy of each target among its negatives. `labels` has a LinkLabel for each example.
BatchLoss link_loss(const catalog::TaskSpec& task, const at::Tensor& out, const at::Tensor& labels,
                    const at::Tensor& negatives, const at::Tensor& decoder);

/// [2, queries]: how many candidates score above each query's answer, and how many the same to
/// rounding. `known` are places in the matrix of queries by candidates that do not count.
at::Tensor count_candidates(const at::Tensor& queries, const at::Tensor& answers,
                            const at::Tensor& candidates, const at::Tensor& known);

/// Edges whose targets are to be ranked among some candidates, as rows of the model's output.
struct Ranking {
  std::span<float> sources;
  std::span<int32_t> relations;
  std::span<float> targets;
  std::span<float> candidates;
  std::span<int64_t> known;  ///< Places in the matrix of edges by candidates that do not count.
};

/// Scores an edge by the product of its ends' rows, and under DistMult of its relation's too. The
/// score of a batch is its edges' reciprocal ranks among their negatives.
class LinkHead final : public Head {
 public:
  LinkHead(catalog::TaskSpec task, int64_t relations)
      : task_(std::move(task)), relations_(relations) {}

  void make_parameters(const AddParameter& add) override;
  BatchLoss loss(const at::Tensor& out, const data::Batch& batch,
                 const TensorViewer& view) const override {
    return link_loss(task_, out, view(batch, data::field::links),
                     view(batch[data::field::negatives]), decoder_);
  }
  /// Adds to `counts`: first each edge's number of candidates that score higher, then each edge's
  /// ties.
  void rank(const Ranking& ranking, at::Device device, std::span<int64_t> counts) const;
  /// [sources, candidates], in the host's memory.
  at::Tensor score_all(const Ranking& ranking, at::Device device) const;
  /// The score of each source with its target, in the host's memory.
  at::Tensor score_pairs(const Ranking& ranking, at::Device device) const;

 private:
  at::Tensor rows(std::span<float> values, at::Device device) const;
  at::Tensor queries(const Ranking& ranking, at::Device device) const;

  catalog::TaskSpec task_;
  int64_t relations_;
  at::Tensor decoder_;
};

}  // namespace drover::train
