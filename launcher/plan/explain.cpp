#include "launcher/plan/explain.hpp"

#include "base/json.hpp"
#include "base/table.hpp"
#include "base/text.hpp"
#include "budget/footprint.hpp"

namespace drover::launcher {
namespace {

/// "trainer-0", "trainer-[0-3]".
std::string span_of(std::string_view prefix, Range range) {
  if (range.size() == 0) return "-";
  if (range.size() == 1) return strf("{}{}", prefix, range.begin);
  return strf(R"({}[{}-{}])", prefix, range.begin, range.end - 1);
}

std::string host_table(const Plan& plan) {
  Table::Row heading{"HOST", "TRAINERS", "SERVERS", "SAMPLERS", "PARTS", "MEMORY", "MAPPED GRAPH"};
  if (plan.config().train.embedding_dim > 0) heading.emplace_back("EMBEDDINGS");
  if (!plan.workload().has_graph()) heading.resize(plan.config().servers > 0 ? 4 : 2);
  Table table(heading);
  for (size_t host = 0; host < plan.hosts.size(); ++host) {
    const protocol::HostLayout& layout = plan.hosts[host];
    const budget::Footprint memory = plan.needs(host);
    Table::Row row{plan.host_name(host),
                   span_of("trainer-", layout.ranks),
                   span_of("server-", layout.servers),
                   std::to_string(layout.ranks.size() * plan.samplers),
                   span_of("", layout.parts),
                   format_size(memory.required()),
                   format_size(memory.graph),
                   format_size(memory.embeddings)};
    row.resize(heading.size());
    table.add(row);
  }
  return table.text();
}

bool counts_gpus(const Plan& plan) {
  return !plan.config().trainers &&
         std::ranges::any_of(plan.machines, [](const HostSpec& host) { return !host.trainers; });
}

}  // namespace

std::string client_sum(const Plan& plan) {
  std::map<int, size_t> hosts_by_trainers;
  for (const protocol::HostLayout& host : plan.hosts) ++hosts_by_trainers[host.ranks.size()];
  std::vector<std::string> terms;
  terms.reserve(hosts_by_trainers.size());
  for (const auto& [trainers, hosts] : hosts_by_trainers) {
    terms.push_back(strf("{} x {}", counted(hosts, "host"), counted(trainers, "trainer")));
  }
  return strf("{} = {} x (1 + {})", counted(plan.clients(), "client"),
              terms.size() == 1 ? terms[0] : strf("({})", join(terms, " + ")),
              counted(plan.samplers, "sampler"));
}

std::string explain(const Plan& plan) {
  std::string text;
  if (const auto& command = plan.config().command) {
    std::vector<std::string> quoted(command->argv.size());
    std::ranges::transform(command->argv, quoted.begin(), shell_quote);
    text = strf("command  {}\nin       {}\n\n", printable(join(quoted, " ")),
                printable(plan.config().workspace));
  }
  if (plan.workload().has_graph()) {
    text += strf("graph  {}: {} nodes, {} edges, {}\n\n", printable(plan.config().graph),
                 format_count(plan.spec->graph.nodes()), format_count(plan.spec->graph.edges()),
                 counted(plan.spec->graph.parts.size(), "part"));
  }
  text += strf("{}\n{}\nThe 1 is the trainer itself: it is a client, as each of its samplers is.\n",
               host_table(plan), client_sum(plan));
  text += strf("The barrier opens when {} arrived.\n",
               plan.config().servers == 0 ? "all of them have"
                                          : strf("all of them and {} have",
                                                 counted(plan.hosts.back().servers.end, "server")));
  if (counts_gpus(plan)) {
    text +=
        "roles.trainers is not set: this shows 1 a host, and a host with GPUs will run one for "
        "each.\n";
  }
  if (plan.workload().has_builtin_trainer() && !plan.config().chosen_samplers)
    text += "roles.samplers is not set: hosts with spare cores will run more.\n";
  if (plan.workload().has_graph() && plan.trainers().is_user_code) {
    text +=
        "MEMORY is Drover's own. The script, its batches and its embeddings come on top of it.\n";
    if (!plan.config().cache_bytes && plan.hosts.size() > 1)
      text += "graph.cache is \"auto\", and takes up to a quarter of what is left.\n";
  } else if (plan.workload().has_graph()) {
    text +=
        plan.config().train.embedding_dim == 0
            ? "MEMORY is about the most that the job will hold, and must be free at the start.\n"
            : "MEMORY is about the most that the job will hold. It includes EMBEDDINGS, the rows "
              "with "
              "their optimizer's state,\nwhich go to a file on a local disk if they do not fit.\n";
    if (!plan.config().cache_bytes && plan.hosts.size() > 1) {
      text += "graph.cache is \"auto\", and takes up to half of what is left.\n";
    }
  }
  return text;
}

std::string explain_as_json(const Plan& plan) {
  Json json{
      {"name", plan.config().name}, {"clients", plan.clients()}, {"explanation", client_sum(plan)}};
  for (size_t host = 0; host < plan.hosts.size(); ++host) {
    const protocol::HostLayout& layout = plan.hosts[host];
    Json entry{{"host", plan.host_name(host)},
               {"servers", layout.servers.size()},
               {"trainers", layout.ranks.size()},
               {"samplers", layout.ranks.size() * plan.samplers},
               {"parts", Json::array()}};
    for (int part = layout.parts.begin; part < layout.parts.end; ++part) {
      entry["parts"].push_back(part);
    }
    if (plan.workload().has_graph()) {
      const budget::Footprint needs = plan.needs(host);
      entry["memory_bytes"] = needs.required();
      entry["memory"] = {
          {"programs", needs.programs}, {"model", needs.model},           {"rings", needs.rings},
          {"samplers", needs.batches},  {"tables", needs.tables},         {"cache", needs.cache},
          {"step", needs.step},         {"evaluation", needs.evaluation}, {"saving", needs.saving}};
      entry["graph_bytes"] = needs.graph;
      entry["embedding_bytes"] = needs.embeddings;
      entry["checkpoint_bytes"] = needs.checkpoint;
    }
    json["hosts"].push_back(entry);
  }
  for (const PlannedProcess& process : plan.processes) {
    json["processes"].push_back({{"name", process.name},
                                 {"role", name(process.role)},
                                 {"host", plan.host_name(process.host)}});
  }
  return dump_for_terminal(json);
}

}  // namespace drover::launcher
