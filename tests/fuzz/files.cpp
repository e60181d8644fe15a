// The parsers of graphs' files.

#include "base/document.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/graph/verify.hpp"
#include "dist-runtime/prepare/cli/inspect.hpp"
#include "dist-runtime/prepare/cli/partition.hpp"
#include "dist-runtime/prepare/describe/proposal.hpp"
#include "dist-runtime/prepare/formats/dates.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/inputs/fixtures.hpp"

namespace drover::testing {
namespace {

using namespace graph;
using namespace prepare;

/// So that a count that claims millions of nodes is refused, and not obeyed.
constexpr uint64_t memory = fixed_bytes + 256 * kib;

void partition_into(const TemporaryDirectory& files, const InputOptions& input,
                    const std::vector<double>& time_shares = {}) {
  const fs::path out = files.path("out");
  remove_tree(out);
  make_directories(out);
  Workspace workspace(out, memory);
  const Manifest manifest =
      partition({.input = input, .parts = 1, .time_shares = time_shares}, out, workspace);
  try {
    verify(Part(out, load_manifest(out), 0), manifest, [] {});
  } catch (const Error& error) {
    throw std::logic_error(strf("the graph is not sound: {}", error.what()));
  }
}

void as_input(const TemporaryDirectory& files, std::string_view bytes) {
  partition_into(files, {.input = files.write("input", bytes)});
}

void as_node_table(const TemporaryDirectory& files, std::string_view bytes) {
  const std::string table = files.write("nodes", bytes);
  partition_into(files, {.input = files.write("edges", "0,1\n1,2\n"),
                         .features = table,
                         .labels = table,
                         .zero_missing_features = true});
}

constexpr const char* events_table =
    "id,to,ts,x,tags,v,y\na,b,2025-01-31 13:05:00+01:00,1.5,p|q,[1 2],0\nb,,1738400000,,q,[3 4],1\n"
    "c,a,13/02/2025,7,,,1\n";
constexpr const char* events_description = R"([nodes.n]
file = ['t']
time = 'ts'
labels = 'y'
references = { to = 'n' }
features = { x = 'number', tags = 'categories', v = 'vector', ts = 'date' }
[[edges]]
file = 't'
columns = ['id', 1]
time = 'ts'
labels = ['x']
label_kind = 'value'
weight = 'y'
features = { x = 'number', to = 'category', tags = 'text' }
)";

void as_events(const TemporaryDirectory& files, std::string_view bytes) {
  files.write("events/t", bytes);
  partition_into(files, {.input = files.write("events/graph.toml", events_description)}, {1, 0, 0});
}

/// A date comes back from its own printing. A second line is its format.
void as_date(const TemporaryDirectory& /*files*/, std::string_view bytes) {
  const size_t end = bytes.find('\n');
  const auto time = end == std::string_view::npos
                        ? parse_date(bytes).day_first
                        : parse_date(bytes.substr(0, end), std::string(bytes.substr(end + 1)));
  if (!time) fail("not a date");
  if (parse_date(format_date(*time)).day_first.value_or(*time) != *time)
    throw std::logic_error("a date changes when it is printed");
}

/// Whatever the table, a proposal is TOML, and safe to print.
void as_described_table(const TemporaryDirectory& files, std::string_view bytes) {
  Workspace workspace(files.path(), memory);
  const std::string text =
      describe_tables(Words{files.write("table", bytes)}, files.path(), workspace);
  try {
    parse_document(text, "the proposal", {});
    for (const std::string_view line : lines(text)) {
      if (printable(line) != line) fail("the proposal is not printable");
    }
  } catch (const Error& error) {
    throw std::logic_error(error.what());
  }
}

void as_description(const TemporaryDirectory& files, std::string_view bytes) {
  // Only the files beside it are fair game.
  if (bytes.find_first_of("/\\") != std::string_view::npos ||
      bytes.find("..") != std::string_view::npos)
    return;
  files.write("toml/e", "0,1\n1,2\n");
  files.write("toml/t", events_table);
  partition_into(files, {.input = files.write("toml/graph.toml", bytes)});
}

template <size_t Which>
void as_dgl_file(const TemporaryDirectory& files, std::string_view bytes) {
  constexpr std::array names{"dgl/g.json", "dgl/part0/graph.dgl", "dgl/part0/node_feat.dgl"};
  const std::array sound{dgl_json(), dgl_graph(), dgl_tensors()};
  if (Which == 0 &&
      (bytes.find("\"/") != std::string_view::npos || bytes.find('\\') != std::string_view::npos ||
       bytes.find("..") != std::string_view::npos)) {
    return;
  }
  for (size_t file = 0; file < names.size(); ++file) {
    files.write(names[file], file == Which ? bytes : sound[file]);
  }
  partition_into(files, {.input = files.path(names[0])});
}

Words manifests() {
  const TemporaryDirectory files;
  as_input(files, "a likes b\nb knows c\nc likes a\n");
  return {read_file(manifest_path(files.path("out")))};
}

void as_manifest(const TemporaryDirectory& files, std::string_view bytes) {
  if (!path_exists(files.path("stored"))) {
    as_input(files, "a likes b\nb knows c\nc likes a\n");
    fs::rename(files.path("out"), files.path("stored"));
  }
  files.write("stored/manifest.json", bytes);
  const Manifest manifest = load_manifest(files.path("stored"));
  describe_graph(manifest);
  graph_json(manifest);
  find_damage(files.path("stored"), manifest);
}

std::string edge_array() {
  return npy("<i4", "(2, 3)", raw({0, 1, 2, 1, 2, 0}));
}

constexpr std::array targets{
    FuzzTarget{"text",
               [] {
                 return Words{"Title,,\nsrc,dst,w\r\n1,\"a \"\"b\"\"\",0.5\n# note\n2,3,\"x\ny\"\n",
                              "a likes b\nb\tknows c # note\nc likes \"a\"\n",
                              std::string("\xff\xfe"
                                          "1\0;\0"
                                          "2\0\r\0\n\0",
                                          12)};
               },
               as_input},
    FuzzTarget{
        "node-table",
        [] { return Words{"id,x,label\n0,0.5,a\n1,nan,b\n2,1,\n", "id class x\n0 1 2\n1 1 0\n"}; },
        as_node_table},
    FuzzTarget{"compressed", [] { return Words{gzip("1,2\n2,3\n"), zstd(edge_array())}; },
               as_input},
    FuzzTarget{"npy",
               [] {
                 return Words{edge_array(), npy(">U1", "(1, 2)", raw({1 << 24, 2 << 24}), true),
                              npy("<f2", "(1, 2)", raw<uint16_t>({0x3c00, 0x4000}))};
               },
               as_input},
    FuzzTarget{"npz",
               [] {
                 const std::string three = npy("|u1", "(3,)", raw<uint8_t>({0, 1, 1}));
                 return Words{
                     npz({{"edge_index", edge_array()}, {"y", three}, {"train_mask", three}}),
                     npz({{"indptr", three}, {"indices", npy("|u1", "(1,)", "\1")}})};
               },
               as_input},
    FuzzTarget{"matrix-market",
               [] {
                 return Words{
                     "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 .5\n3 3 1\n"};
               },
               as_input},
    FuzzTarget{"description",
               [] {
                 return Words{
                     "[nodes.a]\nlabels = 'e:2'\n[nodes.b]\ncount = 3\n[[edges]]\nsource = "
                     "'a'\ntarget = 'b'\nfile = 'e'\ncolumns = [1, 2]\n",
                     events_description,
                     "[nodes.n]\nfile = 't'\nid_column = 1\nlabel_file = 't'\nlabels = "
                     "'y'\nreferences.to = 'n'\nfeatures.x = 'date'\ndate_format.x = 'unix_ms'\n"};
               },
               as_description},
    FuzzTarget{"events", [] { return Words{events_table}; }, as_events},
    FuzzTarget{"describe", [] { return Words{events_table, "src,dst,ts\n1,2,01/02/2025\n"}; },
               as_described_table},
    FuzzTarget{"date",
               [] {
                 return Words{"2025-01-31T13:05:00.25+01:00", "Fri, 31 Jan 2025 1:05 PM GMT",
                              "20250131T1305Z", "31.01.25 13:05:00.5 +0100\n%d.%m.%y %T.%f %z"};
               },
               as_date},
    FuzzTarget{"dgl-json", [] { return Words{dgl_json()}; }, as_dgl_file<0>},
    FuzzTarget{"dgl-graph", [] { return Words{dgl_graph()}; }, as_dgl_file<1>},
    FuzzTarget{"dgl-tensors", [] { return Words{dgl_tensors()}; }, as_dgl_file<2>},
    FuzzTarget{"manifest", manifests, as_manifest},
};

}  // namespace

std::span<const FuzzTarget> file_targets() {
  return targets;
}

}  // namespace drover::testing
