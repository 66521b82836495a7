// One call of an operator or a fused function, from arguments to queued kernels.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/storage.hpp"
#include "plan/plan_cache.hpp"
#include "plan/trace.hpp"

namespace foveal {

/// An operator or a fused function.
class Callee {
 public:
  Callee(const Operator& op) : op_(&op) {}
  Callee(const FusedFunction& fused) : fused_(&fused) {}

  std::string_view name() const { return op_ ? op_->name : fused_->name(); }
  std::uint64_t id() const { return op_ ? reinterpret_cast<std::uintptr_t>(op_) : fused_->id(); }
  std::uint64_t live_arguments() const {
    return op_ ? op_->live_arguments() : fused_->live_arguments.load(std::memory_order_relaxed);
  }
  const Operator* op() const { return op_; }
  const FusedFunction* fused() const { return fused_; }

 private:
  const Operator* op_ = nullptr;
  const FusedFunction* fused_ = nullptr;
};

/// A checked and planned call. It borrows its arguments.
class Invocation {
 public:
  /// With no `queue`, it uses the current one of the first tensor's device.
  Invocation(Callee callee, std::span<const Argument> arguments, std::span<const Tensor> out,
             Queue* queue = nullptr);

  std::string_view name() const { return callee_.name(); }
  Queue& queue() const { return *queue_; }
  const Plan& plan() const { return cached_->plan; }
  const std::vector<ResultSpec>& results() const { return cached_->results; }
  Pace& pace() const { return cached_->pace; }

  /// Memory from the pool for one result.
  Tensor allocate(const ResultSpec& result) const;
  /// `out`, or if it is empty, memory from the pool for every result.
  std::vector<Tensor> outputs(std::span<const Tensor> out) const;
  /// `outputs` are the constructor's `out`, or packed and 16-byte aligned as results() says.
  void run(std::span<const Tensor> outputs) const;
  /// Runs a call with one result, into the constructor's `out` or else new memory.
  Tensor run_one(const Tensor& out) const;
  std::shared_ptr<const Binding> bind(std::span<const Tensor> outputs) const;

 private:
  void find_or_plan(std::span<const Tensor> out, bool staged);
  std::shared_ptr<CachedPlan> make(std::span<const Tensor> out, bool staged);
  bool needs_staging(std::span<const Tensor> out) const;
  void compile() const;
  template <class Visit>
  void for_each_input(Visit visit) const;

  Callee callee_;
  std::span<const Argument> arguments_;
  Queue* queue_;
  std::shared_ptr<const Trace> trace_;
  std::shared_ptr<CachedPlan> cached_;
  std::vector<LiveWords> live_;
};

/// A call with all its memory and tables in place.
class Binding : public std::enable_shared_from_this<Binding> {
 public:
  Binding(std::shared_ptr<const CachedPlan> cached, std::vector<Tensor> inputs,
          std::vector<Tensor> outputs, std::vector<LiveWords> live, Backend& backend);
  ~Binding();
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;

  void run(Queue& queue) const;
  Backend& backend() const { return backend_; }
  const std::vector<Tensor>& outputs() const { return outputs_; }

 private:
  std::shared_ptr<const CachedPlan> cached_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::vector<LiveWords> live_;
  Backend& backend_;
  std::unique_ptr<Storage> scratch_;
  std::unique_ptr<Storage> constants_;
  std::vector<Address> addresses_;
  std::unique_ptr<Prepared> prepared_;
};

}  // namespace foveal
