#pragma once

#include <span>

#include "base/hash.hpp"
#include "dist-runtime/graph/manifest.hpp"

namespace drover::prepare {

/// Streams one array of every part to its file, and enters them in the manifest. It holds no file
/// open, so there may be any number of parts.
class ArrayWriter {
 public:
  /// `writers` is how many share the memory for buffers.
  ArrayWriter(const fs::path& graph, graph::Manifest& manifest, std::string name, ElementType type,
              uint64_t width = 1, size_t writers = 1);

  template <class Element>
  void append(size_t part, std::span<const Element> elements) {
    File& file = files_[part];
    file.pending.append(reinterpret_cast<const char*>(elements.data()), elements.size_bytes());
    if (file.pending.size() >= buffer_bytes_) flush(file, Durability::cached);
  }

  template <class Element>
  void append_one(size_t part, Element element) {
    append(part, std::span<const Element>(&element, 1));
  }

  uint64_t bytes(size_t part) const { return files_[part].written + files_[part].pending.size(); }
  void finish();

 private:
  struct File {
    std::string path;
    Hasher hasher;
    std::string pending;
    uint64_t written = 0;
  };

  static void flush(File& file, Durability durability);

  graph::Manifest& manifest_;
  std::string name_;
  graph::ArraySpec spec_;
  size_t buffer_bytes_;
  std::vector<File> files_;
};

}  // namespace drover::prepare
