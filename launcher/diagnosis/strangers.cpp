// Gloo and DGL take whoever connects to their ports for a peer. In a user's command Drover cannot
// tell those ports from one that is meant for visitors, such as a debugger's, so it filters none.

#include <ranges>

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/findings.hpp"
#include "launcher/diagnosis/last_words.hpp"

namespace drover::launcher {

void suspect_strangers(const Case& evidence, Verdict& verdict) {
  const std::string said = verdict.summary + join(verdict.evidence, "\n");
  const bool flooded =
      mentions(said, {"gloo/transport/tcp/listener.cc"}) && mentions(said, {"too many open files"});
  const bool hung =
      verdict.cause == protocol::Cause::stalled || verdict.cause == protocol::Cause::rendezvous;
  const bool confused = tells_of_lost_peer(said) ||
                        mentions(said, {"gloo", "nccl", "c10d", "dgl/", "too many open files"});
  if (!flooded && (evidence.strangers.empty() || !(hung || confused))) return;

  if (flooded)
    verdict.evidence.emplace_back("Gloo accepted connections until it had no descriptor left");
  for (const protocol::Stranger& stranger : evidence.strangers | std::views::take(3)) {
    verdict.evidence.push_back(
        strf("{}, which is none of the job's hosts, had connected to port {} of {}",
             printable(stranger.address), stranger.port, evidence.plan.where(stranger.process)));
  }
  verdict.advice =
      "look for a port scanner, which Gloo and DGL take for a peer; a firewall that admits only "
      "the "
      "job's hosts keeps it out\n" +
      verdict.advice;
}

}  // namespace drover::launcher
