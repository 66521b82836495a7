#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "foveal/record.hpp"
#include "foveal/tensor.hpp"
#include "foveal/values.hpp"

namespace foveal {

class FusedFunction;
class Binding;

/// What a call will run.
struct PlanSummary {
  int kernels = 0;
  std::int64_t scratch_bytes = 0;
  std::string text;
};

/// A compiled call on fixed tensors. It owns its scratch memory and tables.
class Bound {
 public:
  explicit Bound(std::shared_ptr<const Binding> binding) : binding_(std::move(binding)) {}

  /// Only enqueues, so it can be captured in a CUDA graph, which then keeps what it needs alive.
  void run(const Stream& stream) const;
  /// On the current stream.
  void run() const;
  const std::vector<Tensor>& outputs() const;

 private:
  std::shared_ptr<const Binding> binding_;
};

/// A function of tensors and numbers whose operators are planned together. Threads may share it.
class FusedBase {
 public:
  using Body = std::function<std::vector<Tensor>(std::span<const Values>)>;

  explicit FusedBase(Body body, std::string name = "fused function");

  /// Runs on the current stream. With no `out`, it allocates the results.
  std::vector<Tensor> run(const std::vector<Values>& arguments,
                          const std::vector<Tensor>& out = {}) const;
  /// The same for a function with one result, at less cost.
  Tensor run_one(std::span<const Values> arguments, const Tensor& out = {}) const;
  /// Compiles now, for these very tensors.
  Bound bind(const std::vector<Values>& arguments, const std::vector<Tensor>& out = {}) const;
  PlanSummary plan(const std::vector<Values>& arguments) const;

  /// For foveal's own use.
  const FusedFunction& internal() const { return *function_; }

 private:
  std::shared_ptr<const FusedFunction> function_;
};

namespace detail {

/// Refuses a call whose arguments do not fit the function's parameters.
void check_argument_count(std::size_t expected, std::size_t given);
void unpack(const Values& argument, std::size_t position, Tensor& parameter);
void unpack(const Values& argument, std::size_t position, Number& parameter);
void unpack(const Values& argument, std::size_t position, Values& parameter);

}  // namespace detail

/// `Result` is Tensor, a record or std::vector<Tensor>; each parameter is a Tensor, a Number or
/// Values.
template <class Result, class... Parameters>
class Fused : public FusedBase {
 public:
  explicit Fused(std::function<Result(Parameters...)> function)
      : FusedBase([function = std::move(function)](std::span<const Values> arguments) {
          return call(function, arguments, std::index_sequence_for<Parameters...>{});
        }) {}

  Result operator()(const std::decay_t<Parameters>&... arguments) const {
    if constexpr (std::is_same_v<Result, Tensor>) {
      return run_one(std::array<Values, sizeof...(Parameters)>{Values(arguments)...});
    } else if constexpr (Record<Result>) {
      return record_of<Result>(run({Values(arguments)...}));
    } else {
      return run({Values(arguments)...});
    }
  }

 private:
  template <std::size_t... I>
  static std::vector<Tensor> call(const std::function<Result(Parameters...)>& function,
                                  std::span<const Values> arguments,
                                  std::index_sequence<I...> /*positions*/) {
    detail::check_argument_count(sizeof...(I), arguments.size());
    std::tuple<std::decay_t<Parameters>...> parameters;
    (detail::unpack(arguments[I], I, std::get<I>(parameters)), ...);
    if constexpr (Record<Result>) {
      return tensors_of(std::apply(function, parameters));
    } else {
      return {std::apply(function, parameters)};
    }
  }
};

/// Fuses the operators that `function` calls. The results have the same bits as without it.
template <class Function>
auto fuse(Function function) {
  return Fused(std::function(std::move(function)));
}

}  // namespace foveal
