#include "dist-runtime/data/embedding/optimizer.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"

namespace drover::data {
namespace {

constexpr double first_decay = 0.9;
constexpr double second_decay = 0.999;

double step_size(const catalog::TrainSpec& train, double step) {
  if (train.embedding_optimizer == catalog::RowOptimizer::adagrad) return train.embedding_lr;
  return train.embedding_lr * std::sqrt(1 - std::pow(second_decay, step)) /
         (1 - std::pow(first_decay, step));
}

}  // namespace

void initialise_row(const catalog::TrainSpec& train, std::string_view id, std::span<float> row) {
  Key key(train.seed, Purpose::embeddings);
  for (const char byte : id) key = key.at(static_cast<unsigned char>(byte));
  key = key.at(256);  // No byte has this value, so no id's values are another's keys.
  // Small, so that a row that is seldom trained adds little noise.
  const double bound = 1 / std::sqrt(train.embedding_dim);
  for (int at = 0; at < train.embedding_dim; ++at) {
    row[at] = static_cast<float>((2 * key.at(at).unit() - 1) * bound);
  }
  std::ranges::fill(row.subspan(train.embedding_dim), 0.0F);
}

RowUpdate::RowUpdate(const catalog::TrainSpec& train, uint64_t step)
    : kind_(train.embedding_optimizer),
      size_(static_cast<float>(step_size(train, static_cast<double>(step)))) {}

void RowUpdate::apply(std::span<float> row, std::span<const float> gradient) const {
  const size_t width = gradient.size();
  float* __restrict values = row.data();
  if (kind_ == catalog::RowOptimizer::adagrad) {
    float squares = 0;
    for (const float value : gradient) squares += value * value;
    values[width] += squares / static_cast<float>(width);
    const float scale = size_ / (std::sqrt(values[width]) + 1e-10F);
    for (size_t at = 0; at < width; ++at) values[at] -= scale * gradient[at];
    return;
  }
  float* __restrict first = values + width;
  float* __restrict second = first + width;
  for (size_t at = 0; at < width; ++at) {
    first[at] += (gradient[at] - first[at]) * static_cast<float>(1 - first_decay);
    second[at] += (gradient[at] * gradient[at] - second[at]) * static_cast<float>(1 - second_decay);
    values[at] -= size_ * (first[at] / (std::sqrt(second[at]) + 1e-8F));
  }
}

}  // namespace drover::data
