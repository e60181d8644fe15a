#include "launcher/report/html.hpp"

#include <utility>

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover::launcher {

Html::Html(std::string_view text) {
  const char* separator = "";
  for (const std::string_view line : lines(text)) {
    markup_ += std::exchange(separator, "\n");
    for (const char c : printable(line)) {
      markup_ += contains("<>&\"'", {&c, 1}) ? strf("&#{};", int{c}) : std::string(1, c);
    }
  }
}

Html Html::element(std::string_view tag, const Html& inside) {
  Html html;
  html.markup_ = strf("<{}>{}</{}>", tag, inside.markup_, tag.substr(0, tag.find(' ')));
  return html;
}

Html Html::table(const std::vector<std::string_view>& headings,
                 const std::vector<std::vector<std::string>>& rows) {
  Html head;
  for (const std::string_view heading : headings) {
    head += heading.starts_with('>') ? element("th class=number", heading.substr(1))
                                     : element("th", heading);
  }
  Html body;
  for (const std::vector<std::string>& row : rows) {
    Html cells;
    for (size_t at = 0; at < row.size(); ++at) {
      cells += element(headings.at(at).starts_with('>') ? "td class=number" : "td", row[at]);
    }
    body += element("tr", cells);
  }
  return element("div class=scroll",
                 element("table", element("thead", element("tr", head)) + element("tbody", body)));
}

}  // namespace drover::launcher
