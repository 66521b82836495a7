// The resample pattern: threads take bands of output rows.
#include <algorithm>
#include <cstring>

#include "core/arithmetic.hpp"
#include "cpu/pattern.hpp"
#include "cpu/resample/sampler.hpp"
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

/// Pixels of margin that a port holds.
constexpr int kFillPixels = 512;
/// Of each channel: the longest row that is held back, and all that are.
constexpr std::int64_t kShortRowBytes = 256;
constexpr std::int64_t kHeldBytes = 4096;

Axis without_margins(const ResampledAxis& axis) {
  const int first = std::clamp(axis.first, 0, axis.target);
  const int end = std::clamp(axis.first + axis.count, first, axis.target);
  return {axis.source, axis.target, first, end - first, 0, 0};
}

Resize resize_of(const Resampling& resampling, std::size_t image) {
  return {without_margins(item(resampling.x, image)), without_margins(item(resampling.y, image))};
}

bool only_moves_pixels(const Kernel& kernel) {
  const Operand& output = kernel.outputs.front();
  const auto is_dense = [&](const Place& place) { return place.step == output.pixel_bytes(); };
  const Program& after = kernel.after;
  for (int c = 0; c < std::ssize(after.results); ++c) {
    const Value& value = after.values[after.results[c]];
    if (value.kind != Value::Kind::sample || value.channel != c) return false;
  }
  return kernel.before.input_holding(kernel.before.results) >= 0 &&
         std::ssize(after.results) == output.channels &&
         std::all_of(output.places.begin(), output.places.end(), is_dense);
}

/// Null if all is margin.
std::unique_ptr<Sampler> make_sampler(const Kernel& kernel, const Resize& resize, bool only_moves) {
  if (resize.x.count == 0 || resize.y.count == 0) return nullptr;
  const Resampling& resampling = *kernel.resampling;
  const Weighting weighting = resampling.weighting;
  const Sampling sampling = resampling.sampling();
  int packed = 1;
  if (only_moves) {
    packed = kernel.outputs.front().channels;
    if (auto sampler = make_halving(resize, weighting, resampling.type)) return sampler;
    if (auto sampler = make_packed_sums(resize, weighting, resampling.type, packed)) return sampler;
  }
  if (sampling == Sampling::nearest)
    return make_nearest(resize, weighting, packed * size_of(resampling.type));
  if (sampling < Sampling::linear_float) return make_linear_fixed(resize, weighting, packed);
  if (sampling == Sampling::window && resampling.type == DType::uint8)
    return make_window(resize, weighting);
  return make_sums(resize, weighting, resampling.type);
}

class Resample final : public Pattern {
 public:
  explicit Resample(const Kernel& kernel)
      : kernel_(kernel),
        resampling_(*kernel.resampling),
        only_moves_(only_moves_pixels(kernel)),
        chains_{{kernel.before, plane_formats(kernel), kernel.uniforms},
                {without_subsampling(kernel.before), plane_formats(kernel), kernel.uniforms},
                {kernel.after, kernel.outputs, kernel.uniforms}} {
    // A list's tables are made by the threads that use them, and are not worth keeping.
    if (!kernel.ragged && !resampling_.boxes)
      sampler_ = make_sampler(kernel, resize_of(resampling_, 0), only_moves_);
  }

  void run(const Memory& memory) const override {
    const std::int64_t bands = band_count();
    run_tasks(kernel_.batch * bands, [&](Tasks& tasks) {
      RowPort port(kernel_, chains_, memory);
      for (std::int64_t task = 0; tasks.next(task);) {
        const std::int64_t image = task / bands;
        const std::int64_t height = item(kernel_.extents, image).height;
        const auto first = static_cast<int>(task % bands * height / bands);
        const auto last = static_cast<int>((task % bands + 1) * height / bands);
        if (first != last) run_band(port, image, first, last);
      }
    });
  }

 private:
  void run_band(RowPort& port, std::int64_t image, int first, int last) const {
    const Resize resize = port.open(image);
    port.write_margins(first, last);
    first = std::max(first - port.top(), 0);
    last = std::min(last - port.top(), resize.y.count);
    if (first >= last) return;
    if (sampler_) {
      sampler_->run(port, first, last);
    } else if (const auto sampler = make_sampler(kernel_, resize, only_moves_)) {
      sampler->run(port, first, last);
    }
    port.flush();
  }

  /// Bands per image. Each reads some of its neighbours' source rows again, so they are few.
  std::int64_t band_count() const {
    const ResampledAxis& x = resampling_.x.front();
    const ResampledAxis& y = resampling_.y.front();
    const std::int64_t read = resampling_.boxes ? 0 : 1L * x.source * y.source;
    const std::int64_t pixels = read + 1L * x.count * y.count;
    const std::int64_t worthwhile = pixels * std::ssize(kernel_.before.results) / kTaskBytes;
    const int threads = num_threads();
    const std::int64_t wanted = threads == 1 ? 1 : divide_up(2L * threads, kernel_.batch);
    return std::max<std::int64_t>(std::min(wanted, worthwhile), 1);
  }

  const Kernel& kernel_;
  const Resampling& resampling_;
  bool only_moves_;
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
      plain_input_(kernel.before.input_holding(kernel.before.results)),
      output_(memory, kernel.outputs.front()),
      only_moves_(only_moves_pixels(kernel)) {
  if (plain_input_ >= 0) plain_.emplace(memory, kernel.before.inputs[plain_input_]);
  const std::optional<PixelBits>& fill = kernel.resampling->fill;
  if (!fill) return;
  const std::size_t size = size_of(type);
  const RowPlanes& planes = fill_.emplace(channels, kFillPixels * size).planes();
  for (int c = 0; c < channels; ++c) {
    for (int x = 0; x < kFillPixels; ++x) std::memcpy(planes[c] + x * size, &(*fill)[c], size);
  }
}

Resize RowPort::open(std::int64_t image) {
  const Resampling& resampling = *kernel_.resampling;
  image_ = source_image_ = image;
  resize_ = resize_of(resampling, image);
  left_ = resize_.x.first - item(resampling.x, image).first;
  top_ = resize_.y.first - item(resampling.y, image).first;
  if (resampling.boxes) open_box(*resampling.boxes);
  if (resize_.x.count == 0) resize_.y.count = 0;
  if (resampling.boxes) plain_left_ = 1L * resize_.x.table * channels * size_of(type);
  output_left_ = 1L * left_ * channels * size_of(type);
  return resize_;
}

void RowPort::open_box(const BoxInputs& boxes) {
  source_image_ = image_ / boxes.per_image;
  const auto box = static_cast<int>(image_ % boxes.per_image);
  const auto read = [&]<class T>(int input, T value) {
    Cursor cursor{};
    memory_.seek(std::span(&kernel_.before.inputs[input], 1), source_image_, box, &cursor);
    std::memcpy(&value, cursor.row, sizeof(T));
    return value;
  };
  resize_.x = dialect::boxed(resize_.x, read(boxes.sides[0], 0.0F), read(boxes.sides[2], 0.0F));
  resize_.y = dialect::boxed(resize_.y, read(boxes.sides[1], 0.0F), read(boxes.sides[3], 0.0F));
  const bool unused = boxes.count >= 0 && box >= read(boxes.count, 0);
  if (unused || resize_.x.source == 0 || resize_.y.source == 0) resize_.y.count = 0;
}

void RowPort::write_margins(int first, int last) {
  if (!fill_) return;
  const auto width = static_cast<int>(item(kernel_.extents, image_).width);
  const auto paint = [&, &planes = fill_->planes()](int top, int bottom, int from, int to) {
    // Long rows are written in the order of memory.
    const int height = to - from > kFillPixels ? 1 : bottom - top;
    for (int y = top; y < bottom; y += height) {
      for (int x = from; x < to; x += kFillPixels)
        run_after(y, height, x, std::min(to - x, kFillPixels), planes, 0);
    }
  };
  const int top = std::clamp(top_, first, last);
  const int bottom = std::clamp(top_ + resize_.y.count, top, last);
  paint(first, top, 0, width);
  paint(top, bottom, 0, left_);
  paint(top, bottom, left_ + resize_.x.count, width);
  paint(bottom, last, 0, width);
}

void RowPort::seek_sources(int y, Cursor* cursors) const {
  const std::vector<Operand>& operands = kernel_.before.inputs;
  memory_.seek(operands, source_image_, resize_.y.table + y, cursors);
  if (!kernel_.resampling->boxes) return;
  for (const Operand& operand : operands) {
    Cursor& cursor = *cursors++;
    const int x = resize_.x.table + cursor.phase;
    if (operand.mosaic) {
      cursor.phase = x;
      continue;
    }
    // Taps come in adjacent pairs, so a box one pixel wide must be its own neighbour.
    cursor = {cursor.row + (x >> operand.shift_x) * cursor.step,
              resize_.x.source == 1 ? 0 : cursor.step, x & operand.shift_x};
  }
}

void RowPort::run_before(Strips& strips, int first, int count, const RowPlanes& planes) const {
  const std::int64_t size = size_of(type);
  for (int c = 0; c < channels; ++c) strips.outputs[c] = {planes[c] - first * size, size, 0};
  strips.run(first, count);
}

void RowPort::read(int y, int first, int count, const RowPlanes& planes) {
  if (plain_ && resize_.x.source > 1) {
    const std::array<void*, 4> to{planes[0], planes[1], planes[2], planes[3]};
    return split_(plain_row(y) + 1L * first * channels * size_of(type), to.data(), count);
  }
  if (!before_) before_.emplace(chains_.before);
  seek_sources(y, before_->inputs.data());
  run_before(*before_, first, count, planes);
}

void RowPort::fetch(std::size_t input, const Cursor& cursor, Columns columns,
                    std::uint8_t* to) const {
  const Operand& operand = kernel_.before.inputs[input];
  const std::int64_t ahead = columns.rows_ahead * item(operand.places, source_image_).row;
  fetch_columns(operand, cursor, columns, ahead, to);
}

void RowPort::fetch_packed(int y, Columns columns, std::uint8_t* to) {
  if (!before_) before_.emplace(chains_.before);
  seek_sources(y, before_->inputs.data());
  fetch(plain_input_, before_->inputs[plain_input_], columns, to);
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
  const std::span<Cursor> cursors = before_fetched_->inputs;
  seek_sources(y, cursors.data());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (cursors[i].step == 0) continue;
    fetch(i, cursors[i], columns, fetched_[i].data());
    cursors[i] = {fetched_[i].data(), operands[i].pixel_bytes(), 0};
  }
  run_before(*before_fetched_, 0, static_cast<int>(columns.list.size()), planes);
}

void RowPort::run_after(int y, int height, int first, int count, const RowPlanes& planes,
                        std::int64_t pitch) {
  if (!after_) after_.emplace(chains_.after);
  after_->sample_pitch = pitch;
  after_->run_rows(first, count, height, [&](std::int64_t k) {
    memory_.seek(kernel_.after.inputs, image_, y + k, after_->inputs.data());
    memory_.seek(kernel_.outputs, image_, y + k, after_->outputs.data());
    for (int c = 0; c < channels; ++c)
      after_->samples[c] = planes[c] + k * pitch - 1L * first * size_of(type);
  });
}

void RowPort::write(int y, const RowPlanes& planes) {
  const std::int64_t line = 1L * resize_.x.count * size_of(type);
  if (line > kShortRowBytes) return run_after(top_ + y, 1, left_, resize_.x.count, planes, 0);
  if (!held_) held_.emplace(channels, kHeldBytes);
  if ((held_rows_ + 1) * line > kHeldBytes) flush();
  // Both have room for whole blocks, which need no call of memcpy.
  for (int c = 0; c < channels; ++c) {
    for (std::int64_t at = 0; at < line; at += kStageBlock)
      std::memcpy(held_->planes()[c] + held_rows_ * line + at, planes[c] + at, kStageBlock);
  }
  ++held_rows_;
  held_end_ = y + 1;
}

void RowPort::flush() {
  if (held_rows_ == 0) return;
  run_after(top_ + held_end_ - held_rows_, held_rows_, left_, resize_.x.count, held_->planes(),
            1L * resize_.x.count * size_of(type));
  held_rows_ = 0;
}

std::unique_ptr<Pattern> make_resample(const Kernel& kernel) {
  return std::make_unique<Resample>(kernel);
}

}  // namespace foveal::cpu
