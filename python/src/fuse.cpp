// Fused functions over flat lists of arrays and numbers. foveal/_fuse.py does the flattening.
#include <nanobind/stl/string.h>

#include <optional>

#include "arrays.hpp"

namespace foveal::python {
namespace {

/// One call, with its arrays imported.
class FusedCall {
 public:
  FusedCall(const FusedBase& function, nb::handle leaves, nb::handle out, bool lasting)
      : arrays_(lasting) {
    values_.reserve(nb::len(leaves));
    for (const nb::handle leaf : leaves) {
      Number number;
      values_.push_back(to_number(leaf, number) ? Values(number)
                                                : Values(arrays_.import(leaf, "an argument")));
    }
    arguments_.assign(values_.begin(), values_.end());
    if (!out.is_none()) {
      for (const nb::handle array : out) {
        outputs_.push_back(arrays_.import(array, "out"));
        objects_.push_back(nb::borrow(array));
      }
    }
    call_.emplace(function.internal(), arguments_, outputs_, arrays_.queue());
  }

  PlanSummary plan() const { return summarize(call_->plan()); }

  nb::list run() {
    allocate();
    arrays_.run(*call_, outputs_);
    return results();
  }

  nb::tuple bind() {
    allocate();
    std::shared_ptr<const Binding> binding;
    {
      const nb::gil_scoped_release unlocked;
      binding = call_->bind(outputs_);
    }
    return nb::make_tuple(Bound(std::move(binding)), results());
  }

 private:
  void allocate() {
    if (!outputs_.empty()) return;
    for (const ResultSpec& result : call_->results()) {
      outputs_.push_back(arrays_.allocate(*call_, result, objects_.emplace_back()));
    }
  }

  nb::list results() const {
    nb::list results;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      results.append(objects_[i].is_valid() ? objects_[i] : arrays_.adopt(outputs_[i]));
    }
    return results;
  }

  Arrays arrays_;
  std::vector<Values> values_;
  std::vector<Argument> arguments_;
  std::vector<Tensor> outputs_;
  std::vector<nb::object> objects_;
  std::optional<Invocation> call_;
};

/// `body` is borrowed, as a reference from here would hide a cycle from Python's collector.
FusedBase::Body borrowed_body(nb::handle body) {
  return [body](std::span<const Values> arguments) {
    nb::list leaves;
    for (const Values& value : arguments) {
      leaves.append(value.tensor() ? nb::cast(value.tensor())
                                   : nb::cast(Number(value.numbers().front())));
    }
    Arrays arrays(true);
    std::vector<Tensor> results;
    for (const nb::handle result : body(leaves))
      results.push_back(arrays.import(result, "what a fused function returns"));
    return results;
  };
}

void bind_number(nb::module_& module) {
  nb::class_<Number> type(module, "Number", "A fused function's argument that changes per call.");
  const auto arithmetic = [&](const std::string& name, Number (*apply)(Number, Number)) {
    for (const bool reflected : {false, true}) {
      const auto method = [=](Number self, nb::handle object) {
        Number other;
        if (!to_number(object, other)) return nb::borrow(Py_NotImplemented);
        return nb::cast(reflected ? apply(other, self) : apply(self, other));
      };
      type.def(("__" + std::string(reflected ? "r" : "") + name + "__").c_str(), method);
    }
  };
  arithmetic("add", [](Number a, Number b) { return a + b; });
  arithmetic("sub", [](Number a, Number b) { return a - b; });
  arithmetic("mul", [](Number a, Number b) { return a * b; });
  arithmetic("truediv", [](Number a, Number b) { return a / b; });
  arithmetic("floordiv", [](Number a, Number b) { return floor(a / b); });
  arithmetic("mod", [](Number a, Number b) { return a - floor(a / b) * b; });
  arithmetic("pow", [](Number a, Number b) { return pow(a, b); });
  type.def("__neg__", [](Number self) { return self * -1; });
  // Each of these would bake one call's value into the trace, so value() refuses.
  for (const char* name : {"__bool__", "__int__", "__float__", "__index__", "__round__", "__eq__",
                           "__ne__", "__lt__", "__le__", "__gt__", "__ge__"}) {
    type.def(name, [](Number self, const nb::args& others) {
      // A comparison with a tensor is the tensor's to make.
      if (others.size() == 1 && nb::isinstance<Tensor>(others[0]))
        return nb::borrow(Py_NotImplemented);
      return nb::cast(self.value());
    });
  }
}

}  // namespace

void bind_fuse(nb::module_& module) {
  using namespace nb::literals;
  bind_number(module);
  module.def("is_tracing", [] { return Trace::active() != nullptr; });

  nb::class_<PlanSummary>(module, "Plan", "What a fused call will run. It prints readably.")
      .def_ro("kernels", &PlanSummary::kernels)
      .def_ro("scratch_bytes", &PlanSummary::scratch_bytes)
      .def("__repr__", [](const PlanSummary& plan) { return plan.text; });

  nb::class_<Bound>(module, "Binding")
      .def(
          "run",
          [](const Bound& bound, nb::handle stream, nb::handle like) {
            Arrays arrays(false);
            if (stream.is_none()) arrays.import(like, "an argument");
            Queue* queue =
                stream.is_none() ? arrays.queue() : &nb::cast<const Stream&>(stream).queue();
            const nb::gil_scoped_release unlocked;
            queue ? bound.run(Stream(queue->shared_from_this())) : bound.run();
          },
          "stream"_a.none(), "like"_a);

  nb::class_<FusedBase>(module, "FlatFunction")
      .def("__init__",
           [](FusedBase* self, nb::handle body, std::string name) {
             new (self) FusedBase(borrowed_body(body), std::move(name));
           })
      .def(
          "run",
          [](const FusedBase& self, nb::handle leaves, nb::handle out) {
            return FusedCall(self, leaves, out, false).run();
          },
          "leaves"_a, "out"_a.none())
      .def(
          "bind",
          [](const FusedBase& self, nb::handle leaves, nb::handle out) {
            return FusedCall(self, leaves, out, true).bind();
          },
          "leaves"_a, "out"_a.none())
      .def(
          "plan",
          [](const FusedBase& self, nb::handle leaves, nb::handle out) {
            return FusedCall(self, leaves, out, false).plan();
          },
          "leaves"_a, "out"_a.none());
}

}  // namespace foveal::python
