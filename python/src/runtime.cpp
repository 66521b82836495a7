// Devices, streams and caches.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <vector>

#include "core/backend.hpp"
#include "core/fail.hpp"
#include "gpu/cuda/nvrtc.hpp"
#include "python.hpp"

namespace foveal::python {
namespace {

using namespace nb::literals;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

void bind_device(nb::module_& module) {
  nb::class_<Device>(module, "Device",
                     "A processor with its memory. It prints as 'cpu', 'cuda:0' or 'opencl:0'.")
      .def(
          "__init__", [](Device* self, nb::handle name) { new (self) Device(to_device(name)); },
          "name"_a)
      .def_prop_ro("kind", [](Device self) { return self.name().substr(0, self.name().find(':')); })
      .def_prop_ro("index", &Device::index)
      .def_prop_ro("description", &Device::description)
      .def("__repr__", &Device::name)
      .def("__hash__", [](Device self) { return nb::hash(nb::cast(self.name())); })
      .def(
          "__eq__",
          [](Device self, nb::handle other) {
            return nb::isinstance<Device>(other) ? self == nb::cast<Device>(other)
                                                 : nb::cast(self.name()).equal(other);
          },
          "other"_a.none())
      .def("__reduce__", [](Device self) {
        return nb::make_tuple(nb::type<Device>(), nb::make_tuple(self.name()));
      });

  module.def("devices", devices, Unlocked(),
             "Every usable device: the CPU, then CUDA's, then OpenCL's.");
  module.def("fastest_device", fastest_device, Unlocked(),
             "The first CUDA device, else the first OpenCL GPU, else the CPU.");
  module.def(
      "missing_backends",
      [] {
        nb::dict reasons;
        for (const MissingBackend& missing : missing_backends())
          reasons[missing.name.c_str()] = missing.reason;
        return reasons;
      },
      "For each back end with no usable device, the reason.");
  module.def("add_nvrtc_folder", cuda::add_nvrtc_folder);
}

/// Those of this thread's `with` blocks. Any that are open when it ends must not be destroyed, as
/// the library's own list of them may be gone by then.
thread_local std::vector<StreamScope*> scopes;

void bind_stream(nb::module_& module) {
  nb::class_<Stream>(
      module, "Stream",
      "An ordered queue of work. Inside `with stream:`, this thread's calls on its device use it.")
      .def(
          "__init__",
          [](Stream* self, nb::handle device) {
            const Device chosen = device.is_none() ? fastest_device() : to_device(device);
            const nb::gil_scoped_release unlocked;
            new (self) Stream(chosen);
          },
          "device"_a = nb::none())
      .def_static(
          "wrap",
          [](nb::handle stream) {
            auto* handle = to_stream_handle(helper("stream_handle")(stream));
            return Stream::wrap(handle, hold_stream(stream));
          },
          "stream"_a, "A PyTorch or CuPy stream, or a cudaStream_t as an integer.")
      .def_static(
          "current", [](nb::handle device) { return Stream::current(to_device(device)); },
          "device"_a)
      .def_prop_ro("device", &Stream::device)
      .def_prop_ro(
          "handle",
          [](const Stream& self) { return reinterpret_cast<std::intptr_t>(self.handle()); },
          "The cudaStream_t or cl_command_queue.")
      .def("synchronize", &Stream::synchronize, Unlocked(),
           "Blocks until the work queued so far is done.")
      .def("wait_for", &Stream::wait_for, "other"_a, Unlocked(),
           "Makes later work start after the work now queued on `other`.")
      .def(
          "__eq__", [](const Stream& self, const Stream& other) { return self == other; },
          nb::is_operator())
      .def("__hash__", [](const Stream& self) { return self.queue().id(); })
      .def("__enter__",
           [](nb::handle self) {
             scopes.push_back(new StreamScope(nb::cast<const Stream&>(self)));
             return nb::borrow(self);
           })
      .def("__exit__", [](const Stream& self, const nb::args& /*error*/) {
        if (scopes.empty() || Stream::current(self.device()) != self) {
          fail("a stream must be left on the thread that entered it, innermost first");
        }
        delete scopes.back();
        scopes.pop_back();
      });
  module.def("synchronize", synchronize, Unlocked(),
             "Blocks until all work is done on every device that has been used.");
}

}  // namespace

void bind_runtime(nb::module_& module) {
  bind_device(module);
  bind_stream(module);
  module.def("set_num_threads", set_num_threads, "count"_a,
             "Sets how many threads a CPU call may use.");
  module.def("num_threads", num_threads);

  nb::class_<CacheStats>(module, "CacheStats")
      .def_ro("compiled", &CacheStats::compiled, "GPU kernels that this process compiled.")
      .def_ro("loaded", &CacheStats::loaded, "GPU kernels that it read from the disk cache.")
      .def("__repr__", [](CacheStats self) {
        return fmt::format("CacheStats(compiled={}, loaded={})", self.compiled, self.loaded);
      });
  module.def("cache_stats", cache_stats);

  nb::class_<MemoryStats>(module, "MemoryStats")
      .def_ro("in_use", &MemoryStats::in_use, "Bytes held by tensors, plans and graphs.")
      .def_ro("cached", &MemoryStats::cached, "Bytes kept for reuse.")
      .def_ro("cache_limit", &MemoryStats::cache_limit)
      .def_ro("allocations", &MemoryStats::allocations,
              "Times that the driver was asked for memory.")
      .def("__repr__", [](const MemoryStats& self) {
        return fmt::format("MemoryStats(in_use={}, cached={}, cache_limit={}, allocations={})",
                           self.in_use, self.cached, self.cache_limit, self.allocations);
      });
  module.def(
      "memory_stats", [](nb::handle device) { return memory_stats(to_device(device)); },
      "device"_a);
  module.def(
      "set_memory_cache_limit",
      [](nb::handle device, std::int64_t bytes) {
        set_memory_cache_limit(to_device(device), bytes);
      },
      "device"_a, "bytes"_a,
      "Caps the freed memory that `device` keeps for reuse. Zero gives it all back.");
}

}  // namespace foveal::python
