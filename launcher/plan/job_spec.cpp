#include "launcher/plan/job_spec.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "catalog/tasks.hpp"
#include "launcher/workload/workload.hpp"

namespace drover::launcher {

std::string RuntimeBuild::built_in(protocol::Role role) const {
  return strf("{}/drover-{}", directory, name(role));
}

std::string RuntimeBuild::program(protocol::Role role) const {
  return role == protocol::Role::trainer && !own_trainer.empty() ? own_trainer : built_in(role);
}

bool JobSpec::trains() const {
  return workload->has_builtin_trainer() && !inference;
}

std::string JobSpec::results_directory(const std::string& job) const {
  return inference && !inference->output.empty() ? inference->output : config.output + "/" + job;
}

std::optional<std::string> JobSpec::listing_piece(std::string_view key) const {
  using protocol::Listing;
  if (!listing || !key.starts_with(Listing::key_prefix)) return std::nullopt;
  const auto piece = parse_number<uint32_t>(key.substr(Listing::key_prefix.size()));
  if (!piece || *piece * Listing::piece_bytes > listing->size()) return std::nullopt;
  return listing->substr(*piece * Listing::piece_bytes, Listing::piece_bytes);
}

JobSpec make_spec(Config config, graph::Manifest graph, RuntimeBuild runtime,
                  std::optional<Inference> inference) {
  JobSpec spec{.config = std::move(config),
               .graph = std::move(graph),
               .runtime = std::move(runtime),
               .inference = std::move(inference)};
  spec.lineage.root = spec.config.checkpoint_dir;
  spec.workload = make_workload(spec.config);
  if (spec.trains()) {
    std::ranges::move(catalog::resolve_task(spec.config.train, spec.graph, spec.config.graph),
                      std::back_inserter(spec.config.notices));
  }
  return spec;
}

}  // namespace drover::launcher
