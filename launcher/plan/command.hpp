#pragma once

// What is particular to a user's own command: torchrun's protocol, and DGL's on top of it.

#include "launcher/plan/orders.hpp"
#include "launcher/plan/variables.hpp"

namespace drover {

/// The programs that the command will run, as far as that shows without running it.
std::vector<std::string> programs_of(const Command& command);

/// Adds the command's needs to a host's preflight.
void prepare_command(const Plan& plan, size_t host, Prepare& order);
void specify_command(const Plan& plan, const Identity& identity, std::span<const Site> sites,
                     ProcessSpec& spec, Variables& variables);

/// By server number; none unless the protocol is DGL's.
std::vector<Endpoint> server_endpoints(const Plan& plan);
/// Why DGL would not find its own address among these, if it would not.
std::optional<Problem> check_dgl_address(const std::string& address,
                                         const std::vector<Interface>& interfaces);

}  // namespace drover
