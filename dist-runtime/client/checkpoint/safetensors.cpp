#include "dist-runtime/client/checkpoint/safetensors.hpp"

#include <cstring>

#include "base/error.hpp"
#include "base/json.hpp"

namespace drover::client {

std::string safetensors_header(std::span<const TensorSpec> tensors, const Metadata& metadata) {
  nlohmann::json header{{"__metadata__", metadata}};
  uint64_t begin = 0;
  for (const TensorSpec& tensor : tensors) {
    uint64_t bytes = tensor.integers ? sizeof(int64_t) : sizeof(float);
    for (const int64_t extent : tensor.shape) bytes *= extent;
    header[tensor.name] = {{"dtype", tensor.integers ? "I64" : "F32"},
                           {"shape", tensor.shape},
                           {"data_offsets", {begin, begin + bytes}}};
    begin += bytes;
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');  // Keeps the data aligned.
  const uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + text;
}

std::string to_safetensors(std::vector<NamedArray> arrays, const Metadata& metadata) {
  std::vector<TensorSpec> tensors;
  size_t floats = 0;
  for (const NamedArray& array : arrays) {
    tensors.push_back({array.name, array.shape});
    floats += array.values.size();
  }
  std::string bytes = safetensors_header(tensors, metadata);
  bytes.reserve(bytes.size() + floats * sizeof(float));
  for (NamedArray& array : arrays) {
    bytes.append(reinterpret_cast<const char*>(array.values.data()),
                 array.values.size() * sizeof(float));
    array = {};  // Frees each array once it is copied, to bound the memory.
  }
  return bytes;
}

std::vector<NamedArray> from_safetensors(std::string_view bytes) {
  uint64_t length = UINT64_MAX;
  if (bytes.size() >= sizeof length) std::memcpy(&length, bytes.data(), sizeof length);
  bytes.remove_prefix(std::min(bytes.size(), sizeof length));
  if (length > bytes.size()) fail("its header is cut short");
  const std::string_view data = bytes.substr(length);
  std::vector<NamedArray> arrays;
  try {
    const auto header = nlohmann::json::parse(bytes.substr(0, length));
    for (const auto& [name, tensor] : header.items()) {
      if (name == "__metadata__") continue;
      NamedArray array{.name = name, .shape = tensor.at("shape").get<std::vector<int64_t>>()};
      const auto [begin, end] = tensor.at("data_offsets").get<std::array<uint64_t, 2>>();
      double size = sizeof(float);
      for (const int64_t extent : array.shape) size *= static_cast<double>(extent);
      if (tensor.at("dtype") != "F32" || begin > end || end > data.size() ||
          size != static_cast<double>(end - begin)) {
        fail("{} is not as its header says", name);
      }
      array.values.resize((end - begin) / sizeof(float));
      data.copy(reinterpret_cast<char*>(array.values.data()), end - begin, begin);
      arrays.push_back(std::move(array));
    }
  } catch (const nlohmann::json::exception& error) {
    fail("its header is damaged: {}", json_fault(error));
  }
  return arrays;
}

}  // namespace drover::client
