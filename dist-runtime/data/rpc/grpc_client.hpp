#pragma once

#include "dist-runtime/data/rpc/credentials.hpp"
#include "dist-runtime/data/rpc/graph_client.hpp"

namespace drover::data {

/// Makes clients that call servers over gRPC. They share one connection to each server, which is
/// made on first use.
Dialer grpc_dialer(const Credentials& credentials);

/// The same with new credentials, for a JobProcess.
Dialer certified_dialer(ControlChannel& channel, const protocol::JobConfig& job);

}  // namespace drover::data
