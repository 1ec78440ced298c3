// libacl_op_compiler.so, with the descriptors that go with it. Its one operator is Axpy, on floats: x1 + alpha * x2.
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "double.h"
#include "vendor/cann/aclop.h"

CANN_ACLOP_DESCRIPTOR_CALLS(DOUBLE_DECLARE)
CANN_ACLOP_CALLS(DOUBLE_DECLARE)

namespace cann_double {
namespace {

constexpr int kInvalid = ACL_ERROR_INVALID_PARAM;

// A descriptor, a buffer or attributes.
struct Object {
  std::string_view kind;
  size_t bytes = 0;
  void *data = nullptr;
  bool on_host = false;
  float alpha = 1;
};

std::mutex mutex;
uintptr_t last_handle = uintptr_t{1} << 40;  // None is used twice, so a use after destruction is always seen.

std::map<const void *, Object> &objects() {
  static auto *const all = new std::map<const void *, Object>;
  return *all;
}

template <class Handle>
Handle *create(const Object &object) {
  const std::lock_guard lock(mutex);
  auto *const handle = reinterpret_cast<Handle *>(last_handle += 16);
  objects().emplace(handle, object);
  count_live(object.kind.data(), 1);  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal
  return handle;
}

template <class Use>
auto with(const void *handle, const char *kind, Use use) {
  const std::lock_guard lock(mutex);
  const auto found = objects().find(handle);
  if (found == objects().end() || found->second.kind != kind) reject(kInvalid, std::string("no live ") + kind);
  return use(found->second);
}

Object get(const void *handle, const char *kind) {
  return with(handle, kind, [](const Object &object) { return object; });
}

void destroy(const void *handle, const char *kind) {
  with(handle, kind, [&](const Object &) { objects().erase(handle); });
  count_live(kind, -1);
}

// One in host memory is read during the call.
struct Operand {
  Operand(const aclTensorDesc *desc, const aclDataBuffer *buffer) {
    const Object described = get(desc, "aclTensorDesc"), given = get(buffer, "aclDataBuffer");
    if (!given.data || given.bytes < described.bytes) reject(kInvalid, "a buffer is smaller than its tensor");
    address = given.data;
    bytes = described.bytes;
    if (described.on_host) kept.assign(static_cast<float *>(address), static_cast<float *>(address) + count());
  }
  [[nodiscard]] size_t count() const { return bytes / sizeof(float); }
  float *values() { return kept.empty() ? reinterpret_cast<float *>(reach(address, bytes)) : kept.data(); }

  void *address;
  size_t bytes;
  std::vector<float> kept;
};

}  // namespace

aclTensorDesc *aclCreateTensorDesc(aclDataType type, int rank, const int64_t *sizes, aclFormat /*format*/) {
  expect(rank == 0 || (rank > 0 && sizes), kInvalid, "the sizes are missing");
  if (type != ACL_FLOAT) fail(ACL_ERROR_FEATURE_UNSUPPORTED, "the double's descriptors are of floats");
  size_t bytes = sizeof(float);
  for (int axis = 0; axis < rank; ++axis) bytes *= sizes[axis];
  return create<aclTensorDesc>({"aclTensorDesc", bytes});
}

void aclDestroyTensorDesc(const aclTensorDesc *desc) {
  if (desc) destroy(desc, "aclTensorDesc");
}

aclError aclSetTensorPlaceMent(aclTensorDesc *desc, aclMemType place) {
  with(desc, "aclTensorDesc", [&](Object &object) { object.on_host = place != ACL_MEMTYPE_DEVICE; });
  return ACL_SUCCESS;
}

aclDataBuffer *aclCreateDataBuffer(void *data, size_t bytes) {
  return create<aclDataBuffer>({"aclDataBuffer", bytes, data});
}

aclError aclDestroyDataBuffer(const aclDataBuffer *buffer) {
  destroy(buffer, "aclDataBuffer");
  return ACL_SUCCESS;
}

aclError aclUpdateDataBuffer(aclDataBuffer *buffer, void *data, size_t bytes) {
  with(buffer, "aclDataBuffer", [&](Object &object) { object = {object.kind, bytes, data}; });
  return ACL_SUCCESS;
}

void *aclGetDataBufferAddr(const aclDataBuffer *buffer) { return get(buffer, "aclDataBuffer").data; }

size_t aclGetDataBufferSizeV2(const aclDataBuffer *buffer) { return get(buffer, "aclDataBuffer").bytes; }

aclopAttr *aclopCreateAttr() { return create<aclopAttr>({"aclopAttr"}); }

void aclopDestroyAttr(const aclopAttr *attr) {
  if (attr) destroy(attr, "aclopAttr");
}

aclError aclopSetAttrFloat(aclopAttr *attr, const char *name, float value) {
  expect(name != nullptr, kInvalid, "the name is null");
  with(attr, "aclopAttr",
       [&](Object &object) { object.alpha = std::strcmp(name, "alpha") == 0 ? value : object.alpha; });
  return ACL_SUCCESS;
}

aclError aclopCompile(const char *type, int input_count, const aclTensorDesc *const *input_descs, int output_count,
                      const aclTensorDesc *const *output_descs, const aclopAttr *attr, aclopEngineType /*engine*/,
                      aclopCompileType /*registry*/, const char * /*path*/) {
  if (!type || !input_descs || !output_descs) reject(kInvalid, "a pointer is null");
  if (std::strcmp(type, "Axpy") != 0) fail(ACL_ERROR_OP_NOT_FOUND, std::string("there is no operator ") + type);
  expect(input_count == 2 && output_count == 1, kInvalid, "Axpy has two inputs and one output");
  const size_t bytes = get(output_descs[0], "aclTensorDesc").bytes;
  expect(get(input_descs[0], "aclTensorDesc").bytes == bytes && get(input_descs[1], "aclTensorDesc").bytes == bytes,
         kInvalid, "the shapes differ");
  if (attr) get(attr, "aclopAttr");
  return ACL_SUCCESS;
}

aclError aclopCompileAndExecute(const char *type, int input_count, const aclTensorDesc *const *input_descs,
                                const aclDataBuffer *const *inputs, int output_count,
                                const aclTensorDesc *const *output_descs, aclDataBuffer *const *outputs,
                                const aclopAttr *attr, aclopEngineType engine, aclopCompileType registry,
                                const char *path, aclrtStream stream) {
  check_stream(stream);
  aclopCompile(type, input_count, input_descs, output_count, output_descs, attr, engine, registry, path);
  if (!inputs || !outputs) reject(kInvalid, "a pointer is null");
  enqueue(stream,
          [x1 = Operand(input_descs[0], inputs[0]), x2 = Operand(input_descs[1], inputs[1]),
           y = Operand(output_descs[0], outputs[0]), alpha = attr ? get(attr, "aclopAttr").alpha : 1]() mutable {
            const float *const first = x1.values(), *const second = x2.values();
            float *const sums = y.values();
            for (size_t i = 0; i < y.count(); ++i) sums[i] = first[i] + alpha * second[i];
          });
  return ACL_SUCCESS;
}

aclError aclopCompileAndExecuteV2(const char *type, int input_count, aclTensorDesc **input_descs,
                                  aclDataBuffer **inputs, int output_count, aclTensorDesc **output_descs,
                                  aclDataBuffer **outputs, aclopAttr *attr, aclopEngineType engine,
                                  aclopCompileType registry, const char *path, aclrtStream stream) {
  return aclopCompileAndExecute(type, input_count, input_descs, inputs, output_count, output_descs, outputs, attr,
                                engine, registry, path, stream);
}

}  // namespace cann_double

CANN_ACLOP_DESCRIPTOR_CALLS(DOUBLE_EXPORT)
CANN_ACLOP_CALLS(DOUBLE_EXPORT)
