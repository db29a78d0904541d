// Lays out the bar chart: its legend, scales, bars and whiskers.
#include "sweep/plot.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "sweep/canvas.h"

namespace hrxdb::sweep {
namespace {

// Lengths in pixels.
constexpr double kGap = 12;
constexpr double kBarHeight = 13;
constexpr double kLetter = 7.3;  // The width of one character in the labels' monospace font.
constexpr double kScaleWidth = 480;
constexpr double kFigureWidth = 80;

// In the order of Bar::Standing.
constexpr std::array<std::string_view, 3> kBarClasses{"other", "best", "wrong"};

// The distance between ticks: 1, 2 or 5 times a power of ten, so that at most six steps cover `longest`.
double tick_step(double longest) {
  const double power = std::pow(10, std::floor(std::log10(longest / 6)));
  for (const double factor : {1, 2, 5}) {
    if (6 * factor * power >= longest) return factor * power;
  }
  return 10 * power;
}

// Draws from the top down. Each `y` is the middle of a line of text.
class Chart {
 public:
  explicit Chart(std::span<const Panel> panels) {
    std::size_t label_letters = 0;
    std::size_t note_letters = 0;
    std::size_t heading_letters = 0;
    for (const Panel& panel : panels) {
      heading_letters = std::max({heading_letters, panel.title.size(), panel.subtitle.size()});
      for (const Bar& bar : panel.bars) {
        label_letters = std::max(label_letters, bar.label.size());
        note_letters = std::max(note_letters, bar.note.size());
      }
    }
    const auto width_of = [](std::size_t letters) { return static_cast<double>(letters) * kLetter; };
    zero_x_ = kMargin + width_of(label_letters) + kGap;
    width_ = std::max(column_x(2) + 2 * kGap + width_of(note_letters), kMargin + width_of(heading_letters)) +
             kMargin;

    draw_legend();
    for (const Panel& panel : panels) draw_panel(panel);
  }

  [[nodiscard]] std::string svg() const { return canvas_.document(width_, y_ + kMargin); }

 private:
  // The right edge of a column of figures.
  [[nodiscard]] double column_x(int column) const { return zero_x_ + kScaleWidth + column * kFigureWidth; }

  void text(std::string_view classes, double x, std::string_view words) {
    canvas_.text(classes, {x, y_}, words);
  }
  void line(std::string_view classes, double x1, double y1, double x2, double y2) {
    canvas_.line(classes, {x1, y1}, {x2, y2});
  }
  void box(std::string_view classes, double x, double width) {
    canvas_.box(classes, {x, y_ - kBarHeight / 2}, width, kBarHeight);
  }
  void whisker(double from_x, double to_x) {
    line("p95", from_x, y_, to_x, y_);
    line("p95", to_x, y_ - 3, to_x, y_ + 3);
  }

  void draw_legend() {
    double x = kMargin;
    const auto caption = [&](std::string_view words) {
      text("faint", x + kLine + kGap / 2, words);
      x += 2 * kLine + kLetter * static_cast<double>(words.size());
    };
    box("other", x, kLine);
    caption("median search");
    box("best", x, kLine);
    caption("winner");
    whisker(x, x + kLine);
    caption("95th percentile");
    line("control", x, y_, x + kLine, y_);
    caption("read control: loading every row once");
  }

  void draw_panel(const Panel& panel) {
    y_ += 2 * kLine;
    text("title", kMargin, panel.title);
    y_ += kLine;
    text("faint", kMargin,
         fmt::format("{}; read control {} ms", panel.subtitle, three_digits(panel.read_control_ms)));
    y_ += kLine;
    text("faint end", column_x(1), "median");
    text("faint end", column_x(2), "/ control");

    // One slow sample must not shrink all the bars, so a whisker may run off the scale.
    double longest = std::max(panel.read_control_ms, 1e-6);
    for (const Bar& bar : panel.bars) longest = std::max(longest, std::min(bar.p95_ms, 1.25 * bar.median_ms));
    const double step = tick_step(longest);
    const int ticks = static_cast<int>(std::ceil(longest / step));
    const auto x_of = [&](double ms) { return zero_x_ + kScaleWidth * ms / (ticks * step); };

    const double top = y_ + kLine / 2;
    const double bottom = top + kLine * static_cast<double>(panel.bars.size());
    for (int tick = 0; tick <= ticks; ++tick) {
      line("grid", x_of(tick * step), top, x_of(tick * step), bottom);
      text("faint middle", x_of(tick * step), fmt::format("{:g}{}", tick * step, tick == ticks ? " ms" : ""));
    }
    for (const Bar& bar : panel.bars) {
      y_ += kLine;
      draw_bar(bar, x_of(bar.median_ms), x_of(bar.p95_ms), panel.read_control_ms);
    }
    line("control", x_of(panel.read_control_ms), top, x_of(panel.read_control_ms), bottom);
  }

  void draw_bar(const Bar& bar, double median_x, double p95_x, double read_control_ms) {
    const std::string weight = bar.kind == Bar::Standing::kBest ? " bold" : "";
    text("label" + weight, kMargin, bar.label);
    box(kBarClasses.at(static_cast<std::size_t>(bar.kind)), zero_x_, median_x - zero_x_);
    if (p95_x <= column_x(0)) {
      whisker(median_x, p95_x);
    } else {
      line("p95", median_x, y_, column_x(0), y_);
    }
    text("end" + weight, column_x(1), three_digits(bar.median_ms));
    if (read_control_ms > 0) text("end" + weight, column_x(2), three_digits(bar.median_ms / read_control_ms));
    text(bar.kind == Bar::Standing::kWrong ? "wrong" : "faint", column_x(2) + 2 * kGap, bar.note);
  }

  double zero_x_ = 0;
  double width_ = 0;
  double y_ = kMargin;
  Canvas canvas_;
};

}  // namespace

std::string draw_svg(std::span<const Panel> panels) { return Chart{panels}.svg(); }

}  // namespace hrxdb::sweep
