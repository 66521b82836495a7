#include "foveal/fuse.hpp"

#include "core/small_vector.hpp"
#include "plan/invocation.hpp"

namespace foveal {
namespace {

std::vector<Argument> borrow(const std::vector<Values>& arguments) {
  return {arguments.begin(), arguments.end()};
}

}  // namespace

FusedBase::FusedBase(Body body, std::string name)
    : function_(std::make_shared<const FusedFunction>(std::move(body), std::move(name))) {}

std::vector<Tensor> FusedBase::run(const std::vector<Values>& arguments,
                                   const std::vector<Tensor>& out) const {
  if (Trace::active()) {
    if (!out.empty()) fail("{}: out belongs on the outermost fused call", function_->name());
    return function_->body()(arguments);
  }
  const std::vector<Argument> borrowed = borrow(arguments);
  const Invocation call(*function_, borrowed, out);
  std::vector<Tensor> outputs = call.outputs(out);
  call.run(outputs);
  return outputs;
}

Tensor FusedBase::run_one(std::span<const Values> arguments, const Tensor& out) const {
  const std::span given(&out, out ? 1 : 0);
  if (Trace::active())
    return run({arguments.begin(), arguments.end()}, {given.begin(), given.end()}).front();
  SmallVector<Argument, 4> borrowed;
  for (const Values& argument : arguments) borrowed.emplace_back(argument);
  const Invocation call(*function_, borrowed, given);
  if (call.results().size() != 1)
    fail("{}: has {} results, so call run()", function_->name(), call.results().size());
  return call.run_one(out);
}

Bound FusedBase::bind(const std::vector<Values>& arguments, const std::vector<Tensor>& out) const {
  const std::vector<Argument> borrowed = borrow(arguments);
  const Invocation call(*function_, borrowed, out);
  return Bound(call.bind(call.outputs(out)));
}

PlanSummary FusedBase::plan(const std::vector<Values>& arguments) const {
  const std::vector<Argument> borrowed = borrow(arguments);
  return summarize(Invocation(*function_, borrowed, {}).plan());
}

void Bound::run(const Stream& stream) const { binding_->run(stream.queue()); }
void Bound::run() const { binding_->run(current_queue(binding_->backend())); }
const std::vector<Tensor>& Bound::outputs() const { return binding_->outputs(); }

namespace detail {

void check_argument_count(std::size_t expected, std::size_t given) {
  if (given != expected) fail("the fused function takes {} arguments, got {}", expected, given);
}

void unpack(const Values& argument, std::size_t position, Tensor& parameter) {
  if (!argument.tensor()) fail("argument {} of the fused function must be a tensor", position);
  parameter = argument.tensor();
}

void unpack(const Values& argument, std::size_t position, Number& parameter) {
  if (argument.numbers().size() != 1) {
    fail("argument {} of the fused function must be one number", position);
  }
  parameter = argument.numbers().front();
}

void unpack(const Values& argument, std::size_t /*position*/, Values& parameter) {
  parameter = argument;
}

}  // namespace detail
}  // namespace foveal
