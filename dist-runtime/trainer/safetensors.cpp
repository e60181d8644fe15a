#include "dist-runtime/trainer/safetensors.hpp"

#include <nlohmann/json.hpp>

#include "base/hash.hpp"

namespace drover {

std::string to_safetensors(std::span<const NamedArray> arrays,
                           const std::map<std::string, std::string>& metadata) {
  nlohmann::json header{{"__metadata__", metadata}};
  std::string data;
  for (const NamedArray& array : arrays) {
    const size_t begin = data.size();
    data.append(reinterpret_cast<const char*>(array.values.data()),
                array.values.size() * sizeof(float));
    header[array.name] = {
        {"dtype", "F32"}, {"shape", array.shape}, {"data_offsets", {begin, data.size()}}};
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');  // Keeps the data aligned.
  const uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + text + data;
}

std::string weights_digest(std::span<const NamedArray> arrays) {
  Hasher hasher;
  for (const NamedArray& array : arrays) {
    hasher.add(array.name);
    hasher.add(std::as_bytes(std::span(array.values)));
  }
  return hasher.digest();
}

}  // namespace drover
