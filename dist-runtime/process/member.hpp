#pragma once
#include <memory>

#include "base/write_behind.hpp"
#include "dist-runtime/graph/placement.hpp"
#include "dist-runtime/process/link.hpp"
#include "dist-runtime/sampling/cache.hpp"
#include "dist-runtime/sampling/producer.hpp"

namespace drover {

/// A process's place in the job.
struct Member {
  /// Waits to be told.
  explicit Member(Link& link);

  const HostLayout& host() const { return job.hosts.at(self.host); }
  int ranks() const { return job.hosts.back().ranks.end; }
  /// The trainer that reads and writes a part's files.
  int keeper_of(int part) const;
  /// For writes to the host's embeddings.
  WriteBehind embeddings_disk() const;

  Assignment self;
  Briefing job;
};

/// The graph as a process has it: the manifest, and its own host's parts.
struct HostData {
  explicit HostData(const Member& member);

  /// Checks this server's share of the host's parts, and splits their edges if the job does that.
  /// Between them, the host's servers do all. The tables must be mapped.
  void prepare_share(const Member& member, Progress progress);

  // Once the host's servers have reserved them.
  void map_tables(const Member& member);
  void map_cache();

  Manifest manifest;
  Placement placement;
  Shard shard;
  Mapping tables;
  Mapping embeddings;
  CacheLayout cache_layout;
  Mapping cache_memory;
  std::optional<Cache> cache;
};

/// One thread's connections to one server on each of the other hosts that hold parts.
class Connections {
 public:
  Connections(const Member& member, const HostData& data, const std::vector<std::string>& servers,
              Progress progress);
  GraphAccess graph() {
    return {.host = host_, .placement = data_.placement, .shard = data_.shard, .servers = client_};
  }
  /// With the host's cache, which is full once the barrier has opened.
  GraphAccess cached_graph();

 private:
  size_t host_;
  const HostData& data_;
  StoreClient client_;
};

/// What a trainer shares with its samplers: the ring, and for a GPU the set of its hot nodes.
struct BatchMemory {
  /// The trainer does this first.
  static void reserve(const Member& member, const Manifest& manifest);
  BatchMemory(const Member& member, const Manifest& manifest);

  Mapping mapping;
  Ring ring;
  std::optional<HotSet> hot;
};

/// A sampler process's work, or that of a trainer's own sampling thread.
class SamplingTask {
 public:
  /// Connects to the servers.
  SamplingTask(const Member& member, const HostData& data, const std::vector<std::string>& servers,
               Progress progress);
  void run(BatchMemory& memory);

 private:
  const Member& member_;
  Progress progress_;
  Connections connections_;
  std::unique_ptr<Examples> examples_;
};

std::unique_ptr<Examples> make_examples(const Member& member, const Manifest& manifest,
                                        GraphAccess graph);
Schedule make_schedule(const Member& member, const Examples& examples);

}  // namespace drover
