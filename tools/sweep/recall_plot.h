// Draws recall against queries per second as an SVG chart, with a panel for each workload and device.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace hrxdb::sweep {

struct Mark {
  std::string label;
  double recall = 0;
  double queries_per_second = 0;
};

struct Curve {
  std::string name;
  std::vector<Mark> marks;
};

struct RecallPanel {
  std::string title;
  std::string subtitle;
  std::string labels_mean;
  double exact_queries_per_second = 0;
  std::vector<Curve> curves;
};

// Both axes are logarithmic; for recall, in the share of hits that are missed.
std::string draw_svg(std::span<const RecallPanel> panels);

}  // namespace hrxdb::sweep
