// A pipeline's steps, which foveal/_pipeline.py fuses.
#include "foveal/pipeline.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

#include "arrays.hpp"
#include "plan/text/step.hpp"
#include "signatures.hpp"

namespace foveal::python {
namespace {

/// Only while tracing.
nb::object record_steps(const Pipeline& pipeline, nb::handle x) {
  Arrays arrays(true);
  std::vector<Values> parts;
  for (const nb::handle part : x.type().is(helper("Planes")) ? nb::borrow(x) : nb::make_tuple(x)) {
    if (!part.is_none()) parts.emplace_back(arrays.import(part, "a pipeline's input"));
  }
  nb::list results;
  for (const Tensor& result : pipeline.function().run(parts)) results.append(result);
  const PipelineStep& last = pipeline.steps().back();
  if (!last.gives_several()) return results[0];
  const std::string_view record = last.op->record.name;
  if (record.empty()) return nb::tuple(results);
  const nb::object packages = nb::module_::import_("foveal._core").attr("operators");
  return packages[std::string(package_of(record)).c_str()][std::string(short_name(record)).c_str()](
      *results);
}

}  // namespace

void bind_pipeline(nb::module_& module) {
  nb::class_<Pipeline>(module, "Steps")
      .def_static("parse",
                  [](const nb::bytes& text) {
                    return Pipeline::parse({text.c_str(), text.size()});
                  })
      .def_static("load", &Pipeline::load)
      .def("save", &Pipeline::save)
      .def("text", &Pipeline::text)
      .def("saved_text", &Pipeline::saved_text)
      .def("__call__", &record_steps, nb::arg().none());
}

}  // namespace foveal::python
