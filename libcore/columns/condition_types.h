// Checks that a condition suits the columns that it names. `text` is what it was parsed from, for the
// messages.
#pragma once

#include <functional>
#include <string_view>

#include "columns/condition.h"
#include "store/corpus_impl.h"

namespace hrxdb {

// Goes by the columns' types, and reads nothing.
void check_types(const Condition& condition, const Corpus& corpus, std::string_view text);

// Goes by a column's first values, which show whether its strings are dates, and what its lists hold. It
// reads only a file that `may_read` allows.
void check_against_samples(const Condition& condition, const Corpus& corpus, std::string_view text,
                           const std::function<bool(std::size_t segment)>& may_read);

}  // namespace hrxdb
