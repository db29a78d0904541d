// Lays out the recall chart: its axes, curves and labels.
#include "sweep/recall_plot.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "base/printing.h"
#include "cli/progress.h"
#include "sweep/canvas.h"

namespace hrxdb::sweep {
namespace {

// Lengths in pixels.
constexpr double kLeft = 100;
constexpr double kWidth = 600;
constexpr double kHeight = 320;
constexpr double kLegendWidth = 200;
constexpr double kPanelHeight = kHeight + 7 * kLine;

constexpr std::array<std::string_view, 6> kColours{"#0969da", "#1a7f37", "#8250df",
                                                   "#cf222e", "#1b7c83", "#57606a"};
constexpr std::array kRecallTicks{0.0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998, 1.0};

// Maps recall to a logarithmic scale. The small term keeps a recall of 1 finite.
double stretch(double recall) { return -std::log10(1 - recall + 1e-3); }

// The steps are 1, 2, 5, 10, 20 and so on.
double speed_tick(int step) {
  return std::array{1, 2, 5}.at((step + 300) % 3) * std::pow(10, (step + 300) / 3 - 100);
}

class Plot {
 public:
  Plot(Canvas& canvas, const RecallPanel& panel, double top)
      : canvas_{canvas}, panel_{panel}, top_{top + 3 * kLine} {
    double lowest_recall = 0.9;
    double slowest = panel.exact_queries_per_second;
    double fastest = slowest;
    for (const Curve& curve : panel.curves) {
      for (const Mark& mark : curve.marks) {
        lowest_recall = std::min(lowest_recall, mark.recall);
        slowest = std::min(slowest, mark.queries_per_second);
        fastest = std::max(fastest, mark.queries_per_second);
      }
    }
    first_recall_ = *std::prev(std::ranges::upper_bound(kRecallTicks, lowest_recall));
    while (speed_tick(first_step_ + 1) < slowest) ++first_step_;
    while (speed_tick(last_step_) <= fastest) ++last_step_;
  }

  void draw() {
    canvas_.text("title", {kMargin, top_ - 3 * kLine}, panel_.title);
    canvas_.text("faint", {kMargin, top_ - 2 * kLine}, panel_.subtitle);
    draw_axes();
    const double exact_y = y_of(panel_.exact_queries_per_second);
    canvas_.line("control", {kLeft, exact_y}, {kLeft + kWidth, exact_y});

    Point legend{kLeft + kWidth + 1.5 * kLine, top_};
    for (std::size_t i = 0; i < panel_.curves.size(); ++i, legend.y += kLine) {
      const std::string_view colour = kColours.at(i % kColours.size());
      draw_curve(panel_.curves[i], colour);
      canvas_.curve(colour, std::array{legend, Point{legend.x + kLine, legend.y}});
      canvas_.text("", {legend.x + 1.5 * kLine, legend.y}, panel_.curves[i].name);
    }
    canvas_.line("control", legend, {legend.x + kLine, legend.y});
    canvas_.text("", {legend.x + 1.5 * kLine, legend.y}, "exact search");
    canvas_.text("faint", {legend.x, legend.y + 1.5 * kLine}, "numbers: " + panel_.labels_mean);
  }

 private:
  [[nodiscard]] double x_of(double recall) const {
    return kLeft +
           kWidth * (stretch(recall) - stretch(first_recall_)) / (stretch(1) - stretch(first_recall_));
  }
  [[nodiscard]] double y_of(double speed) const {
    return top_ + kHeight * std::log(speed_tick(last_step_) / speed) /
                      std::log(speed_tick(last_step_) / speed_tick(first_step_));
  }

  void draw_axes() {
    for (const double recall : kRecallTicks) {
      if (recall < first_recall_) continue;
      canvas_.line("grid", {x_of(recall), top_}, {x_of(recall), top_ + kHeight});
      canvas_.text("faint middle", {x_of(recall), top_ + kHeight + 0.7 * kLine}, fmt::format("{}", recall));
    }
    for (int step = first_step_; step <= last_step_; ++step) {
      const double speed = speed_tick(step);
      canvas_.line("grid", {kLeft, y_of(speed)}, {kLeft + kWidth, y_of(speed)});
      canvas_.text("faint end", {kLeft - kLine / 2, y_of(speed)},
                   speed < 1 ? fmt::format("{:g}", speed) : with_commas(std::llround(speed)));
    }
    canvas_.text("middle", {kLeft + kWidth / 2, top_ + kHeight + 1.7 * kLine}, "recall");
    canvas_.text("", {kMargin, top_ - 0.9 * kLine}, "queries a second");
  }

  // A label that would land on another is left out.
  void draw_curve(const Curve& curve, std::string_view colour) {
    std::vector<Point> points;
    for (const Mark& mark : curve.marks) {
      const Point point = points.emplace_back(Point{x_of(mark.recall), y_of(mark.queries_per_second)});
      const auto collides = [&](Point other) {
        return std::abs(other.x - point.x) < kLine && std::abs(other.y - point.y) < 0.6 * kLine;
      };
      if (std::ranges::any_of(labelled_, collides)) continue;
      labelled_.push_back(point);
      canvas_.text("faint", {point.x + 5, point.y - 9}, mark.label);
    }
    canvas_.curve(colour, points);
  }

  Canvas& canvas_;
  const RecallPanel& panel_;
  double top_;
  double first_recall_ = 0;
  int first_step_ = -15;
  int last_step_ = -14;
  std::vector<Point> labelled_;
};

}  // namespace

std::string draw_svg(std::span<const RecallPanel> panels) {
  Canvas canvas;
  double top = kMargin;
  for (const RecallPanel& panel : panels) {
    Plot{canvas, panel, top}.draw();
    top += kPanelHeight;
  }
  return canvas.document(kLeft + kWidth + kLegendWidth, top - kLine);
}

}  // namespace hrxdb::sweep
