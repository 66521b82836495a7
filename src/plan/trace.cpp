#include "plan/trace.hpp"

#include <atomic>
#include <cmath>
#include <utility>

#include "core/fork.hpp"
#include "core/tensor_data.hpp"

namespace foveal {
namespace {

/// Per function. More arise only if it reads shapes, and then the oldest goes.
constexpr std::size_t kMaxTraces = 64;

thread_local Trace* recording = nullptr;
std::atomic<std::uint32_t> last_trace_id = 0;
std::atomic<std::uint64_t> last_function_id = std::uint64_t{1} << 63;

class Recording {
 public:
  explicit Recording(Trace* trace) : outer_(std::exchange(recording, trace)) {}
  ~Recording() { recording = outer_; }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

 private:
  Trace* outer_;
};

Number calculate(Trace::Arithmetic operation, Number a, Number b) {
  const double x = Trace::current_value(a);
  const double y = Trace::current_value(b);
  const auto typed = [](double value, bool integer) {
    return integer && std::abs(value) < 0x1p62 ? Number(static_cast<std::int64_t>(value))
                                               : Number(value);
  };
  const bool integers = a.is_integer() && b.is_integer();
  switch (operation) {
    case Trace::Arithmetic::add:
      return typed(x + y, integers);
    case Trace::Arithmetic::subtract:
      return typed(x - y, integers);
    case Trace::Arithmetic::multiply:
      return typed(x * y, integers);
    case Trace::Arithmetic::divide:
      return x / y;
    case Trace::Arithmetic::floor:
      return typed(std::floor(x), true);
    default:
      return typed(std::pow(x, y), integers && y >= 0);
  }
}

/// Whether an (N, C, H, W) tensor has its channels closer together than its rows and columns.
bool is_channel_last(const Dims& shape, const Dims& strides) {
  if (shape.size() != 4 || shape[1] < 2 || shape[2] * shape[3] < 2 || strides[1] == 0) return false;
  const auto outside = [&](int axis) {
    return shape[axis] == 1 || std::abs(strides[axis]) > std::abs(strides[1]);
  };
  return outside(2) && outside(3);
}

}  // namespace

NodeRef input_node(const Tensor& tensor, int index) {
  const TensorData& data = tensor.internal();
  if (data.node) fail("a tensor from inside a fused function was used outside it; return it");
  if (data.items.empty()) {
    Node node{InputOp{index}, {}, data.dtype, {data.shape}};
    if (is_channel_last(data.shape, data.strides)) node.order = Order::from_channel_last;
    return make_node(std::move(node));
  }
  Node node{InputOp{index}, {}, data.dtype, {}, true, data.items.front().rank() == 2};
  node.shapes.reserve(data.items.size());
  for (const Tensor& image : data.items) {
    const Dims& shape = image.internal().shape;
    node.shapes.push_back({std::ssize(data.items), shape[0], shape[1], node.bare ? 1 : shape[2]});
  }
  return make_node(std::move(node));
}

Trace::Trace(const FusedBase::Body& body, std::span<const Argument> arguments)
    : id_(++last_trace_id) {
  const Recording scope(this);
  std::vector<Values> stand_ins;
  for (int i = 0; i < std::ssize(arguments); ++i) {
    if (const Tensor* tensor = arguments[i].tensor()) {
      stand_ins.emplace_back(define_input(*tensor));
      continue;
    }
    std::vector<Number> numbers;
    for (const Number number : arguments[i].numbers()) {
      const Term term{Arithmetic::argument, i, static_cast<double>(numbers.size())};
      numbers.push_back(add_term(term, number));
    }
    const Dims* shape = arguments[i].shape();
    stand_ins.push_back(shape ? Values(std::move(numbers), *shape)
                              : Values(std::span<const Number>(numbers)));
  }
  for (const Tensor& result : body(stand_ins)) {
    results_.push_back(stand_in(result).internal().trace_value);
  }
  if (results_.empty()) fail("a fused function must return at least one tensor");
  find_live_arguments();
}

Trace* Trace::active() { return recording; }

void Trace::note_sizes_read() {
  if (recording) recording->read_sizes_ = true;
}

void Trace::check_own(std::uint32_t trace) const {
  if (trace != id_) fail("a value from one fused function was kept and used in another");
}

Number Trace::add_term(const Term& term, Number number) {
  number.trace_ = id_;
  number.term_ = static_cast<std::int32_t>(terms_.size());
  terms_.push_back(term);
  return number;
}

Number Trace::combine(Arithmetic operation, Number a, Number b) {
  if (!a.is_traced() && !b.is_traced()) return calculate(operation, a, b);
  if (!recording) fail("a number from inside a fused function was used outside it");
  for (const Number number : {a, b}) {
    if (number.is_traced()) recording->check_own(number.trace_);
  }
  return recording->add_term({operation, a, b}, calculate(operation, a, b));
}

Tensor Trace::define(Definition definition, NodeRef node, Backend& backend) {
  auto data = std::make_shared<TensorData>();
  data->backend = &backend;
  data->dtype = node->dtype;
  data->shape = node->shape();
  data->node = std::move(node);
  data->trace = id_;
  data->trace_value = static_cast<int>(definitions_.size());
  definitions_.push_back(std::move(definition));
  return Tensor(std::move(data));
}

Tensor Trace::define_input(const Tensor& tensor) {
  const int input = input_count_++;
  return define({nullptr, {}, input}, input_node(tensor, input), *tensor.internal().backend);
}

/// The tensor as a value of this trace, capturing it if it is a real one.
Tensor Trace::stand_in(const Tensor& tensor) {
  const TensorData& data = tensor.internal();
  if (data.node) {
    check_own(data.trace);
    return tensor;
  }
  captured_.push_back(tensor);
  return define_input(tensor);
}

std::vector<Tensor> Trace::record(const Operator& op, std::span<const Argument> arguments) {
  Definition definition{&op, {}, 0};
  std::vector<Given> given;
  Backend* backend = nullptr;
  for (const Argument& argument : arguments) {
    Recorded& recorded = definition.arguments.emplace_back();
    Given& now = given.emplace_back();
    if (argument.tensor()) {
      const Tensor tensor = stand_in(*argument.tensor());
      recorded.tensor = tensor.internal().trace_value;
      now.node = tensor.internal().node;
      if (!backend) backend = tensor.internal().backend;
    }
    for (const Number number : argument.numbers()) {
      if (number.is_traced()) check_own(number.trace_);
      recorded.numbers.push_back(number);
      now.add(number);
    }
    if (argument.shape()) recorded.axes = now.axes = *argument.shape();
  }
  std::vector<Tensor> results;
  for (NodeRef& result : op.results(given)) {
    results.push_back(define(std::exchange(definition, {nullptr, {}, -1}), std::move(result),
                             backend ? *backend : cpu_backend()));
  }
  return results;
}

void Trace::find_live_arguments() {
  std::vector<bool> planned(terms_.size());
  const auto note = [&](Number number) {
    if (number.is_traced()) planned[number.term_] = true;
  };
  for (int k = 0; k < std::ssize(definitions_); ++k) {
    const Definition& definition = definitions_[k];
    if (definition.op && definition.op->live_words) live_calls_.push_back(k);
    for (std::size_t i = 0; i < definition.arguments.size(); ++i) {
      if (definition.op->parameters[i].is_live) continue;
      for (const Number number : definition.arguments[i].numbers) note(number);
    }
  }
  if (live_calls_.empty()) return;
  live_arguments_ = ~std::uint64_t{0};
  for (std::size_t i = terms_.size(); i-- > 0;) {
    const Term& term = terms_[i];
    if (!planned[i]) continue;
    note(term.a);
    note(term.b);
    if (term.operation == Arithmetic::argument)
      live_arguments_ &= ~argument_bit(static_cast<std::size_t>(term.a.value_));
  }
}

Number Trace::value_of(Number number, std::span<const Number> terms) {
  return number.is_traced() ? terms[number.term_] : number;
}

std::vector<Number> Trace::evaluate_terms(std::span<const Argument> arguments) const {
  std::vector<Number> terms;
  terms.reserve(terms_.size());
  const auto position = [](Number number) { return static_cast<std::size_t>(number.value_); };
  for (const Term& term : terms_) {
    terms.push_back(
        term.operation == Arithmetic::argument
            ? arguments[position(term.a)].numbers()[position(term.b)]
            : calculate(term.operation, value_of(term.a, terms), value_of(term.b, terms)));
  }
  return terms;
}

std::vector<Given> Trace::arguments_of(const Definition& definition, std::span<const Number> terms,
                                       std::span<const NodeRef> nodes) {
  std::vector<Given> given;
  given.reserve(definition.arguments.size());
  for (const Recorded& recorded : definition.arguments) {
    Given& now = given.emplace_back();
    if (recorded.tensor >= 0 && !nodes.empty()) now.node = nodes[recorded.tensor];
    now.numbers.reserve(recorded.numbers.size());
    for (const Number number : recorded.numbers) now.add(value_of(number, terms));
    now.axes = recorded.axes;
  }
  return given;
}

std::vector<LiveWords> Trace::live_words(std::span<const Argument> arguments) const {
  if (live_calls_.empty()) return {};
  const std::vector<Number> terms = evaluate_terms(arguments);
  std::vector<LiveWords> words;
  words.reserve(live_calls_.size());
  for (const int call : live_calls_) {
    const Definition& definition = definitions_[call];
    words.push_back(definition.op->words_of(arguments_of(definition, terms, {})));
  }
  return words;
}

std::vector<NodeRef> Trace::replay(std::span<const Argument> arguments,
                                   std::span<const NodeRef> inputs) const {
  const std::vector<Number> terms = evaluate_terms(arguments);
  std::vector<NodeRef> nodes;
  int live_slot = 0;
  for (const Definition& definition : definitions_) {
    if (!definition.op) {
      if (definition.input >= 0) nodes.push_back(inputs[definition.input]);
      continue;
    }
    const std::vector<Given> given = arguments_of(definition, terms, nodes);
    for (NodeRef& result : definition.op->results(given, live_slot))
      nodes.push_back(std::move(result));
    if (definition.op->live_words) ++live_slot;
  }
  std::vector<NodeRef> results;
  results.reserve(results_.size());
  for (const int result : results_) results.push_back(nodes[result]);
  return results;
}

FusedFunction::FusedFunction(FusedBase::Body body, std::string name)
    : body_(std::move(body)), name_(std::move(name)), id_(++last_function_id) {}

std::shared_ptr<const Trace> FusedFunction::trace_for(std::span<const Argument> arguments) const {
  Known wanted;
  for (const Argument& argument : arguments) {
    wanted.kinds.push_back(std::ssize(argument.numbers()));
    if (const Dims* shape = argument.shape()) {
      wanted.kinds.push_back(-2 - shape->size());
      wanted.kinds.insert(wanted.kinds.end(), shape->begin(), shape->end());
    }
    const Tensor* tensor = argument.tensor();
    if (!tensor) continue;
    const TensorData& data = tensor->internal();
    wanted.kinds.insert(wanted.kinds.end(),
                        {reinterpret_cast<std::intptr_t>(data.backend),
                         static_cast<int>(data.dtype), tensor->is_list() ? -1 : tensor->rank()});
    for (const Tensor& part : parts_of(*tensor)) {
      const Dims& shape = part.internal().shape;
      wanted.sizes.insert(wanted.sizes.end(), shape.begin(), shape.end());
    }
  }

  // The body runs unlocked: it may take Python's lock, or call other fused functions.
  static std::mutex& mutex = new_fork_safe_mutex();
  std::unique_lock lock(mutex);
  for (const Known& known : traces_) {
    if (known.kinds == wanted.kinds &&
        (!known.trace->read_sizes() || known.sizes == wanted.sizes)) {
      return known.trace;
    }
  }
  lock.unlock();
  wanted.trace = std::make_shared<const Trace>(body_, arguments);
  Known evicted;
  lock.lock();
  if (traces_.size() == kMaxTraces) {
    evicted = std::move(traces_.front());
    traces_.erase(traces_.begin());
  }
  traces_.push_back(wanted);
  lock.unlock();
  return wanted.trace;
}

double Number::value() const {
  if (is_traced()) {
    fail(
        "this number is an argument of a fused function and changes per call, so the function "
        "cannot branch on it or convert it; pass it to operators, or make it a constant");
  }
  return value_;
}

Number operator+(Number a, Number b) { return Trace::combine(Trace::Arithmetic::add, a, b); }
Number operator-(Number a, Number b) { return Trace::combine(Trace::Arithmetic::subtract, a, b); }
Number operator*(Number a, Number b) { return Trace::combine(Trace::Arithmetic::multiply, a, b); }
Number operator/(Number a, Number b) { return Trace::combine(Trace::Arithmetic::divide, a, b); }
Number floor(Number a) { return Trace::combine(Trace::Arithmetic::floor, a, 0); }
Number pow(Number base, Number exponent) {
  return Trace::combine(Trace::Arithmetic::power, base, exponent);
}

}  // namespace foveal
