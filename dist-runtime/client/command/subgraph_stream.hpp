#pragma once

#include <memory>
#include <optional>

#include "base/mapping.hpp"
#include "dist-runtime/data/loaders/messages.hpp"
#include "protocol/progress.hpp"

namespace drover::client {

/// A loader's connection to one sampler, which answers its orders in turn.
class SubgraphStream {
 public:
  struct Batch {
    uint32_t common_buffer = 0;
    std::vector<std::pair<uint32_t, Mapping>> new_buffers;
    std::vector<data::SubgraphArray> arrays;
  };

  /// `sampler` is the number of the one at the link's other end, and `name` its name.
  SubgraphStream(const LocalSocket& link, const data::SubgraphSpec& spec, int sampler,
                 std::string name, protocol::Progress progress);
  SubgraphStream(const SubgraphStream&) = delete;
  SubgraphStream& operator=(const SubgraphStream&) = delete;
  ~SubgraphStream() { socket_.shut_down(); }

  void order(const data::BatchOrder& order) const;
  /// The next batch. None if it has not come in this time, or a signal has. Throws the sampler's
  /// error if it could not make it.
  std::optional<Batch> receive(Duration patience);

 private:
  void check(bool connected) const;

  std::string name_;
  LocalSocket socket_;
  int sampler_;
  protocol::Progress progress_;
};

/// Throws if the sampler is gone.
LocalSocket connect_to_sampler(const LocalSocket& link, data::ConnectionKind kind,
                               const std::string& name);

}  // namespace drover::client
