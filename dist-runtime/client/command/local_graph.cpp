#include "dist-runtime/client/command/local_graph.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/memory.hpp"
#include "budget/footprint.hpp"
#include "dist-runtime/graph/verify.hpp"

namespace drover::client {
namespace {

/// A file with no name, for embeddings that do not fit in memory. None if the directory is not the
/// user's.
Fd open_spill_file(const fs::path& graph) {
  for (const fs::path& directory : {graph, fs::path(".")}) {
    if (Fd file(open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)); file) return file;
  }
  return {};
}

bool fits_in_memory(const graph::Manifest& manifest) {
  uint64_t bytes = 0;
  for (const graph::PartSpec& part : manifest.parts) bytes += part.bytes();
  const MemoryFiles files{ProcFs()};
  return bytes < files.memory(files.cgroup_of(getpid())).room() / 2;
}

}  // namespace

LocalGraph::LocalGraph(const fs::path& path)
    : manifest_(graph::load_manifest(path)),
      hosts_{{{.parts = manifest_.all_parts(), .servers = {0, 1}, .ranks = {0, 1}}}},
      book_(manifest_, hosts_),
      shard_(path, manifest_, manifest_.all_parts()),
      id_memory_(budget::id_index_bytes * manifest_.nodes()),
      ids_(id_memory_, manifest_),
      memory_(make_memfd("drover-embeddings")),
      file_(open_spill_file(path)),
      tables_(shard_, manifest_.node_types.size(), memory_.get(), file_.get()),
      owners_({shard_, shard_.nodes(), 1, progress_}, &tables_),
      client_(connect()) {
  if (fits_in_memory(manifest_))
    std::ranges::for_each(shard_.parts(), &graph::Part::prefer_huge_pages);
  for (const graph::Part& part : shard_.parts()) graph::verify(part, manifest_, [] {});
  const data::GraphAccess access{.host = 0, .book = book_, .shard = shard_, .servers = *client_};
  ids_.fill(access, progress_);

  auto [ours, theirs] = make_socket_pair();
  links_.emplace_back(std::move(ours));
  service_.emplace(LocalSocket(std::move(theirs)),
                   data::LoaderService::Resources{.graph = access,
                                                  .manifest = manifest_,
                                                  .ids = ids_,
                                                  .connect = [this] { return connect(); },
                                                  .progress = progress_,
                                                  // The loader finds its connection closed.
                                                  .on_failure = [](const std::exception_ptr&) {}});
  graph_ = std::make_unique<CommandGraph>(CommandGraph::Resources{
      .graph = access, .manifest = manifest_, .ids = ids_, .links = links_, .progress = progress_});
  embeddings_ = std::make_unique<CommandEmbeddings>(CommandEmbeddings::Resources{
      .graph = *graph_,
      .shard = shard_,
      .tables = tables_,
      .hosts = hosts_,
      .servers = {{.nodes = shard_.nodes()}},
      .dial = [this](const auto& /*peers*/, protocol::Progress) { return connect(); },
      .owner_of = [](int) { return 0; }});
}

std::unique_ptr<data::GraphClient> LocalGraph::connect() {
  return std::make_unique<data::DirectClient>(
      data::ServerData{.shard = shard_, .manifest = manifest_, .embeddings = &owners_});
}

}  // namespace drover::client
