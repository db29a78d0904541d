// Turns the library's errors and text into Python's.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

namespace hrxdb::python {

namespace nb = nanobind;

// Has each hrxdb::Error raise an OSError, a RuntimeError if a device failed, or else a ValueError.
void translate_errors();

// A message of the library, with its options spelt as keywords.
nb::str message_of(std::string_view text);

// Ids and file names may be any bytes. Those that are not UTF-8 survive the round trip as os.fsdecode() has
// it.
nb::str to_str(std::string_view bytes);
std::string to_bytes(nb::handle text);

// Takes a new reference from Python's C API, or throws the error that its absence stands for.
nb::object checked(PyObject* object);

}  // namespace hrxdb::python
