#include "tests/cluster/python_cluster.hpp"

#include "base/hash.hpp"
#include "base/text.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/graphs.hpp"
#include "tests/harness/python.hpp"

namespace drover::testing {

PythonCluster::PythonCluster(int hosts, const std::string& environment_name)
    : Cluster({.hosts = hosts}), python(python_of(environment_name)) {
  need(path_exists(python), "PyTorch, which `./dev test --all` installs");
  need_namespaces();
  hasten_imports(files());
  for (const char* source :
       {"tests/python/scripts", "tests/python/random_graphs.py", "examples/python"})
    fs::copy(source_path(source), files().path());
}

void PythonCluster::run_alone(const Words& arguments) const {
  must_run(Words{"env", "-C", files().path(), "DGLBACKEND=pytorch", "OMP_NUM_THREADS=1",
                 "PYTHONPATH=" + python_package_directory(), python} +
           arguments);
}

std::string PythonCluster::script_job(const std::string& graph, const std::string& script,
                                      const std::string& more) const {
  return job_file(strf("graph.path = '{}'\ncommand.run = '{} {}'\nenv.DGLBACKEND = 'pytorch'\n{}",
                       graph, python, script, more));
}

std::string PythonCluster::training_job(const std::string& more) {
  if (graph_.empty())
    graph_ = make_graph(
        files(), 3, {"--nodes", "1000", "--features", "8", "--train", "0.58", "--valid", "0.1"});
  return script_job(graph_, "train.py", more);
}

std::string PythonCluster::result_hash(const std::string& name) const {
  return hash_file(status()["result"]["output"].get<std::string>() + "/" + name);
}

}  // namespace drover::testing
