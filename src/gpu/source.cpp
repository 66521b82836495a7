#include "gpu/source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "gpu/fixed_tables.hpp"

namespace foveal::gpu {
namespace {

template <class... Args>
void append(std::string& text, fmt::format_string<Args...> pattern, Args&&... args) {
  fmt::format_to(std::back_inserter(text), pattern, std::forward<Args>(args)...);
}

std::string_view type_name(DType type) {
  constexpr std::array<std::string_view, 9> kNames{
      "UINT8", "INT8", "UINT16", "INT16", "INT32", "FLOAT16", "BFLOAT16", "FLOAT32", "UINT8"};
  return kNames.at(static_cast<int>(type));
}

std::string_view wide_name(DType type) { return type == DType::int32 ? "int" : "float"; }

bool has_mosaic(const Program& program) {
  return std::ranges::any_of(program.inputs, &Operand::mosaic);
}

class Generator {
 public:
  Generator(const Kernel& kernel, const LaunchShape& shape)
      : kernel_(kernel), shape_(shape), buffers_(buffers_of(kernel)) {
    for (const Uniform& uniform : kernel.uniforms) {
      uniform_starts_.push_back(uniform_words_);
      uniform_words_ += uniform.period;
    }
  }

  KernelSource generate() {
    source_.entry = "map";
    source_.files = {"kernels/memory.h", "kernels/frame.h", "kernels/map.h"};
    if (shape_.spans > 1) stack_rows();
    add_options();
    add_before();
    add_after();
    if (source_.entry == "map") add_fixed_tables(source_);
    return std::move(source_);
  }

  KernelSource generate(const PatternLaunch& launch) {
    source_.entry = launch.entry;
    source_.threads = launch.threads;
    source_.large_arena_bytes = launch.large_arena_bytes;
    source_.formulas = launch.formulas;
    source_.files = {"kernels/memory.h", "kernels/frame.h"};
    source_.files.insert(source_.files.end(), launch.files.begin(), launch.files.end());
    add_options();
    int number = static_cast<int>(kernel_.before.inputs.size());
    define("FIRST_INPUT", number);
    for (std::size_t k = 0; k < kernel_.after.inputs.size(); ++k) {
      define(fmt::format("INPUT_FORMAT_{}", k), format_of(kernel_.after.inputs[k], number++));
    }
    for (std::size_t k = 0; k < kernel_.outputs.size(); ++k) {
      define(fmt::format("OUTPUT_FORMAT_{}", k), format_of(kernel_.outputs[k], number++));
    }
    if (!kernel_.samples.empty()) {
      const Operand& sample = kernel_.samples.front();
      define("RESULTS", kernel_.samples.size());
      define("RESULT_TYPE", type_name(sample.type));
      define("RESULT_CHANNELS", sample.channels);
      define("PLAIN_RESULT", kernel_.writes_plainly() ? 1 : 0);
    }
    if (!launch.parameters.empty()) define("PARAMETERS", launch.parameters.size());
    source_.options += launch.options;
    for (std::size_t k = 0; k < launch.programs.size(); ++k) {
      append(source_.programs, "INLINE u32 program_{}(const u32* samples) {{\n", k);
      add_values(launch.programs[k], 0);
      append(source_.programs, "  return v{};\n}}\n", launch.programs[k].results.front());
    }
    add_before();
    add_after();
    return std::move(source_);
  }

 private:
  void stack_rows() {
    source_.entry = "map_stack";
    source_.files.back() = "kernels/map_stack.h";
    const dialect::Tiling& tiling = shape_.tilings.front();
    const bool along_row = tiling.columns * shape_.span < tiling.width;
    unsigned shared = 0;
    for (std::size_t i = 0; i < kernel_.after.inputs.size(); ++i) {
      const Place& place = kernel_.after.inputs[i].places[0];
      shared |= ((along_row ? place.step : place.row) == 0 ? 1U : 0U) << i;
    }
    define("ALONG_ROW", +along_row);
    define("SHARED_INPUTS", shared);
  }

  template <class T>
  void define(std::string_view name, const T& value) {
    append(source_.options, "#define {} {}\n", name, value);
  }

  std::string format_of(const Operand& operand, int number) const {
    constexpr std::array kSteppings{"DENSE", "STILL", "STRIDED", "MOSAIC"};
    const int words = size_of(operand.type) == 8 ? 2 : 1;
    return fmt::format("FORMAT({}, {}, {}, {}, {}, {})",
                       type_name(words == 2 ? DType::int32 : operand.type),
                       operand.channels * words, kSteppings[static_cast<int>(stepping_of(operand))],
                       operand.shift_x, operand.shift_y, shape_.alignments[number]);
  }

  void list_operands(std::string_view name, std::span<const Operand> operands, int& number) {
    std::string list;
    for (const Operand& operand : operands) {
      const auto buffer =
          std::find(buffers_.begin(), buffers_.end(), operand.buffer) - buffers_.begin();
      append(list, " DO({}, buffer{}, {})", number, buffer, format_of(operand, number));
      ++number;
    }
    define(name, list);
  }

  void add_options() {
    int operands = 0;
    list_operands("EACH_SOURCE(DO)", kernel_.before.inputs, operands);
    const std::span inputs = kernel_.after.inputs;
    list_operands("EACH_OWN_TABLE(DO)", inputs.first(kernel_.tables), operands);
    list_operands("EACH_INPUT(DO)", inputs.subspan(kernel_.tables), operands);
    define("FIRST_OUTPUT", operands);
    define("FIRST_OUTPUT_FORMAT", format_of(kernel_.outputs.front(), operands));
    list_operands("EACH_OUTPUT(DO)", kernel_.outputs, operands);
    define("OPERANDS", operands);
    define("MOSAICS", +(has_mosaic(kernel_.before) || has_mosaic(kernel_.after)));

    std::string list;
    for (std::size_t i = 0; i < buffers_.size(); ++i)
      append(list, "{}GLOBAL u8* buffer{}", i == 0 ? "" : ", ", i);
    define("BUFFER_PARAMETERS", list);
    list.clear();
    for (std::size_t i = 0; i < kernel_.uniforms.size(); ++i) {
      const int period = kernel_.uniforms[i].period;
      if (period > 1) append(list, " DO({}, {})", uniform_starts_[i], period);
    }
    define("EACH_PERIODIC(DO)", list);
    list.clear();
    std::size_t first = 0;
    for (const Program* program : {&kernel_.before, &kernel_.after}) {
      for (const Step& step : program->steps) {
        if (step.formula) continue;
        append(list, " DO({}, {})", first + step.table.input, uniform_starts_[step.table.address]);
      }
      first += program->inputs.size();
    }
    define("EACH_TABLE(DO)", list);
    define("UNIFORMS", std::max(uniform_words_, 1));

    const auto& resampling = kernel_.resampling;
    const Program& before = kernel_.before;
    define("SAMPLE_TYPE",
           type_name(resampling               ? resampling->type
                     : before.results.empty() ? DType::uint8
                                              : before.values[before.results[0]].type));
    define("SAMPLES", kernel_.before.results.size());
    define("SOURCE_STEPS", kernel_.before.steps.size());

    define("RAGGED", kernel_.ragged ? 1 : 0);
    define("ALIGNED", shape_.aligned ? 1 : 0);
    define("LANES", kLanes);
    define("SPAN", shape_.span);
    define("SPANS", shape_.spans);

    define("ARENA_WORDS", shape_.arena_words);
  }

  /// Defines v0, v1, ...: the bits of the program's values.
  void add_values(const Program& program, std::size_t first_operand) {
    std::string& text = source_.programs;
    for (std::size_t i = 0; i < program.values.size(); ++i) {
      const Value& value = program.values[i];
      if (value.kind == Value::Kind::load) {
        append(text, "  const u32 v{} = pixels[{}][{}];\n", i, first_operand + value.index,
               value.channel);
      } else if (value.kind == Value::Kind::sample) {
        append(text, "  const u32 v{} = samples[{}];\n", i, value.channel);
      } else if (value.kind == Value::Kind::uniform) {
        append(text, "  const u32 v{} = uniforms[{} + turn % {}];\n", i,
               uniform_starts_[value.index], kernel_.uniforms[value.index].period);
      }
    }
    for (const Step& step : program.steps) {
      step.formula ? add_step(program, step) : add_lookup(program, step, first_operand);
    }
  }

  void add_lookup(const Program& program, const Step& step, std::size_t first_operand) {
    const Table& table = step.table;
    std::string index = fmt::format("to_int(v{}, {})", step.inputs[0],
                                    type_name(program.values[step.inputs[0]].type));
    if (table.last >= 0)
      index = fmt::format("max(min({}, (int)uniforms[{}]), 0)", index, uniform_starts_[table.last]);
    append(source_.programs,
           "  const u32 v{} = look_up(uniforms + {}, {}, uniforms[{}], {}, {});\n", step.results[0],
           uniform_starts_[table.address], index, uniform_starts_[table.stride],
           type_name(program.inputs[table.input].type),
           shape_.alignments[first_operand + table.input]);
  }

  void add_step(const Program& program, const Step& step) {
    const Formula& formula = *step.formula;
    auto& formulas = source_.formulas;
    if (std::count(formulas.begin(), formulas.end(), &formula.text()) == 0)
      formulas.push_back(&formula.text());
    std::string& text = source_.programs;
    const std::string_view result_type = wide_name(formula.results.front());
    for (const int result : step.results) append(text, "  {} r{};\n", result_type, result);
    append(text, "  formula_{}(", formula.name);
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      append(text, "{}to_{}(v{}, {})", i == 0 ? "" : ", ", wide_name(formula.inputs[i]),
             step.inputs[i], type_name(program.values[step.inputs[i]].type));
    }
    for (const int result : step.results) append(text, ", &r{}", result);
    text += ");\n";
    for (const int result : step.results) {
      append(text, "  const u32 v{0} = from_{1}(r{0}, {2});\n", result, result_type,
             type_name(program.values[result].type));
    }
  }

  void add_before() {
    std::string& text = source_.programs;
    text +=
        "INLINE void before(u32 pixels[][4], const u32* uniforms, u32* results) {\n"
        "  const int turn = 0;\n";
    add_values(kernel_.before, 0);
    for (std::size_t i = 0; i < kernel_.before.results.size(); ++i) {
      append(text, "  results[{}] = v{};\n", i, kernel_.before.results[i]);
    }
    text += "}\n";
  }

  void add_after() {
    std::string& text = source_.programs;
    text +=
        "INLINE void after(u32 pixels[][4], const u32* uniforms, int turn, const u32* samples) {\n";
    add_values(kernel_.after, kernel_.before.inputs.size());
    std::size_t operand = kernel_.before.inputs.size() + kernel_.after.inputs.size();
    auto result = kernel_.after.results.begin();
    for (const Operand& output : kernel_.outputs) {
      for (int c = 0; c < output.channels && !kernel_.after.results.empty(); ++c)
        append(text, "  pixels[{}][{}] = v{};\n", operand, c, *result++);
      ++operand;
    }
    text += "}\n";
  }

  const Kernel& kernel_;
  const LaunchShape& shape_;
  std::vector<int> buffers_;
  std::vector<int> uniform_starts_;
  int uniform_words_ = 0;
  KernelSource source_;
};

}  // namespace

std::vector<int> buffers_of(const Kernel& kernel) {
  std::vector<int> buffers;
  Kernel::for_each_operand(kernel, [&](const Operand& operand) {
    if (std::count(buffers.begin(), buffers.end(), operand.buffer) == 0)
      buffers.push_back(operand.buffer);
  });
  return buffers;
}

KernelSource generate_source(const Kernel& kernel, const LaunchShape& shape) {
  return Generator(kernel, shape).generate();
}

KernelSource generate_source(const Kernel& kernel, const LaunchShape& shape,
                             const PatternLaunch& launch) {
  return Generator(kernel, shape).generate(launch);
}

}  // namespace foveal::gpu
