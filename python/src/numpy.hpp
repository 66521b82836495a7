// NumPy's arrays, read and made directly: the buffer protocol takes as long as a small operator.
#pragma once

#include <optional>

#include "core/tensor_data.hpp"
#include "python.hpp"

namespace foveal::python::numpy {

/// The type of its elements if `object` is a plain array, of no subclass and in native byte order.
std::optional<DType> plain_type(nb::handle object);

/// If `object` is such an array, sets the type, shape, strides and writability in
/// `data`, and gives its memory. Otherwise null.
void* describe(nb::handle object, TensorData& data);

/// A packed, uninitialised array from NumPy's allocator. `dtype` is not bfloat16.
nb::object empty(const Dims& shape, DType dtype);

/// An array over a CPU tensor's memory.
nb::object view(const Tensor& tensor);

}  // namespace foveal::python::numpy
