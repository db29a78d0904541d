#include "index/device.h"

#include <memory>

#include "backend/loader.h"
#include "search/placement.h"
#include "store/corpus_impl.h"

namespace hrxdb::index {
namespace {

Device device_named(const std::string& wanted) {
  const std::string name = place(Corpus::from_memory(nullptr, DType::kF32, 0, 1), {.device = wanted}).device;
  const std::size_t colon = name.find(':');
  return {name, backend::find_backend(name.substr(0, colon)),
          colon == std::string::npos ? 0 : std::stoi(name.substr(colon + 1))};
}

}  // namespace

Device choose_device(const Corpus& corpus, const DeviceOptions& options) {
  if (options.device != "auto") return device_named(options.device.substr(0, options.device.find(',')));
  try {
    if (repays_gpu(corpus, options)) return device_named("gpu");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDevice) throw;
  }
  return device_named("cpu");
}

backend::Source source_of(const Corpus& corpus) {
  backend::Source source{corpus.impl().blocks(), corpus.rows(), corpus.dims(),
                         std::make_shared<const Corpus>(corpus)};
  source.sketches.resize(source.segments.size());
  return source;
}

}  // namespace hrxdb::index
