// The internals of the sinks that open_output() makes. Such a sink is created before its job, so it opens its
// files only when the job passes it an OutputContext.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hrxdb/corpus.h"
#include "hrxdb/output.h"
#include "hrxdb/rules.h"
#include "records/output/matrix_file.h"

namespace hrxdb {

// How the rows of OutputContext::corpus are numbered in the output.
struct RowNumbers {
  std::uint64_t offset = 0;  // Added to every row number.
  // If set, the rows from this one on are those of JobOptions::against, and are numbered from 0.
  std::optional<std::uint64_t> against;

  [[nodiscard]] std::uint64_t of(std::uint64_t row) const {
    return against && row >= *against ? row - *against : row + offset;
  }
};

// What a writer needs to know about the job whose records it prints.
struct OutputContext {
  // Supplies the ids and columns of rows. The empty default is for merged results and top-k of an array.
  Corpus corpus = Corpus::from_memory(nullptr, DType::kF32, 0, 1);
  SearchOptions search;
  RowNumbers numbers;
  unsigned threads = 0;  // For printing large batches.
  WarningHandler warn;
  OutputOpener opener;
  std::optional<DType> dtype;  // The type of gathered rows, if it is not the corpus's.
  bool has_values = true;      // Whether gathered rows come with them.
  // Throws if the job is to stop. For a finish() that takes long.
  std::function<void()> check_cancelled = [] {};
  std::string group_by;

  // The rest is used only for search results in JSON.
  bool self_first = false;
  bool is_part = false;  // Whether each line says which rows were searched, and how, for a later merge.
  std::vector<std::string> shared_rules;  // Other options that all parts of a merge must agree on.
};

class FileOutput {
 public:
  explicit FileOutput(OutputOptions given) : options{std::move(given)} {}
  virtual ~FileOutput() = default;

  virtual void open(const OutputContext& context) = 0;

  const OutputOptions options;
};

// Opens the sink's files, if it has any.
inline void open_files(SinkBase& sink, const OutputContext& context) {
  if (FileOutput* file = sink.file()) file->open(context);
}

// Throws if the sink would replace a file that is not empty. Call it when a job has no input, which usually
// means that an earlier program in a pipeline failed.
inline void refuse_to_empty(SinkBase& sink, std::string_view cause) {
  if (const FileOutput* file = sink.file()) OutputFile::refuse_to_empty(file->options.path, cause);
}

// Makes a sink that, when opened, creates its writer with make(options, context) and forwards records to it.
template <typename Record, typename Make>
std::unique_ptr<Sink<Record>> deferred_sink(const OutputOptions& options, Make make) {
  struct DeferredSink final : Sink<Record>, FileOutput {
    DeferredSink(const OutputOptions& given, Make maker) : FileOutput{given}, make_writer{maker} {}

    FileOutput* file() override { return this; }
    void open(const OutputContext& context) override { writer = make_writer(options, context); }
    void write(std::span<const Record> records) override { opened().write(records); }
    void finish() override { opened().finish(); }
    Sink<Record>& opened() {
      if (!writer) throw Error{ErrorKind::kUsage, "a sink from open_output() takes records only from a job"};
      return *writer;
    }

    Make make_writer;
    std::unique_ptr<Sink<Record>> writer;
  };
  return std::make_unique<DeferredSink>(options, make);
}

}  // namespace hrxdb
