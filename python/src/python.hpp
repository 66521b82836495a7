// What the parts of the extension share.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <span>
#include <string_view>

#include "foveal/foveal.hpp"

namespace foveal::python {

namespace nb = nanobind;

/// A call of the wrong form, which Python sees as a TypeError too.
class BadCall : public InvalidArgument {
 public:
  using InvalidArgument::InvalidArgument;
};

/// Sets Python's error from the exception that is being handled.
void raise_current_exception() noexcept;

/// Takes a new reference from Python's C interface, where null stands for an error.
inline nb::object checked(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

/// Of a tuple, or of a list that nothing else can reach.
inline std::span<PyObject* const> items_of(nb::handle sequence) {
  return {PySequence_Fast_ITEMS(sequence.ptr()),
          static_cast<std::size_t>(PySequence_Fast_GET_SIZE(sequence.ptr()))};
}

/// The tuple of `make(i)` for each i below `count`, as a named tuple if `type` is one.
template <class Make>
nb::object make_record(nb::handle type, std::size_t count, Make make) {
  const auto length = static_cast<Py_ssize_t>(count);
  nb::object fields = checked(PyTuple_New(length));
  for (Py_ssize_t i = 0; i < length; ++i)
    PyTuple_SET_ITEM(fields.ptr(), i, make(i).release().ptr());
  if (!type.is_valid()) return fields;
  // A record's constructor is Python code, which only passes its fields on to the tuple's.
  return checked(PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(type.ptr()),
                                     nb::make_tuple(fields).ptr(), nullptr));
}

/// A member of foveal/_frameworks.py.
nb::object helper(const char* name);

std::string_view name_of_type(nb::handle object);

/// Runs `release(resource)` with the GIL when the last copy goes, on whatever thread that is.
template <class T, class Release>
std::shared_ptr<void> release_with_gil(T* resource, Release release) {
  return std::shared_ptr<void>(resource, [release](T* held) {
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire gil;
    release(held);
  });
}

inline std::shared_ptr<void> keep_alive(nb::handle object) {
  return release_with_gil(object.inc_ref().ptr(), [](PyObject* held) { Py_DECREF(held); });
}

/// It keeps the object, but is null: an integer or an ExternalStream does not keep its stream
/// alive.
inline std::shared_ptr<void> hold_stream(nb::handle stream) {
  return {keep_alive(stream), nullptr};
}

/// DLPack and the frameworks give CUDA streams as integers.
inline void* to_stream_handle(nb::handle number) {
  return reinterpret_cast<void*>(nb::cast<std::intptr_t>(number));  // NOLINT(*-int-to-ptr)
}

/// A Device or its name.
Device to_device(nb::handle object);
/// A name, or a NumPy, PyTorch or JAX type.
DType to_dtype(nb::handle object);
/// False unless the object is a real number, or stands for one in a fused function.
bool to_number(nb::handle object, Number& number);
/// False unless the object is a number, or numbers of any shape on the host.
bool to_host_numbers(nb::handle object, Values& values);
nb::tuple to_tuple(const Dims& dims);

void bind_runtime(nb::module_& module);
void bind_tensor(nb::module_& module);
void bind_operators(nb::module_& module);
/// After the two before it.
void bind_tensor_operators(nb::module_& module);
void bind_fuse(nb::module_& module);
void bind_pipeline(nb::module_& module);
void bind_files(nb::module_& module);
void bind_lidar(nb::module_& module);
void bind_lenses(nb::module_& module);
void bind_morphology(nb::module_& module);

}  // namespace foveal::python
