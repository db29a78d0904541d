// Implements Tool: adds the general options, runs the body, and turns errors into messages and an exit
// status.
#include "cli/tool.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "base/errors.h"
#include "base/text.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "hrxdb/devices.h"
#include "hrxdb/files.h"

namespace hrxdb::cli {
namespace {

void flush_stdout() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw io_error("stdout", "write");
}

// The library's message, with its options named as the command line names them.
std::string with_flags(std::string_view message) {
  return spell_options(message, [](std::string_view name) {
    std::string flag =
        has_word("k output queries", name) ? fmt::format("-{}", name[0]) : fmt::format("--{}", name);
    std::ranges::replace(flag, '_', '-');
    return flag;
  });
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) throw io_error("stdout", "write");
}

}  // namespace

Tool::Tool(std::string name, std::string summary)
    : command_{.name = std::move(name), .summary = std::move(summary)} {}

Tool::~Tool() = default;

Option& Tool::option(std::string_view spelling, Value value, std::string help) {
  Option option{.help = std::move(help), .section = section_, .value = std::move(value)};
  while (spelling.starts_with('-')) {
    const std::string_view name = spelling.substr(0, spelling.find_first_of(", "));
    (name.starts_with("--") ? option.long_name : option.short_name) = name;
    spelling.remove_prefix(std::min(spelling.size(), spelling.find_first_not_of(", ", name.size())));
  }
  option.value_name = spelling;
  return (has_word(unwanted_, option.name()) ? left_out_ : command_.options).emplace_back(std::move(option));
}

Option& Tool::flag(std::string_view spelling, bool& target, std::string help) {
  const auto raise = [&target](const std::string& /*text*/) {
    target = true;
    return true;
  };
  return option(spelling, {.store = raise}, std::move(help));
}

Option& Tool::operands(std::string name, std::vector<std::string>& target, std::string help) {
  Option& operands = option("", paths(target), std::move(help));
  operands.operand_usage = name + "...";
  operands.value_name = std::move(name);
  operands.required = true;
  return operands;
}

void Tool::example(std::string purpose, std::string command_line) {
  command_.examples.push_back({std::move(purpose), std::move(command_line)});
}

int Tool::run(int argc, char** argv, const std::function<void()>& body) {
  guard_process(command_.name);
  std::optional<int> failure;
  const auto fail = [this](const Error& error) {
    end_progress();
    end_if_stopped();
    return report(error);
  };
  try {
    dispatch(argc, argv, body);
    end_progress();
    flush_stdout();
  } catch (const Error& error) {
    failure = fail(error);
  } catch (const std::bad_alloc&) {
    failure = fail(data_error("out of memory"));
  } catch (const std::exception& error) {
    failure = fail(data_error(error.what()));
  }
  end_if_stopped();
  if (at_end_) at_end_(failure);
  const int status = failure.value_or(complained_ ? static_cast<int>(ErrorKind::kData) : 0);
  if (!kept_.empty()) std::_Exit(status);
  return status;
}

void Tool::dispatch(int argc, char** argv, const std::function<void()>& body) {
  bool wants_help = false;
  bool wants_version = false;
  std::string shell;
  section("General");
  flag("--progress", progress_, "Show progress even if stderr is not a terminal");
  flag("--quiet", quiet_, "Show neither progress nor warnings");
  flag("-h, --help", wants_help, "Print the options, with examples");
  flag("--version", wants_version, "Print the version and the installed back ends");
  option("--completions SHELL", choice(shell, {"bash", "zsh", "fish"}),
         "Print a shell completion script for this tool");

  const std::string see_help = fmt::format("{} --help lists the options, with examples", command_.name);
  try {
    parse(command_, {argv + 1, argv + argc});
  } catch (const Error& error) {
    throw usage_error(error.what(), error.hint().empty() ? see_help : error.hint());
  }

  if (wants_help) {
    print(help(command_));
  } else if (wants_version) {
    print(fmt::format("{} {}\nback ends: {}\n", command_.name, version(),
                      fmt::join(installed_backends(), ", ")));
  } else if (!shell.empty()) {
    print(completions(command_, shell));
  } else {
    for (const Option& option : command_.options) {
      if (option.required && !option.given) throw usage_error(option.name() + " is missing", see_help);
    }
    body();
  }
}

int Tool::report(const Error& error) {
  console_.print_line(fmt::format("{}: {}", command_.name, with_flags(error.what())));
  if (!error.hint().empty()) console_.print_line("hint: " + with_flags(error.hint()));
  return static_cast<int>(error.kind());
}

void Tool::warn(std::string_view message) {
  if (!quiet_) console_.print_line(fmt::format("{}: warning: {}", command_.name, with_flags(message)));
}

WarningHandler Tool::warning_handler() {
  return [this](const std::string& message) { warn(message); };
}

void Tool::complain(const std::string& message, const std::string& hint) {
  const std::scoped_lock lock{complaint_mutex_};
  complained_ = true;
  report(data_error(message, hints_given_.insert(hint).second ? hint : ""));
}

JobControl Tool::job_control() {
  const auto on_stage = [this](const JobStage& stage) {
    end_progress();
    job_progress_ = std::make_unique<Progress>(*this, stage.activity, stage.unit, stage.total, stage.trend);
  };
  return {.on_stage = on_stage,
          .on_progress =
              [this](std::uint64_t units) {
                if (job_progress_) job_progress_->advance(units);
              },
          .on_error = [this](const Error& error) { complain(error.what(), error.hint()); },
          .warn = warning_handler(),
          .keep = [this](std::shared_ptr<void> resources) { kept_.push_back(std::move(resources)); }};
}

void Tool::end_progress() { job_progress_.reset(); }

Option& Tool::option_named(std::string_view name) {
  return command_.options.at(std::ranges::find(command_.options, name, &Option::name) -
                             command_.options.begin());
}

bool Tool::given(std::string_view name) const {
  return std::ranges::any_of(command_.options,
                             [&](const Option& option) { return option.given && option.name() == name; });
}

void print_line(std::string_view text) {
  JobFiles::expect_unchanged();
  print(text);
  print("\n");
  flush_stdout();
}

}  // namespace hrxdb::cli
