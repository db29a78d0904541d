// hrxdb._native, the private half of the Python package. hrxdb/_native.pyi has the signatures.
#include <nanobind/nanobind.h>
#include <nanobind/stl/unique_ptr.h>

#include "hrxdb/column.h"
#include "hrxdb/devices.h"
#include "python/native/gpu_rows.h"
#include "python/native/jobs.h"

namespace hrxdb::python {
namespace {

nb::list columns_of(OpenCorpus& corpus) {
  nb::list names;
  for (const std::string& name : column_names(corpus.loaded()->corpus)) names.append(to_str(name));
  return names;
}

nb::list values_of(OpenCorpus& corpus, nb::handle name,
                   const nb::ndarray<const std::int64_t, nb::ndim<1>>& rows) {
  const Corpus& all = corpus.loaded()->corpus;
  const Column column{all, to_bytes(name)};
  const auto convert = []<typename Type>(const Type& value) -> nb::object {
    if constexpr (std::is_same_v<Type, std::string_view>)
      return to_str(value);
    else if constexpr (std::is_arithmetic_v<Type>)
      return nb::cast(value);
    else
      return nb::none();
  };
  nb::list values;
  for (std::size_t i = 0; i < rows.shape(0); ++i) {
    const auto row = static_cast<std::uint64_t>(rows(i));
    values.append(std::visit(convert, row < all.rows() ? column[row] : Value{}));
  }
  return values;
}

void define(nb::module_& module) {
  nb::set_leak_warnings(false);  // A corpus may well live until the interpreter ends.
  translate_errors();
  module.attr("version") = to_str(version());

  nb::class_<OpenCorpus>{module, "OpenCorpus"}
      .def_static("of_files", &OpenCorpus::of_files)
      .def_static("of_array", &OpenCorpus::of_array, nb::arg{}.none(), nb::arg{}, nb::arg{})
      .def_static("of_table", &OpenCorpus::of_table)
      .def_prop_ro("rows", [](OpenCorpus& corpus) { return corpus.loaded()->corpus.rows(); })
      .def_prop_ro("dims", [](OpenCorpus& corpus) { return corpus.loaded()->corpus.dims(); })
      .def_prop_ro("has_documents",
                   [](OpenCorpus& corpus) { return corpus.loaded()->corpus.has_documents(); })
      .def_prop_ro("has_ids", [](OpenCorpus& corpus) { return corpus.loaded()->corpus.has_ids(); })
      .def_prop_ro("device", [](OpenCorpus& corpus) { return to_str(corpus.loaded()->device); })
      .def_prop_ro("columns", &columns_of)
      .def("ids_of", &ids_of)
      .def("values_of", &values_of)
      .def("search", &python::search, nb::arg{}.none(), nb::arg{})
      .def("graph", &graph)
      .def("pairs", &pairs, nb::arg{}.none(), nb::arg{})
      .def("match", &match, nb::arg{}.none(), nb::arg{})
      .def("dedup", &dedup, nb::arg{}.none(), nb::arg{})
      .def("components", &components)
      .def("kmeans", &python::kmeans)
      .def("gather", &python::gather)
      .def("build_index", &python::build_index);
  module.def("ingest", &python::ingest);
  module.def("evaluate", &python::evaluate);

  nb::class_<GpuRows>{module, "GpuRows"}
      .def(nb::init<const AnyArray&, std::uint32_t, std::uintptr_t, const nb::dict&>())
      .def("search", &GpuRows::search)
      .def("raise_error", &GpuRows::raise_error);
}

}  // namespace
}  // namespace hrxdb::python

NB_MODULE(_native, module) { hrxdb::python::define(module); }
