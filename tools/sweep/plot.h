// Draws a sweep as an SVG bar chart, with a panel for each workload and device and a bar for each schedule.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace hrxdb::sweep {

struct Bar {
  enum class Standing : std::uint8_t { kOther, kBest, kWrong };

  std::string label;
  std::string note;
  double median_ms = 0;
  double p95_ms = 0;
  Standing kind = Standing::kOther;
};

struct Panel {
  std::string title;
  std::string subtitle;
  double read_control_ms = 0;
  std::vector<Bar> bars;
};

// The texts may hold any bytes. Each panel has its own scale, which starts at zero.
std::string draw_svg(std::span<const Panel> panels);

}  // namespace hrxdb::sweep
