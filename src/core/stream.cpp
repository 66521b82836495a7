#include <atomic>
#include <cstring>

#include "core/backend.hpp"
#include "core/fail.hpp"
#include "core/storage.hpp"

namespace foveal {
namespace {

std::atomic<std::uint64_t> last_queue_id = Pool::kShared;
thread_local std::vector<Stream> scopes;

}  // namespace

Queue::Queue(Backend& backend, void* handle)
    : backend_(backend), handle_(handle), id_(++last_queue_id) {}

Queue::~Queue() { backend_.pool().disown(id_); }

void Queue::upload(Address target, const void* source, std::int64_t bytes) {
  std::memcpy(static_cast<char*>(target.handle) + target.offset, source, bytes);
}

void Queue::download(void* target, Address source, std::int64_t bytes) {
  std::memcpy(target, static_cast<const char*>(source.handle) + source.offset, bytes);
}

Queue& current_queue(Backend& backend) {
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (&scope->queue().backend() == &backend) return scope->queue();
  }
  return backend.default_queue();
}

Stream::Stream(Device device) : queue_(device.backend().make_queue()) {}

Stream Stream::wrap(void* cuda_stream, std::shared_ptr<void> owner) {
  return Stream(wrap_cuda_stream(cuda_stream, std::move(owner)));
}

Stream Stream::wrap_opencl(void* command_queue) { return Stream(wrap_opencl_queue(command_queue)); }

Stream Stream::current(Device device) {
  return Stream(current_queue(device.backend()).shared_from_this());
}

Device Stream::device() const { return Device(queue_->backend()); }
void* Stream::handle() const { return queue_->handle(); }

void Stream::synchronize() const {
  queue_->synchronize();
  release_finished();
}

void Stream::wait_for(const Stream& other) const {
  if (other.device() != device()) {
    fail("wait_for: both streams must be on one device, got {} and {}", device().name(),
         other.device().name());
  }
  if (other != *this) queue_->wait_for(*other.queue_);
}

StreamScope::StreamScope(const Stream& stream) { scopes.push_back(stream); }
StreamScope::~StreamScope() { scopes.pop_back(); }

}  // namespace foveal
