#pragma once

#include "drover/trainer.hpp"
#include "protocol/task.hpp"

namespace drover {

/// One of the models that docs/training.md specifies. They use the public API alone.
std::shared_ptr<Model> make_builtin(const Architecture& architecture, const ModelSpec& spec);

/// A model that passes its rows on as they are.
std::shared_ptr<Model> make_identity();

}  // namespace drover
