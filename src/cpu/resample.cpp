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

Program without_subsampling(Program program) {
  for (Operand& input : program.inputs) input.shift_x = 0;
  return program;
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
        chains_{{kernel.before, plane_formats(kernel), kernel.uniforms},
                {without_subsampling(kernel.before), plane_formats(kernel), kernel.uniforms},
                {kernel.after, kernel.outputs, kernel.uniforms}} {
    // A list's tables are made by the threads that use them, and are not worth keeping.
    if (!kernel.ragged) sampler_ = make_sampler(*kernel.resampling, 0);
  }

  void run(const Memory& memory) const override {
    const std::int64_t bands = band_count();
    run_tasks(kernel_.batch * bands, [&](Tasks& tasks) {
      RowPort port(kernel_, chains_, memory);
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
  RowPort::Chains chains_;
  std::unique_ptr<Sampler> sampler_;
};

}  // namespace

PlaneBuffer::PlaneBuffer(int channels, std::int64_t bytes_each)
    : channels_(channels),
      pitch_(round_up(bytes_each, 64) + 5L * kStageBlock),
      memory_(channels * pitch_) {
  for (int c = 0; c < channels; ++c) planes_[c] = memory_.data() + c * pitch_;
}

RowPort::RowPort(const Kernel& kernel, const Chains& chains, const Memory& memory)
    : channels(static_cast<int>(kernel.before.results.size())),
      type(kernel.resampling->type),
      kernel_(kernel),
      chains_(chains),
      memory_(memory),
      before_(chains.before),
      after_(chains.after) {}

void RowPort::run_before(Strips& strips, int first, int count, const RowPlanes& planes) const {
  const std::int64_t size = size_of(type);
  for (int c = 0; c < channels; ++c) strips.outputs[c] = {planes[c] - first * size, size, 0};
  strips.run(first, count);
}

void RowPort::read(int y, int first, int count, const RowPlanes& planes) {
  memory_.seek(kernel_.before.inputs, image, y, before_.inputs.data());
  run_before(before_, first, count, planes);
}

void RowPort::read(int y, Columns columns, const RowPlanes& planes) {
  const std::vector<Operand>& operands = kernel_.before.inputs;
  if (!before_fetched_) before_fetched_.emplace(chains_.before_fetched);
  if (columns.list.size() > fetched_columns_) {
    fetched_columns_ = columns.list.size();
    fetched_.clear();
    for (const Operand& operand : operands)
      fetched_.emplace_back(std::ssize(columns.list) * operand.pixel_bytes());
  }
  std::vector<Cursor>& cursors = before_fetched_->inputs;
  memory_.seek(operands, image, y, cursors.data());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (cursors[i].step == 0) continue;
    fetch_columns(operands[i], cursors[i], columns, fetched_[i].data());
    cursors[i] = {fetched_[i].data(), operands[i].pixel_bytes(), 0};
  }
  run_before(*before_fetched_, 0, static_cast<int>(columns.list.size()), planes);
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
