// drover-sampler: builds batches for the streams that its trainer opens.

#include "dist-runtime/data/loaders/loader_service.hpp"
#include "dist-runtime/data/process/job_process.hpp"
#include "dist-runtime/data/process/program.hpp"
#include "dist-runtime/data/rpc/grpc_client.hpp"
namespace drover::data {
namespace {

/// Serves the loaders of the user's command, until it closes the link.
void serve_command(JobProcess& process) {
  const HostGraph& data = process.host_graph();
  std::vector<Peer> servers;
  for (const std::string& endpoint : process.info().servers)
    servers.push_back({static_cast<int>(servers.size()), endpoint});
  process.progress().set({.activity = protocol::Activity::serving});
  const LoaderService service(
      LocalSocket(Fd(protocol::inherited::first_link)),
      {.graph = process.graph(),
       .manifest = data.manifest,
       .ids = data.ids.value(),  // NOLINT(bugprone-unchecked-optional-access): such a job has it.
       .connect = [&] { return process.make_client(process.progress()); },
       .connect_to_all = [&] { return process.dialer()(servers, process.progress()); },
       .progress = process.progress(),
       .on_failure = std::bind_front(exit_with, std::ref(process.channel()))});
  exit_on_failure(process.channel(), [&] { exit_when_dismissed(process.channel()); });
}

void sample(ControlChannel& channel) {
  JobProcess process(channel, certified_dialer);
  process.start({.connect = [&] { process.graph(); }});
  if (process.info().job.train.is_command) return serve_command(process);
  process.serve_streams(process.progress(), std::bind_front(exit_with, std::ref(channel)));
  exit_on_failure(channel, [&] { exit_when_dismissed(channel); });
}

}  // namespace
}  // namespace drover::data

int main() {
  return drover::data::run_program(drover::data::sample);
}
