#pragma once

#include "catalog/train_spec.hpp"
#include "dist-runtime/train/registry.hpp"
#include "drover/trainer.hpp"

namespace drover::train {

using ModelRegistration =
    Registration<std::shared_ptr<Model>(const catalog::TrainSpec&, const ModelSpec&)>;

template <class Kind>
std::shared_ptr<Model> construct_model(const catalog::TrainSpec& settings, const ModelSpec& spec) {
  return std::make_shared<Kind>(settings, spec);
}

/// The model that train.model names. docs/training.md specifies the built-in models, which use only
/// the public API.
inline std::shared_ptr<Model> make_builtin(const catalog::TrainSpec& settings,
                                           const ModelSpec& spec) {
  return ModelRegistration::find(settings.model)(settings, spec);
}

/// A model that passes its rows on as they are.
std::shared_ptr<Model> make_identity();

}  // namespace drover::train
