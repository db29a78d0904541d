// The device error that a smaller window of rows may cure.
#pragma once

#include <string>

#include "hrxdb/error.h"

namespace hrxdb::backend {

class OutOfMemory : public Error {
 public:
  explicit OutOfMemory(const std::string& message,
                       const char* cure = "change `memory`, free the GPU, or use `device` cpu")
      : Error{ErrorKind::kDevice, message, cure} {}
};

}  // namespace hrxdb::backend
