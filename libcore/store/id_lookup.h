// What a corpus knows of its ids without being asked for one.
#pragma once

#include "hrxdb/corpus.h"

namespace hrxdb {

// Tells the corpus's handler of the repeats that can be found at once: a search that prints ten ids must not
// wait for millions to be read. Any others are told of when an id is first looked up.
void warn_of_repeated_ids(const Corpus::Impl& corpus);

}  // namespace hrxdb
