// The calls that the package makes. Each takes its keywords as a dictionary, and returns NumPy arrays.
#pragma once

#include "python/native/open_corpus.h"

namespace hrxdb::python {

// These two return scores, rows, counts, k and a report of the recall or None. The first two are matrices if
// every list has k hits, and otherwise hold one list after another. k is None if the lists have no cap.
// `queries` is an OpenCorpus or a matrix.
nb::tuple search(OpenCorpus& corpus, nb::handle queries, const nb::dict& given);
nb::tuple graph(OpenCorpus& corpus, const nb::dict& given);

// a, b and score.
nb::tuple pairs(OpenCorpus& corpus, OpenCorpus* against, const nb::dict& given);
// The same, and margin.
nb::tuple match(OpenCorpus& corpus, OpenCorpus* against, const nb::dict& given);
// keep, twin, score and whether the twin is a row of `against`.
nb::tuple dedup(OpenCorpus& corpus, OpenCorpus* against, const nb::dict& given);
nb::object components(OpenCorpus& corpus, const nb::dict& given);
// centroids and labels.
nb::tuple kmeans(OpenCorpus& corpus, const nb::dict& given);

// None stands for a row that has no id, and for a negative one.
nb::list ids_of(OpenCorpus& corpus, nb::handle rows);

// These read and write files. Those that return a dictionary return what their tool prints.

void gather(OpenCorpus& corpus, const nb::dict& given);
nb::dict build_index(OpenCorpus& corpus, const nb::dict& given);
nb::dict ingest(nb::handle paths, const nb::dict& given);
nb::dict evaluate(nb::handle results, const nb::dict& given);

}  // namespace hrxdb::python
