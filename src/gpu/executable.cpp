// A plan's kernels, compiled, with their arguments laid out for launching.
#include <algorithm>
#include <cstring>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/storage.hpp"
#include "gpu/layered_map.hpp"
#include "gpu/resample/shapes.hpp"
#include "gpu/source.hpp"
#include "plan/pattern.hpp"

namespace foveal::gpu {
namespace {

using dialect::Quad;
using dialect::Tiling;

/// Enough for the planner's limits, and for one formula with four planes per input.
constexpr std::size_t kMaxArgumentBytes = 2048;

template <class T>
void append_bytes(std::vector<std::byte>& bytes, const T& value) {
  const auto* first = reinterpret_cast<const std::byte*>(&value);
  bytes.insert(bytes.end(), first, first + sizeof(T));
}

class CompiledKernel {
 public:
  CompiledKernel(GpuBackend& backend, const Plan& plan, const Kernel& kernel,
                 std::optional<LayeredMap> layered)
      : backend_(backend), plan_(plan), kernel_(kernel), buffers_(buffers_of(kernel)) {
    if (kernel.resampling) {
      add_resampling(*kernel.resampling);
    } else if (kernel.pattern) {
      add_work(kernel.pattern->on_gpu(plan, kernel, backend.traits()));
    } else if (layered) {
      add_work(std::move(layered->work));
    } else {
      shape_ = choose_launch_shape(plan, kernel, backend.traits());
      add_launch(generate_source(kernel, shape_), shape_.groups, {});
    }
  }

  /// The descriptors and resampling tables, if the kernel has any.
  std::unique_ptr<Storage> prepare(std::span<const Address> addresses, Queue& queue) const {
    if (shape_.table_quads == 0) return nullptr;
    auto tables = std::make_unique<Storage>(shape_.table_quads * sizeof(Quad), queue);
    const bool on_host = resample_tables_ && !fill_tables_;
    std::vector<Quad> host(on_host || kernel_.pattern ? shape_.table_quads
                                                      : shape_.descriptor_quads);
    if (kernel_.ragged) describe_images(addresses, reinterpret_cast<std::byte*>(host.data()));
    if (!constants_.empty()) {
      auto* to = reinterpret_cast<std::uint32_t*>(host.data() + shape_.descriptor_quads);
      std::copy(constants_.begin(), constants_.end(), to);
      if (const auto live = live_in(addresses); live.size() > kMaxLiveParameters)
        std::copy(live.begin(), live.end(), to);
    }
    if (on_host) fill_on_host(*resample_tables_, host.data());
    if (!host.empty())
      queue.upload({tables->handle(), 0}, host.data(),
                   std::ssize(host) * static_cast<int>(sizeof(Quad)));
    if (fill_tables_) fill_on_device(*resample_tables_, tables->handle(), queue);
    return tables;
  }

  void launch(std::span<const Address> addresses, const Storage* tables, bool new_tables,
              Queue& queue) const {
    for (const Launch& one : launches_) launch(one, addresses, tables, new_tables, queue);
  }

 private:
  struct Launch {
    const Function* function;
    std::int64_t groups;
    /// The struct Arguments of kernels/frame.h.
    std::vector<std::byte> arguments;
    /// Where its parameters start.
    std::size_t parameters;
    int threads;
  };

  void add_work(PatternWork work) {
    shape_ = std::move(work.shape);
    constants_ = std::move(work.constants);
    live_slot_ = work.live_slot;
    shape_.table_quads = std::max(shape_.table_quads,
                                  shape_.descriptor_quads + divide_up(std::ssize(constants_), 4));
    if (!work.arrays.empty()) use_arrays(std::move(work.arrays));
    for (const PatternLaunch& launch : work.launches) {
      add_launch(arrays_.empty() ? generate_source(kernel_, shape_, launch)
                                 : KernelSource{launch.entry, launch.options, launch.formulas, "",
                                                launch.files, launch.threads},
                 launch.groups, launch.parameters);
    }
  }

  void use_arrays(std::vector<Operand> arrays) {
    arrays_ = std::move(arrays);
    operands_.clear();
    buffers_.clear();
    for (const Operand& array : arrays_) {
      operands_.push_back(&array);
      buffers_.push_back(array.buffer);
    }
  }

  std::span<const std::uint32_t> live_in(std::span<const Address> addresses) const {
    if (live_slot_ < 0) return {};
    return live_words(plan_, addresses, live_slot_);
  }

  void add_resampling(const Resampling& resampling) {
    if (needs_float64(resampling) && !backend_.traits().float64) {
      fail<DeviceUnavailable>(
          "{} has no float64, which is needed to resize boxes and to antialias types other than "
          "uint8; use another device",
          backend_.name());
    }
    ResampleWork work = shape_resample(plan_, kernel_, backend_.traits());
    shape_ = std::move(work.shape);
    std::future<const Function*> fill_tables;
    if (work.tables) {
      resample_tables_ = work.tables->arguments;
      if (work.tables->on_device)
        fill_tables = backend_.library().get_soon(table_source(work.tables->arguments));
    }
    for (const PatternLaunch& launch : work.launches)
      add_launch(generate_source(kernel_, shape_, launch), launch.groups, launch.parameters);
    if (fill_tables.valid()) fill_tables_ = fill_tables.get();
  }

  void add_launch(const KernelSource& source, std::int64_t groups,
                  std::span<const int> parameters) {
    if (groups == 0) return;
    std::vector<std::byte> bytes;
    append_bytes(bytes, shape_.tilings.front());
    for (const Operand* operand : operands_) append_bytes(bytes, operand->places.front());
    append_bytes(bytes, std::array{0, static_cast<int>(kernel_.batch)});
    for (const Uniform& uniform : kernel_.uniforms) {
      for (int i = 0; i < uniform.period; ++i) append_bytes(bytes, uniform.bits[i]);
    }
    if (kernel_.uniforms.empty()) append_bytes(bytes, 0);
    const std::size_t first_parameter = bytes.size();
    for (const int parameter : parameters) append_bytes(bytes, parameter);
    bytes.resize(round_up(std::ssize(bytes), alignof(Place)));
    if (bytes.size() > kMaxArgumentBytes || buffers_.size() >= kMaxBuffers) {
      fail("one step has too many operands for a kernel; pack its planar or strided inputs");
    }
    launches_.push_back({&backend_.library().get(source), groups, std::move(bytes), first_parameter,
                         source.threads != 0 ? source.threads : kThreads});
  }

  void launch(const Launch& one, std::span<const Address> addresses, const Storage* tables,
              bool new_tables, Queue& queue) const {
    alignas(Place) std::array<std::byte, kMaxArgumentBytes> arguments;
    std::memcpy(arguments.data(), one.arguments.data(), one.arguments.size());
    if (const auto live = live_in(addresses); !live.empty() && live.size() <= kMaxLiveParameters)
      std::memcpy(arguments.data() + one.parameters, live.data(), live.size_bytes());
    auto* places = reinterpret_cast<Place*>(arguments.data() + sizeof(Tiling));
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      places[i].offset += address_of(addresses, operands_[i]->buffer, 0).offset;
    }
    std::array<void*, kMaxBuffers> handles;
    handles[0] = tables ? tables->handle() : nullptr;
    for (std::int64_t first = 0; first < kernel_.batch;) {
      const std::int64_t count = reachable_images(addresses, first);
      for (std::size_t i = 0; i < buffers_.size(); ++i) {
        handles[i + 1] = address_of(addresses, buffers_[i], first).handle;
      }
      *reinterpret_cast<int*>(places + operands_.size()) = static_cast<int>(first);
      one.function->launch(queue, {one.groups, count, new_tables, one.threads},
                           std::span(arguments).first(one.arguments.size()),
                           std::span(handles).first(buffers_.size() + 1));
      first += count;
    }
  }

  const Address& address_of(std::span<const Address> addresses, int buffer,
                            std::size_t image) const {
    // A list of images is shorter than the batch of their boxes.
    const Buffer& own = plan_.buffers[buffer];
    if (kernel_.resampling && kernel_.resampling->boxes)
      image = image * own.address_count / kernel_.batch;
    return addresses[own.address(image)];
  }

  /// How many images from `first` on one launch can reach. In OpenCL, only those in its buffers.
  std::int64_t reachable_images(std::span<const Address> addresses, std::int64_t first) const {
    if (!kernel_.ragged || backend_.traits().flat_addresses) return kernel_.batch;
    std::int64_t next = first + 1;
    const auto shared = [&](int buffer) {
      return address_of(addresses, buffer, next).handle ==
             address_of(addresses, buffer, first).handle;
    };
    while (next < kernel_.batch && std::all_of(buffers_.begin(), buffers_.end(), shared)) ++next;
    return next - first;
  }

  void describe_images(std::span<const Address> addresses, std::byte* to) const {
    std::memcpy(to, shape_.tilings.data(), shape_.tilings.size() * sizeof(Tiling));
    to += shape_.tilings.size() * sizeof(Tiling);
    for (std::int64_t image = 0; image < kernel_.batch; ++image) {
      for (const Operand* operand : operands_) {
        const Address& address = address_of(addresses, operand->buffer, image);
        Place place = operand->places[image * operand->places.size() / kernel_.batch];
        place.offset += address.offset;
        if (backend_.traits().flat_addresses) {
          place.offset +=
              reinterpret_cast<std::intptr_t>(address.handle) -
              reinterpret_cast<std::intptr_t>(address_of(addresses, operand->buffer, 0).handle);
        }
        std::memcpy(to, &place, sizeof(place));
        to += sizeof(place);
      }
    }
  }

  void fill_on_host(const dialect::TableArguments& how, Quad* tables) const {
    for (const Tiling& tiling : shape_.tilings) {
      for (int index = 0; index < tiling.x.count + tiling.y.count; ++index) {
        dialect::fill_entry(tables, tiling, index, how);
      }
    }
  }

  void fill_on_device(const dialect::TableArguments& how, void* tables, Queue& queue) const {
    int entries = 1;
    for (const Tiling& tiling : shape_.tilings)
      entries = std::max(entries, tiling.x.count + tiling.y.count);
    fill_tables_->launch(queue, {divide_up(entries, kThreads), std::ssize(shape_.tilings)},
                         std::as_bytes(std::span(&how, 1)), std::span(&tables, 1));
  }

  GpuBackend& backend_;
  const Plan& plan_;
  const Kernel& kernel_;
  LaunchShape shape_;
  std::vector<int> buffers_;
  std::vector<const Operand*> operands_ = kernel_.operands();
  std::vector<Operand> arrays_;
  std::vector<std::uint32_t> constants_;
  int live_slot_ = -1;
  std::optional<dialect::TableArguments> resample_tables_;
  const Function* fill_tables_ = nullptr;
  std::vector<Launch> launches_;
};

struct Tables final : Prepared {
  std::vector<std::unique_ptr<Storage>> of_kernel;
  /// The id of the queue that is filling them, until a launch has followed on it.
  mutable std::uint64_t filling = 0;
};

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(GpuBackend& backend, const Plan& plan) {
    kernels_.reserve(plan.kernels.size());
    for (std::size_t i = 0; i < plan.kernels.size();) {
      std::optional<LayeredMap> layered = layered_map(plan, i, backend.traits());
      const std::size_t first = std::exchange(i, i + (layered ? layered->kernels : 1));
      kernels_.emplace_back(backend, plan, plan.kernels[first], std::move(layered));
    }
  }

  std::unique_ptr<Prepared> prepare(std::span<const Address> buffers, Queue& queue) const override {
    auto tables = std::make_unique<Tables>();
    tables->filling = queue.id();
    for (const CompiledKernel& kernel : kernels_)
      tables->of_kernel.push_back(kernel.prepare(buffers, queue));
    return tables;
  }

  void launch(std::span<const Address> buffers, const Prepared* prepared,
              Queue& queue) const override {
    const auto& tables = static_cast<const Tables&>(*prepared);
    const bool fresh = tables.filling == queue.id();
    if (fresh) tables.filling = 0;
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      const Storage* own = tables.of_kernel[i].get();
      kernels_[i].launch(buffers, own, fresh && own != nullptr, queue);
    }
  }

 private:
  std::vector<CompiledKernel> kernels_;
};

}  // namespace

std::unique_ptr<Executable> GpuBackend::compile(const Plan& plan) {
  return std::make_unique<GpuExecutable>(*this, plan);
}

}  // namespace foveal::gpu
