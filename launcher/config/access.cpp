#include "launcher/config/access.hpp"

#include "base/enums.hpp"

namespace drover::launcher {

std::string_view name(Transport transport) {
  return dashed_name(transport);
}

TransportTraits Access::traits() const {
  return {.one_machine = transport == Transport::local, .scheduled = transport == Transport::slurm};
}

}  // namespace drover::launcher
