#include "tests/cluster/dgl_cluster.hpp"

#include "base/hash.hpp"
#include "tests/harness/python.hpp"

namespace drover::testing {
namespace {

/// Made once for each version of its script, since importing DGL takes seconds.
fs::path partition(int parts) {
  const std::string script = source_path("tests/dgl/partition.py");
  const fs::path kept =
      program_directory().parent_path() / strf("data/dgl-{}-{}", parts, hash_file(script));
  if (path_exists(kept)) return kept;
  const fs::path draft = kept.string() + random_hex(8);
  must_run({"env", "DGLBACKEND=pytorch", python(), script, draft, std::to_string(parts)});
  if (rename(draft.c_str(), kept.c_str()) != 0) remove_tree(draft);
  return kept;
}

}  // namespace

std::string python() {
  need(path_exists(dgl_python()), "DGL, which `./dev test --all` installs");
  need_namespaces();
  return dgl_python();
}

DglCluster::DglCluster(int parts) : workspace((python(), files().path("my work"))) {
  hasten_imports(files());
  files().write("my work/ip_config.txt", "10.77.0.1\r\n10.77.0.2 31000\r\n");
  fs::copy(source_path("tests/dgl/train.py"), workspace);
  fs::copy(partition(parts), workspace + "/parts", fs::copy_options::recursive);
  files().write("known_hosts", "");
}

Words DglCluster::flags(const Words& more, const std::string& arguments) const {
  return Words{"dgl", "--workspace", workspace, "--num_trainers", "1", "--num_servers", "1"} +
         Words{"--part_config", "parts/small.json", "--ip_config", "ip_config.txt"} +
         Words{"--extra_envs", "DGLBACKEND=pytorch", "TOLD=$HOME/x"} + more +
         Words{strf("{} train.py {}", python(), arguments)};
}

Program DglCluster::start_training(const Words& more) const {
  Program job = start(flags(more, "--epochs 100000"));
  await_output(job, "[trainer-1] epoch 0 ");
  await_running(*this);
  return job;
}

}  // namespace drover::testing
