#include <sys/mman.h>

#include "protocol/reflection.hpp"
#include "python/binding/boundary.hpp"
#include "python/binding/handles.hpp"

namespace drover::python {

struct StreamHandle {
  const client::CommandGraph& graph;
  std::unique_ptr<client::SubgraphStream> stream;
};

/// The caller owns `mapping`, and passes it to drover_buffer_close().
struct NewBuffer {
  uint64_t number;
  Mapping* mapping;
  std::byte* start;
  uint64_t size;
};

extern "C" {

/// `spec` is a SubgraphSpec as JSON.
Status drover_stream_open(GraphHandle* handle, const char* spec, uint64_t number,
                          StreamHandle** out) {
  return guarded([&] {
    data::SubgraphSpec wanted;
    protocol::read_reflected(Json::parse(spec), wanted);
    *out = new StreamHandle{handle->graph, handle->graph.open_stream(wanted, number)};
  });
}

void drover_stream_close(StreamHandle* handle) {
  delete handle;
}

/// `sizes` has the number of `seeds` of each node type, and then of the `buffers` that are released
/// and of those that are discarded, and last of the seeds' `times`.
Status drover_stream_order(StreamHandle* handle, uint64_t key, const uint64_t* sizes,
                           const int64_t* seeds, const uint32_t* buffers, const int64_t* times) {
  return guarded([&] {
    data::BatchOrder order{.key = key};
    for (size_t type = 0; type < handle->graph.manifest().node_types.size();
         seeds += *sizes++, ++type)
      order.seeds.push_back(handle->graph.find(type, {seeds, *sizes}));
    order.released.assign(buffers, buffers + sizes[0]);
    order.discarded.assign(buffers + sizes[0], buffers + sizes[0] + sizes[1]);
    order.times.assign(times, times + sizes[2]);
    handle->stream->order(order);
  });
}

/// The text is the common buffer's number and the count of new buffers, as u64; each NewBuffer; and
/// each SubgraphArray. It returns now and then without a batch, so that Python can handle signals.
Status drover_stream_receive(StreamHandle* handle) {
  std::optional<client::SubgraphStream::Batch> batch;
  const Status status = guarded([&] {
    batch = handle->stream->receive(250ms);
    if (!batch) return;
    std::string text;
    const auto append = [&](const auto& plain) {
      text.append(reinterpret_cast<const char*>(&plain), sizeof plain);
    };
    append(std::array<uint64_t, 2>{batch->common_buffer, batch->new_buffers.size()});
    for (auto& [number, memory] : batch->new_buffers) {
      const std::span<std::byte> bytes = memory.bytes();
      append(NewBuffer{number, new Mapping(std::move(memory)), bytes.data(), bytes.size()});
    }
    std::ranges::for_each(batch->arrays, append);
    set_text(std::move(text));
  });
  return status == Status::ok && !batch ? Status::not_yet : status;
}

/// With `discard`, the memory is freed though the sampler has it mapped too.
void drover_buffer_close(Mapping* mapping, int discard) {
  if (discard != 0) madvise(mapping->bytes().data(), mapping->bytes().size(), MADV_REMOVE);
  delete mapping;
}
}

}  // namespace drover::python
