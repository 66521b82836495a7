// Tensor's arithmetic and comparison operators, which call the module's functions.
#include <string>

#include "python.hpp"

namespace foveal::python {
namespace {

/// Other objects get their turn, so that `tensor == None` is False.
bool is_operand(nb::handle object) {
  Number number;
  return nb::isinstance<Tensor>(object) || to_number(object, number) ||
         PyTuple_Check(object.ptr()) || PyList_Check(object.ptr()) ||
         nb::hasattr(object, "__dlpack__");
}

}  // namespace

void bind_tensor_operators(nb::module_& module) {
  auto type = nb::borrow<nb::class_<Tensor>>(nb::type<Tensor>());
  // The module keeps its functions alive.
  const auto function = [&](const char* name) {
    return nb::handle(module.attr("operators")[""][name].ptr());
  };
  const auto define = [&](const std::string& name, auto call) {
    const auto method = [call](nb::handle self, nb::handle other) {
      return is_operand(other) ? call(self, other) : nb::borrow(Py_NotImplemented);
    };
    type.def(("__" + name + "__").c_str(), method, nb::arg("other").none());
  };
  for (const auto& [name, operation] :
       std::initializer_list<std::pair<const char*, const char*>>{{"add", "add"},
                                                                  {"sub", "subtract"},
                                                                  {"mul", "multiply"},
                                                                  {"truediv", "divide"},
                                                                  {"pow", "pow"},
                                                                  {"and", "bitwise_and"},
                                                                  {"or", "bitwise_or"},
                                                                  {"xor", "bitwise_xor"}}) {
    const nb::handle call = function(operation);
    define(name, [call](nb::handle self, nb::handle other) { return call(self, other); });
    define(std::string("r") + name,
           [call](nb::handle self, nb::handle other) { return call(other, self); });
  }
  for (const char* op : {"eq", "ne", "lt", "le", "gt", "ge"}) {
    define(op, [call = function("compare"), op](nb::handle self, nb::handle other) {
      return call(self, other, op);
    });
  }
  type.def("__neg__", [call = function("multiply")](nb::handle self) { return call(self, -1); });
  type.def("__abs__", [call = function("abs")](nb::handle self) { return call(self); });
  type.def("__invert__", [call = function("bitwise_not")](nb::handle self) { return call(self); });
  // NumPy's arrays and scalars then leave `array * tensor` to the tensor.
  type.attr("__array_priority__") = 100;
}

}  // namespace foveal::python
