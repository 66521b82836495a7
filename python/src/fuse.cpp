// Fused functions over flat lists of arrays and numbers. foveal/_fuse.py does the flattening.
#include <nanobind/stl/string.h>
#include <structmember.h>

#include <array>
#include <optional>

#include "arrays.hpp"

namespace foveal::python {
namespace {

/// One call, with its arrays imported.
class FusedCall {
 public:
  FusedCall(const FusedBase& function, std::span<PyObject* const> leaves,
            std::span<PyObject* const> out, bool lasting)
      : arrays_(lasting) {
    tensors_.reserve(leaves.size());
    for (const nb::handle leaf : leaves) {
      if (Number number; to_number(leaf, number)) {
        arguments_.emplace_back(number);
      } else {
        arguments_.emplace_back(tensors_.emplace_back(arrays_.import(leaf, "an argument")));
      }
    }
    results_.import(out);
    call_.emplace(function.internal(), arguments_, results_.tensors(), arrays_.queue());
  }

  PlanSummary plan() const { return summarize(call_->plan()); }

  const Results& run() {
    results_.allocate(*call_);
    arrays_.run(*call_, results_.tensors());
    return results_;
  }

  nb::tuple bind() {
    results_.allocate(*call_);
    std::shared_ptr<const Binding> binding;
    {
      const nb::gil_scoped_release unlocked;
      binding = call_->bind(results_.tensors());
    }
    return nb::make_tuple(Bound(std::move(binding)), results_.record({}));
  }

 private:
  Arrays arrays_;
  SmallVector<Tensor, 4> tensors_;
  SmallVector<Argument, 8> arguments_;
  Results results_{arrays_};
  std::optional<Invocation> call_;
};

/// Whether flatten() in foveal/_tree.py is sure to take each of them as a leaf. NumPy's arrays may
/// stand for numbers, but only if they have 8-byte elements or come with other libraries' arrays.
bool are_leaves(std::span<PyObject* const> arguments) {
  static PyObject* leaf_types = nullptr;  // the GIL guards this
  if (!leaf_types)
    leaf_types =
        nb::object(nb::module_::import_("foveal._tree").attr("leaf_types")).release().ptr();
  bool from_numpy = false;
  bool from_others = false;
  for (const nb::handle argument : arguments) {
    if (PyFloat_CheckExact(argument.ptr()) || PyLong_CheckExact(argument.ptr())) continue;
    if (const std::optional<DType> dtype = numpy::plain_type(argument)) {
      if (size_of(*dtype) == 8) return false;
      from_numpy = true;
    } else {
      if (PySet_Contains(leaf_types, argument.type().ptr()) != 1) return false;
      from_others = true;
    }
  }
  return !from_numpy || !from_others;
}

/// Calls a `Fused` of foveal/_fuse.py. A frame loop passes only arrays, numbers and perhaps an
/// earlier result as `out`, which need no flattening, and so no Python code. Null for other calls.
nb::object call_plainly(nb::handle self, PyObject* const* given, std::size_t count,
                        PyObject* keywords) {
  static PyObject* const forms_name = PyUnicode_InternFromString("_forms");
  static PyObject* const plain_name = PyUnicode_InternFromString("plain_result");
  static PyObject* const out_name = PyUnicode_InternFromString("out");
  const std::span arguments(given, count);
  PyObject* out = Py_None;
  if (keywords) {
    if (PyTuple_GET_SIZE(keywords) != 1 || items_of(keywords)[0] != out_name) return {};
    out = given[count];
  }
  if (Trace::active() || !are_leaves(arguments)) return {};
  const nb::object form = nb::borrow(PyDict_GetItemWithError(nb::getattr(self, forms_name).ptr(),
                                                             nb::int_(arguments.size()).ptr()));
  if (!form) return {};
  const nb::handle body = items_of(form)[0];
  const nb::object plain = nb::getattr(body, plain_name);
  const bool gives_one = plain.is(Py_True);
  std::span<PyObject* const> outputs(&out, out == Py_None ? 0 : 1);
  if (!gives_one && out != Py_None) {
    if (!plain.is(nb::handle(out).type()) || items_of(out).empty()) return {};
    outputs = items_of(out);
  }
  FusedCall call(*nb::inst_ptr<FusedBase>(items_of(form)[1]), arguments, outputs, false);
  const Results& results = call.run();
  if (out != Py_None) return nb::borrow(out);
  if (gives_one) return results.object(0);
  return plain.is_none() ? body.attr("result_of")(results.record({})) : results.record(plain);
}

PyObject* call_fused(PyObject* self, PyObject* const* given, std::size_t count,
                     PyObject* keywords) {
  try {
    if (nb::object result = call_plainly(self, given, PyVectorcall_NARGS(count), keywords))
      return result.release().ptr();
    return PyObject_Vectorcall(nb::getattr(self, "_call").ptr(), given, count, keywords);
  } catch (...) {
    raise_current_exception();
    return nullptr;
  }
}

/// A vector call needs no tuple of arguments and no dictionary of keywords.
nb::object make_caller_type() {
  struct Caller {
    PyObject object;
    vectorcallfunc call;
  };
  const newfunc make = [](PyTypeObject* type, PyObject* /*arguments*/, PyObject* /*keywords*/) {
    PyObject* self = type->tp_alloc(type, 0);
    if (self) reinterpret_cast<Caller*>(self)->call = call_fused;
    return self;
  };
  static std::array<PyMemberDef, 2> members{
      {{"__vectorcalloffset__", T_PYSSIZET, offsetof(Caller, call), READONLY, nullptr}}};
  std::array<PyType_Slot, 4> slots{{{Py_tp_new, reinterpret_cast<void*>(make)},
                                    {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                    {Py_tp_members, members.data()}}};
  PyType_Spec spec{"foveal._core.Caller", sizeof(Caller), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_VECTORCALL,
                   slots.data()};
  return checked(PyType_FromSpec(&spec));
}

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
  module.attr("Caller") = make_caller_type();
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
          [](const FusedBase& self, const nb::list& leaves, const nb::list& out) {
            return FusedCall(self, items_of(leaves), items_of(out), false).run().record({});
          },
          "leaves"_a, "out"_a)
      .def(
          "bind",
          [](const FusedBase& self, const nb::list& leaves, const nb::list& out) {
            return FusedCall(self, items_of(leaves), items_of(out), true).bind();
          },
          "leaves"_a, "out"_a)
      .def(
          "plan",
          [](const FusedBase& self, const nb::list& leaves, const nb::list& out) {
            return FusedCall(self, items_of(leaves), items_of(out), false).plan();
          },
          "leaves"_a, "out"_a);
}

}  // namespace foveal::python
