// Writes the SVG elements and the style sheet of the charts.
#include "sweep/canvas.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace hrxdb::sweep {
namespace {

constexpr std::string_view kStyle = R"(<style>
text { font: 12px sans-serif; fill: #1f2328 }
.title { font-size: 14px; font-weight: bold }
.label { font-family: monospace }
.faint { fill: #656d76 }
.end { text-anchor: end }
.middle { text-anchor: middle }
.bold { font-weight: bold }
.paper { fill: white }
.other { fill: #b6c4d2 }
.best { fill: #0969da }
.wrong { fill: #cf222e }
.curve { fill: none; stroke-width: 2 }
.grid { stroke: #e4e8ec }
.p95 { stroke: #424a53 }
.control { stroke: #d4700a; stroke-width: 1.5; stroke-dasharray: 5 3 }
</style>
)";

// One bad byte would make a viewer refuse the whole file, so all but printable ASCII is spelt out.
std::string escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '&' || c == '<' || c == '>') {
      escaped += fmt::format("&#{};", byte);
    } else {
      escaped += byte >= ' ' && byte <= '~' ? std::string{c} : fmt::format("\\x{:02x}", byte);
    }
  }
  return escaped;
}

}  // namespace

void Canvas::text(std::string_view classes, Point at, std::string_view words) {
  body_ += fmt::format("<text class=\"{}\" x=\"{:.1f}\" y=\"{:.1f}\">{}</text>\n", classes, at.x, at.y + 4,
                       escape(words));
}

void Canvas::line(std::string_view classes, Point from, Point to) {
  body_ += fmt::format("<path class=\"{}\" d=\"M{:.1f} {:.1f}L{:.1f} {:.1f}\"/>\n", classes, from.x, from.y,
                       to.x, to.y);
}

void Canvas::box(std::string_view classes, Point corner, double width, double height) {
  body_ += fmt::format("<rect class=\"{}\" x=\"{:.1f}\" y=\"{:.1f}\" width=\"{:.1f}\" height=\"{}\"/>\n",
                       classes, corner.x, corner.y, width, height);
}

void Canvas::curve(std::string_view colour, std::span<const Point> points) {
  std::string path;
  for (const Point& point : points) {
    path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', point.x, point.y);
    body_ += fmt::format("<circle fill=\"{}\" cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"3.5\"/>\n", colour, point.x,
                         point.y);
  }
  body_ += fmt::format("<path class=\"curve\" stroke=\"{}\" d=\"{}\"/>\n", colour, path);
}

std::string Canvas::document(double width, double height) const {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}" height="{1:.0f}" viewBox="0 0 {0:.0f} {1:.0f}">
{2}<rect class="paper" width="100%" height="100%"/>
{3}</svg>
)",
      width, height, kStyle, body_);
}

std::string three_digits(double figure) {
  const int decimals = figure > 0 ? 2 - static_cast<int>(std::floor(std::log10(figure))) : 0;
  return fmt::format("{:.{}f}", figure, std::max(decimals, 0));
}

}  // namespace hrxdb::sweep
