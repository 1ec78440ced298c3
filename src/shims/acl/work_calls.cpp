// Copies and operators, and what a held one must keep.
#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <span>
#include <unordered_set>

#include "shims/acl/handlers.h"

namespace keel::shim::acl {
namespace {

struct Known {
  std::mutex mutex;
  std::map<Word, size_t> pinned;
  std::unordered_set<const aclTensorDesc*> on_host;
};

Known& known() {
  static auto* const all = new Known;
  return *all;
}

bool is_pinned(const void* memory, size_t bytes) {
  const std::lock_guard lock(known().mutex);
  auto block = known().pinned.upper_bound(reinterpret_cast<Word>(memory));
  if (block == known().pinned.begin()) return false;
  --block;
  const size_t offset = reinterpret_cast<Word>(memory) - block->first;
  return offset <= block->second && bytes <= block->second - offset;
}

bool is_on_host(const aclTensorDesc* desc) {
  const std::lock_guard lock(known().mutex);
  return known().on_host.contains(desc);
}

// Sizes that grow from step to step stay of one kind for a while.
uint64_t magnitude(uint64_t size) { return std::bit_width(size); }

// Of the tensors that this thread has described since its last aclnn launch.
thread_local uint64_t described = 0;

// A call that CANN would plainly refuse is not deferred, so that its caller gets the error.
aclError launch_as_it_is(const Call& call, aclrtStream stream, size_t bytes, bool can_defer) {
  const auto defer = [&] { return can_defer ? Deferred([call] { return call.make(); }) : Deferred(); };
  return launch(call, stream, magnitude(bytes), defer).status;
}

// Without all of these, no operator is deferred.
struct Compiler : OwnCalls {
  KEEL_OWN_CALL(aclopCompile);
  KEEL_OWN_CALL(aclCreateDataBuffer);
  KEEL_OWN_CALL(aclDestroyDataBuffer);
  KEEL_OWN_CALL(aclGetDataBufferAddr);
  KEEL_OWN_CALL(aclGetDataBufferSizeV2);
};

const Compiler& compiler() {
  static const Compiler calls;
  return calls;
}

template <class Item>
bool is_whole(Item* const* items, int count) {
  return count == 0 || (count > 0 && items && std::find(items, items + count, nullptr) == items + count);
}

// What the caller of aclopCompileAndExecute() is free to change once that has returned.
struct Operator {
  std::string type;
  std::optional<std::string> path;
  std::vector<const aclTensorDesc*> input_descs;
  std::vector<const aclDataBuffer*> inputs;
  std::vector<const aclTensorDesc*> output_descs;
  std::vector<aclDataBuffer*> outputs;
  std::map<size_t, std::vector<char>> host_inputs;

  void copy_host_inputs() {
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (!is_on_host(input_descs[index])) continue;
      const auto* const data = static_cast<const char*>(compiler().aclGetDataBufferAddr(inputs[index]));
      if (data) host_inputs[index].assign(data, data + compiler().aclGetDataBufferSizeV2(inputs[index]));
    }
  }

  aclError execute(void* real, const aclopAttr* attr, aclopEngineType engine, aclopCompileType registry,
                   aclrtStream stream) {
    for (auto& [index, data] : host_inputs) inputs[index] = compiler().aclCreateDataBuffer(data.data(), data.size());
    const aclError status = reinterpret_cast<signature::aclopCompileAndExecute*>(real)(
        type.c_str(), static_cast<int>(inputs.size()), input_descs.data(), inputs.data(),
        static_cast<int>(outputs.size()), output_descs.data(), outputs.data(), attr, engine, registry,
        path ? path->c_str() : nullptr, stream);
    for (const auto& entry : host_inputs) compiler().aclDestroyDataBuffer(inputs[entry.first]);
    return status;
  }
};

}  // namespace

aclError allocate_pinned(const Call& call, void** memory, size_t bytes) {
  const aclError status = call.make();
  if (status != ACL_SUCCESS) return status;
  const std::lock_guard lock(known().mutex);
  known().pinned[reinterpret_cast<Word>(*memory)] = bytes;
  return status;
}

aclError free_pinned(const Call& call, void* memory) {
  {
    const std::lock_guard lock(known().mutex);
    known().pinned.erase(reinterpret_cast<Word>(memory));
  }
  await_held();
  return call.make();
}

aclError copy(const Call& call, void* target, size_t room, const void* source, size_t bytes, aclrtMemcpyKind kind,
              aclrtStream stream) {
  // CANN finishes a copy of other host memory before it returns, and programs count on that.
  const bool is_asynchronous = kind == ACL_MEMCPY_DEVICE_TO_DEVICE ||
                               (kind == ACL_MEMCPY_HOST_TO_DEVICE && is_pinned(source, bytes)) ||
                               (kind == ACL_MEMCPY_DEVICE_TO_HOST && is_pinned(target, bytes));
  return launch_as_it_is(call, stream, bytes, is_asynchronous && target && source && bytes > 0 && bytes <= room);
}

aclError fill(const Call& call, void* target, size_t room, int32_t /*value*/, size_t bytes, aclrtStream stream) {
  return launch_as_it_is(call, stream, bytes, target && bytes > 0 && bytes <= room);
}

Word create_tensor(const Call& call, const int64_t* sizes, uint64_t rank) {
  const Word tensor = call.forward();
  uint64_t elements = 1;
  for (const int64_t size : std::span(sizes, tensor && sizes ? rank : 0)) elements *= size;
  described = mixed(described, magnitude(elements));
  return tensor;
}

// An executor refers to its thread's own memory and to descriptors, which the caller lets go of next. So it waits.
aclError launch_aclnn(const Call& call, void* /*workspace*/, uint64_t bytes, void* /*executor*/, aclrtStream stream) {
  return launch(call, stream, mixed(std::exchange(described, 0), magnitude(bytes))).status;
}

aclError compile_and_execute(const Call& call, const char* type, int input_count,
                             const aclTensorDesc* const* input_descs, const aclDataBuffer* const* inputs,
                             int output_count, const aclTensorDesc* const* output_descs, aclDataBuffer* const* outputs,
                             const aclopAttr* attr, aclopEngineType engine, aclopCompileType registry, const char* path,
                             aclrtStream stream) {
  if (!type || !compiler().complete || !is_whole(input_descs, input_count) || !is_whole(inputs, input_count) ||
      !is_whole(output_descs, output_count) || !is_whole(outputs, output_count)) {
    return launch(call, stream, 0).status;
  }
  uint64_t kind = std::hash<std::string_view>()(type);
  for (const aclDataBuffer* input : std::span(inputs, input_count)) {
    kind = mixed(kind, magnitude(compiler().aclGetDataBufferSizeV2(input)));
  }
  std::vector<const void*> objects;
  const auto defer = [&]() -> Deferred {
    if (std::any_of(output_descs, output_descs + output_count, is_on_host)) return {};
    Operator kept{type,
                  path ? std::optional<std::string>(path) : std::nullopt,
                  {input_descs, input_descs + input_count},
                  {inputs, inputs + input_count},
                  {output_descs, output_descs + output_count},
                  {outputs, outputs + output_count}};
    kept.copy_host_inputs();
    // Compiling needs no device, and finds most faults while the caller can still be told. It cannot see host inputs.
    if (kept.host_inputs.empty() && compiler().aclopCompile(type, input_count, input_descs, output_count, output_descs,
                                                            attr, engine, registry, path) != ACL_SUCCESS) {
      return {};
    }
    objects.assign(1, attr);
    const auto add = [&](const auto&... lists) { (objects.insert(objects.end(), lists.begin(), lists.end()), ...); };
    add(kept.input_descs, kept.inputs, kept.output_descs, kept.outputs);
    if (const StreamRef own = find_stream(stream)) {
      for (const void* object : objects) await_other_lanes(object, own);
    }
    return [=, real = call.real, kept = std::move(kept)]() mutable {
      return kept.execute(real, attr, engine, registry, stream);
    };
  };
  const Outcome outcome = launch(call, stream, kind, defer);
  for (const void* object : objects) uses().note(object, outcome.held);
  return outcome.status;
}

aclError place_tensor(const Call& call, aclTensorDesc* desc, aclMemType place) {
  const auto status = static_cast<aclError>(change_object(call));
  if (status != ACL_SUCCESS) return status;
  const std::lock_guard lock(known().mutex);
  if (place == ACL_MEMTYPE_DEVICE) {
    known().on_host.erase(desc);
  } else {
    known().on_host.insert(desc);
  }
  return status;
}

Word change_object(const Call& call) {
  uses().of(call.at<const void*>(0)).await();
  return call.forward();
}

aclError destroy_desc(const Call& call, const aclTensorDesc* desc) {
  {
    const std::lock_guard lock(known().mutex);
    known().on_host.erase(desc);
  }
  return destroy_after_use(call, desc, false);
}

aclError destroy_buffer(const Call& call, const aclDataBuffer* buffer) { return destroy_after_use(call, buffer, true); }

aclError destroy_attr(const Call& call, const aclopAttr* attr) { return destroy_after_use(call, attr, false); }

}  // namespace keel::shim::acl
