#include "arrays.hpp"

#include <algorithm>
#include <chrono>
#include <unordered_map>

#include "core/tensor_data.hpp"

namespace foveal::python {

/// How to treat one type of array; see the class of this name in _frameworks.py.
struct Framework {
  enum class Route : std::uint8_t { foveal, buffer, exchange, capsule, none };
  Route route = Route::none;
  const dlpack::ExchangeApi* api = nullptr;
  bool writable = true;
  nb::object stream;
  nb::object empty;
  nb::object empty_like;
  nb::object dtypes;
  nb::object adopt;
};

namespace {

using Route = Framework::Route;

/// Work this short keeps the GIL, since another thread would take longer to wake.
constexpr std::chrono::microseconds kBriefRun{3};
constexpr int kTimedRuns = 8;

const Framework& find_framework(nb::handle object) {
  // Types stay referenced, so that no other takes their address. The GIL guards this.
  static auto& known = *new std::unordered_map<PyObject*, Framework>;
  const nb::handle type = object.type();
  if (const auto found = known.find(type.ptr()); found != known.end()) return found->second;
  Framework framework;
  if (nb::isinstance<Tensor>(object)) {
    framework.route = Route::foveal;
  } else if (const nb::object adapter = helper("framework_of")(type); !adapter.is_none()) {
    const dlpack::ExchangeApi* api = dlpack::exchange_api(type);
    framework = {api ? Route::exchange : Route::capsule,
                 api,
                 nb::cast<bool>(adapter.attr("writable")),
                 adapter.attr("stream"),
                 adapter.attr("empty"),
                 adapter.attr("empty_like"),
                 adapter.attr("dtypes"),
                 adapter.attr("adopt")};
  } else if (PyObject_CheckBuffer(object.ptr())) {
    framework.route = Route::buffer;
  }
  return known.emplace(type.inc_ref().ptr(), std::move(framework)).first->second;
}

const Framework& framework_of(nb::handle object) {
  static std::pair<PyTypeObject*, const Framework*> last;
  if (last.first != Py_TYPE(object.ptr())) last = {Py_TYPE(object.ptr()), &find_framework(object)};
  return *last.second;
}

/// The element type in a format of Python's struct module.
DType buffer_type(const Py_buffer& buffer, std::string_view name) {
  std::string_view format = buffer.format;
  if (format.size() == 2 && std::string_view("@=<").find(format[0]) != std::string_view::npos)
    format.remove_prefix(1);
  constexpr std::array<std::string_view, 7> kLettersByCode{"bhilq", "BHILQ", "efd", "",
                                                           "",      "",      "?"};
  for (int i = 0; format.size() == 1 && i < std::ssize(kDTypeNames); ++i) {
    const dlpack::Type type = dlpack::type_of(static_cast<DType>(i));
    if (type.bits == 8 * buffer.itemsize &&
        kLettersByCode[type.code].find(format[0]) != std::string_view::npos) {
      return static_cast<DType>(i);
    }
  }
  fail("{} has elements of format '{}', which foveal lacks; convert it with astype()", name,
       buffer.format);
}

Tensor import_buffer(nb::handle object, std::string_view name) {
  auto request = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(object.ptr(), request.get(), PyBUF_RECORDS_RO) != 0) {
    fail("{} cannot be read as numbers ({}); convert it with astype()", name,
         nb::str(nb::python_error().value()).c_str());
  }
  const Py_buffer& buffer = *request;
  std::shared_ptr<void> owner = release_with_gil(request.release(), [](Py_buffer* held) {
    PyBuffer_Release(held);
    delete held;
  });
  Dims shape;
  Dims strides;
  for (int axis = 0; axis < buffer.ndim; ++axis) {
    shape.push_back(buffer.shape[axis]);
    if (buffer.strides) strides.push_back(buffer.strides[axis]);
  }
  return wrap_unchecked(buffer.buf, shape, strides, buffer_type(buffer, name), cpu_backend(),
                        {0, buffer.readonly != 0, std::move(owner)});
}

template <class T>
std::shared_ptr<T> unowned(T& object) {
  return {std::shared_ptr<void>(), &object};
}

/// Whether it is so small that NumPy keeps such blocks at hand, and hands one out faster than the
/// pool.
bool is_tiny(const ResultSpec& result) {
  return !result.list && result.order == Order::packed &&
         result.shapes.front().product() * size_of(result.dtype) < 1024;
}

/// For frameworks that never destroy their streams, so that a handle names one for good.
const std::shared_ptr<Queue>& lasting_queue(Backend& backend, void* stream) {
  static auto& last = *new std::shared_ptr<Queue>;
  if (!last || last->handle() != stream || &last->backend() != &backend)
    last = wrap_cuda_stream(backend, stream, nullptr);
  return last;
}

}  // namespace

Tensor Arrays::import(nb::handle object, std::string_view name) {
  if (!PyList_Check(object.ptr()) && !PyTuple_Check(object.ptr())) return import_one(object, name);
  // Another thread could empty a list while the call runs.
  const nb::tuple items(object);
  hold(items);
  std::vector<Tensor> images;
  images.reserve(items.size());
  for (const nb::handle image : items) images.push_back(import_one(image, name));
  return Tensor::list(std::move(images));
}

Tensor Arrays::import_one(nb::handle object, std::string_view name) {
  const Framework& framework = framework_of(object);
  if (framework.route == Route::none) {
    fail<BadCall>(
        "{} must be an array (NumPy, PyTorch, CuPy, JAX or foveal's) or a list of them, got {}",
        name, name_of_type(object));
  }
  Tensor tensor = framework.route == Route::foveal   ? *nb::inst_ptr<Tensor>(object)
                  : framework.route == Route::buffer ? import_numpy(object)
                                                     : import_foreign(object, framework);
  if (!tensor && framework.route == Route::buffer) tensor = import_buffer(object, name);
  if (!framework_) {
    framework_ = &framework;
    first_ = object;
    if (framework.empty_like.is_valid()) first_tensor_ = tensor;
  }
  return tensor;
}

Tensor Arrays::import_numpy(nb::handle object) {
  if (lasting_ || views_.size() == views_.capacity()) {
    TensorData data;
    void* memory = numpy::describe(object, data);
    if (!memory) return {};
    return wrap_unchecked(memory, data.shape, data.strides, data.dtype, cpu_backend(),
                          {0, data.read_only, keep_alive(object)});
  }
  TensorData& data = views_.emplace_back();
  void* memory = numpy::describe(object, data);
  if (!memory) return {};
  hold(nb::borrow(object));
  data.backend = &cpu_backend();
  data.storage = unowned(storages_.emplace_back(*data.backend, memory, nullptr));
  return Tensor(unowned<const TensorData>(data));
}

Tensor Arrays::import_foreign(nb::handle object, const Framework& framework) {
  if (framework.route == Route::exchange) {
    dlpack::View view{};
    if (framework.api->export_borrowed(object.ptr(), &view) != 0) throw nb::python_error();
    Tensor tensor =
        dlpack::wrap(view, {0, !framework.writable, lasting_ ? keep_alive(object) : nullptr});
    Backend& backend = *tensor.internal().backend;
    if (backend.kind() != DeviceKind::cuda) return tensor;
    void* stream = nullptr;
    if (framework.api->current_stream(view.device_type, view.device_index, &stream) != 0)
      throw nb::python_error();
    note_stream(tensor, lasting_queue(backend, stream));
    return tensor;
  }

  const nb::object pair = object.attr("__dlpack_device__")();
  const Device device = dlpack::device_of(
      static_cast<dlpack::DeviceType>(nb::cast<int>(nb::int_(pair[0]))), nb::cast<int>(pair[1]));
  const auto take = [&](nb::handle stream, bool owning) {
    dlpack::Taken taken = dlpack::consume(object, stream);
    return dlpack::wrap(taken.view, {0, taken.read_only || !framework.writable,
                                     owning ? std::move(taken.owner) : nullptr});
  };
  if (device.kind() == DeviceKind::cpu) return take(nb::none(), true);
  if (framework.stream.is_none()) {
    // The producer makes our stream wait for it, and the tensor keeps it alive while we work.
    const Stream ours = Stream::current(device);
    const auto handle = reinterpret_cast<std::intptr_t>(ours.handle());
    Tensor tensor = take(nb::int_(handle == 0 ? 1 : handle), true);
    tensor.internal().storage->begin_write(ours.queue());
    return tensor;
  }
  const nb::object stream = framework.stream(object);
  void* handle = to_stream_handle(stream[0]);
  // The array outlives the call, and its framework's stream orders any reuse of its memory.
  Tensor tensor = take(nb::int_(-1), lasting_);
  note_stream(tensor, wrap_cuda_stream(device.backend(), handle, hold_stream(stream)));
  return tensor;
}

void Arrays::note_stream(const Tensor& tensor, const std::shared_ptr<Queue>& queue) {
  if (lasting_) tensor.internal().storage->begin_write(*queue);
  if (std::find(queues_.begin(), queues_.end(), queue) == queues_.end()) queues_.push_back(queue);
}

Tensor Arrays::allocate(const Invocation& call, const ResultSpec& result, nb::object& object) {
  if (framework_->route == Route::buffer && result.dtype == DType::bfloat16) {
    fail("{}: NumPy has no bfloat16; pass a PyTorch or JAX array, or foveal.asarray(x)",
         call.name());
  }
  if (framework_->route == Route::buffer && is_tiny(result)) {
    nb::object array = numpy::empty(result.shapes.front(), result.dtype);
    // A program may have given NumPy an allocator that aligns less.
    if (Tensor tensor = import_numpy(array); tensor && tensor.internal().address_bits() % 16 == 0) {
      object = std::move(array);
      return tensor;
    }
  }
  if (!framework_->empty.is_valid() || framework_->empty.is_none()) return call.allocate(result);
  static const nb::handle keyword = nb::make_tuple("dtype").release();
  const nb::object dtype = framework_->dtypes[static_cast<int>(result.dtype)];
  if (dtype.is_none()) fail("{}: {} has no {}", call.name(), name_of_type(first_), result.dtype);
  const auto make = [&](const Dims& shape) {
    PyObject* made = nullptr;
    if (!framework_->empty_like.is_none() && shape == first_tensor_.shape() &&
        first_tensor_.is_contiguous()) {
      const std::array arguments{first_.ptr(), dtype.ptr()};
      made = PyObject_Vectorcall(framework_->empty_like.ptr(), arguments.data(), 1, keyword.ptr());
    } else {
      const nb::tuple lengths = to_tuple(shape);
      const std::array arguments{first_.ptr(), lengths.ptr(), dtype.ptr()};
      made = PyObject_Vectorcall(framework_->empty.ptr(), arguments.data(), 2, keyword.ptr());
    }
    return checked(made);
  };
  if (result.list) {
    nb::list images;
    for (const Dims& shape : result.shapes) images.append(make(shape));
    object = images;
  } else if (result.order == Order::channel_last) {
    const Dims& shape = result.shapes.front();
    const nb::object packed = make({shape[0], shape[2], shape[3], shape[1]});
    object = packed.attr(nb::hasattr(packed, "permute") ? "permute" : "transpose")(0, 3, 1, 2);
  } else {
    object = make(result.shapes.front());
  }
  return import(object, "the result");
}

nb::object Arrays::adopt(const Tensor& result) const {
  if (result.is_list()) {
    nb::list images;
    for (const Tensor& image : result.items()) images.append(adopt(image));
    return images;
  }
  if (framework_->route == Route::buffer) return numpy::view(result);
  nb::object tensor = nb::cast(result);
  return framework_->route == Route::foveal ? tensor : framework_->adopt(tensor);
}

void Arrays::run(const Invocation& call, std::span<const Tensor> outputs) const {
  Pace& pace = call.pace();
  if (pace.brief) return call.run(outputs);
  const nb::gil_scoped_release unlocked;
  // Any launch on a GPU may wait for room in its queue.
  if (pace.timed_runs < kTimedRuns && call.queue().backend().kind() == DeviceKind::cpu) {
    const auto start = std::chrono::steady_clock::now();
    call.run(outputs);
    pace = {pace.timed_runs + 1, std::chrono::steady_clock::now() - start < kBriefRun};
    return;
  }
  for (std::size_t i = 1; i < queues_.size(); ++i) call.queue().wait_for(*queues_[i]);
  call.run(outputs);
  for (std::size_t i = 1; i < queues_.size(); ++i) queues_[i]->wait_for(call.queue());
}

void Results::import(std::span<PyObject* const> out) {
  for (const nb::handle array : out) {
    tensors_.emplace_back(arrays_.import(array, "out"));
    objects_.emplace_back(nb::borrow(array));
  }
}

void Results::allocate(const Invocation& call) {
  if (!tensors_.empty()) return;
  for (const ResultSpec& result : call.results())
    tensors_.emplace_back(arrays_.allocate(call, result, objects_.emplace_back()));
}

}  // namespace foveal::python
