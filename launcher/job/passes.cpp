#include "launcher/job/passes.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover::launcher {
namespace {

LocalFault misuse(std::string what) {
  return {.cause = protocol::Cause::exit,
          .problem = {.what = std::move(what),
                      .advice = "a loader divides its seeds among the ranks, so all must iterate "
                                "it with the same seeds; "
                                "with shard=False a rank gets all of its own"},
          .transient = false};
}

}  // namespace

std::optional<LocalFault> PassCheck::note(size_t process, const protocol::PassBegun& pass) {
  const size_t number = begun_[process]++;
  if (number == passes_.size()) passes_.emplace_back(process, pass);
  const auto& [first, theirs] = passes_[number];
  if (theirs.seeds == pass.seeds) return std::nullopt;
  return misuse(
      strf("{} at {} and {} at {} iterate loaders with different seeds, which needs shard=False",
           plan_.processes[first].name, printable(theirs.where), plan_.processes[process].name,
           printable(pass.where)));
}

std::optional<LocalFault> PassCheck::unmatched() const {
  for (const size_t process : plan_.in_role(protocol::Role::trainer)) {
    const size_t begun = begun_.contains(process) ? begun_.at(process) : 0;
    if (begun == passes_.size()) continue;
    const auto& [first, pass] = passes_[begun];
    return misuse(strf("{} iterated a loader at {} and {} did not, which needs shard=False",
                       plan_.processes[first].name, printable(pass.where),
                       plan_.processes[process].name));
  }
  return std::nullopt;
}

}  // namespace drover::launcher
