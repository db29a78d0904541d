// What every main is built on: its options, its messages and its exit.
//
//   cli::Tool tool{"hrxdb-count", "Print the number of rows."};
//   tool.example("Count two files", "hrxdb-count a.npy b.npy");
//   cli::CorpusArgs corpus{tool};
//   return tool.run(argc, argv, [&] { cli::print_line(std::to_string(corpus.open().rows())); });
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/option.h"
#include "hrxdb/job.h"

namespace hrxdb::cli {

class Progress;

class Tool {
 public:
  Tool(std::string name, std::string summary);
  ~Tool();

  // Declaring the command line. A `spelling` is written as --help shows it: "-o, --output FILE".
  // The option that comes back may be adjusted (`required`), and later says whether it was `given`.

  // The heading of the options that follow.
  void section(std::string title) { section_ = std::move(title); }
  Option& flag(std::string_view spelling, bool& target, std::string help);
  Option& option(std::string_view spelling, Value value, std::string help);
  // All arguments that are not options. At least one is required, unless that is switched off.
  Option& operands(std::string name, std::vector<std::string>& target, std::string help);
  // Drops options that a shared group is about to declare, but that this tool lacks. `names` is
  // space-separated.
  void leave_out(std::string names) { unwanted_ = std::move(names); }
  // Returns a declared option, to adjust it. `name` is as Option::name() gives it.
  Option& option_named(std::string_view name);
  void example(std::string purpose, std::string command_line);

  // Parses the command line and calls `body`. Reports what that throws, checks the last flush, and
  // returns the exit status.
  int run(int argc, char** argv, const std::function<void()>& body);

  // Inside `body`. Messages may come from any thread.

  void warn(std::string_view message);
  [[nodiscard]] WarningHandler warning_handler();
  // Reports an error that does not stop the work, such as one bad query. The exit status becomes 1.
  // A hint that was given before is not repeated.
  void complain(const std::string& message, const std::string& hint = {});

  // A JobControl that shows the job's progress, prints its warnings and errors, and keeps its device memory
  // until the process ends.
  [[nodiscard]] JobControl job_control();
  // Removes the job's status line. Call it before printing to stdout.
  void end_progress();

  // Makes an object that is never destroyed: run() then ends the process itself, which is quicker
  // than giving back a GPU piece by piece. Only for objects whose destructors just free memory.
  template <typename Object, typename... Arguments>
  Object& keep(Arguments&&... arguments) {
    const auto object = std::make_shared<Object>(std::forward<Arguments>(arguments)...);
    kept_.push_back(object);
    return *object;
  }

  // Has run() call `action` last of all. `failure` is the exit status if an error ended the work.
  void at_end(std::function<void(std::optional<int> failure)> action) { at_end_ = std::move(action); }

  // Whether the option, such as "--metric" or "-k", is on the command line.
  [[nodiscard]] bool given(std::string_view name) const;
  [[nodiscard]] const Command& command() const { return command_; }
  [[nodiscard]] Console& console() { return console_; }
  // --progress and --quiet decide. Without them, progress is shown if stderr is a terminal.
  [[nodiscard]] bool shows_progress() const { return progress_ || (watched_ && !quiet_); }
  // From now on, only with --progress: a status line would get in the way of typing or of results.
  void hide_progress() { watched_ = false; }

 private:
  void dispatch(int argc, char** argv, const std::function<void()>& body);
  int report(const Error& error);

  Command command_;
  std::string section_ = "Options";
  std::string unwanted_;
  std::deque<Option> left_out_;
  Console console_;
  bool watched_ = console_.is_terminal();
  bool progress_ = false;
  bool quiet_ = false;
  std::mutex complaint_mutex_;
  std::set<std::string> hints_given_;
  bool complained_ = false;
  std::unique_ptr<Progress> job_progress_;
  std::vector<std::shared_ptr<void>> kept_;
  std::function<void(std::optional<int>)> at_end_;
};

// Writes a line of a report to stdout, at once.
void print_line(std::string_view text);

}  // namespace hrxdb::cli
