#include "dist-runtime/prepare/formats/matrix_market.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover::prepare {

bool has_matrix_market_banner(std::string_view text) {
  const std::string start = lowercase(trim(text).substr(0, 14));
  return start.starts_with("%%matrixmarket") || start.starts_with("%matrixmarket");
}

MatrixMarket::MatrixMarket(std::unique_ptr<Bytes> text)
    : fields_(as_utf8(std::move(text)), Fields::spaces) {
  shape_ = {.width = 2, .is_array = true};
  fields_.on_comment = [this](std::string_view comment) {
    if (fields_per_entry_ == 0) read_banner(comment);
    bipartite_ |= contains(lowercase(comment), "kind: bipartite");
  };
  const bool sized = fields_.next() && fields_.fields().size() == size_.size();
  if (fields_per_entry_ == 0) refuse("the file does not begin with %%MatrixMarket");
  for (size_t at = 0; at < size_.size(); ++at) {
    const auto size = sized ? parse_number<uint64_t>(fields_.fields()[at]) : std::nullopt;
    if (!size) refuse("this line should give the numbers of rows, columns and entries");
    size_[at] = *size;
  }
  if (symmetric_ && size_[0] != size_[1]) refuse("a symmetric matrix must be square");
}

void MatrixMarket::read_banner(std::string_view banner) {
  const std::string line = lowercase(banner);
  const auto said = words(line);
  if (said.size() != 5 || !has_matrix_market_banner(line) || said[1] != "matrix") {
    refuse("the first line should be like \"%%MatrixMarket matrix coordinate real general\"");
  }
  if (said[2] != "coordinate") {
    refuse("a graph is a sparse matrix, in the coordinate format; this one is dense");
  }
  if (said[3] != "pattern" && said[3] != "integer" && said[3] != "real" && said[3] != "complex") {
    refuse(strf("{} is not pattern, integer, real or complex", in_quotes(said[3])));
  }
  symmetric_ = said[4] == "symmetric" || said[4] == "skew-symmetric" || said[4] == "hermitian";
  if (!symmetric_ && said[4] != "general") {
    refuse(strf("{} is not general, symmetric, skew-symmetric or hermitian", in_quotes(said[4])));
  }
  fields_per_entry_ = said[3] == "pattern" ? 2 : said[3] == "complex" ? 4 : 3;
}

bool MatrixMarket::next() {
  if (std::exchange(mirror_next_, false)) {
    std::swap(entry_[0], entry_[1]);
    return true;
  }
  if (!fields_.next()) {
    if (entries_ == size_[2]) return false;
    refuse(strf("the file ends after {} of its {} entries", entries_, size_[2]));
  }
  if (entries_++ == size_[2]) refuse(strf("the header promises only {} entries", size_[2]));
  if (fields_.fields().size() != fields_per_entry_) {
    refuse(strf("the row has {}, and should have {}", counted(fields_.fields().size(), "column"),
                fields_per_entry_));
  }
  for (size_t at = 0; at < entry_.size(); ++at) {
    const auto number = parse_number<int64_t>(fields_.fields()[at]);
    if (!number || *number < 1 || std::cmp_greater(*number, size_[at])) {
      refuse(strf("the {} {} is not from 1 to {}", at == 0 ? "row" : "column",
                  in_quotes(fields_.fields()[at]), size_[at]));
    }
    entry_[at] = *number;
  }
  mirror_next_ = symmetric_ && entry_[0] != entry_[1];
  return true;
}

}  // namespace drover::prepare
