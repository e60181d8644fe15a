#include "dist-runtime/prepare/formats/foreign_formats.hpp"

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::prepare {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view start;
  std::string_view format;
};

constexpr auto binary_formats =
    std::to_array<Signature>({{"\x89HDF\r\n", "an HDF5 file"},
                              {"ARROW1", "an Arrow or Feather file"},
                              {"Obj\x01", "an Avro file"},
                              {"ORC\n", "an ORC file"},
                              {"SQLite format 3\0"sv, "an SQLite database"},
                              {"MATLAB ", "a MATLAB file"},
                              {"\xd0\xcf\x11\xe0", "an Excel workbook"},
                              {"\x80\x02", "a Python pickle"},
                              {"\x80\x03", "a Python pickle"},
                              {"\x80\x04", "a Python pickle"},
                              {"\x80\x05", "a Python pickle"}});

/// The start of one of its first lines, in lower case.
constexpr auto graph_formats = std::to_array<Signature>({{"<graphml", "GraphML"},
                                                         {"<gexf", "GEXF"},
                                                         {"graph [", "GML"},
                                                         {"node [", "GML"},
                                                         {"*vertices", "Pajek's format"},
                                                         {"nodedef>", "GDF"},
                                                         {"@prefix", "Turtle"},
                                                         {"p edge ", "DIMACS's format"},
                                                         {"p sp ", "DIMACS's format"}});

std::string_view graph_format_of(std::string_view line) {
  for (const auto& [start, format] : graph_formats) {
    if (line.starts_with(start) || (line.starts_with("<?xml") && contains(line, start)))
      return format;
  }
  const bool dot =
      line.starts_with("digraph") || line.starts_with("graph") || line.starts_with("strict ");
  return dot && contains(line, "{") ? "Graphviz's DOT" : "";
}

}  // namespace

void refuse_foreign_bytes(std::string_view start, const std::string& file) {
  if (start.size() > 262 && start.substr(257).starts_with("ustar")) {
    fail("{} is a tar archive; unpack it first", file);
  }
  if (start.starts_with("\xfd"
                        "7zXZ\0"sv) ||
      (start.starts_with("BZh") && contains(start, "1AY&SY"))) {
    fail("{} is compressed with xz or bzip2; unpack it, or use gzip or zstd", file);
  }
  for (const auto& [signature, format] : binary_formats) {
    if (!start.starts_with(signature)) continue;
    fail("{} is {}, which Drover does not read; save it as CSV, Parquet or .npy", file, format);
  }
}

void refuse_foreign_graph(std::string_view text, const std::string& file) {
  const auto refuse = [&](std::string_view format) {
    fail(
        "{} is in {}, which Drover does not read; write a row for each edge, as NetworkX's "
        "write_edgelist does",
        file, format);
  };
  size_t seen = 0;
  for (const std::string_view line : lines(text)) {
    if (++seen == 50) break;
    if (const auto format = graph_format_of(lowercase(trim(line))); !format.empty()) refuse(format);
  }
  if (trim(text).starts_with("<?xml")) refuse("XML");
  if (trim(text).starts_with("[{") || trim(text).starts_with("[[") || trim(text).starts_with("[\n"))
    refuse("JSON");
}

}  // namespace drover::prepare
