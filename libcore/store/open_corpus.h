// Corpus::open for a job that must read the same inputs again, even if they are pipes.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "formats/id_file.h"
#include "formats/reader.h"
#include "hrxdb/corpus.h"
#include "io/input.h"

namespace hrxdb {

struct CorpusInputs {
  std::vector<std::string> files;  // No directories.
  std::function<std::unique_ptr<Input>(const std::string& path)> open = [](const std::string& path) {
    return std::make_unique<Input>(path);
  };
  std::shared_ptr<const IdFile> ids;  // The file that ReadOptions::ids_path names, if it is open already.
  std::vector<KeptField> keep;        // These sway the choice of the vector and the id.
};

// `paths` are those that the files were found from.
Corpus open_corpus(const std::vector<std::string>& paths, const CorpusInputs& inputs,
                   const ReadOptions& options);

}  // namespace hrxdb
