// The stencil pattern: threads take bands of rows, in strips whose rings stay in cache.
#include "plan/stencil/stencil.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "core/arithmetic.hpp"
#include "cpu/after_rows.hpp"
#include "cpu/bands.hpp"
#include "cpu/source_rows.hpp"
#include "cpu/stencil/filter_rows.hpp"
#include "cpu/stencil/ordering.hpp"
#include "cpu/stencil/spare.hpp"
#include "cpu/threads.hpp"

namespace foveal::cpu {
namespace {

/// Narrower strips would fit a nearer cache, but lose more on the way from memory.
constexpr int kRingBytes = 256 << 10;
/// Routines make a chunk of rows at once, which share their set-up. From one pass to the next, so
/// many bytes stay in the nearest cache.
constexpr int kChunkBytes = 18 << 10;
constexpr int kMostChunkRows = 64;
/// A walk down a column first goes through the rows above its first result.
constexpr int kLeastWalkedRows = 16;
/// Fewer bytes are likely to be in the second cache already.
constexpr std::int64_t kCachedBytes = 128 << 10;
/// A worker whose rings are no larger is kept, since making it would show in such a call's time.
constexpr int kKeptRingBytes = 32 << 10;

class ImageSupply final : public RowSupply {
 public:
  void start(const Strip& strip) override { image_ = strip.image; }
  void read(int y, int height, int x, int count, Rows room, std::uint8_t** found) override {
    if (rows->find(image_, y, height, x, found)) return;
    room.for_each_run(height, [&](int first, int run, std::int64_t pitch) {
      rows->read_into(image_, y + first, run, x, count, room[first], pitch);
    });
    for (int k = 0; k < height; ++k) found[k] = room[k];
  }

  /// Only during a call.
  std::optional<SourceRows> rows;

 private:
  std::int64_t image_ = 0;
};

class Stencil final : public Pattern {
 public:
  Stencil(const Kernel& kernel, const stencil::Chain& chain)
      : ordered_(take_over_ordering(kernel, chain)),
        chain_(chain),
        channels_(kernel.samples.front().channels),
        sources_(kernel_, {channels_}),
        after_(kernel_) {
    int bytes = 0;
    int element_bytes = 1;
    int least_rows = 1;
    for (const stencil::Filter& filter : chain.filters) {
      bytes += ring_bytes(filter) * channels_;
      element_bytes = std::max(element_bytes, working_bytes(filter));
      if (walks_down(filter)) least_rows = kLeastWalkedRows;
      reach_x_ += filter.window.reach_x();
      reach_y_ += filter.window.reach_y();
    }
    if (chain.sibling) reach_x_ += chain.sibling->window.reach_x();
    std::int64_t widest = 1;
    std::int64_t tallest = 1;
    std::int64_t pixels = 0;
    for (const Extent& size : kernel.extents) {
      widest = std::max(widest, size.width);
      tallest = std::max(tallest, size.height);
      pixels += size.width * size.height * (kernel.ragged ? 1 : kernel.batch);
    }
    strip_ = static_cast<int>(std::min<std::int64_t>(
        widest, round_up(std::max(kRingBytes / bytes, 8 * reach_x_ + 1), kStageBlock)));
    const int row_bytes = std::max(strip_ * channels_, kStageBlock) * element_bytes;
    const int rows = std::min(kChunkBytes / row_bytes, kMostChunkRows);
    chunk_ = static_cast<int>(
        std::min<std::int64_t>(std::max(rows / least_rows, 1) * least_rows, tallest));
    fetches_ = pixels * channels_ * size_of(chain.filters.front().input) > kCachedBytes;
    keeps_worker_ = 1L * strip_ * bytes <= kKeptRingBytes;
  }

  void run(const Memory& memory) const override {
    const std::int64_t bands = band_count();
    run_tasks(kernel_.batch * bands, [&](Tasks& tasks) {
      std::unique_ptr<Worker> worker = spare_.take();
      if (!worker) worker = std::make_unique<Worker>(*this);
      worker->run(memory, tasks, bands);
      if (keeps_worker_) spare_.keep(std::move(worker));
    });
  }

 private:
  class Worker {
   public:
    explicit Worker(const Stencil& stencil)
        : stencil_(stencil),
          capacity_(stencil.strip_ + 2 * stencil.reach_x_),
          out_(stencil.chunk_) {
      add_chain(stencil.chain_.filters.back());
      if (stencil.chain_.sibling) add_chain(*stencil.chain_.sibling);
    }

    void run(const Memory& memory, Tasks& tasks, std::int64_t bands) {
      memory_ = &memory;
      image_.rows.emplace(stencil_.sources_, memory, capacity_);
      AfterRows results(stencil_.after_, memory, stencil_.strip_, stencil_.streamed_,
                        stencil_.chunk_);
      for (std::int64_t task = 0; tasks.next(task);) {
        const std::int64_t height = item(stencil_.kernel_.extents, task / bands).height;
        const auto row = [&](std::int64_t band) { return static_cast<int>(band * height / bands); };
        run_band(task / bands, row(task % bands), row(task % bands + 1), results);
      }
      image_.rows.reset();
    }

   private:
    /// The strip's part of an operand's rows.
    class Upcoming {
     public:
      Upcoming() = default;
      Upcoming(const Memory& memory, const Operand& operand, const Strip& strip, int channels)
          : pitch_(item(operand.places, strip.image).row),
            shift_(operand.shift_y),
            count_(strip.size.height),
            element_size_(operand.pixel_bytes() / channels) {
        const Cursor top = row_of(memory, operand, strip.image, 0);
        adjacent_ =
            pitch_ > 0 && 7 * pitch_ <= 8L * (strip.end - strip.first) * operand.pixel_bytes();
        first_ = top.row + (strip.first >> operand.shift_x) * top.step;
      }
      Wanted at(std::int64_t y, int height) const {
        if (y + height > count_) return {};
        return {first_ + (y >> shift_) * pitch_, pitch_ >> shift_, element_size_, adjacent_};
      }

     private:
      const std::uint8_t* first_ = nullptr;
      std::int64_t pitch_ = 0;
      int shift_ = 0;
      std::int64_t count_ = 0;
      int element_size_ = 0;
      bool adjacent_ = false;
    };

    void run_band(std::int64_t image, int first, int end, AfterRows& results) {
      const Extent& size = item(stencil_.kernel_.extents, image);
      if (first == end) return;
      if (stencil_.kernel_.tables != 0) lasts_[0]->set_weights(read_tables(image));
      const std::int64_t width =
          round_up(divide_up(size.width, divide_up(size.width, stencil_.strip_)), kStageBlock);
      for (std::int64_t x = 0; x < size.width; x += width) {
        const Strip strip{image, size, static_cast<int>(x),
                          static_cast<int>(std::min(x + width, size.width))};
        for (FilterRows* last : lasts_) last->start(strip);
        const auto rows_of = [&](const std::vector<Operand>& operands) {
          return operands.empty() || !stencil_.fetches_
                     ? Upcoming()
                     : Upcoming(*memory_, operands.front(), strip, stencil_.channels_);
        };
        const Upcoming sources = rows_of(stencil_.kernel_.before.inputs);
        const Upcoming targets =
            stencil_.streamed_ ? Upcoming() : rows_of(stencil_.kernel_.outputs);
        for (int y = first; y < end; y += stencil_.chunk_) {
          const int height = std::min(stencil_.chunk_, end - y);
          ahead_ = {sources.at(y + height + stencil_.reach_y_, height),
                    targets.at(y + height, height)};
          const auto arrays = results.open(image, y, x);
          for (std::size_t k = 0; k < lasts_.size(); ++k) {
            std::uint8_t* row = arrays[k];
            const std::int64_t pitch = results.pitch(k);
            for (int n = 0; n < height; ++n) out_[n] = row + n * pitch;
            lasts_[k]->write(y, height, {out_.data()}, results.has_own_arrays());
          }
          results.close(strip.end - strip.first, height);
        }
      }
    }

    void add_chain(const stencil::Filter& last) {
      const std::vector<stencil::Filter>& filters = stencil_.chain_.filters;
      for (const stencil::Filter& filter : filters) {
        const bool is_first = &filter == filters.data();
        const bool is_last = &filter == &filters.back();
        filters_.push_back(make_filter_rows(
            {is_last ? last : filter, is_first ? static_cast<RowSupply&>(image_) : *filters_.back(),
             is_first && stencil_.sources_.is_plain(), ahead_, stencil_.channels_, capacity_,
             stencil_.chunk_, stencil_.ordered_.reads_floats && is_first,
             stencil_.ordered_.writes_floats && is_last}));
      }
      lasts_.push_back(filters_.back().get());
    }

    std::vector<std::uint32_t> read_tables(std::int64_t image) const {
      const stencil::Filter& filter = stencil_.chain_.filters.front();
      const int width = filter.window.width;
      const int height = filter.window.height;
      std::vector<std::uint32_t> weights(filter.separable ? width + height : width * height);
      const auto copy = [&](int table, int first, int count) {
        const Cursor from = row_of(*memory_, stencil_.kernel_.after.inputs[table], image, 0);
        std::memcpy(weights.data() + first, from.row, count * sizeof(float));
      };
      copy(0, 0, filter.separable ? width : width * height);
      if (filter.separable) copy(1, width, height);
      return weights;
    }

    const Stencil& stencil_;
    const Memory* memory_ = nullptr;
    int capacity_;
    Ahead ahead_;
    ImageSupply image_;
    std::vector<std::unique_ptr<FilterRows>> filters_;
    std::vector<FilterRows*> lasts_;
    std::vector<std::uint8_t*> out_;
  };

  /// Bands per image. Each reads some of its neighbours' rows again, so they are few.
  std::int64_t band_count() const {
    const Extent& size = kernel_.extents.front();
    const int threads = num_threads();
    const std::int64_t work =
        size.width * size.height * channels_ * ring_bytes(chain_.filters.back());
    // A bilateral filter's work on those is nothing beside the rest, so its threads can even out.
    const int each = chain_.filters.back().kind == stencil::Filter::Kind::bilateral ? 8
                     : size.height > 32L * threads * (reach_y_ + 1)                 ? 2
                                                                                    : 1;
    const std::int64_t wanted = divide_up(1L * threads * each, kernel_.batch);
    return threads == 1
               ? 1
               : std::clamp<std::int64_t>(
                     std::min(work / (3 * kTaskBytes), size.height / (reach_y_ + 1)), 1, wanted);
  }

  const OrderedKernel ordered_;
  const Kernel& kernel_ = ordered_.kernel;
  const stencil::Chain& chain_;
  int channels_;
  SourceChain sources_;
  AfterChain after_;
  /// A walk asks for its results' lines as it goes, which beats a pass to stream them.
  bool streamed_ =
      is_streamed(kernel_) && !(walks_down(chain_.filters.back()) && kernel_.writes_plainly());
  int reach_x_ = 0;
  int reach_y_ = 0;
  /// The widest, in pixels.
  int strip_;
  int chunk_;
  bool fetches_;
  bool keeps_worker_;
  mutable Spare<Worker> spare_;
};

}  // namespace

std::unique_ptr<Pattern> make_stencil(const Kernel& kernel, const stencil::Chain& chain) {
  return std::make_unique<Stencil>(kernel, chain);
}

}  // namespace foveal::cpu
