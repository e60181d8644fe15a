#include "protocol/runtime.hpp"

#include "protocol/json.hpp"

namespace drover {

DROVER_JSON(TrainSpec, hidden, fanout, eval_fanout, batch_size, epochs, eval_every, lr,
            weight_decay, dropout, normalize_features, seed, bf16, gpu_cache_bytes, on_gpus,
            ring_bytes)
DROVER_JSON(Range, begin, end)
DROVER_JSON(HostLayout, parts, servers, ranks, cache_limit, parts_fit)
DROVER_JSON(Assignment, host, number, sampler, threads, gpu, address, graph_path, model_path)
DROVER_JSON(Briefing, secret, graph_id, hosts, samplers, train)
DROVER_JSON(Release, gate, servers)
DROVER_JSON(Reached, gate, address)
DROVER_JSON(StoreSet, key)
DROVER_JSON(StoreGet, key)
DROVER_JSON(StepReport, epoch, step, steps, loss, samples_per_second)
DROVER_JSON(EpochReport, epoch, loss, train, valid, test, seconds, eval_seconds, samples_per_second,
            costs)
DROVER_JSON(Finished, best_epoch, weights_digest, model_hash)
DROVER_JSON(Failure, cause, message, advice, peer)

std::string encode(const Instruction& instruction) {
  return to_wire(to_frame(instruction, 0));
}

std::string encode(const Notice& notice) {
  return to_wire(to_frame(notice, 0));
}

Instruction decode_instruction(Frame frame) {
  int attempt = 0;
  return from_frame<Instruction>(std::move(frame), attempt);
}

Notice decode_notice(Frame frame) {
  int attempt = 0;
  return from_frame<Notice>(std::move(frame), attempt);
}

}  // namespace drover
