// Draws text, lines, boxes and curves as SVG, for the charts of hrxdb-sweep.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace hrxdb::sweep {

// In pixels: the space around a plot, and the height of a line of text.
inline constexpr double kMargin = 24;
inline constexpr double kLine = 20;

// In pixels, from the top left.
struct Point {
  double x = 0;
  double y = 0;
};

// `classes` are those of the style sheet in canvas.cpp.
class Canvas {
 public:
  // `words` may hold any bytes. `at` is at the vertical middle of the text.
  void text(std::string_view classes, Point at, std::string_view words);
  void line(std::string_view classes, Point from, Point to);
  void box(std::string_view classes, Point corner, double width, double height);
  // A line through the points, with a dot on each.
  void curve(std::string_view colour, std::span<const Point> points);

  [[nodiscard]] std::string document(double width, double height) const;

 private:
  std::string body_;
};

std::string three_digits(double figure);

}  // namespace hrxdb::sweep
