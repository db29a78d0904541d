// Redraws the progress line from a thread of its own, and estimates the time left.
#include "cli/progress.h"

#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "base/printing.h"

namespace hrxdb::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kFirstDelay = 1s;
constexpr std::chrono::milliseconds kTerminalInterval = 200ms;
constexpr std::chrono::milliseconds kLogInterval = 10s;

std::string clock_time(double seconds) {
  const auto whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

Progress::Progress(Tool& tool, std::string activity, std::string unit, std::uint64_t total, double trend)
    : activity_{std::move(activity)}, unit_{std::move(unit)}, total_{total}, trend_{trend} {
  if (!tool.shows_progress()) return;
  ticker_ = std::jthread{[this, &tool](const std::stop_token& stop) { tick(tool, stop); }};
}

void Progress::tick(Tool& tool, const std::stop_token& stop) const {
  Console& console = tool.console();
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any alarm;
  auto delay = kFirstDelay;
  while (!alarm.wait_for(lock, stop, delay, [&] { return stop.stop_requested(); })) {
    console.set_status(fmt::format("{}: {}", tool.command().name, describe()));
    delay = console.is_terminal() ? kTerminalInterval : kLogInterval;
  }
  console.set_status({});
}

std::string Progress::describe() const {
  const double seconds = elapsed_.seconds();
  const std::uint64_t done = done_.load(std::memory_order_relaxed);
  if (unit_.empty() || done == 0) return fmt::format("{}, {}", activity_, clock_time(seconds));

  const double rate = static_cast<double>(done) / seconds;
  const std::string speed =
      rate < 10 ? fmt::format("{:.2f}", rate) : with_commas(static_cast<std::uint64_t>(rate));
  if (done > total_) {
    return fmt::format("{}: {} {}, {}/s, {}", activity_, with_commas(done), unit_, speed,
                       clock_time(seconds));
  }
  const double share = static_cast<double>(done) / static_cast<double>(total_);
  const double work_done = share * (1 - trend_ * (1 - share));
  return fmt::format("{}: {}% of {} {}, {}/s, {} left", activity_, done * 100 / total_, with_commas(total_),
                     unit_, speed, clock_time(seconds * (1 - work_done) / work_done));
}

}  // namespace hrxdb::cli
