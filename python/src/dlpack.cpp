#include "dlpack.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/tensor_data.hpp"

namespace foveal::python::dlpack {
namespace {

using namespace nb::literals;

template <class Holder>
constexpr const char* kCapsuleName =
    std::is_same_v<Holder, Versioned> ? "dltensor_versioned" : "dltensor";
template <class Holder>
constexpr const char* kUsedName =
    std::is_same_v<Holder, Versioned> ? "used_dltensor_versioned" : "used_dltensor";

template <class Holder>
Holder* open_capsule(PyObject* capsule) {
  if (!PyCapsule_IsValid(capsule, kCapsuleName<Holder>)) return nullptr;
  return static_cast<Holder*>(PyCapsule_GetPointer(capsule, kCapsuleName<Holder>));
}

template <class Holder>
Taken take(nb::handle capsule, Holder* holder, bool read_only) {
  PyCapsule_SetName(capsule.ptr(), kUsedName<Holder>);
  const auto release = [](Holder* held) {
    if (held->deleter) held->deleter(held);
  };
  return {holder->view, read_only, release_with_gil(holder, release)};
}

template <class Holder>
nb::object make_capsule(const Tensor& tensor, std::uint64_t flags) {
  struct Export {
    Holder holder{};
    Tensor tensor;
    Dims shape;
    Dims strides;
  };
  const nb::tuple device = device_pair(tensor);
  auto* exported = new Export{{}, tensor, tensor.shape(), tensor.strides()};
  for (int axis = 0; axis < tensor.rank(); ++axis)
    exported->strides[axis] /= size_of(tensor.dtype());
  Holder& holder = exported->holder;
  holder.view = {tensor.data(),           static_cast<DeviceType>(nb::cast<int>(device[0])),
                 tensor.device().index(), tensor.rank(),
                 type_of(tensor.dtype()), &exported->shape[0],
                 &exported->strides[0],   0};
  holder.context = exported;
  holder.deleter = [](Holder* done) { delete static_cast<Export*>(done->context); };
  if constexpr (std::is_same_v<Holder, Versioned>) {
    holder.version = {1, 0};
    holder.flags = flags;
  }
  return nb::steal(PyCapsule_New(&holder, kCapsuleName<Holder>, [](PyObject* capsule) {
    const nb::error_scope pending;
    if (auto* unused = open_capsule<Holder>(capsule)) unused->deleter(unused);
  }));
}

/// Makes the consumer's stream wait for the tensor. foveal never touches that stream again, as it
/// may be destroyed; the pool waits for the whole device before it reuses shared memory.
void hand_over(const Tensor& tensor, nb::handle stream) {
  Storage& storage = *tensor.internal().storage;
  storage.share();
  if (stream.equal(nb::int_(-1))) return;
  void* handle = stream.is_none() ? nullptr : to_stream_handle(stream);
  const nb::gil_scoped_release unlocked;
  storage.order_before(*wrap_cuda_stream(storage.backend(), handle, nullptr));
}

}  // namespace

Type type_of(DType dtype) {
  // Signed, unsigned and float are 0, 1 and 2; bfloat is 4 and bool is 6.
  constexpr std::array<std::uint8_t, kDTypeNames.size()> kCodes{1, 0, 1, 0, 0, 2, 4, 2, 6, 0, 1, 2};
  return {kCodes[static_cast<int>(dtype)], static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

Device device_of(DeviceType type, int index) {
  if (type == kCpu || type == kCudaHost) return {};
  if (type == kCuda || type == kCudaManaged) return {DeviceKind::cuda, index};
  fail("arrays must be on the CPU or a CUDA device, got DLPack device type {}",
       static_cast<int>(type));
}

const ExchangeApi* exchange_api(nb::handle type) {
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), kName)) return nullptr;
  const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  return api->version.major == 1 && api->export_borrowed ? api : nullptr;
}

Tensor wrap(const View& view, WrapOptions options) {
  int dtype = 0;
  while (type_of(static_cast<DType>(dtype)) != view.type) {
    if (++dtype == std::ssize(kDTypeNames)) {
      fail(
          "foveal has no element type like the array's ({} bits, DLPack code {}); convert it first",
          view.type.bits, view.type.code);
    }
  }
  Dims strides;
  for (int axis = 0; view.strides && axis < view.rank; ++axis) {
    strides.push_back(static_cast<std::int64_t>(static_cast<std::uint64_t>(view.strides[axis]) *
                                                (view.type.bits / 8)));
  }
  options.offset = static_cast<std::int64_t>(view.byte_offset);
  return wrap_unchecked(
      view.data, Dims(std::span(view.shape, view.rank)), strides, static_cast<DType>(dtype),
      device_of(view.device_type, view.device_index).backend(), std::move(options));
}

Taken consume(nb::handle producer, nb::handle stream) {
  const nb::object method = producer.attr("__dlpack__");
  nb::object capsule;
  try {
    capsule = method("stream"_a = stream, "max_version"_a = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    // The protocol's way of meeting a producer from before versions.
    if (!error.matches(PyExc_TypeError)) throw;
    capsule = method("stream"_a = stream);
  }
  if (auto* holder = open_capsule<Managed>(capsule.ptr())) return take(capsule, holder, false);
  auto* holder = open_capsule<Versioned>(capsule.ptr());
  if (!holder || holder->version.major != 1)
    fail("{} gave no DLPack 1.x tensor", name_of_type(producer));
  // What was written to a copy would never reach the producer's array.
  return take(capsule, holder, (holder->flags & (kReadOnly | kCopied)) != 0);
}

nb::tuple device_pair(const Tensor& tensor) {
  constexpr std::array kTypes{kCpu, kCuda, kOpencl};
  const Device device = tensor.device();
  return nb::make_tuple(static_cast<int>(kTypes[static_cast<int>(device.kind())]), device.index());
}

nb::object produce(Tensor tensor, nb::handle stream, nb::handle max_version, nb::handle device,
                   nb::handle copy) {
  const TensorData& data = require_view(tensor, "__dlpack__");
  const bool versioned = !max_version.is_none() && nb::cast<int>(max_version[0]) >= 1;
  Device target = tensor.device();
  if (!device.is_none() && !device.equal(device_pair(tensor))) {
    target = device_of(static_cast<DeviceType>(nb::cast<int>(nb::int_(device[0]))),
                       nb::cast<int>(device[1]));
  }
  if (target.kind() == DeviceKind::opencl) {
    throw nb::buffer_error("DLPack cannot order work on OpenCL queues; use .to('cpu') or .numpy()");
  }
  const bool whole_strides =
      std::all_of(data.strides.begin(), data.strides.end(),
                  [&](std::int64_t stride) { return stride % size_of(data.dtype) == 0; });
  // An unversioned capsule cannot say that it is read-only.
  const bool needs_copy =
      target != tensor.device() || !whole_strides || (data.read_only && !versioned);
  if (needs_copy && copy.is(Py_False))
    throw nb::buffer_error("this tensor cannot be exported without a copy");
  const bool copied = needs_copy || copy.is(Py_True);
  if (copied) {
    const nb::gil_scoped_release unlocked;
    const Tensor original = std::exchange(tensor, Tensor::empty(data.shape, data.dtype, target));
    tensor.copy_from(original);
  }
  if (target.kind() == DeviceKind::cuda) hand_over(tensor, stream);
  if (!versioned) return make_capsule<Managed>(tensor, 0);
  return make_capsule<Versioned>(tensor,
                                 (tensor.is_read_only() ? kReadOnly : 0) | (copied ? kCopied : 0));
}

}  // namespace foveal::python::dlpack
