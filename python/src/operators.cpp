// Python functions for all listed operators, made from their parameter lists.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <list>

#include "arrays.hpp"
#include "manual.hpp"
#include "signatures.hpp"

namespace foveal::python {
namespace {

using Kind = Parameter::Kind;
constexpr std::size_t kMaxParameters = 28;

Number to_choice(const Parameter& parameter, nb::handle object) {
  if (is_dtype(parameter)) return static_cast<double>(to_dtype(object));
  const auto choices = parameter.choices;
  const std::string_view name =
      PyUnicode_Check(object.ptr()) ? nb::borrow<nb::str>(object).c_str() : "";
  const auto found = std::find(choices.begin(), choices.end(), name);
  if (found == choices.end()) {
    fail("{} must be one of '{}', got {}", parameter.name, fmt::join(choices, "', '"),
         nb::repr(object).c_str());
  }
  return static_cast<double>(found - choices.begin());
}

/// False unless the object is a number, or a short tuple or list of them.
bool to_numbers(nb::handle object, Values& values) {
  std::array<Number, kMaxRank> numbers;
  std::size_t count = 0;
  if (PyTuple_Check(object.ptr()) || PyList_Check(object.ptr())) {
    for (const nb::handle entry : object) {
      if (count == numbers.size() || !to_number(entry, numbers[count])) return false;
      ++count;
    }
  } else if (!to_number(object, numbers[count++])) {
    return false;
  }
  values = Values(std::span<const Number>(numbers.data(), count));
  return count != 0;
}

/// Appends nested tuples and lists of numbers, and at their first entries notes their lengths.
bool add_nested(nb::handle object, int axis, std::vector<Number>& numbers, Dims& shape) {
  if (!PyTuple_Check(object.ptr()) && !PyList_Check(object.ptr())) {
    return axis == shape.size() && to_number(object, numbers.emplace_back());
  }
  const Py_ssize_t length = PySequence_Fast_GET_SIZE(object.ptr());
  if (axis == shape.size() && numbers.empty()) shape.push_back(length);
  if (axis == shape.size() || shape[axis] != length) return false;
  if (std::ssize(numbers) + length > kMaxNumbers) fail("a parameter takes at most 2^20 numbers");
  for (const nb::handle entry : object) {
    if (!add_nested(entry, axis + 1, numbers, shape)) return false;
  }
  return true;
}

/// False unless the object is nested tuples or lists of numbers, with rows of equal length.
bool to_array(nb::handle object, Values& values) {
  std::vector<Number> numbers;
  Dims shape;
  if (!add_nested(object, 0, numbers, shape)) return false;
  values = Values(std::move(numbers), shape);
  return true;
}

/// False unless the object is packed float64 or float32. A matrix for each frame comes this way.
bool from_buffer(nb::handle object, Values& values) {
  Py_buffer buffer;
  if (!PyObject_CheckBuffer(object.ptr())) return false;
  if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return false;
  }
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> release(&buffer, PyBuffer_Release);
  const std::string_view format = buffer.format ? buffer.format : "";
  if ((format != "d" && format != "f") || buffer.ndim < 1 || buffer.ndim > kMaxRank ||
      buffer.len / buffer.itemsize > kMaxNumbers) {
    return false;
  }
  Dims shape;
  for (int axis = 0; axis < buffer.ndim; ++axis) shape.push_back(buffer.shape[axis]);
  const auto* doubles = static_cast<const double*>(buffer.buf);
  const auto* floats = static_cast<const float*>(buffer.buf);
  values = Values(format == "d" ? std::vector<Number>(doubles, doubles + shape.product())
                                : std::vector<Number>(floats, floats + shape.product()),
                  shape);
  return true;
}

std::string module_of(std::string_view name) {
  const std::string_view package = package_of(name);
  return package.empty() ? "foveal" : fmt::format("foveal.{}", package);
}

class OperatorFunction {
 public:
  /// `record` is the type of its result, if that is a record.
  OperatorFunction(const Operator& op, nb::handle record)
      : op_(op), record_(record), name_(short_name(op.name)) {
    for (const Parameter& parameter : op.parameters) {
      if (!parameter.keyword_only && !parameter.is_hidden()) positions_.push_back(names_.size());
      names_.push_back(PyUnicode_InternFromString(std::string(parameter.name).c_str()));
    }
    names_.push_back(PyUnicode_InternFromString("out"));
    doc_ =
        fmt::format("{}\n--\n\n{}\n\n{}", signature_of(op), manual_of(op), manual_entry(op.name));
    method_ = {name_.c_str(), reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(entry)),
               METH_FASTCALL | METH_KEYWORDS, doc_.c_str()};
  }

  /// This object must outlive it.
  nb::object make_function() {
    const std::string module = module_of(op_.name);
    const nb::object self = nb::steal(PyModule_New(module.c_str()));
    functions()[self.ptr()] = this;
    return nb::steal(PyCFunction_NewEx(&method_, self.ptr(), nb::str(module.c_str()).ptr()));
  }

 private:
  using Objects = SmallVector<nb::handle, kMaxParameters + 1>;
  /// What arguments refer to. These never grow, so their elements stay where they are.
  struct Kept {
    SmallVector<Tensor, kMaxParameters> tensors;
    SmallVector<Values, kMaxParameters> values;
  };

  /// By the `self` of their Python functions. With a module as `self`, those pickle by name.
  static std::unordered_map<PyObject*, const OperatorFunction*>& functions() {
    static auto& all = *new std::unordered_map<PyObject*, const OperatorFunction*>;
    return all;
  }

  static PyObject* entry(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                         PyObject* keywords) noexcept {
    try {
      const OperatorFunction& function = *functions().at(self);
      Objects objects;
      function.match(arguments, count, keywords, objects);
      return function.call(objects).release().ptr();
    } catch (...) {
      raise_current_exception();
      return nullptr;
    }
  }

  /// Sets each parameter's object, if one was given, and then `out`.
  void match(PyObject* const* arguments, std::size_t count, PyObject* keywords,
             Objects& objects) const {
    if (count > positions_.size()) {
      fail<BadCall>("{}: takes at most {} arguments by position, got {}; the call is {}", op_.name,
                    positions_.size(), count, signature_of(op_));
    }
    while (objects.size() < names_.size()) objects.emplace_back();
    for (std::size_t i = 0; i < count; ++i) objects[positions_[i]] = arguments[i];
    for (Py_ssize_t k = 0; keywords && k < PyTuple_GET_SIZE(keywords); ++k) {
      PyObject* keyword = PyTuple_GET_ITEM(keywords, k);
      auto name = std::find(names_.begin(), names_.end(), keyword);
      if (name == names_.end()) {
        name = std::find_if(names_.begin(), names_.end(),
                            [&](PyObject* own) { return PyUnicode_Compare(own, keyword) == 0; });
      }
      const std::size_t i = name - names_.begin();
      if (name == names_.end() || objects[i].is_valid() ||
          (i < op_.parameters.size() && op_.parameters[i].is_hidden())) {
        fail<BadCall>("{}: got an unknown or repeated argument '{}'; the call is {}", op_.name,
                      PyUnicode_AsUTF8(keyword), signature_of(op_));
      }
      objects[i] = arguments[count + k];
    }
  }

  /// Gives the parts of Planes, a Pyramid, voxels or channels to the parameters from `i` on.
  void spread(Objects& objects, std::size_t i) const {
    static const nb::handle planes = helper("Planes").release();
    const std::string_view name = op_.parameters[i].name;
    PyObject* parts = objects[i].ptr();
    if (name == "voxels" && PyTuple_Check(parts) && PyTuple_GET_SIZE(parts) >= 3) {
      for (std::size_t k = 0; k < 3; ++k) objects[i + k] = PyTuple_GET_ITEM(parts, k);
      return;
    }
    const bool levels = PyTuple_Check(parts) && nb::hasattr(objects[i], "levels");
    if (name != "channels" && !levels && !objects[i].type().is(planes)) return;
    if (!PyTuple_Check(parts) && !PyList_Check(parts)) {
      fail<BadCall>("{} must be a tuple or list of images, got {}", name, Py_TYPE(parts)->tp_name);
    }
    const auto is_named = [](const Parameter& next) { return next.kind != Kind::chroma; };
    const auto first = op_.parameters.begin() + static_cast<std::ptrdiff_t>(i);
    const auto most = std::find_if(first + 1, op_.parameters.end(), is_named) - first;
    const Py_ssize_t count = PySequence_Fast_GET_SIZE(parts);
    if (count < 1 || count > most) fail("{} must hold 1 to {} images, got {}", name, most, count);
    for (Py_ssize_t k = 0; k < count; ++k) objects[i + k] = PySequence_Fast_GET_ITEM(parts, k);
  }

  /// Gives the buffer of Points, or those of a list, to parameter `i`, and the fields to the next.
  static void spread_points(Objects& objects, std::size_t i, Arrays& arrays) {
    const bool list = PyList_Check(objects[i].ptr()) && nb::len(objects[i]) != 0;
    const nb::object first =
        nb::borrow(list ? PyList_GET_ITEM(objects[i].ptr(), 0) : objects[i].ptr());
    if (!PyTuple_Check(first.ptr()) || !nb::hasattr(first, "_spread")) return;
    PyObject* parts = arrays.hold(first.attr("_spread")(objects[i])).ptr();
    objects[i] = PyTuple_GET_ITEM(parts, 0);
    objects[i + 1] = PyTuple_GET_ITEM(parts, 1);
  }

  /// The argument may refer to what this adds to `kept`.
  static Argument convert(const Parameter& parameter, nb::handle object, Arrays& arrays,
                          Kept& kept) {
    if (!object.is_valid() || object.is_none()) {
      if (parameter.required && !parameter.is_hidden())
        fail<BadCall>("{} is required", parameter.name);
      return parameter.fallback ? Argument(Number(*parameter.fallback)) : Argument();
    }
    switch (parameter.kind) {
      case Kind::choice:
        return to_choice(parameter, object);
      case Kind::flag:
      case Kind::integer:
        if (Number number; to_number(object, number)) return number;
        fail<BadCall>("{} must be {}, got {}", parameter.name,
                      parameter.kind == Kind::flag ? "True or False" : "a whole number",
                      nb::repr(object).c_str());
      case Kind::operand:
      case Kind::values:
        if (Number number; to_number(object, number)) return number;
        if (PyTuple_Check(object.ptr()) || PyList_Check(object.ptr())) {
          if (Values values; to_numbers(object, values))
            return kept.values.emplace_back(std::move(values));
        }
        if (parameter.kind == Kind::operand || nb::isinstance<Tensor>(object)) break;
        return kept.values.emplace_back(convert_array(parameter, object, arrays));
      case Kind::array:
      case Kind::fields:
        if (Values values; to_host_numbers(object, values))
          return kept.values.emplace_back(std::move(values));
        if (nb::hasattr(object, "__dlpack__")) break;
        fail<BadCall>("{} must be an array, or numbers in rows of equal length, got {}",
                      parameter.name, name_of_type(object));
      default:
        break;
    }
    return kept.tensors.emplace_back(arrays.import(object, parameter.name));
  }

  static Values convert_array(const Parameter& parameter, nb::handle given, Arrays& arrays) {
    const nb::handle object = arrays.hold(helper("as_parameter")(given));
    if (object.is_none()) {
      fail<BadCall>("{} must be a number, one per channel, or an array, got {}", parameter.name,
                    nb::repr(given).c_str());
    }
    Values values;
    return to_numbers(object, values) ? values : Values(arrays.import(object, parameter.name));
  }

  static void import_tuple(nb::handle out, Results& results) {
    if (!PyTuple_Check(out.ptr()) || nb::len(out) == 0) {
      fail<BadCall>("out must be a tuple with an array for each result, got {}", name_of_type(out));
    }
    results.import(items_of(out));
  }

  nb::object call_for_tuple(std::span<const Argument> arguments, Results& results,
                            nb::handle given_out, Arrays& arrays) const {
    if (Trace::active()) {
      const std::vector<Tensor> traced = invoke_tuple(op_, arguments, results.tensors());
      return make_record(record_, traced.size(),
                         [&](std::size_t i) { return nb::cast(traced[i]); });
    }
    const Invocation call(op_, arguments, results.tensors(), arrays.queue());
    results.allocate(call);
    arrays.run(call, results.tensors());
    if (given_out.is_valid()) {
      return record_.is_valid() && !given_out.type().is(record_) ? record_(*given_out)
                                                                 : nb::borrow(given_out);
    }
    return results.record(record_);
  }

  nb::object call(Objects& objects) const {
    const bool tracing = Trace::active() != nullptr;
    const std::size_t count = op_.parameters.size();
    const nb::handle given_out =
        objects[count].is_valid() && !objects[count].is_none() ? objects[count] : nb::handle();
    Arrays arrays(tracing);
    Kept kept;
    SmallVector<Argument, kMaxParameters> arguments;
    Tensor result;
    Results results(arrays);
    try {
      for (std::size_t i = 0; i < count; ++i) {
        if (op_.parameters[i].kind == Kind::planes && objects[i].is_valid()) spread(objects, i);
        if (op_.parameters[i].kind == Kind::points && objects[i].is_valid())
          spread_points(objects, i, arrays);
        arguments.emplace_back(convert(op_.parameters[i], objects[i], arrays, kept));
      }
      if (given_out.is_valid() && op_.returns_tuple()) {
        import_tuple(given_out, results);
      } else if (given_out.is_valid()) {
        result = arrays.import(given_out, "out");
      }
    } catch (const BadCall& error) {
      fail<BadCall>("{}: {}", op_.name, error.what());
    } catch (const InvalidArgument& error) {
      fail("{}: {}", op_.name, error.what());
    }
    if (op_.returns_tuple()) return call_for_tuple(arguments, results, given_out, arrays);
    if (tracing) return nb::cast(invoke(op_, arguments, result));

    const Invocation call(op_, arguments, std::span(&result, result ? 1 : 0), arrays.queue());
    nb::object object = nb::borrow(given_out);
    if (!result) result = arrays.allocate(call, call.results().front(), object);
    arrays.run(call, std::span(&result, 1));
    return object.is_valid() ? object : arrays.adopt(result);
  }

  const Operator& op_;
  nb::handle record_;
  std::string name_;
  std::string doc_;
  std::vector<PyObject*> names_;
  /// The parameters that may be given by position.
  std::vector<std::size_t> positions_;
  PyMethodDef method_{};
};

}  // namespace

bool to_host_numbers(nb::handle object, Values& values) {
  return to_numbers(object, values) || to_array(object, values) || from_buffer(object, values) ||
         to_array(helper("as_host_numbers")(object), values);
}

void bind_operators(nb::module_& module) {
  static auto& functions = *new std::list<OperatorFunction>;
  nb::dict packages;
  const auto text = [](std::string_view name) { return nb::str(name.data(), name.size()); };
  const auto package = [&](std::string_view name) {
    return packages.attr("setdefault")(text(package_of(name)), nb::dict());
  };
  const nb::object make_record = nb::module_::import_("foveal._records").attr("make_record");
  const auto type_of = [&](const RecordType& record) -> nb::handle {
    if (record.name.empty()) return {};
    nb::list fields;
    for (const std::string_view field : record.fields) fields.append(text(field));
    const nb::str name = text(short_name(record.name));
    const nb::object made = make_record(name, fields, text(module_of(record.name)));
    return package(record.name).attr("setdefault")(name, made).release();
  };
  for (const Operator* op : listed_operators()) {
    package(op->name)[text(short_name(op->name))] =
        functions.emplace_back(*op, type_of(op->record)).make_function();
  }
  module.attr("operators") = packages;
  module.def("operator_stubs", [](const nb::str& package) {
    return nb::str(operator_stubs(package.c_str()).c_str());
  });
}

}  // namespace foveal::python
