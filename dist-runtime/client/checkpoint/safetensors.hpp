#pragma once

#include <map>
#include <span>

#include "dist-runtime/client/checkpoint/named_array.hpp"

namespace drover::client {

using Metadata = std::map<std::string, std::string>;

struct TensorSpec {
  std::string name;
  std::vector<int64_t> shape;
  bool integers = false;  ///< int64 if set, otherwise float32.
};

/// The header that precedes these tensors' values in a .safetensors file.
std::string safetensors_header(std::span<const TensorSpec> tensors, const Metadata& metadata);

std::string to_safetensors(std::vector<NamedArray> arrays, const Metadata& metadata);
/// Throws unless the bytes are a .safetensors file of floats.
std::vector<NamedArray> from_safetensors(std::string_view bytes);

}  // namespace drover::client
