#include "dist-runtime/client/command/command_session.hpp"
#include "dist-runtime/client/port_guard.hpp"
#include "dist-runtime/data/process/termination.hpp"
#include "protocol/reflection.hpp"
#include "python/binding/boundary.hpp"
#include "python/binding/handles.hpp"

namespace drover::python {

/// It is never destroyed, since other threads may use it until the process ends.
struct JobHandle {
  JobHandle(const char* handover, GroupCallback callback)
      : group(callback), session(handover, group) {}

  PythonGroup group;
  client::CommandSession session;
  std::unique_ptr<client::PortGuard> guard;  ///< Until the barrier.
};

extern "C" {

/// The text is the rank's settings, as JSON.
Status drover_job_open(const char* handover, GroupCallback callback, JobHandle** out) {
  return guarded([&] {
    *out = new JobHandle(handover, callback);
    report_faults_to(std::bind_front(&data::ControlChannel::report, &(*out)->session.channel()));
    const data::RankInfo& info = (*out)->session.info();
    (*out)->guard = std::make_unique<client::PortGuard>(info.job.addresses);
    set_text(dump({{"samplers", info.job.samplers},
                   {"checkpoint_ms", info.job.train.checkpoint_every},
                   {"checkpoint_steps", info.job.train.checkpoint_steps},
                   {"is_restart", info.job.generation > 1 || info.self.checkpoint_dirs.size() > 1},
                   {"gpu", info.self.gpu},
                   {"graph_path", info.self.graph_path},
                   {"results_path", info.self.results_path}}));
  });
}

void drover_job_close_ports(JobHandle* job, int kept) {
  job->guard->close_ports(static_cast<uint16_t>(kept));
}

Status drover_job_blame_strangers(JobHandle* job) {
  return guarded([&] { job->guard->blame_strangers(); });
}

Status drover_job_await_barrier(JobHandle* job, GraphHandle** graph) {
  return guarded([&] {
    job->guard.reset();
    job->session.await_barrier();
    *graph = new GraphHandle{nullptr, job->session.graph(), job->session.embeddings(),
                             job->session.collectives()};
  });
}

void drover_job_pass_on_termination(JobHandle* job) {
  data::pass_on_termination(job->session.channel());
}

/// `message` is a protocol::ProcessMessage as JSON.
Status drover_job_send(JobHandle* job, const char* message) {
  return guarded(
      [&] { job->session.channel().send(protocol::decode_process_message({.head = message})); });
}

Status drover_job_requests(JobHandle* job, int* save, int* stop) {
  return guarded([&] {
    *save = static_cast<int>(job->session.channel().take_save_request());
    *stop = static_cast<int>(job->session.channel().stop_requested());
  });
}

/// `activity` is the name of a protocol::Activity.
void drover_job_show(JobHandle* job, const char* activity, uint64_t step, uint64_t collectives,
                     int unsaved) {
  const protocol::Progress progress = job->session.channel().main_progress();
  progress.set({.activity = magic_enum::enum_cast<protocol::Activity>(activity).value_or(
                    protocol::Activity::unknown)});
  progress.page().step = step;
  progress.page().collectives = collectives;
  progress.page().unsaved = unsaved != 0;
  progress.beat();
}

/// The text is rank 0's bytes.
Status drover_job_broadcast(JobHandle* job, const char* bytes, uint64_t size) {
  return guarded([&] {
    std::string all(bytes, size);
    job->session.collectives().broadcast(all, 0, protocol::Activity::reducing_checkpoint);
    set_text(std::move(all));
  });
}

Status drover_job_send_to(JobHandle* job, const std::byte* bytes, uint64_t size, int rank) {
  return guarded([&] { job->session.collectives().send({bytes, size}, rank); });
}

Status drover_job_receive_from(JobHandle* job, std::byte* bytes, uint64_t size, int rank) {
  return guarded([&] { job->session.collectives().receive({bytes, size}, rank); });
}

/// The text is a protocol::Saved as JSON.
Status drover_job_save(JobHandle* job, uint64_t steps, int epochs, const char* state,
                       uint64_t size) {
  return guarded([&] {
    const client::Position position{
        .steps = steps, .epochs = epochs, .ranks = job->session.info().ranks()};
    set_text(
        dump(protocol::reflect(job->session.save({.position = position, .model = {state, size}}))));
  });
}

/// The text is a line of JSON with the warnings, and then the state if there is a checkpoint.
Status drover_job_restore(JobHandle* job) {
  return guarded([&] {
    std::vector<std::string> warnings;
    std::string state = job->session.restore(warnings).value_or(client::Checkpoints::State()).model;
    set_text(std::move(state.insert(0, dump(warnings) + "\n")));
  });
}

/// `logged` is a protocol::Logged as JSON.
Status drover_job_finish(JobHandle* job, const char* logged) {
  return guarded([&] {
    protocol::Logged values;
    protocol::read_reflected(Json::parse(logged), values);
    job->session.finish(std::move(values));
  });
}
}

}  // namespace drover::python
