// Warns of duplicate ids when a corpus is opened.
#pragma once

#include "hrxdb/corpus.h"

namespace hrxdb {

// Warns, through the corpus's handler, of the duplicate ids that can be found quickly: a search that prints
// ten ids must not wait for millions to be read. Other duplicates are reported at the first lookup of an id.
void warn_of_repeated_ids(const Corpus::Impl& corpus);

}  // namespace hrxdb
