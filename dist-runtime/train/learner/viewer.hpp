#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include "dist-runtime/data/batch/batch.hpp"
#include "dist-runtime/train/cuda/gpu.hpp"

namespace drover::train {

/// Makes tensors of a batch's arrays, and copies them only if the batch lies elsewhere.
struct TensorViewer {
  at::Device from;
  at::Device to;

  template <class Element>
  at::Tensor operator()(std::span<Element> values) const {
    const auto options = at::TensorOptions(c10::CppTypeToScalarType<Element>::value).device(from);
    if (values.empty()) return at::empty({0}, options.device(to));
    return at::for_blob(values.data(), {std::ssize(values)})
        .options(options)
        .target_device(from)
        .make_tensor()
        .to(to);
  }

  /// An array, with its rows and its width.
  template <class Element>
  at::Tensor operator()(const data::Batch& batch, data::BatchField<Element> field) const {
    return (*this)(batch[field]).view(batch.shape(field));
  }
};

}  // namespace drover::train
