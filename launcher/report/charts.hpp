#pragma once

// Charts as inline SVG. The page's style gives the classes c0 to c7 their colours.

#include <optional>

#include "launcher/report/html.hpp"

namespace drover::launcher {

inline constexpr size_t colours = 8;

struct Point {
  double x = 0;
  double y = 0;
};

struct Series {
  std::string name;
  std::vector<Point> points;     ///< By x. Those that are not finite are left out.
  std::optional<double> marked;  ///< The x of a point that gets a ring, as the best epoch does.
};

struct LineChart {
  std::string title;
  std::string x_name;
  std::vector<Series> series;
  bool from_zero = false;  ///< On both axes.
  bool whole_x = false;
};

/// Returns empty markup if the chart has no points.
Html draw(LineChart chart);

/// Slices are drawn as one bar, divided in proportion to their values, with a legend of their
/// texts.
struct Slice {
  std::string text;
  double value = 0;
};
Html draw(const std::vector<Slice>& slices);

}  // namespace drover::launcher
