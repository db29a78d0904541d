// Reads word embeddings, in which each row is a word and its values: word2vec in text or binary, fastText's
// .vec, and GloVe.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/errors.h"
#include "base/text.h"
#include "formats/chunk_builder.h"
#include "formats/text/formats.h"
#include "formats/text/numbers.h"
#include "formats/text/sniff.h"
#include "io/line_reader.h"

namespace hrxdb {
namespace {

constexpr std::size_t kMaxWordBytes = 64 << 10;

std::uint32_t checked_dims(const StatedShape& shape, const std::string& name) {
  if (shape.dims == 0 || shape.dims > kMaxDims) {
    throw file_error(name, "the header states {} dimensions, but they must be from 1 to {}", shape.dims,
                     kMaxDims);
  }
  return static_cast<std::uint32_t>(shape.dims);
}

Error wrong_count(const std::string& name, std::uint64_t stated, const std::string& found,
                  std::string hint = {}) {
  return data_error(fmt::format("{}: the header states {} rows, but the file has {}", name, stated, found),
                    std::move(hint));
}

// Removes the word from the start of a line, and returns it. A few of GloVe's words hold spaces, such as
// ". . .".
std::string_view take_label(std::string_view& line) {
  const auto end_of = [&](std::size_t from) {
    return std::min(line.find_first_of(" \t", from), line.size());
  };
  std::size_t end = end_of(0);
  while (end < line.size()) {
    const std::string_view part = line.substr(end + 1, end_of(end + 1) - end - 1);
    if (part.empty() || part.front() == '-' || is_digit(part.front()) || parse_number(part)) break;
    end += 1 + part.size();
  }
  const std::string_view word = line.substr(0, end);
  line.remove_prefix(end);
  return word;
}

class WordTextReader final : public Reader {
 public:
  WordTextReader(std::unique_ptr<Input> input, const ReadRequest& request)
      : lines_{std::move(input)},
        builder_{lines_.name(), request},
        expects_header_{request.options.format != kGloveFormat.name} {}

  std::optional<RowChunk> next() override {
    while (!builder_.full()) {
      const auto line = lines_.next();
      if (!line) break;
      if (!trim(*line).empty() && !take_header(*line)) add_row(*line);
    }
    auto chunk = builder_.take();
    if (!chunk && stated_rows_ && *stated_rows_ != builder_.rows()) {
      throw wrong_count(lines_.name(), *stated_rows_, std::to_string(builder_.rows()),
                        "if it was cut or joined on purpose, correct or remove its first line");
    }
    return chunk;
  }

 private:
  bool take_header(std::string_view line) {
    const auto shape = std::exchange(expects_header_, false) ? parse_shape(line) : std::nullopt;
    if (!shape) return false;
    builder_ = ChunkBuilder{lines_.name(), {.options = {.dims = checked_dims(*shape, lines_.name())}}};
    stated_rows_ = shape->rows;
    return true;
  }

  void add_row(std::string_view line) {
    const std::string_view word = take_label(line);
    values_.clear();
    const std::string problem = parse_vector(line, values_);
    // "#" and "#love" are words too, so a line is a comment only if it is not a whole row.
    if (starts_as_comment(word) && (!problem.empty() || values_.empty())) return;
    builder_.add(values_, problem, word, lines_.line());
  }

  LineReader lines_;
  ChunkBuilder builder_;
  bool expects_header_;
  std::optional<std::uint64_t> stated_rows_;
  std::vector<float> values_;
};

// Values may hold any byte, so rows are read by length. The C tool ends each row with a newline;
// gensim does not.
class WordBinaryReader final : public Reader {
 public:
  WordBinaryReader(std::unique_ptr<Input> input, const StatedShape& shape)
      : input_{std::move(input)},
        rows_{shape.rows},
        builder_{input_->name(), {.options = {.dims = checked_dims(shape, input_->name())}}},
        values_(shape.dims) {}

  std::optional<RowChunk> next() override {
    while (!builder_.full() && builder_.rows() < rows_) add_row();
    auto chunk = builder_.take();
    if (!chunk && !trim(input_->peek(kMaxWordBytes)).empty()) {
      throw wrong_count(input_->name(), rows_, "more");
    }
    return chunk;
  }

 private:
  void add_row() {
    if (input_->peek(1) == "\n") input_->consume(1);
    const std::size_t value_bytes = values_.size() * sizeof(float);
    const std::string_view head = input_->peek(kMaxWordBytes + value_bytes);
    const std::size_t space = head.substr(0, kMaxWordBytes).find(' ');
    if (space == std::string_view::npos && head.size() >= kMaxWordBytes) {
      throw file_error(input_->name(), "row {} starts with a word of more than {} bytes", builder_.rows(),
                       kMaxWordBytes - 1);
    }
    if (space == std::string_view::npos || head.size() < space + 1 + value_bytes) {
      throw wrong_count(input_->name(), rows_, fmt::format("only {} whole ones", builder_.rows()));
    }
    std::memcpy(values_.data(), &head[space + 1], value_bytes);
    builder_.add(values_, "", head.substr(0, space));
    input_->consume(space + 1 + value_bytes);
  }

  std::unique_ptr<Input> input_;
  std::uint64_t rows_;
  ChunkBuilder builder_;
  std::vector<float> values_;
};

// Text and binary word2vec have the same header, so this looks at what follows the first word.
bool is_binary(std::string_view rows, std::uint64_t dims) {
  const std::size_t space = rows.find(' ');
  if (space == std::string_view::npos) return false;
  const std::string_view rest = rows.substr(space + 1);
  const std::string_view line = rest.substr(0, rest.find('\n'));
  // A line of text needs at least two bytes per value. In binary data, a byte that happens to be a newline
  // comes much sooner, or after bytes that are not text.
  if (line.size() + 1 >= 2 * dims && std::ranges::all_of(line, is_plain_ascii)) {
    std::vector<float> values;
    if (parse_vector(line, values).empty() || line.size() > 4 * dims) return false;
  }
  return !std::ranges::all_of(rest.substr(0, dims * sizeof(float)), is_plain_ascii);
}

std::unique_ptr<Reader> open_word2vec(std::unique_ptr<Input> input, const ReadRequest& request) {
  const std::string_view head = input->peek(kMaxWordBytes + kMaxDims * sizeof(float));
  const std::size_t end = head.find('\n');
  const auto shape = end == std::string_view::npos ? std::nullopt : parse_shape(head.substr(0, end));
  if (!shape || !is_binary(head.substr(end + 1), checked_dims(*shape, input->name()))) {
    return open_as<WordTextReader>(std::move(input), request);
  }
  input->consume(end + 1);
  return std::make_unique<WordBinaryReader>(std::move(input), *shape);
}

}  // namespace

const InputFormat kWord2vecFormat{"word2vec", ".vec .bin", probe_text<TextKind::kWord2vec>, open_word2vec};
const InputFormat kGloveFormat{"glove", "", probe_text<TextKind::kGlove>, open_as<WordTextReader>};

}  // namespace hrxdb
