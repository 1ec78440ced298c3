#include "drivers/gpu/sources.h"

#include <algorithm>
#include <bit>
#include <set>

namespace keel::gpu {
namespace {

constexpr int32_t kMostAxes = 4;

// Writes each argument as an expression of the entry point's parameters.
class ArgumentWriter {
 public:
  ArgumentWriter(Dialect dialect, bool specialised, Dispatch& dispatch)
      : dialect_(dialect), specialised_(specialised), dispatch_(dispatch) {
    dispatch.words = {0};
  }

  std::string operator()(int64_t integer) {
    dispatch_.words.push_back(integer);
    return format("words.at[{}]", dispatch_.words.size() - 1);
  }
  std::string operator()(float real) {
    return format("as_float((u32){})", (*this)(int64_t{std::bit_cast<uint32_t>(real)}));
  }
  std::string operator()(double real) { return format("(u64){}", (*this)(std::bit_cast<int64_t>(real))); }
  std::string operator()(Fixed fixed) { return format("{}", fixed.value); }
  std::string operator()(Hint hint) { return specialised_ ? (*this)(Fixed{hint.value}) : (*this)(hint.value); }

  std::string operator()(Check check) {
    const std::string record = address({Place::kFault});
    return declare("Check", "", format("{}, (int){}", record, (*this)(int64_t{check.site})));
  }

  std::string operator()(const Integers& integers) {
    std::string items;
    for (const int64_t integer : integers) append_item(items, (*this)(integer));
    return declare("i64", "[]", items.empty() ? "0" : items);
  }

  std::string operator()(const Operand& operand) {
    if (specialised_ && !operand) return declare("Tensor", "", "0, ABSENT, {0}");
    if (operand.rank() > kMostAxes || operand.misaligned)
      fail(KEEL_INTERNAL, "a kernel got a tensor that is not ready");
    const std::string data = address(operand.count() > 0 ? operand.place : Place());
    const std::string dtype = (*this)(Hint{operand.dtype()});
    // Otherwise each has all four, so that one kernel serves whichever are absent.
    const int32_t axes = specialised_ ? operand.rank() : kMostAxes;
    std::string strides;
    for (int32_t axis = 0; axis < axes; ++axis) {
      const int64_t stride = axis < operand.rank() ? operand.stride(axis) : 0;
      append_item(strides, axis == axes - 1 && stride == 1 ? (*this)(Hint{1}) : (*this)(stride));
    }
    return declare("Tensor", "", format("{}, (int){}, {{{}}}", data, dtype, strides.empty() ? "0" : strides));
  }

  std::string declarations;
  std::string memory_parameters;

 private:
  std::string address(const Place& place) {
    const size_t index = dispatch_.places.size();
    dispatch_.places.push_back({dispatch_.words.size(), place});
    const std::string word = (*this)(int64_t{0});
    if (dialect_ == Dialect::cuda) return "(u8*)" + word;
    memory_parameters += format(", GLOBAL u8* memory{}", index);
    return format("memory{} + {}", index, word);
  }

  std::string declare(std::string_view type, std::string_view brackets, const std::string& items) {
    std::string name = format("argument{}", declared_++);
    declarations += format("  const {} {}{} = {{{}}};\n", type, name, brackets, items);
    return name;
  }

  Dialect dialect_;
  bool specialised_;
  Dispatch& dispatch_;
  int32_t declared_ = 0;
};

void append_file(std::string& source, std::string_view name, std::set<std::string_view>& seen) {
  constexpr std::string_view kInclude = "#include \"";
  if (!seen.insert(name).second) return;
  const auto file = std::ranges::find(source_files(), name, &SourceFile::name);
  if (file == source_files().end()) fail(KEEL_INTERNAL, "the driver was built without {}", name);
  source += format("#line 1 \"{}\"\n", name);
  std::string_view rest = file->text;
  for (int32_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (line.starts_with(kInclude)) {
      append_file(source, line.substr(kInclude.size(), line.rfind('"') - kInclude.size()), seen);
      source += format("#line {} \"{}\"\n", number + 1, name);
    } else {
      (source += line) += '\n';
    }
  }
}

}  // namespace

std::string write_entry(const Traits& traits, const Kernel& kernel, std::span<const Argument> arguments,
                        bool specialised, Dispatch& dispatch) {
  ArgumentWriter writer(traits.dialect, specialised, dispatch);
  std::string call = kernel.name + "(work";
  for (const Argument& argument : arguments) call += ", " + std::visit(writer, argument.value);
  if (dispatch.words.size() > Dispatch::kMostWords) fail(KEEL_INTERNAL, "{} has too many arguments", kernel.name);

  std::string entry = format("typedef struct {{ i64 at[{}]; }} Words;\n", dispatch.words.size());
  if (traits.dialect == Dialect::cuda) {
    entry += format(
        "extern \"C\" __global__ void __launch_bounds__(LANES{}) {}(const Words words) {{\n"
        "  admit_later();\n{}"
        "  __shared__ u64 exchange[LANES / TEAM];\n"
        "  const Work work = {{words.at[0] + blockIdx.x, (int)threadIdx.x, dynamic_shared(), exchange}};\n",
        kernel.resident > 0 ? format(", {}", kernel.resident) : "", kernel.entry(),
        kernel.starts_early ? "" : "  await_earlier();\n");
  } else {
    entry += format(
        "__kernel __attribute__((reqd_work_group_size(LANES, 1, 1))) void {}(const Words words{}) {{\n"
        "  LOCAL u32 memory[4 * {}] __attribute__((aligned(16)));\n"
        "  LOCAL u64 exchange[LANES];\n"
        "  const Work work = {{words.at[0] + (i64)get_group_id(0), (int)get_local_id(0), (LOCAL u8*)memory, "
        "exchange}};\n",
        kernel.entry(), writer.memory_parameters, std::max<int64_t>(divide_up(kernel.shared_bytes, 16), 1));
  }
  return format("{}{}  {});\n}}\n", entry, writer.declarations, call);
}

std::string whole_source(const Traits& traits, const Kernel& kernel, const std::string& entry) {
  std::string source = format("#define LANES {}\n#define HAS_F64 {:d}\n#define IS_CPU {:d}\n", kernel.lanes,
                              traits.has_f64, traits.is_cpu);
  for (const std::string_view definition : split(kernel.defines)) {
    const size_t equals = definition.find('=');
    source += format("#define {} {}\n", definition.substr(0, equals),
                     equals == std::string_view::npos ? "1" : definition.substr(equals + 1));
  }
  std::set<std::string_view> seen;
  if (traits.dialect == Dialect::opencl) seen.insert("ptx.cu");
  append_file(source, "dialect.cl", seen);
  append_file(source, kernel.file, seen);
  return format("{}#line 1 \"entry\"\n{}", source, entry);
}

}  // namespace keel::gpu
