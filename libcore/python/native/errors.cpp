// Implements errors.h.
#include "python/native/errors.h"

#include "base/text.h"
#include "hrxdb/error.h"

namespace hrxdb::python {
namespace {

constexpr const char* kAnyBytes = "surrogateescape";

void raise(const Error& error) {
  const nb::str text =
      message_of(error.hint().empty() ? error.what() : error.what() + ("\nhint: " + error.hint()));
  if (error.error_number() != 0) {
    // Given an errno, OSError picks the subclass for it, such as FileNotFoundError.
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.error_number(), text).ptr());
  } else {
    const bool is_input = error.kind() == ErrorKind::kData || error.kind() == ErrorKind::kUsage;
    PyErr_SetObject(is_input ? PyExc_ValueError : PyExc_RuntimeError, text.ptr());
  }
}

}  // namespace

void translate_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      raise(error);
    }
  });
}

nb::str message_of(std::string_view text) {
  const std::string spelt = spell_options(text, [](std::string_view name) {
    return std::string{name} +
           (has_word("pairs match dedup components", name) ? "" : "=");  // Those are functions.
  });
  return nb::borrow<nb::str>(
      checked(PyUnicode_DecodeUTF8(spelt.data(), std::ssize(spelt), "backslashreplace")));
}

nb::str to_str(std::string_view bytes) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given.
  return nb::borrow<nb::str>(checked(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), kAnyBytes)));
}

std::string to_bytes(nb::handle text) {
  const auto bytes = nb::borrow<nb::bytes>(
      nb::isinstance<nb::bytes>(text) ? nb::borrow(text)
                                      : checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", kAnyBytes)));
  return {bytes.c_str(), bytes.size()};
}

nb::object checked(PyObject* object) {
  if (object == nullptr) throw nb::python_error{};
  return nb::steal(object);
}

}  // namespace hrxdb::python
