// Other libraries' arrays as tensors, on their own streams, and results of the same kind.
#pragma once

#include <span>
#include <vector>

#include "dlpack.hpp"
#include "plan/invocation.hpp"

namespace foveal::python {

struct Framework;

/// The arrays of one call. The first decides what kind of array the results are.
class Arrays {
 public:
  /// With `lasting`, tensors keep their arrays alive, and remember their streams.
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

  /// Runs the call without the GIL, in order with each framework's stream.
  void run(const Invocation& call, std::span<const Tensor> outputs) const;

 private:
  Tensor import_one(nb::handle object, std::string_view name);
  Tensor import_foreign(nb::handle object, const Framework& framework);
  void note_stream(const Tensor& tensor, const std::shared_ptr<Queue>& queue);

  bool lasting_;
  nb::handle first_;
  Tensor first_tensor_;
  const Framework* framework_ = nullptr;
  std::vector<std::shared_ptr<Queue>> queues_;
  std::vector<nb::object> held_;
};

/// A NumPy array over a CPU tensor's memory.
nb::object to_numpy(const Tensor& tensor);

}  // namespace foveal::python
