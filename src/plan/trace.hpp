// A fused function's operator calls, recorded once and replayed for new sizes and numbers.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "foveal/fuse.hpp"
#include "plan/operator.hpp"

namespace foveal {

/// The graph's view of a real tensor.
NodeRef input_node(const Tensor& tensor, int index);

class Trace {
 public:
  enum class Arithmetic : std::uint8_t { argument, add, subtract, multiply, divide, floor, power };

  /// Runs `body` on stand-ins for `arguments`.
  Trace(const FusedBase::Body& body, std::span<const Argument> arguments);

  /// The results' graphs. `inputs` stand for the tensors among the arguments, then for captured().
  std::vector<NodeRef> replay(std::span<const Argument> arguments,
                              std::span<const NodeRef> inputs) const;
  /// Those of each operator that has live parameters, by Call::live_slot().
  std::vector<LiveWords> live_words(std::span<const Argument> arguments) const;
  /// The argument_bit() of each number that reaches only live parameters, if there are any.
  std::uint64_t live_arguments() const { return live_arguments_; }
  /// Tensors that the function used without being passed them.
  const std::vector<Tensor>& captured() const { return captured_; }
  /// Whether the function looked at a shape, so that the trace holds for those sizes only.
  bool read_sizes() const { return read_sizes_; }

  /// The trace that this thread is recording, if any.
  static Trace* active();
  static void note_sizes_read();
  std::vector<Tensor> record(const Operator& op, std::span<const Argument> arguments);

  /// Arithmetic on numbers, recorded if either changes per call.
  static Number combine(Arithmetic operation, Number a, Number b);
  /// The number's value in the call being traced.
  static double current_value(Number number) { return number.value_; }

 private:
  /// For an argument, `a` and `b` are its position and the number's position in it.
  struct Term {
    Arithmetic operation;
    Number a;
    Number b;
  };
  struct Recorded {
    int tensor = -1;
    std::vector<Number> numbers;
    std::optional<Dims> axes;
  };
  /// A tensor: an operator's first result; else one of replay()'s inputs; else, with `input` -1, a
  /// further result of the operator before it.
  struct Definition {
    const Operator* op = nullptr;
    std::vector<Recorded> arguments;
    int input = 0;
  };

  std::vector<Number> evaluate_terms(std::span<const Argument> arguments) const;
  static Number value_of(Number number, std::span<const Number> terms);
  /// A recorded call's arguments, with `nodes`, if there are any, in place of their tensors.
  static std::vector<Given> arguments_of(const Definition& definition,
                                         std::span<const Number> terms,
                                         std::span<const NodeRef> nodes);
  void find_live_arguments();
  Number add_term(const Term& term, Number number);
  Tensor define(Definition definition, NodeRef node, Backend& backend);
  Tensor define_input(const Tensor& tensor);
  Tensor stand_in(const Tensor& tensor);
  void check_own(std::uint32_t trace) const;

  std::uint32_t id_;
  std::vector<Term> terms_;
  std::vector<Definition> definitions_;
  std::vector<int> results_;
  std::vector<Tensor> captured_;
  int input_count_ = 0;
  bool read_sizes_ = false;
  /// The definitions whose operators have live parameters.
  std::vector<int> live_calls_;
  std::uint64_t live_arguments_ = 0;
};

class FusedFunction {
 public:
  FusedFunction(FusedBase::Body body, std::string name);

  /// Never reused, and never the address of an operator.
  std::uint64_t id() const { return id_; }
  const std::string& name() const { return name_; }
  const FusedBase::Body& body() const { return body_; }
  /// Traces only if no earlier trace fits these arguments.
  std::shared_ptr<const Trace> trace_for(std::span<const Argument> arguments) const;
  /// Those of the trace that was last planned: a guess, with which to look for a plan.
  mutable std::atomic<std::uint64_t> live_arguments = 0;

 private:
  struct Known {
    std::vector<std::int64_t> kinds;
    std::vector<std::int64_t> sizes;
    std::shared_ptr<const Trace> trace;
  };

  FusedBase::Body body_;
  std::string name_;
  std::uint64_t id_;
  mutable std::vector<Known> traces_;
};

}  // namespace foveal
