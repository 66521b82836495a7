#include "plan/invocation.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "core/small_vector.hpp"
#include "core/tensor_data.hpp"
#include "plan/overlap.hpp"
#include "plan/pattern.hpp"
#include "plan/planner.hpp"

namespace foveal {
namespace {

/// A list's strides as the graph has them: with the list's axis, and always with channels.
Dims list_strides(const Dims& strides) {
  return {0, strides[0], strides[1], strides.size() == 3 ? strides[2] : 0};
}

TensorLayout layout_of(const Tensor& tensor) {
  TensorLayout layout;
  for (const Tensor& part : parts_of(tensor)) {
    const TensorData& data = part.internal();
    layout.strides.push_back(tensor.is_list() ? list_strides(data.strides) : data.strides);
    layout.misalignment |= data.address_bits() & 15;
  }
  return layout;
}

TensorLayout packed_layout(const ResultSpec& result) {
  TensorLayout layout;
  for (const Dims& shape : result.shapes) {
    const Dims strides = new_strides(shape, result.dtype, result.order);
    layout.strides.push_back(result.list ? list_strides(strides) : strides);
  }
  return layout;
}

ResultSpec spec_of(const Node& node) {
  ResultSpec result{node.dtype, node.list, node.shapes, node.order};
  for (Dims& shape : result.shapes) {
    if (node.list) shape = Dims(std::span(shape.begin() + 1, node.bare ? 2 : 3));
    checked_bytes(shape, node.dtype);
  }
  return result;
}

void check_out(std::string_view callee, const Tensor& out, const ResultSpec& result,
               const Node& node) {
  const NodeRef given = input_node(out, 0);
  const ResultSpec found = spec_of(*given);
  if (found.dtype != result.dtype || found.list != result.list || found.shapes != result.shapes) {
    fail("{}: out must be {}, got {}", callee, describe(node), describe(*given));
  }
  if (repeats_elements(out)) {
    fail("{}: the elements of out overlap each other, as in a broadcast view", callee);
  }
}

void append_addresses(const Tensor& tensor, auto& addresses) {
  for (const Tensor& part : parts_of(tensor)) addresses.emplace_back(part.internal().address());
}

/// As live_words() reads them.
void append_addresses(const std::vector<LiveWords>& live, auto& addresses) {
  for (const LiveWords& words : live)
    addresses.emplace_back(Address{const_cast<std::uint32_t*>(words.data()), std::ssize(words)});
}

std::unique_ptr<Storage> upload_constants(const Plan& plan, Queue& queue) {
  if (plan.constants.empty()) return nullptr;
  const std::int64_t bytes = 4 * std::ssize(plan.constants);
  auto storage = std::make_unique<Storage>(bytes, queue);
  queue.upload({storage->handle(), 0}, plan.constants.data(), bytes);
  return storage;
}

void define_loose_ends(const Plan& plan, std::span<const Address> addresses, Queue& queue) {
  for (const auto& [buffer, offset] : plan.loose_ends) {
    const Address& start = addresses[plan.buffers[buffer].first_address];
    queue.define({start.handle, start.offset + offset}, -offset & 3);
  }
}

}  // namespace

template <class Visit>
void Invocation::for_each_input(Visit visit) const {
  for (const Argument& argument : arguments_) {
    if (argument.tensor()) visit(*argument.tensor());
  }
  if (!trace_) return;
  for (const Tensor& tensor : trace_->captured()) visit(tensor);
}

Invocation::Invocation(Callee callee, std::span<const Argument> arguments,
                       std::span<const Tensor> out, Queue* queue)
    : callee_(callee), arguments_(arguments), queue_(queue) {
  for_each_input([&](const Tensor& tensor) {
    if (!queue_) queue_ = &current_queue(*tensor.internal().backend);
  });
  if (!queue_) fail("{}: needs at least one tensor", callee.name());
  for (const Tensor& tensor : out) {
    if (tensor.is_read_only()) fail("{}: out is read-only", callee.name());
  }
  find_or_plan(out, false);
  if (!out.empty() && needs_staging(out)) find_or_plan(out, true);
  if (trace_) {
    live_ = trace_->live_words(arguments_);
  } else if (callee.op()->live_words) {
    live_.push_back(callee.op()->words_of(resolve(arguments_, {})));
  }
}

void Invocation::find_or_plan(std::span<const Tensor> out, bool staged) {
  const auto key = [&](std::uint64_t live) {
    return PlanKey(callee_.id(), live, *queue_, staged, arguments_, out);
  };
  std::uint64_t live = callee_.live_arguments();
  cached_ = find_plan(key(live));
  if (cached_ && callee_.fused()) trace_ = cached_->trace.lock();
  if (cached_ && (callee_.op() || trace_)) return;
  cached_ = make(out, staged);
  if (trace_) callee_.fused()->live_arguments = live = trace_->live_arguments();
  keep_plan(key(live), cached_);
}

std::shared_ptr<CachedPlan> Invocation::make(std::span<const Tensor> out, bool staged) {
  if (callee_.fused()) trace_ = callee_.fused()->trace_for(arguments_);
  const auto check_device = [&](const Tensor& tensor) {
    const Backend& own = queue_->backend();
    const Backend& other = *tensor.internal().backend;
    if (&other == &own) return;
    fail("{}: all tensors must be on one device, got {} and {}{}; move one with asarray(x, device)",
         callee_.name(), own.name(), other.name(),
         own.name() == other.name() ? " in another context" : "");
  };

  PlanRequest request;
  request.staged = staged;
  std::vector<NodeRef> nodes;
  for_each_input([&](const Tensor& tensor) {
    check_device(tensor);
    nodes.push_back(input_node(tensor, static_cast<int>(nodes.size())));
    request.inputs.push_back(layout_of(tensor));
  });
  request.results = trace_ ? trace_->replay(arguments_, nodes)
                           : callee_.op()->results(resolve(arguments_, nodes));

  if (!out.empty() && out.size() != request.results.size()) {
    fail("{}: out must have one tensor for each of {} results, got {}", callee_.name(),
         request.results.size(), out.size());
  }
  auto cached = std::make_shared<CachedPlan>();
  for (std::size_t i = 0; i < request.results.size(); ++i) {
    const ResultSpec& result = cached->results.emplace_back(spec_of(*request.results[i]));
    if (!out.empty()) {
      check_device(out[i]);
      check_out(callee_.name(), out[i], result, *request.results[i]);
    }
    request.outputs.push_back(out.empty() ? packed_layout(result) : layout_of(out[i]));
  }
  cached->plan = make_plan(request);
  cached->ragged = cached->plan.ragged();
  cached->trace = trace_;
  return cached;
}

bool Invocation::needs_staging(std::span<const Tensor> out) const {
  bool needed = false;
  SmallVector<Reach, 4> written;
  for (const Tensor& tensor : out) {
    const Reach reach(tensor);
    // Outputs may interleave, as the channels of one image do; a kernel must not read one back.
    for (const Reach& other : written) needed = needed || reach.meets(other);
    written.emplace_back(reach);
  }
  int input = 0;
  for_each_input([&](const Tensor& tensor) {
    const Reach read(tensor);
    for (std::size_t i = 0; i < out.size(); ++i) {
      needed = needed || (read.meets(written[i]) &&
                          !(start_together(tensor, out[i]) && plan().allows_in_place(input)));
    }
    ++input;
  });
  return needed;
}

Tensor Invocation::allocate(const ResultSpec& result) const {
  if (result.order == Order::channel_last) {
    const Dims& shape = result.shapes.front();
    return foveal::allocate({shape[0], shape[2], shape[3], shape[1]}, result.dtype, *queue_)
        .permute({0, 3, 1, 2});
  }
  return result.list ? allocate_list(result.shapes, result.dtype, *queue_)
                     : foveal::allocate(result.shapes.front(), result.dtype, *queue_);
}

std::vector<Tensor> Invocation::outputs(std::span<const Tensor> out) const {
  if (!out.empty()) return {out.begin(), out.end()};
  std::vector<Tensor> tensors;
  tensors.reserve(results().size());
  for (const ResultSpec& result : results()) tensors.push_back(allocate(result));
  return tensors;
}

void Invocation::compile() const {
  if (!cached_->executable) cached_->executable = queue_->backend().compile(cached_->plan);
}

void Invocation::run(std::span<const Tensor> outputs) const {
  Queue& queue = *queue_;
  if (queue.capturing()) {
    bind(outputs)->run(queue);
    return;
  }
  compile();
  // On the CPU, the pool would take a fifth of a small reduction's time.
  alignas(64) std::array<std::byte, 1024> stack;
  void* scratch_start = nullptr;
  std::optional<Storage> scratch;
  if (queue.backend().kind() == DeviceKind::cpu && plan().scratch_bytes <= std::ssize(stack)) {
    scratch_start = stack.data();
  } else if (plan().scratch_bytes != 0) {
    scratch_start = scratch.emplace(plan().scratch_bytes, queue).handle();
  }

  SmallVector<Address, 16> addresses;
  for_each_input([&](const Tensor& tensor) {
    for (const Tensor& part : parts_of(tensor)) part.internal().storage->begin_read(queue);
    append_addresses(tensor, addresses);
  });
  for (const Tensor& tensor : outputs) {
    for (const Tensor& part : parts_of(tensor)) part.internal().storage->begin_write(queue);
    append_addresses(tensor, addresses);
  }
  std::shared_ptr<Storage>& constants = cached_->constants;
  if (!constants) constants = upload_constants(plan(), queue);
  addresses.emplace_back(Address{constants ? constants->handle() : nullptr, 0});
  addresses.emplace_back(Address{scratch_start, 0});
  append_addresses(live_, addresses);
  if (scratch && scratch->is_exact()) define_loose_ends(plan(), addresses, queue);

  const Executable& executable = *cached_->executable;
  const auto is_table = [](const LiveWords& words) { return words.size() > kMaxLiveParameters; };
  if (cached_->ragged || std::any_of(live_.begin(), live_.end(), is_table)) {
    executable.launch(addresses, executable.prepare(addresses, queue).get(), queue);
    return;
  }
  if (!cached_->prepared) cached_->prepared = executable.prepare(addresses, queue);
  executable.launch(addresses, cached_->prepared.get(), queue);
}

Tensor Invocation::run_one(const Tensor& out) const {
  Tensor result = out ? out : allocate(results().front());
  run(std::span(&result, 1));
  return result;
}

std::shared_ptr<const Binding> Invocation::bind(std::span<const Tensor> outputs) const {
  std::vector<Tensor> inputs;
  for_each_input([&](const Tensor& tensor) { inputs.push_back(tensor); });
  std::shared_ptr<const Binding> binding;
  queue_->outside_capture([&] {
    compile();
    binding = std::make_shared<const Binding>(cached_, std::move(inputs),
                                              std::vector(outputs.begin(), outputs.end()), live_,
                                              queue_->backend());
  });
  return binding;
}

Binding::Binding(std::shared_ptr<const CachedPlan> cached, std::vector<Tensor> inputs,
                 std::vector<Tensor> outputs, std::vector<LiveWords> live, Backend& backend)
    : cached_(std::move(cached)),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)),
      live_(std::move(live)),
      backend_(backend) {
  // A queue of its own, so that no stream's work or capture is involved. Once it is gone, the pool
  // treats the tables' memory as shared.
  const std::shared_ptr<Queue> setup = backend.make_queue();
  if (cached_->plan.scratch_bytes != 0) {
    scratch_ = std::make_unique<Storage>(cached_->plan.scratch_bytes, *setup);
  }
  for (const Tensor& tensor : inputs_) append_addresses(tensor, addresses_);
  for (const Tensor& tensor : outputs_) append_addresses(tensor, addresses_);
  constants_ = upload_constants(cached_->plan, *setup);
  addresses_.push_back({constants_ ? constants_->handle() : nullptr, 0});
  addresses_.push_back({scratch_ ? scratch_->handle() : nullptr, 0});
  append_addresses(live_, addresses_);
  prepared_ = cached_->executable->prepare(addresses_, *setup);
  setup->synchronize();
}

// No one tracks who reads the tables, but each run also writes the outputs.
Binding::~Binding() { parts_of(outputs_.front()).front().internal().storage->hand_over(); }

void Binding::run(Queue& queue) const {
  if (&queue.backend() != &backend_) {
    fail("run: the call is bound to {}, but the stream is on {}", backend_.name(),
         queue.backend().name());
  }
  for (const Tensor& tensor : inputs_) {
    for (const Tensor& part : parts_of(tensor)) part.internal().storage->begin_read(queue);
  }
  for (const Tensor& tensor : outputs_) {
    for (const Tensor& part : parts_of(tensor)) part.internal().storage->begin_write(queue);
  }
  if (scratch_) scratch_->begin_write(queue);
  // CUDA lets go of it only when the graph's launches have ended.
  if (queue.capturing()) queue.keep_in_graph(shared_from_this());
  if (scratch_ && scratch_->is_exact()) define_loose_ends(cached_->plan, addresses_, queue);
  cached_->executable->launch(addresses_, prepared_.get(), queue);
}

std::vector<Tensor> invoke_tuple(const Operator& op, std::span<const Argument> arguments,
                                 std::span<const Tensor> out) {
  const auto absent = std::count_if(out.begin(), out.end(), [](const Tensor& one) { return !one; });
  if (absent == std::ssize(out)) {
    out = {};
  } else if (absent != 0) {
    fail("{}: out must have a tensor for each result, but lacks {}", op.name, absent);
  }
  if (Trace* trace = Trace::active()) {
    if (!out.empty())
      fail("{}: out belongs on the call of the fused function, not inside it", op.name);
    return trace->record(op, arguments);
  }
  const Invocation call(op, arguments, out);
  std::vector<Tensor> results = call.outputs(out);
  call.run(results);
  return results;
}

Tensor invoke(const Operator& op, std::span<const Argument> arguments, const Tensor& out) {
  const std::span given(&out, out ? 1 : 0);
  if (Trace::active()) return invoke_tuple(op, arguments, given).front();
  return Invocation(op, arguments, given).run_one(out);
}

}  // namespace foveal
