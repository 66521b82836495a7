// Other libraries' arrays as tensors, on their own streams, and results of the same kind.
#pragma once

#include <span>
#include <vector>

#include "core/small_vector.hpp"
#include "dlpack.hpp"
#include "numpy.hpp"
#include "plan/invocation.hpp"

namespace foveal::python {

struct Framework;

/// The arrays of one call. The first decides what kind of array the results are.
class Arrays {
 public:
  /// With `lasting`, tensors keep their arrays alive, and remember their streams. Otherwise they
  /// must not outlive this object.
  explicit Arrays(bool lasting) : lasting_(lasting) {}

  /// An array, or a list of them as one batch. `name` is for messages.
  Tensor import(nb::handle object, std::string_view name);
  /// Keeps `object` alive until the call ends.
  nb::handle hold(nb::object object) { return held_.emplace_back(std::move(object)); }
  /// The stream that the arrays' framework is working on, if it has one.
  Queue* queue() const { return queues_.empty() ? nullptr : queues_.front().get(); }

  /// Memory for a result, and in `object` the array that will hold it, if it exists already.
  Tensor allocate(const Invocation& call, const ResultSpec& result, nb::object& object);
  /// A result that allocate() gave no array for.
  nb::object adopt(const Tensor& result) const;

  /// Runs the call, without the GIL unless it is brief, in order with each framework's stream.
  void run(const Invocation& call, std::span<const Tensor> outputs) const;

 private:
  Tensor import_one(nb::handle object, std::string_view name);
  /// No tensor unless the object is a plain NumPy array.
  Tensor import_numpy(nb::handle object);
  Tensor import_foreign(nb::handle object, const Framework& framework);
  void note_stream(const Tensor& tensor, const std::shared_ptr<Queue>& queue);

  bool lasting_;
  nb::handle first_;
  Tensor first_tensor_;
  const Framework* framework_ = nullptr;
  std::vector<std::shared_ptr<Queue>> queues_;
  SmallVector<nb::object, 8> held_;
  /// What the first few tensors over NumPy's arrays are made of. Their references are not counted.
  SmallVector<Storage, 8> storages_;
  SmallVector<TensorData, 8> views_;
};

/// The results of a call that may have several.
class Results {
 public:
  explicit Results(Arrays& arrays) : arrays_(arrays) {}

  /// Takes the caller's arrays, one for each result.
  void import(std::span<PyObject* const> out);
  /// Finds memory for them, unless it has the caller's.
  void allocate(const Invocation& call);

  std::span<const Tensor> tensors() const { return tensors_; }
  nb::object object(std::size_t i) const {
    return objects_[i].is_valid() ? objects_[i] : arrays_.adopt(tensors_[i]);
  }
  /// All of them, as make_record() has it.
  nb::object record(nb::handle type) const {
    return make_record(type, tensors_.size(), [&](std::size_t i) { return object(i); });
  }

 private:
  Arrays& arrays_;
  SmallVector<Tensor, 4> tensors_;
  SmallVector<nb::object, 4> objects_;
};

}  // namespace foveal::python
