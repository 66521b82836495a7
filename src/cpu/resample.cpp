// The resample pattern: threads take bands of output rows.
#include <algorithm>

#include "core/arithmetic.hpp"
#include "cpu/pattern.hpp"
#include "cpu/sampler.hpp"
#include "cpu/threads.hpp"
#include "plan/graph.hpp"

namespace foveal::cpu {
namespace {

std::vector<Operand> plane_formats(const Kernel& kernel) {
  Operand plane;
  plane.type = kernel.resampling->type;
  return {kernel.before.results.size(), plane};
}

std::unique_ptr<Sampler> make_sampler(const Resampling& resampling, std::size_t image) {
  const auto axis = [](const ResampledAxis& a) {
    return Axis{a.source, a.target, a.first, a.count, 0, 0};
  };
  const Axis x = axis(resampling.x[image]);
  const Axis y = axis(resampling.y[image]);
  switch (resampling.sampling) {
    case Sampling::nearest:
      return make_nearest(x, y);
    case Sampling::linear_fixed:
      return make_linear_fixed(x, y);
    case Sampling::linear_float:
      return make_linear_float(x, y);
    case Sampling::window:
      return make_window(x, y, resampling.window);
    default:
      return make_window_pass(x, y, resampling.window,
                              resampling.sampling == Sampling::window_across, resampling.type);
  }
}

class Resample final : public Pattern {
 public:
  explicit Resample(const Kernel& kernel)
      : kernel_(kernel),
        before_(kernel.before, plane_formats(kernel), kernel.uniforms),
        after_(kernel.after, kernel.outputs, kernel.uniforms) {
    // A list's tables are made by the threads that use them, and are not worth keeping.
    if (!kernel.ragged) sampler_ = make_sampler(*kernel.resampling, 0);
  }

  void run(const Memory& memory) const override {
    const std::int64_t bands = band_count();
    run_tasks(kernel_.batch * bands, [&](Tasks& tasks) {
      RowPort port(kernel_, before_, after_, memory);
      for (std::int64_t task = 0; tasks.next(task);) {
        port.image = task / bands;
        const std::int64_t height = item(kernel_.extents, port.image).height;
        const auto first = static_cast<int>(task % bands * height / bands);
        const auto last = static_cast<int>((task % bands + 1) * height / bands);
        if (first == last) continue;
        if (sampler_) {
          sampler_->run(port, first, last);
        } else {
          make_sampler(*kernel_.resampling, port.image)->run(port, first, last);
        }
      }
    });
  }

 private:
  /// Bands per image. Each reads some of its neighbours' source rows again, so they are few.
  std::int64_t band_count() const {
    const ResampledAxis& x = kernel_.resampling->x.front();
    const ResampledAxis& y = kernel_.resampling->y.front();
    const std::int64_t pixels = 1L * x.source * y.source + 1L * x.count * y.count;
    const std::int64_t worthwhile = pixels * std::ssize(kernel_.before.results) / kTaskBytes;
    const int threads = num_threads();
    const std::int64_t wanted = threads == 1 ? 1 : divide_up(2L * threads, kernel_.batch);
    return std::max<std::int64_t>(std::min(wanted, worthwhile), 1);
  }

  const Kernel& kernel_;
  Chain before_;
  Chain after_;
  std::unique_ptr<Sampler> sampler_;
};

}  // namespace

PlaneBuffer::PlaneBuffer(int channels, std::int64_t bytes_each)
    : channels_(channels),
      pitch_(round_up(bytes_each, 64) + 5L * kStageBlock),
      memory_(channels * pitch_) {
  for (int c = 0; c < channels; ++c) planes_[c] = memory_.data() + c * pitch_;
}

RowPort::RowPort(const Kernel& kernel, const Chain& before, const Chain& after,
                 const Memory& memory)
    : channels(static_cast<int>(kernel.before.results.size())),
      type(kernel.resampling->type),
      kernel_(kernel),
      memory_(memory),
      before_(before),
      after_(after) {}

void RowPort::read(int y, int first, int count, const RowPlanes& planes) {
  const std::int64_t size = size_of(type);
  memory_.seek(kernel_.before.inputs, image, y, before_.inputs.data());
  for (int c = 0; c < channels; ++c) before_.outputs[c] = {planes[c] - first * size, size, 0};
  before_.run(first, count);
}

void RowPort::read(int y, std::span<const int> columns, const RowPlanes& planes) {
  before_.columns = columns.data();
  read(y, 0, static_cast<int>(columns.size()), planes);
  before_.columns = nullptr;
}

void RowPort::write(int y, const RowPlanes& planes) {
  memory_.seek(kernel_.after.inputs, image, y, after_.inputs.data());
  memory_.seek(kernel_.outputs, image, y, after_.outputs.data());
  std::copy(planes.begin(), planes.end(), after_.samples.begin());
  after_.run(0, item(kernel_.extents, image).width);
}

FloatRows::FloatRows(const RowPort& port, int count)
    : channels_(port.channels),
      count_(static_cast<int>(round_up(count, kStageBlock))),
      type_(port.type),
      widen_(widener(type_, DType::float32)),
      narrow_(narrower(DType::float32, type_)),
      typed_(channels_, 1L * count_ * size_of(type_)),
      floats_(channels_, 4L * count_) {}

void FloatRows::convert(Stage stage, const PlaneBuffer& from, const PlaneBuffer& to) const {
  if (type_ == DType::float32) return;
  for (int c = 0; c < channels_; ++c) {
    const void* input = from.planes()[c];
    void* result = to.planes()[c];
    stage(&input, &result, count_);
  }
}

std::unique_ptr<Pattern> make_resample(const Kernel& kernel) {
  return std::make_unique<Resample>(kernel);
}

}  // namespace foveal::cpu
