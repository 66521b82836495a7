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
#include "cpu/threads.hpp"
namespace foveal::cpu {
namespace {

/// Narrower strips would fit a nearer cache, but lose more on the way from memory.
constexpr int kRingBytes = 256 << 10;
/// The most images that go side by side, each a stream from memory, and the most bytes in their
/// row.
constexpr int kMostAbreast = 8;
constexpr int kAbreastBytes = 1536;

class ImageSupply final : public RowSupply {
 public:
  ImageSupply(const SourceChain& chain, const Memory& memory, int capacity, int pixel_bytes)
      : rows_(chain, memory, capacity), pixel_bytes_(pixel_bytes), capacity_(capacity) {}

  void start(const Strip& strip) override { strip_ = strip; }
  const std::uint8_t* read(int y, int x, int count, std::uint8_t* room) override {
    if (strip_.images == 1) return rows_.read(strip_.image, y, x, count, room)[0];
    if (!room && !gathered_) gathered_.emplace(capacity_ * pixel_bytes_);
    if (!room) room = gathered_->data();
    for (std::int64_t k = 0; k < strip_.images; ++k) {
      std::uint8_t* own = room + k * strip_.apart * pixel_bytes_;
      const std::uint8_t* row = rows_.read(strip_.image + k, y, 0, strip_.size.width, own)[0];
      if (row != own) std::memcpy(own, row, strip_.size.width * pixel_bytes_);
    }
    return room;
  }

 private:
  SourceRows rows_;
  std::int64_t pixel_bytes_;
  int capacity_;
  Strip strip_{};
  std::optional<Workspace> gathered_;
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
    for (const stencil::Filter& filter : chain.filters) {
      bytes += ring_bytes(filter) * channels_;
      reach_x_ += filter.window.reach_x();
      reach_y_ += filter.window.reach_y();
    }
    if (chain.sibling) reach_x_ += chain.sibling->window.reach_x();
    std::int64_t widest = 1;
    for (const Extent& size : kernel.extents) widest = std::max(widest, size.width);
    strip_ = static_cast<int>(std::min<std::int64_t>(
        widest, round_up(std::max(kRingBytes / bytes, 8 * reach_x_ + 1), kStageBlock)));
    // Tables are weights for each image.
    if (kernel.ragged || kernel.tables != 0 || strip_ < widest) return;
    apart_ = strip_ + 2 * reach_x_;
    most_abreast_ = std::min(kAbreastBytes / (apart_ * source_bytes_), kMostAbreast);
  }

  void run(const Memory& memory) const override {
    const auto abreast =
        static_cast<int>(std::min<std::int64_t>(most_abreast_, kernel_.batch / num_threads()));
    if (abreast >= 3) return run_abreast(memory, abreast);
    const std::int64_t bands = band_count();
    run_tasks(kernel_.batch * bands, [&](Tasks& tasks) {
      Worker worker(*this, memory, strip_);
      for (std::int64_t task = 0; tasks.next(task);) {
        const std::int64_t height = item(kernel_.extents, task / bands).height;
        const auto row = [&](std::int64_t band) { return static_cast<int>(band * height / bands); };
        worker.run(task / bands, row(task % bands), row(task % bands + 1));
      }
    });
  }

 private:
  class Worker {
   public:
    /// Its strips have up to `width` columns.
    Worker(const Stencil& stencil, const Memory& memory, int width)
        : stencil_(stencil),
          memory_(memory),
          capacity_(width + 2 * stencil.reach_x_),
          results_(stencil.after_, memory, stencil.strip_, stencil.streamed_) {
      add_chain(stencil.chain_.filters.back());
      if (stencil.chain_.sibling) add_chain(*stencil.chain_.sibling);
    }

    void run(std::int64_t image, int first, int end) {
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
          return operands.empty() ? Rows()
                                  : Rows(memory_, operands.front(), strip, stencil_.channels_);
        };
        const Rows sources = rows_of(stencil_.kernel_.before.inputs);
        const Rows targets = stencil_.streamed_ ? Rows() : rows_of(stencil_.kernel_.outputs);
        const int roomy_end = end - rows_without_room(strip);
        for (int y = first; y < end; ++y) {
          ahead_ = {sources.at(y + 1 + stencil_.reach_y_), targets.at(y + 1)};
          const auto arrays = results_.open(image, y, x);
          for (std::size_t k = 0; k < lasts_.size(); ++k)
            lasts_[k]->write(y, arrays[k], y < roomy_end);
          results_.close(strip.end - strip.first);
        }
      }
    }

    /// The whole of so many images.
    void run_abreast(std::int64_t image, int images) {
      const Kernel& kernel = stencil_.kernel_;
      const Extent& size = kernel.extents.front();
      Strip strip{image, size, 0, 0, images, stencil_.apart_};
      strip.end = static_cast<int>(strip.last() + size.width);
      for (FilterRows* last : lasts_) last->start(strip);
      for (int y = 0; y < size.height; ++y) {
        std::array<const std::uint8_t*, 2> rows{};
        for (std::size_t k = 0; k < lasts_.size(); ++k)
          rows[k] = lasts_[k]->read(y, 0, strip.end, nullptr);
        for (std::int64_t n = 0; n < images; ++n) {
          const auto arrays = results_.open(image + n, y, 0);
          for (std::size_t k = 0; k < lasts_.size(); ++k) {
            const int bytes = kernel.samples[k].pixel_bytes();
            std::memcpy(arrays[k], rows[k] + n * strip.apart * bytes, size.width * bytes);
          }
          results_.close(size.width);
        }
      }
    }

   private:
    /// The strip's part of an operand's rows.
    class Rows {
     public:
      Rows() = default;
      Rows(const Memory& memory, const Operand& operand, const Strip& strip, int channels)
          : pitch_(item(operand.places, strip.image).row),
            shift_(operand.shift_y),
            count_(strip.size.height) {
        const Cursor top = row_of(memory, operand, strip.image, 0);
        first_ = {top.row + (strip.first >> operand.shift_x) * top.step,
                  operand.pixel_bytes() / channels};
      }
      Wanted at(std::int64_t y) const {
        return y < count_ ? Wanted{first_.start + (y >> shift_) * pitch_, first_.element_size}
                          : Wanted{};
      }

     private:
      Wanted first_;
      std::int64_t pitch_ = 0;
      int shift_ = 0;
      std::int64_t count_ = 0;
    };

    /// How many of a band's last rows must end exactly. The others may end with a whole block, as
    /// their excess falls on rows that are written next.
    int rows_without_room(const Strip& strip) const {
      if (results_.has_own_arrays()) return 0;
      const std::int64_t width = strip.end - strip.first;
      const auto adjoins = [&](const Operand& output) {
        return item(output.places, strip.image).row == width * output.pixel_bytes();
      };
      return static_cast<int>(std::ranges::all_of(stencil_.kernel_.outputs, adjoins) &&
                                      width == strip.size.width
                                  ? divide_up(kStageBlock, width * stencil_.channels_)
                                  : strip.size.height);
    }

    void add_chain(const stencil::Filter& last) {
      const std::vector<stencil::Filter>& filters = stencil_.chain_.filters;
      supplies_.push_back(std::make_unique<ImageSupply>(stencil_.sources_, memory_, capacity_,
                                                        stencil_.source_bytes_));
      for (const stencil::Filter& filter : filters) {
        const bool is_last = &filter == &filters.back();
        auto rows = make_filter_rows({is_last ? last : filter, *supplies_.back(), ahead_,
                                      stencil_.channels_, capacity_,
                                      stencil_.ordered_.reads_floats && &filter == filters.data(),
                                      stencil_.ordered_.writes_floats && is_last});
        if (is_last) lasts_.push_back(rows.get());
        supplies_.push_back(std::move(rows));
      }
    }

    std::vector<std::uint32_t> read_tables(std::int64_t image) const {
      const stencil::Filter& filter = stencil_.chain_.filters.front();
      const int width = filter.window.width;
      const int height = filter.window.height;
      std::vector<std::uint32_t> weights(filter.separable ? width + height : width * height);
      const auto copy = [&](int table, int first, int count) {
        const Cursor from = row_of(memory_, stencil_.kernel_.after.inputs[table], image, 0);
        std::memcpy(weights.data() + first, from.row, count * sizeof(float));
      };
      copy(0, 0, filter.separable ? width : width * height);
      if (filter.separable) copy(1, width, height);
      return weights;
    }

    const Stencil& stencil_;
    const Memory& memory_;
    int capacity_;
    AfterRows results_;
    Ahead ahead_;
    std::vector<std::unique_ptr<RowSupply>> supplies_;
    std::vector<FilterRows*> lasts_;
  };

  void run_abreast(const Memory& memory, int most) const {
    run_tasks(divide_up(kernel_.batch, most), [&](Tasks& tasks) {
      Worker worker(*this, memory, most * apart_);
      for (std::int64_t task = 0; tasks.next(task);) {
        const std::int64_t left = kernel_.batch - task * most;
        worker.run_abreast(task * most, static_cast<int>(std::min<std::int64_t>(most, left)));
      }
    });
  }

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
  int source_bytes_ = channels_ * size_of(chain_.filters.front().input);
  SourceChain sources_;
  AfterChain after_;
  bool streamed_ = is_streamed(kernel_);
  int reach_x_ = 0;
  int reach_y_ = 0;
  /// The widest, in pixels.
  int strip_;
  /// See Strip.
  int most_abreast_ = 1;
  int apart_ = 0;
};

}  // namespace

std::unique_ptr<Pattern> make_stencil(const Kernel& kernel, const stencil::Chain& chain) {
  return std::make_unique<Stencil>(kernel, chain);
}

}  // namespace foveal::cpu
