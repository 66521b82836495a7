// The lines pattern. Vectors run across neighbouring lines, or else along one that is long.
#include "cpu/move_rows.hpp"
#include "cpu/volume/blocks.hpp"

namespace foveal::cpu {
namespace volumes {
namespace {

/// The most elements of lines that a thread keeps, in its second cache.
constexpr std::int64_t kKeptElements = 1 << 17;

/// Lines that no thread keeps whole take two passes, each with a block per range of parts.
enum class Pass : std::uint8_t { whole, tally, finish };

struct LinePass {
  LinePass(const Kernel& kernel, const volume::Lines& own)
      : how(own),
        lanes(own.lanes()),
        part_length(own.part_length()),
        parts(own.parts()),
        adjacent(!kernel.before.inputs.empty() &&
                 volume::inner_axis(kernel.before.inputs[0]) == 3) {}

  /// Whether vectors run along a line.
  bool along() const { return adjacent && lanes >= kMostLanes; }

  volume::Lines how;
  int lanes;
  std::int64_t part_length;
  std::int64_t parts;
  bool adjacent;
  Pass pass = Pass::whole;
};

/// For each line and part, its greatest element, and then its sum, its factor or that position.
struct Tallies {
  float* tops;
  float* others;
};

/// Merges the tallies of the parts of one line.
class PartMerger {
 public:
  /// Leaves each part's factor in `others`, or else the line's result in the first tally.
  void run(const LinePass& work, Tallies line) {
    const std::int64_t room = round_up(work.parts, work.lanes);
    const Columns parts{
        values_.reserve(room),      work.parts, 1, work.lanes, tops_.reserve(work.lanes),
        others_.reserve(work.lanes)};
    std::copy_n(line.tops, work.parts, parts.values);
    if (work.how.greatest) {
      loops().find_greatest(parts);
      const auto best = static_cast<std::int64_t>(parts.others[0]);
      line.tops[0] = line.tops[best];
      line.others[0] = line.others[best] + static_cast<float>(best * work.part_length);
      return;
    }
    loops().find_tops(parts);
    loops().weigh(parts, work.how.rate);
    for (std::int64_t i = 0; i < work.parts; ++i)
      parts.values[i] *= std::exchange(line.others[i], parts.values[i]);
    loops().add_up(parts);
    for (std::int64_t i = 0; i < work.parts; ++i) line.others[i] /= parts.others[0];
  }

 private:
  Floats values_, tops_, others_;
};

/// Axis 3 of a block counts parts.
class LinesWorker {
 public:
  LinesWorker(const Kernel& /*kernel*/, const Dims& shape, const LinePass& work, Ports& ports,
              Tallies all = {})
      : work_(work), shape_(shape), ports_(ports), all_(all) {}

  static Dims block_of(const Kernel& /*kernel*/, const Dims& /*shape*/, const LinePass& work) {
    const std::int64_t lines = 2 * kTileElements / work.how.length;
    if (work.along()) return {1, 1, lines, work.pass == Pass::whole ? work.parts : 4};
    // Rows that lie far apart are worth several lines of the cache each.
    return {1, 1, round_up(lines + 1, (work.adjacent ? 1L : 4L) * kMostLanes), 1};
  }
  static std::int64_t work_of(const Dims& block, const LinePass& work) {
    return block.product() * work.part_length;
  }

  void run(const Block& block) {
    const std::int64_t count = block.size[2];
    if (work_.pass == Pass::finish && work_.how.greatest) return write_greatest(block, kept(block));
    if (work_.pass == Pass::whole && work_.along() && !work_.how.greatest && run_in_place(block))
      return;
    Dims start = block.start;
    start[3] *= work_.part_length;
    length_ = std::min(block.size[3] * work_.part_length, work_.how.length - start[3]);
    const std::int64_t room = round_up(length_, work_.lanes);
    width_ = work_.along() ? 1 : round_up(count, divide_up(kMostLanes, work_.lanes));
    float* values = values_.reserve(room * std::max(width_, count));
    const bool by_line = work_.adjacent;
    const Tile tile = by_line ? Tile{start, {1, 2, 3}, {1, count, length_}}
                              : Tile{start, {1, 3, 2}, {1, length_, count}};
    const Pitches pitches{0, work_.along() ? room : width_};
    float* unturned = by_line && !work_.along() ? unturned_.reserve(tile.count()) : nullptr;
    if (unturned != nullptr) {
      ports_.sources[0].read(tile, unturned);
      turn(unturned, length_, values, width_, length_, count);
    } else {
      ports_.sources[0].read(tile, values, pitches);
    }

    const Tallies tallies = kept(block);
    if (work_.along()) {
      for (std::int64_t i = 0; i < count; ++i)
        run_parts(block, values + i * room, 1,
                  {tallies.tops + i * work_.parts, tallies.others + i * work_.parts});
    } else {
      run_parts(block, values, count, tallies);
    }
    if (work_.pass == Pass::tally) return;
    if (work_.how.greatest) return write_greatest(block, tallies);
    if (unturned == nullptr) return ports_.result.write(tile, values, pitches);
    turn(values, width_, unturned, length_, count, length_);
    ports_.result.write(tile, unturned);
  }

 private:
  static void turn(const float* from, std::int64_t from_pitch, float* to, std::int64_t to_pitch,
                   std::int64_t width, std::int64_t height) {
    block_turner(4)({reinterpret_cast<const std::uint8_t*>(from), 4 * from_pitch,
                     reinterpret_cast<std::uint8_t*>(to), 4 * to_pitch, static_cast<int>(width),
                     static_cast<int>(height)});
  }

  /// Weighs plain floats where they lie, into their result, so that memory and arithmetic overlap.
  bool run_in_place(const Block& block) {
    const Tallies tallies = kept(block);
    for (Tile line{block.start, {1, 2, 3}, {}}; line.start[2] < block.start[2] + block.size[2];
         ++line.start[2]) {
      const float* from = ports_.sources[0].plain_floats(line);
      float* to = ports_.result.plain_floats(line);
      if (from == nullptr || to == nullptr || work_.lanes > 2 * kMostLanes) return false;
      const auto part_at = [&](std::int64_t part) {
        const std::int64_t first = part * work_.part_length;
        return PackedPart{from + first, to + first,
                          std::min(work_.part_length, work_.how.length - first), work_.lanes};
      };
      for (std::int64_t i = 0; i < work_.parts; ++i)
        loops().weigh_part(part_at(i), work_.how.rate, tallies.tops + i, tallies.others + i);
      if (work_.parts > 1) merger_.run(work_, tallies);
      if (work_.parts == 1) tallies.others[0] = 1 / tallies.others[0];
      for (std::int64_t i = 0; i < work_.parts; ++i)
        loops().scale_part(part_at(i), tallies.others[i]);
    }
    return true;
  }

  /// Those of the block's first line and part.
  Tallies kept(const Block& block) {
    if (work_.pass == Pass::whole) {
      const std::int64_t count = block.size[2] * work_.parts;
      return {own_tops_.reserve(count), own_others_.reserve(count)};
    }
    const Dims& at = block.start;
    const std::int64_t first =
        ((at[0] * shape_[1] + at[1]) * shape_[2] + at[2]) * work_.parts + at[3];
    return {all_.tops + first, all_.others + first};
  }

  /// For `count` lines side by side.
  void run_parts(const Block& block, float* values, std::int64_t count, Tallies tallies) {
    const std::int64_t chunk = work_.lanes * width_;
    const auto part_at = [&](std::int64_t part) {
      const std::int64_t first = part * work_.part_length;
      return Columns{values + first * width_,
                     std::min(work_.part_length, length_ - first),
                     width_,
                     work_.lanes,
                     tops_.reserve(chunk),
                     others_.reserve(chunk)};
    };
    const auto keep = [&](const float* row, float* to) {
      copy_every(row, 1, to, work_.parts, count);
    };
    const auto recall = [&](const float* from, float* row) {
      copy_every(from, work_.parts, row, 1, count);
    };
    for (std::int64_t part = 0; part < block.size[3]; ++part) {
      const Columns lines = part_at(part);
      if (work_.how.greatest) {
        loops().find_greatest(lines);
      } else {
        work_.pass == Pass::finish ? recall(tallies.tops + part, lines.tops)
                                   : loops().find_tops(lines);
        loops().weigh(lines, work_.how.rate);
        if (work_.pass == Pass::finish) continue;
        loops().add_up(lines);
        if (work_.parts == 1) return loops().scale(lines, true);
      }
      keep(lines.tops, tallies.tops + part);
      keep(lines.others, tallies.others + part);
    }
    if (work_.pass == Pass::whole && work_.parts > 1) merger_.run(work_, tallies);
    if (work_.pass == Pass::tally || work_.how.greatest) return;
    for (std::int64_t part = 0; part < block.size[3]; ++part) {
      const Columns lines = part_at(part);
      recall(tallies.others + part, lines.others);
      loops().scale(lines, false);
    }
  }

  static void copy_every(const float* from, std::int64_t from_step, float* to, std::int64_t to_step,
                         std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
  }

  void write_greatest(const Block& block, Tallies tallies) {
    ports_.result.write(
        {block.start, {1, 2, 3}, {1, block.size[2], 1}},
        work_.how.greatest == volume::Greatest::value ? tallies.tops : tallies.others,
        Pitches{0, work_.parts});
  }

  const LinePass& work_;
  const Dims& shape_;
  Ports& ports_;
  Tallies all_;
  /// Of the block's piece of each line, and of the rows of `values_` if vectors run across lines.
  std::int64_t length_ = 0;
  std::int64_t width_ = 0;
  PartMerger merger_;
  Floats values_, unturned_, tops_, others_, own_tops_, own_others_;
};

using LineBlocks = Blocks<LinesWorker, LinePass>;

LineBlocks blocks_of(const Kernel& kernel, Dims shape, LinePass work, Pass pass) {
  work.pass = pass;
  shape[3] = pass == Pass::finish && work.how.greatest ? 1 : work.parts;
  Dims result = shape;
  result[3] = work.how.greatest ? 1 : work.how.length;
  return {kernel, shape, work, result};
}

class LongLines final : public Pattern {
 public:
  LongLines(const Kernel& kernel, const Dims& shape, const LinePass& work)
      : work_(work),
        lines_(shape[0] * shape[1] * shape[2]),
        tally_(blocks_of(kernel, shape, work, Pass::tally)),
        finish_(blocks_of(kernel, shape, work, Pass::finish)) {}

  void run(const Memory& memory) const override {
    Floats tops;
    Floats others;
    const Tallies all{tops.reserve(lines_ * work_.parts), others.reserve(lines_ * work_.parts)};
    tally_.run_with(memory, all);
    const std::int64_t each = divide_up(kTileElements, work_.parts + work_.lanes);
    run_tasks(divide_up(lines_, each), [&](Tasks& tasks) {
      PartMerger merger;
      for (std::int64_t task = 0; tasks.next(task);) {
        for (std::int64_t i = task * each; i < std::min(lines_, (task + 1) * each); ++i)
          merger.run(work_, {all.tops + i * work_.parts, all.others + i * work_.parts});
      }
    });
    finish_.run_with(memory, all);
  }

 private:
  LinePass work_;
  std::int64_t lines_;
  LineBlocks tally_;
  LineBlocks finish_;
};

}  // namespace
}  // namespace volumes

std::unique_ptr<Pattern> make_volume(const Kernel& kernel, const Dims& shape,
                                     const volume::Lines& how) {
  const volumes::LinePass work(kernel, how);
  const Dims joined = volume::join_positions(kernel, shape);
  // A greatest element needs no second look at the line.
  if (work.parts > 1 && (!work.adjacent || how.greatest || how.length > volumes::kKeptElements))
    return std::make_unique<volumes::LongLines>(kernel, joined, work);
  return std::make_unique<volumes::LineBlocks>(
      volumes::blocks_of(kernel, joined, work, volumes::Pass::whole));
}

}  // namespace foveal::cpu
