#include "launcher/config/graphstorm.hpp"

#include <array>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::launcher {
namespace {

struct Launcher {
  const char* name;
  const char* folder;
  /// For training and for inference; and the same with --lm-encoder-only, where that differs.
  std::array<const char*, 4> scripts;
  bool needs_coo = false;
};

constexpr std::array node_scripts{"gsgnn_np", "np_infer_gnn", "", ""};
constexpr std::array edge_scripts{"gsgnn_ep", "ep_infer_gnn", "gsgnn_lm_ep", "ep_infer_lm"};
constexpr std::array<Launcher, 8> launchers{{
    {"gs_node_classification", "gsgnn_np", node_scripts},
    {"gs_node_regression", "gsgnn_np", node_scripts},
    {"gs_edge_classification", "gsgnn_ep", edge_scripts},
    {"gs_edge_regression", "gsgnn_ep", edge_scripts},
    {"gs_link_prediction",
     "gsgnn_lp",
     {"gsgnn_lp", "lp_infer_gnn", "gsgnn_lm_lp", "lp_infer_lm"},
     true},
    {"gs_multi_task_learning", "gsgnn_mt", {"gsgnn_mt", "mt_infer_gnn", "", ""}, true},
    {"gs_gen_node_embedding", "gsgnn_emb", {"gsgnn_node_emb", "gsgnn_node_emb", "", ""}},
    {"gs_gnn_distillation", "gsgnn_dt", {"distill_gnn", "distill_gnn", "", ""}},
}};

}  // namespace

GraphStormTask find_graphstorm_task(const std::string& launcher, bool inference, bool lm_only) {
  std::vector<std::string> names;
  for (const auto& [name, folder, scripts, needs_coo] : launchers) {
    if (names.emplace_back(strf("graphstorm.run.{}", name)) != launcher) continue;
    const size_t script = (inference ? 1 : 0) + (lm_only && *scripts[2] != '\0' ? 2 : 0);
    return {.module = strf("graphstorm.run.{}.{}", folder, scripts.at(script)),
            .needs_coo = needs_coo};
  }
  const auto close = nearest(launcher, names);
  fail("-m takes one of GraphStorm's launchers, and {} is none; {}", in_quotes(launcher),
       close ? strf("did you mean {}?", *close) : "they are " + listed(names, names.size()));
}

}  // namespace drover::launcher
