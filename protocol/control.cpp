#include "protocol/control.hpp"

#include "protocol/json.hpp"

namespace drover {

DROVER_JSON(EnvironmentEdit, name, value, how)
DROVER_JSON(RequiredFile, path, what, hash)

DROVER_JSON(Parcel, source, name, size, hash, kind)
DROVER_JSON(Cargo, kind, path, key, files, links)
DROVER_JSON(Platform, loader, glibc)
DROVER_JSON(Endpoint, address, port)
DROVER_JSON(Tenancy, ports, rival_variable, segment_marks, shared_files)
DROVER_JSON(Adoption, parent, mark)
DROVER_JSON(Prepare, tenancy, workspace, workspace_required, setup, environment, programs, files,
            cargo, platform, stores, gpu_survey, gpus_required, restartable, probe_token,
            setup_timeout, host_timeout, stop_timeout)
DROVER_JSON(ProbeTarget, host, address, port, token)
DROVER_JSON(Probe, targets, timeout)
DROVER_JSON(SharedBuffer, name, on_disk)
DROVER_JSON(ProcessSpec, process, name, argv, environment, runtime, buffers, adoption)
DROVER_JSON(Start, processes, servers)
DROVER_JSON(Watch, job_addresses)
DROVER_JSON(Relay, process)
DROVER_JSON(Stop, now, patience)
DROVER_JSON(Credit, bytes)
DROVER_JSON(Forward, signal, processes)

DROVER_JSON(Hello, build, release, keeper_pid, worker_pid)
DROVER_JSON(Interface, name, address, megabits, carries_ssh)
DROVER_JSON(HostMemory, total, available, cgroup_limit, cgroup_used, shm_size, shm_used)
DROVER_JSON(Problem, what, advice)
DROVER_JSON(ErrandResult, status, output)
DROVER_JSON(Stock, kind, source, path, lacking, lacking_bytes)
DROVER_JSON(Disk, kind, device, free)
DROVER_JSON(Prepared, problems, stale_segments, stocks, stores, scratch_disk, store_disk, directory,
            cores, gpus, gpu_survey, descriptor_limit, memory, interfaces, probe_port, free_port)
DROVER_JSON(ProbeFailure, host, address, reason)
DROVER_JSON(Probed, failures)
DROVER_JSON(Started, process, pid)
DROVER_JSON(Output, process, is_stderr)
DROVER_JSON(Doing, activity, peer)
DROVER_JSON(ProcessSample, process, state, stopped_pid, cpu, memory, peak_memory, gpu_memory, beats,
            step, doing, collectives, collective_microseconds, servers, asked_to_stop, note)
DROVER_JSON(Sample, memory, processes)
DROVER_JSON(Counter, before, after)
DROVER_JSON(Descendant, pid, command, memory, status)
DROVER_JSON(MemoryUse, process, bytes)
DROVER_JSON(Circumstances, cgroup_oom_kills, machine_oom_kills, memory, shm_full, shm_filling, uses,
            grown_from, grown_over, ended)
DROVER_JSON(Exited, process, status, start_error, asked, last, circumstances)
DROVER_JSON(Bereaved, process, circumstances)
DROVER_JSON(Stopping, reason, signal)
DROVER_JSON(Departing, why)
DROVER_JSON(ProcessWait, process, main, others, awaited, connected, stack, world_size, helper,
            exiting, exception)
DROVER_JSON(DeadLink, process, local, remote)
DROVER_JSON(Waits, asked, traffic, dead_links, processes, strays_active, endpoints)
DROVER_JSON(Forwarded, signal, unhandled)
DROVER_JSON(Cleared, stragglers, survivors, segments)

std::string Stock::locate(const Cargo& cargo, const std::string& file) const {
  const auto found = std::ranges::find(cargo.files, file, &Parcel::source);
  return is_copy() && found != cargo.files.end() ? path + "/" + found->name : file;
}

const Stock* Prepared::stock(std::string_view kind) const {
  const auto found = std::ranges::find(stocks, kind, &Stock::kind);
  return found == stocks.end() ? nullptr : &*found;
}

bool Prepared::lacks_runtime() const {
  const Stock* runtime = stock("runtime");
  return runtime != nullptr && !runtime->lacking.empty();
}

std::string encode(const Order& order, int attempt) {
  return to_wire(to_frame(order, attempt));
}

std::string encode(const Report& report, int attempt) {
  return to_wire(to_frame(report, attempt));
}

Stamped<Order> decode_order(Frame frame) {
  Stamped<Order> stamped;
  stamped.message = from_frame<Order>(std::move(frame), stamped.attempt);
  return stamped;
}

Stamped<Report> decode_report(Frame frame) {
  Stamped<Report> stamped;
  stamped.message = from_frame<Report>(std::move(frame), stamped.attempt);
  return stamped;
}

}  // namespace drover
