// What an operator is: a parameter list, and a function that checks a call and builds its graph.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "core/fail.hpp"
#include "foveal/record.hpp"
#include "foveal/values.hpp"
#include "plan/graph.hpp"

namespace foveal {

/// One argument of a call, borrowed from the caller: a tensor, some numbers, or nothing.
/// Flags and choices are numbers.
class Argument {
 public:
  Argument() = default;
  Argument(const Tensor& tensor) : tensor_(tensor ? &tensor : nullptr) {}
  Argument(Number number) : one_(number), count_(1) {}
  Argument(std::span<const Number> numbers) : many_(numbers.data()), count_(numbers.size()) {}
  Argument(const Values& values) : Argument(values.numbers()) {
    if (values.tensor()) tensor_ = &values.tensor();
    shape_ = values.shape();
  }
  template <class T>
    requires std::is_enum_v<T> || std::is_integral_v<T>
  Argument(T value) : Argument(Number(static_cast<double>(value))) {}
  template <class T>
  Argument(const std::optional<T>& value) : Argument(value ? Argument(*value) : Argument()) {}

  const Tensor* tensor() const { return tensor_; }
  std::span<const Number> numbers() const { return {many_ ? many_ : &one_, count_}; }
  /// Of the numbers; null if they are just a row.
  const Dims* shape() const { return shape_; }

 private:
  const Tensor* tensor_ = nullptr;
  const Number* many_ = nullptr;
  const Dims* shape_ = nullptr;
  Number one_;
  std::size_t count_ = 0;
};

struct Parameter {
  enum class Kind : std::uint8_t {
    tensor,   ///< or a list of images
    planes,   ///< a tensor or Planes, whose further planes fill the next parameters
    chroma,   ///< such a parameter, which callers never name
    points,   ///< a tensor or lidar's Points, whose fields fill the next parameter
    fields,   ///< that parameter, which callers never name either
    values,   ///< a number, one per channel, or a tensor
    operand,  ///< the same, but a host array keeps its type and stays a tensor
    array,    ///< numbers of any shape if they are on the host, as a kernel is; else a tensor
    integer,
    flag,
    choice,
  };
  std::string_view name;
  Kind kind;
  std::span<const std::string_view> choices{};
  bool required = true;
  bool keyword_only = false;
  /// The default; without one, an optional parameter is absent by default.
  std::optional<double> fallback{};
  /// New numbers need no new plan: see Operator::live_words.
  bool is_live = false;

  /// This parameter, given only by name.
  Parameter keyword() const;
  /// This parameter, given only by name and with the default of its option struct.
  Parameter optional(const Argument& value) const;
  /// This parameter, given by position or by name.
  Parameter positional() const;
  Parameter live() const;
  bool is_hidden() const { return kind == Kind::chroma || kind == Kind::fields; }
};

/// An argument as an operator sees it.
struct Given {
  NodeRef node;
  std::vector<double> numbers;
  /// Whether all the numbers were given as integer types.
  bool integers = true;
  /// Of the numbers, if they are an array; see shape().
  std::optional<Dims> axes{};

  /// Of the tensor or the numbers. One number alone is a row.
  Dims shape() const { return node ? node->shape() : axes.value_or(Dims{std::ssize(numbers)}); }

  /// Takes a traced number's value in the call being traced.
  void add(Number number);
  explicit operator bool() const { return node || !numbers.empty(); }
};

/// The arguments, with `inputs`, if there are any, in place of their tensors.
std::vector<Given> resolve(std::span<const Argument> arguments, std::span<const NodeRef> inputs);

class Call;

/// What one operator's call hands to its kernels at each launch.
using LiveWords = std::vector<std::uint32_t>;

/// The bit for an argument in a set of them. The last bit stands for all that follow it too.
constexpr std::uint64_t argument_bit(std::size_t position) {
  return std::uint64_t{1} << (position < 63 ? position : 63);
}

/// Names for an operator's results. Python makes a named tuple of it, which has trim() if one of
/// them is "count".
struct RecordType {
  /// With its Python package, as an operator's.
  std::string_view name;
  std::vector<std::string_view> fields;
};

/// That of a struct as foveal/record.hpp describes it.
template <Record R>
RecordType record_type() {
  RecordType type{R::kName, {}};
  for (const Field<R>& field : R::kFields) type.fields.push_back(field.name);
  return type;
}

struct Operator {
  /// With its Python package, if that is not the top one: "nn.relu".
  std::string_view name;
  std::string_view summary;
  std::vector<Parameter> parameters;
  /// Gives one result, or several, which Python sees as a tuple. If how many depends on a shape,
  /// it must call Trace::note_sizes_read().
  std::variant<NodeRef (*)(const Call&), std::vector<NodeRef> (*)(const Call&)> build;
  /// Checks the numbers of the live parameters and makes words of them, on every call; it sees no
  /// tensors. `build` may use only the shape of those numbers, and gives Call::live_slot() to its
  /// pattern, which finds the words with live_words() or PatternWork::live_slot.
  LiveWords (*live_words)(const Call&) = nullptr;
  /// Has no name unless the results are a record.
  RecordType record{};

  bool returns_tuple() const { return build.index() == 1; }
  /// Checks the arguments and builds the results' graphs.
  std::vector<NodeRef> results(std::span<const Given> arguments, int live_slot = 0) const;
  LiveWords words_of(std::span<const Given> arguments) const;
  /// The argument_bit() of each live parameter.
  std::uint64_t live_arguments() const;
  NodeRef operator()(std::span<const Given> arguments) const { return results(arguments).front(); }
};

/// An operator's arguments, by name. Each getter refuses a value of the wrong form.
class Call {
 public:
  Call(const Operator& op, std::span<const Given> arguments, int live_slot = 0)
      : op_(op), arguments_(arguments), live_slot_(live_slot) {}

  /// Tells this call's live words from others in a fused function.
  int live_slot() const { return live_slot_; }

  const Given& operator[](std::string_view name) const { return arguments_[position(name)]; }
  const NodeRef& tensor(std::string_view name) const;
  std::int64_t integer(std::string_view name) const;
  bool flag(std::string_view name) const { return integer(name) != 0; }
  template <class Enum>
  Enum choice(std::string_view name) const {
    return static_cast<Enum>(choice_index(name));
  }
  std::string_view choice_name(std::string_view name) const;

 private:
  std::size_t position(std::string_view name) const;
  std::size_t choice_index(std::string_view name) const;

  const Operator& op_;
  std::span<const Given> arguments_;
  int live_slot_;
};

/// A namespace-scope Listing makes an operator available by name, as to Python.
struct Listing {
  explicit Listing(const Operator& (*definition)());
};
std::vector<const Operator*> listed_operators();

/// Runs `op` on the current stream or, inside a fused function, records it.
Tensor invoke(const Operator& op, std::span<const Argument> arguments, const Tensor& out = {});
inline Tensor invoke(const Operator& op, std::initializer_list<Argument> arguments,
                     const Tensor& out = {}) {
  return invoke(op, std::span(arguments), out);
}

/// The same for an operator with several results. `out` has a tensor for each, or none at all.
std::vector<Tensor> invoke_tuple(const Operator& op, std::span<const Argument> arguments,
                                 std::span<const Tensor> out = {});
inline std::vector<Tensor> invoke_tuple(const Operator& op,
                                        std::initializer_list<Argument> arguments,
                                        std::span<const Tensor> out = {}) {
  return invoke_tuple(op, std::span(arguments), out);
}

/// The same for an operator whose results are a record.
template <Record R>
R invoke_record(const Operator& op, std::initializer_list<Argument> arguments, const R& out) {
  return record_of<R>(invoke_tuple(op, arguments, tensors_of(out)));
}

/// Copies between views of one shape, type and device, at once even inside a fused function.
void copy_elements(const Tensor& source, const Tensor& target);

}  // namespace foveal
