#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "arrays.hpp"
#include "core/tensor_data.hpp"

namespace foveal::python {
namespace {

/// From `f(1, 2)` or `f((1, 2))`.
Dims to_dims(nb::handle lengths, std::string_view name) {
  nb::object sequence = nb::borrow(lengths);
  if (PyIndex_Check(lengths.ptr())) sequence = nb::make_tuple(lengths);
  if (nb::len(sequence) == 1 && PySequence_Check(nb::object(sequence[0]).ptr()))
    sequence = sequence[0];
  Dims dims;
  for (const nb::handle entry : sequence) {
    std::int64_t length = 0;
    if (Number number; to_number(entry, number)) number.value();
    if (!PyIndex_Check(entry.ptr()) || !nb::try_cast(entry, length)) {
      fail<BadCall>("{}: takes whole numbers, got {}", name, nb::repr(entry).c_str());
    }
    dims.push_back(length);
  }
  return dims;
}

Number to_position(nb::handle object) {
  Number number;
  if (PyBool_Check(object.ptr()) || !to_number(object, number)) {
    fail<BadCall>("a tensor is indexed by whole numbers, slices, None and ..., got {}",
                  name_of_type(object));
  }
  return number;
}

Tensor subscript(Tensor tensor, nb::handle key) {
  const nb::tuple parts =
      PyTuple_Check(key.ptr()) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  int untouched = tensor.rank();
  for (const nb::handle part : parts) untouched -= part.is_none() || part.is(Py_Ellipsis) ? 0 : 1;
  if (untouched < 0) fail("too many indices for a tensor of {} axes", tensor.rank());
  int axis = 0;
  for (const nb::handle part : parts) {
    if (part.is(Py_Ellipsis)) {
      axis += std::exchange(untouched, 0);
    } else if (part.is_none()) {
      tensor = tensor.expand(axis++);
    } else if (PySlice_Check(part.ptr())) {
      const auto field = [&](const char* name) {
        const nb::object value = part.attr(name);
        return value.is_none() ? std::nullopt : std::optional(to_position(value));
      };
      tensor = tensor.slice(axis++, {field("start"), field("stop"), field("step").value_or(1)});
    } else {
      tensor = tensor.at(axis, to_position(part));
    }
  }
  return tensor;
}

Tensor moved(const Tensor& tensor, Device device) {
  const nb::gil_scoped_release unlocked;
  return tensor.to(device);
}

nb::object as_tensors(const Tensor& tensor) {
  if (tensor.internal().items.empty()) return nb::cast(tensor);
  nb::list images;
  for (const Tensor& image : tensor.items()) images.append(image);
  return images;
}

std::string describe_tensor(const Tensor& tensor) {
  const TensorData& data = tensor.internal();
  if (data.node) return fmt::format("<traced {}>", describe(*data.node));
  return fmt::format("Tensor(shape={}, dtype='{}', device='{}')", data.shape, data.dtype,
                     data.backend->name());
}

}  // namespace

void bind_tensor(nb::module_& module) {
  using namespace nb::literals;
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;

  struct PendingMapping {
    Tensor tensor;
    Access access;
    std::optional<Mapping> open;
  };
  nb::class_<PendingMapping>(module, "Mapping", "Host access to a tensor, for a `with` block.")
      .def("__enter__",
           [](PendingMapping& self) {
             {
               const nb::gil_scoped_release unlocked;
               self.open.emplace(self.tensor, self.access);
             }
             nb::object array = numpy::view(self.open->host());
             if (self.access == Access::read) array.attr("setflags")("write"_a = false);
             return array;
           })
      .def("__exit__", [](PendingMapping& self, const nb::args& /*error*/) {
        const nb::gil_scoped_release unlocked;
        if (self.open) self.open->unmap();
        self.open.reset();
      });

  nb::class_<Tensor>(module, "Tensor",
                     "A strided view of memory on one device. Get one from asarray() or empty().")
      .def_prop_ro("shape", [](const Tensor& self) { return to_tuple(self.shape()); })
      .def_prop_ro(
          "strides", [](const Tensor& self) { return to_tuple(self.strides()); }, "In bytes.")
      .def_prop_ro("ndim", &Tensor::rank)
      .def_prop_ro(
          "dtype", [](const Tensor& self) { return to_string(self.dtype()); },
          "NumPy's name for the type.")
      .def_prop_ro("device", &Tensor::device)
      .def_prop_ro("_is_traced", [](const Tensor& self) { return self.internal().node != nullptr; })
      .def(
          "to",
          [](const Tensor& self, nb::handle device) { return moved(self, to_device(device)); },
          "device"_a, "This tensor if it is on `device`, else a packed copy there.")
      .def(
          "numpy", [](const Tensor& self) { return numpy::view(moved(self, {})); },
          "The same memory on the CPU; a copy, after waiting, from a GPU.")
      .def(
          "map",
          [](const Tensor& self, bool write) {
            return new PendingMapping{
                self, write && !self.is_read_only() ? Access::read_write : Access::read, {}};
          },
          nb::kw_only(), "write"_a = true,
          "`with tensor.map() as array:` gives a NumPy array; writes land when the block ends.")
      .def("contiguous", &Tensor::contiguous, Unlocked(),
           "This tensor if it is packed, else a packed copy.")
      .def(
          "permute",
          [](const Tensor& self, const nb::args& axes) {
            return self.permute(to_dims(axes, "permute"));
          },
          "A view with the axes in this order.")
      .def(
          "reshape",
          [](const Tensor& self, const nb::args& shape) {
            return self.reshape(to_dims(shape, "reshape"));
          },
          "A view with this shape, or a copy if the tensor is not packed. One length may be -1.")
      .def("__getitem__", subscript, "key"_a.none())
      .def(
          "__setitem__",
          [](const Tensor& self, nb::handle key, nb::handle value) {
            const Tensor target = subscript(self, key);
            const Tensor source = Arrays(true).import(value, "the value");
            const nb::gil_scoped_release unlocked;
            target.copy_from(source);
          },
          "key"_a.none(), "value"_a)
      .def("__len__",
           [](const Tensor& self) {
             if (self.rank() == 0) fail<BadCall>("a tensor of no axes has no length");
             return self.shape()[0];
           })
      .def("__iter__",
           [](nb::handle self) {
             nb::list rows;
             for (std::size_t i = 0; i < nb::len(self); ++i) rows.append(self[nb::int_(i)]);
             return nb::iter(rows);
           })
      .def("__bool__",
           [](const Tensor& /*self*/) -> bool {
             fail(
                 "a tensor has no truth value, and a fused function cannot branch on one; read it "
                 "with numpy()");
           })
      .def("__repr__", describe_tensor)
      .def(
          "__array__",
          [](const Tensor& self, nb::handle dtype, nb::handle copy) {
            if (self.device() != Device())
              fail<BadCall>("this tensor is on {}; copy it to the host with numpy()",
                            self.device().name());
            return numpy::view(self).attr("__array__")(dtype, "copy"_a = copy);
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack__", dlpack::produce, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__", dlpack::device_pair);

  module.def(
      "asarray",
      [](nb::handle x, nb::handle device) {
        const Tensor tensor = Arrays(true).import(x, "asarray: x");
        return as_tensors(device.is_none() ? tensor : moved(tensor, to_device(device)));
      },
      "x"_a, "device"_a = nb::none(),
      "An array, or a list of images, as Tensors: the same memory, unless `device` is another "
      "one.");

  module.def(
      "empty",
      [](nb::handle shape, nb::handle dtype, nb::handle device) {
        return Tensor::empty(to_dims(shape, "empty"), to_dtype(dtype), to_device(device));
      },
      "shape"_a, "dtype"_a, "device"_a = "cpu", "A packed, uninitialised Tensor.");
}

}  // namespace foveal::python
