#include "index/index_type.h"

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "index/binary/type.h"
#include "index/ivf/types.h"

namespace hrxdb::index {
namespace {

constexpr std::array kTypes{&ivf::kPqType, &ivf::kFlatType, &kBinary};

}  // namespace

std::span<const Type* const> all_types() { return kTypes; }

const Type* find_type(std::string_view name) {
  const auto* found = std::ranges::find(kTypes, name, &Type::name);
  return found == kTypes.end() ? nullptr : *found;
}

const Type& type_of(IndexType type) {
  const auto* found = std::ranges::find(kTypes, type, &Type::type);
  if (found == kTypes.end()) throw usage_error("there is no such type of index");
  return **found;
}

}  // namespace hrxdb::index
