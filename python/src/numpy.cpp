#include "numpy.hpp"

// NumPy 1.24 added nothing to this interface.
#define NPY_TARGET_VERSION NPY_1_23_API_VERSION
#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/ndarrayobject.h>

#include <algorithm>
#include <array>

#include "core/fail.hpp"

namespace foveal::python::numpy {
namespace {

/// By DType.
constexpr std::array<int, kDTypeNames.size()> kTypeNumbers{
    NPY_UINT8,  NPY_INT8,    NPY_UINT16, NPY_INT16, NPY_INT32,  NPY_FLOAT16,
    NPY_NOTYPE, NPY_FLOAT32, NPY_BOOL,   NPY_INT64, NPY_UINT64, NPY_FLOAT64};

/// Others have meanings that only the buffer protocol knows, as broadcast_arrays() sets one.
constexpr int kPlainFlags = NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_F_CONTIGUOUS | NPY_ARRAY_OWNDATA |
                            NPY_ARRAY_ALIGNED | NPY_ARRAY_WRITEABLE;

/// An array's base, which keeps its memory alive.
struct Owner {
  PyObject object;
  Tensor tensor;
};

void destroy_owner(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  std::destroy_at(&reinterpret_cast<Owner*>(self)->tensor);
  PyObject_Free(self);
  Py_DECREF(type);
}

/// NumPy asks for a buffer to learn whether an array may be made writable again.
int offer_no_bytes(PyObject* self, Py_buffer* buffer, int flags) {
  const bool read_only = reinterpret_cast<Owner*>(self)->tensor.is_read_only();
  return PyBuffer_FillInfo(buffer, self, self, 0, read_only ? 1 : 0, flags);
}

nb::object make_owner(const Tensor& tensor) {
  // The GIL guards this.
  static PyObject* type = nullptr;
  if (!type) {
    std::array<PyType_Slot, 3> slots{{{Py_tp_dealloc, reinterpret_cast<void*>(destroy_owner)},
                                      {Py_bf_getbuffer, reinterpret_cast<void*>(offer_no_bytes)}}};
    PyType_Spec spec{"foveal._core.Memory", sizeof(Owner), 0,
                     Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
    type = checked(PyType_FromSpec(&spec)).release().ptr();
  }
  Owner* owner = PyObject_New(Owner, reinterpret_cast<PyTypeObject*>(type));
  if (!owner) throw nb::python_error();
  std::construct_at(&owner->tensor, tensor);
  return nb::steal(&owner->object);
}

/// On first use, since it takes longer than all the rest of `import foveal`.
void load() {
  if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
}

PyArrayObject* as_array(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

nb::object new_array(const Dims& shape, const std::int64_t* strides, DType dtype, void* memory,
                     int flags) {
  load();
  return checked(PyArray_New(&PyArray_Type, shape.size(), shape.begin(),
                             kTypeNumbers[static_cast<int>(dtype)], strides, memory, 0, flags,
                             nullptr));
}

}  // namespace

std::optional<DType> plain_type(nb::handle object) {
  if (!PyArray_API) {
    if (!PyObject_CheckBuffer(object.ptr())) return std::nullopt;
    load();
  }
  const PyArrayObject* array = as_array(object);
  if (!PyArray_CheckExact(object.ptr()) || (PyArray_FLAGS(array) & ~kPlainFlags) != 0 ||
      !PyArray_ISNOTSWAPPED(array)) {
    return std::nullopt;
  }
  const auto* found = std::ranges::find(kTypeNumbers, PyArray_TYPE(array));
  if (found == kTypeNumbers.end()) return std::nullopt;
  return static_cast<DType>(found - kTypeNumbers.begin());
}

void* describe(nb::handle object, TensorData& data) {
  const std::optional<DType> dtype = plain_type(object);
  if (!dtype) return nullptr;
  const PyArrayObject* array = as_array(object);
  data.dtype = *dtype;
  data.read_only = !PyArray_ISWRITEABLE(array);
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    data.shape.push_back(PyArray_DIM(array, axis));
    data.strides.push_back(PyArray_STRIDE(array, axis));
  }
  // An axis of length 1 may have any stride, which would only make for more plans.
  if (PyArray_IS_C_CONTIGUOUS(array) && std::ranges::count(data.shape, 1) != 0)
    data.strides = packed_strides(data.shape, data.dtype);
  return PyArray_DATA(array);
}

nb::object empty(const Dims& shape, DType dtype) {
  return new_array(shape, nullptr, dtype, nullptr, 0);
}

nb::object view(const Tensor& tensor) {
  const TensorData& data = require_view(tensor, "numpy");
  if (data.dtype == DType::bfloat16)
    fail("numpy: NumPy has no bfloat16; use convert(x, 'float32') first");
  void* memory = tensor.data();
  if (!memory) return empty(data.shape, data.dtype);
  nb::object array = new_array(data.shape, data.strides.begin(), data.dtype, memory,
                               data.read_only ? 0 : NPY_ARRAY_WRITEABLE);
  if (PyArray_SetBaseObject(as_array(array), make_owner(tensor).release().ptr()) != 0)
    throw nb::python_error();
  return array;
}

}  // namespace foveal::python::numpy
