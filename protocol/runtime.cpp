#include "protocol/runtime.hpp"

#include "protocol/json.hpp"

namespace drover {

DROVER_JSON(Architecture, model, heads, bases, residual, layer_norm, options)
DROVER_JSON(FeatureMap, order, scales)
DROVER_JSON(InputMap, features, signed_sums, node_types, relations)
DROVER_JSON(TrainSpec, task, architecture, hidden, fanout, eval_fanout, batch_size, epochs,
            eval_every, patience, lr, weight_decay, dropout, input_dropout, normalize_features,
            seed, bf16, gpu_cache_bytes, embedding_dim, embedding_lr, embedding_optimizer,
            checkpoint_every, checkpoint_steps, on_gpus, ring_bytes, predicts, keeps_scores, inputs,
            expected_relations)
DROVER_JSON(PredictSpec, split, npy, raw_text, predictions, embeddings, shard_directory, own_graph,
            labels, hashes)
DROVER_JSON(Range, begin, end)
DROVER_JSON(HostLayout, parts, servers, ranks, cache_limit, parts_fit, threads, disk_backlog)
DROVER_JSON(Assignment, host, number, sampler, gpu, address, graph_path, model_path, results_path,
            outgoing_path, kept_path, stores)
DROVER_JSON(Briefing, secret, graph_id, library_hash, hosts, host_names, samplers, train, predict,
            generation, saved_step)
DROVER_JSON(Save, stop)
DROVER_JSON(Release, gate, servers)
DROVER_JSON(Reached, gate, address)
DROVER_JSON(StoreSet, key)
DROVER_JSON(StoreGet, key)
DROVER_JSON(StepReport, epoch, step, steps, loss, samples_per_second)
DROVER_JSON(EpochReport, epoch, loss, train, valid, test, seconds, eval_seconds, samples_per_second,
            costs)
DROVER_JSON(Restored, step, epochs, warnings)
DROVER_JSON(Saved, step, bytes, seconds, failure, asked, stopping)
DROVER_JSON(ResultFile, name, piece, path, size, hash)
DROVER_JSON(Finished, best, weights_digest, checkpointed, files, warnings)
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
