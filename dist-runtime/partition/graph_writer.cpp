#include "dist-runtime/partition/graph_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/units.hpp"

namespace drover {
namespace {

/// Streams one array to its file, and enters it in the part's manifest.
class ArrayWriter {
 public:
  ArrayWriter(const fs::path& graph, int part, std::string name, ElementType type,
              uint64_t width = 1)
      : name_(std::move(name)),
        path_(array_path(graph, part, name_)),
        fd_(open_file(path_, O_WRONLY | O_CREAT | O_EXCL)),
        spec_{.type = type, .width = width} {}

  template <class Element>
  void append(std::span<const Element> elements) {
    pending_.append(reinterpret_cast<const char*>(elements.data()), elements.size_bytes());
    if (pending_.size() >= 256 * kib) flush();
  }

  template <class Element>
  void append_one(Element element) {
    append(std::span<const Element>(&element, 1));
  }

  void finish(PartSpec& part) {
    flush();
    if (fsync(fd_.get()) != 0) fail_errno("cannot write {}", path_);
    spec_.rows = written_ / (spec_.width * element_size(spec_.type));
    spec_.checksum = hasher_.digest();
    part.arrays[name_] = spec_;
  }

 private:
  void flush() {
    write_all(fd_.get(), pending_, path_);
    hasher_.add(pending_);
    written_ += pending_.size();
    pending_.clear();
  }

  std::string name_;
  std::string path_;
  Fd fd_;
  ArraySpec spec_;
  Hasher hasher_;
  std::string pending_;
  uint64_t written_ = 0;
};

class GraphWriter {
 public:
  GraphWriter(fs::path directory, std::span<const int32_t> part_of, int parts, Manifest& manifest)
      : directory_(std::move(directory)),
        part_of_(part_of),
        members_(parts),
        new_id_(part_of.size()),
        manifest_(manifest) {
    for (size_t node = 0; node < part_of.size(); ++node) {
      members_[part_of[node]].push_back(static_cast<InputId>(node));
    }
    uint32_t next = 0;
    for (int part = 0; part < parts; ++part) {
      for (const InputId node : members_[part]) new_id_[index(node)] = NodeId{next++};
      make_directories(array_path(directory_, part, array::offsets).parent_path());
      manifest.parts.push_back({.nodes = {members_[part].size()}});
    }
  }

  void write_edges(int part, const Adjacency& edges) {
    ArrayWriter offsets(directory_, part, array::offsets, ElementType::u64);
    ArrayWriter sources(directory_, part, array::sources, ElementType::u32);
    uint64_t count = 0;
    std::vector<NodeId> renamed;
    offsets.append_one(count);
    for (const InputId node : members_[part]) {
      renamed.clear();
      for (const InputId source : edges.neighbours(index(node))) {
        renamed.push_back(new_id_[index(source)]);
        if (part_of_[index(source)] != part) ++manifest_.cut_edges;
      }
      std::ranges::sort(renamed);
      sources.append<NodeId>(renamed);
      count += renamed.size();
      offsets.append_one(count);
      manifest_.max_degree = std::max<uint64_t>(manifest_.max_degree, renamed.size());
    }
    manifest_.parts[part].edges = {count};
    offsets.finish(manifest_.parts[part]);
    sources.finish(manifest_.parts[part]);
  }

  template <class Value>
  void write_per_node(int part, const std::string& name, ElementType type, Value value_of) {
    ArrayWriter writer(directory_, part, name, type);
    for (const InputId node : members_[part]) writer.append_one(value_of(node));
    writer.finish(manifest_.parts[part]);
  }

  void write_split(Split split, std::span<const InputId> nodes) {
    std::vector<std::vector<NodeId>> by_part(members_.size());
    for (const InputId node : nodes) by_part[part_of_[index(node)]].push_back(new_id_[index(node)]);
    for (int part = 0; part < std::ssize(by_part); ++part) {
      std::ranges::sort(by_part[part]);
      ArrayWriter writer(directory_, part, array::split(split), ElementType::u32);
      writer.append<NodeId>(by_part[part]);
      writer.finish(manifest_.parts[part]);
    }
  }

  void write_features(const InputGraph& input) {
    std::vector<ArrayWriter> writers;
    writers.reserve(members_.size());
    for (int part = 0; part < std::ssize(members_); ++part) {
      writers.emplace_back(directory_, part, array::features(), ElementType::f32,
                           input.feature_width);
    }
    input.read_features([&](InputId node, std::span<const float> row) {
      writers[part_of_[index(node)]].append(row);
    });
    for (size_t part = 0; part < writers.size(); ++part) {
      writers[part].finish(manifest_.parts[part]);
    }
  }

 private:
  fs::path directory_;
  std::span<const int32_t> part_of_;
  std::vector<std::vector<InputId>> members_;
  std::vector<NodeId> new_id_;
  Manifest& manifest_;
};

}  // namespace

Manifest write_graph(const fs::path& directory, const InputGraph& input, const Adjacency& edges,
                     bool undirected, std::span<const int32_t> part_of, int parts) {
  Manifest manifest{.undirected = undirected,
                    .node_types = {{.name = "node"}},
                    .edge_types = {{.name = "edge", .source = "node", .target = "node"}}};
  NodeType& nodes = manifest.node_types[0];
  GraphWriter writer(directory, part_of, parts, manifest);
  if (input.feature_width > 0) {
    nodes.features = {{.name = "features", .width = input.feature_width}};
    writer.write_features(input);
  }
  if (input.classes > 0) nodes.labels = {{.name = "label", .classes = input.classes}};
  for (int part = 0; part < parts; ++part) {
    writer.write_edges(part, edges);
    writer.write_per_node(part, array::original_ids(), ElementType::i64,
                          [](InputId node) { return int64_t{index(node)}; });
    if (input.classes > 0) {
      writer.write_per_node(part, array::labels(), ElementType::i32,
                            [&](InputId node) { return input.labels[index(node)]; });
    }
  }
  for (const Split split : all_splits) {
    writer.write_split(split, input.splits.at(static_cast<size_t>(split)));
  }
  save_manifest(directory, manifest);
  return manifest;
}

}  // namespace drover
