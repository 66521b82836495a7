// The module, its errors, and conversions of small values.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "python.hpp"

namespace foveal::python {
namespace {

/// Sets the error if it is foveal's, as the class of that name in foveal/_errors.py.
void translate(const std::exception_ptr& exception, void* /*payload*/) {
  const auto raise = [](const char* name, const Error& error) {
    const nb::object text = nb::steal(PyUnicode_DecodeFSDefault(error.what()));
    PyErr_SetObject(nb::module_::import_("foveal._errors").attr(name).ptr(), text.ptr());
  };
  try {
    std::rethrow_exception(exception);
  } catch (const BadCall& error) {
    raise("BadCall", error);
  } catch (const InvalidArgument& error) {
    raise("InvalidArgument", error);
  } catch (const DeviceUnavailable& error) {
    raise("DeviceUnavailable", error);
  } catch (const DeviceError& error) {
    raise("DeviceError", error);
  } catch (const OutOfMemory& error) {
    raise("OutOfMemory", error);
  } catch (const FileError& error) {
    raise("FileError", error);
  }
}

}  // namespace

void raise_current_exception() noexcept {
  try {
    translate(std::current_exception(), nullptr);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

nb::object helper(const char* name) {
  static const nb::handle module = nb::module_::import_("foveal._frameworks").release();
  return module.attr(name);
}

std::string_view name_of_type(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

Device to_device(nb::handle object) {
  if (nb::isinstance<Device>(object)) return nb::cast<Device>(object);
  const std::string name = nb::str(object).c_str();
  const nb::gil_scoped_release unlocked;
  return {std::string_view(name)};
}

DType to_dtype(nb::handle object) {
  const nb::str name(PyUnicode_Check(object.ptr()) ? nb::borrow(object)
                                                   : helper("dtype_name")(object));
  const auto* found =
      std::find(kDTypeNames.begin(), kDTypeNames.end(), std::string_view(name.c_str()));
  if (found == kDTypeNames.end()) {
    fail("dtype must be one of {}, got {}", fmt::join(kDTypeNames, ", "), nb::repr(object).c_str());
  }
  return static_cast<DType>(found - kDTypeNames.begin());
}

bool to_number(nb::handle object, Number& number) {
  PyObject* pointer = object.ptr();
  if (!PyFloat_Check(pointer) && !PyLong_Check(pointer)) {
    // NumPy's scalars convert to float, and so do arrays, but those have a length.
    const PyTypeObject* type = Py_TYPE(pointer);
    if (!type->tp_as_number || !type->tp_as_number->nb_float || PySequence_Check(pointer) ||
        (type->tp_as_mapping && type->tp_as_mapping->mp_length)) {
      return false;
    }
    if (nb::isinstance<Number>(object)) {
      number = nb::cast<Number>(object);
      return true;
    }
  }
  const double value = PyFloat_AsDouble(pointer);
  if (value == -1 && PyErr_Occurred()) throw nb::python_error();
  number = PyIndex_Check(pointer) && std::abs(value) < 0x1p62
               ? Number(static_cast<std::int64_t>(value))
               : Number(value);
  return true;
}

nb::tuple to_tuple(const Dims& dims) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(dims.size()));
  for (int i = 0; i < dims.size(); ++i)
    PyTuple_SET_ITEM(tuple.ptr(), i, PyLong_FromLongLong(dims[i]));
  return tuple;
}

}  // namespace foveal::python

NB_MODULE(_core, module) {
  using namespace foveal::python;
  // The caches of types and traces live as long as the process, on purpose.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = FOVEAL_VERSION;
  bind_runtime(module);
  bind_tensor(module);
  bind_operators(module);
  bind_tensor_operators(module);
  bind_fuse(module);
  bind_pipeline(module);
  bind_files(module);
  bind_lidar(module);
  bind_lenses(module);
  bind_morphology(module);
}
