#include "launcher/report/charts.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/format.hpp"

namespace drover::launcher {
namespace {

// The edges of the plot, within a picture of 480 by 260.
constexpr double left = 56;
constexpr double right = 464;
constexpr double top = 10;
constexpr double bottom = 220;

/// A range that ends at round numbers, laid over some pixels.
class Axis {
 public:
  Axis(double least, double most, double least_step, double from, double to)
      : from_(from), to_(to) {
    const double size = std::max(std::abs(least), std::abs(most));
    const double range =
        most - least > std::max(1e-4 * size, 1e-30) ? most - least : std::max(size, 1e-3);
    const double rough = std::max(range / 6, least_step);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    for (const double factor : {10, 5, 2, 1}) {
      if (factor * power >= rough) step_ = factor * power;
    }
    first_ = std::floor(least / step_);
    steps_ = std::max(static_cast<int>(std::ceil(most / step_) - first_), 1);
  }

  double place(double value) const {
    return std::lerp(from_, to_, (value / step_ - first_) / steps_);
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int tick = 0; tick <= steps_; ++tick) values.push_back((first_ + tick) * step_);
    return values;
  }

 private:
  double from_;
  double to_;
  double step_ = 1;
  double first_ = 0;  ///< In steps.
  int steps_ = 1;
};

/// Keeps the lowest and the highest of each stretch, so that no spike is lost.
std::vector<Point> thinned(const std::vector<Point>& points) {
  const size_t stretch = points.size() / 400 + 1;
  std::vector<Point> kept;
  for (size_t at = 0; at < points.size(); at += stretch) {
    const auto some = std::span(points).subspan(at, std::min(stretch, points.size() - at));
    const auto [low, high] = std::ranges::minmax_element(some, {}, &Point::y);
    kept.push_back(*std::min(low, high));
    if (low != high) kept.push_back(*std::max(low, high));
  }
  return kept;
}

Html label(double x, double y, std::string_view anchor, std::string_view text) {
  return Html::element(strf(R"(text x="{:.1f}" y="{:.1f}" text-anchor="{}")", x, y, anchor), text);
}

Html key_entry(size_t number, std::string_view text) {
  return Html::element("li", Html::element(strf("i class=c{}", number % colours)) + Html(text));
}

Html draw_line(const Series& series, size_t number, const Axis& across, const Axis& up) {
  Html dots;
  std::string path;
  for (const auto& [x, y] : thinned(series.points)) {
    path += strf("{:.1f},{:.1f} ", across.place(x), up.place(y));
    if (series.points.size() > 40) continue;
    dots += Html::element(
        strf(R"(circle cx="{:.1f}" cy="{:.1f}" r="2.5")", across.place(x), up.place(y)),
        Html::element("title", strf("{} at {:g}: {:.4g}", series.name, x, y)));
  }
  for (const auto& [x, y] : series.points) {
    if (x != series.marked) continue;
    dots += Html::element(
        strf(R"(circle class=best cx="{:.1f}" cy="{:.1f}" r="6")", across.place(x), up.place(y)),
        Html::element("title", strf("{} at its best epoch, {:g}: {:.4g}", series.name, x, y)));
  }
  return Html::element(strf("g class=c{}", number % colours),
                       Html::element(strf(R"(polyline points="{}")", path)) + dots);
}

}  // namespace

Html draw(LineChart chart) {
  std::vector<Point> all;
  for (Series& series : chart.series) {
    // Also drops values so large that a difference of two would not be finite.
    std::erase_if(series.points, [](Point point) { return !(std::abs(point.y) < 1e300); });
    all.insert(all.end(), series.points.begin(), series.points.end());
  }
  if (all.empty()) return {};
  if (chart.from_zero) all.emplace_back();
  const auto [first, last] = std::ranges::minmax(all, {}, &Point::x);
  const auto [low, high] = std::ranges::minmax(all, {}, &Point::y);
  const Axis across(first.x, last.x, chart.whole_x ? 1 : 0, left, right);
  const Axis up(low.y, high.y, 0, bottom, top);

  Html picture = label((left + right) / 2, bottom + 36, "middle", chart.x_name);
  for (const double tick : across.ticks()) {
    picture += label(across.place(tick), bottom + 18, "middle", strf("{:g}", tick));
  }
  for (const double tick : up.ticks()) {
    picture += Html::element(strf(R"(path d="M{} {:.1f}H{}")", left, up.place(tick), right));
    picture += label(left - 8, up.place(tick) + 4, "end", strf("{:g}", tick));
  }
  Html key;
  for (size_t number = 0; number < chart.series.size(); ++number) {
    if (chart.series[number].points.empty()) continue;
    picture += draw_line(chart.series[number], number, across, up);
    key += key_entry(number, chart.series[number].name);
  }
  return Html::element("figure",
                       Html::element("figcaption", chart.title) +
                           Html::element(R"(svg viewBox="0 0 480 260" role=img)", picture) +
                           Html::element("ul class=key", key));
}

Html draw(const std::vector<Slice>& slices) {
  double total = 0;
  for (const Slice& slice : slices) total += slice.value > 0 ? slice.value : 0;
  Html bar;
  Html key;
  for (size_t number = 0; number < slices.size(); ++number) {
    const auto& [text, value] = slices[number];
    if (!(value > 0)) continue;
    bar += Html::element(
        strf(R"(i class=c{} style="width:{:.2f}%")", number % colours, 100 * value / total));
    key += key_entry(number, strf("{} ({:.0f}%)", text, 100 * value / total));
  }
  return Html::element("div class=bar", bar) + Html::element("ul class=key", key);
}

}  // namespace drover::launcher
