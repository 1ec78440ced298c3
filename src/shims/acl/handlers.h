// What the shim does at each of the calls that it knows. After `call` come that call's own arguments.
#pragma once

#include "shims/acl/launch.h"

namespace keel::shim::acl {

// In stream_calls.cpp.
aclError create_stream(const Call& call, aclrtStream* stream);
aclError create_stream_with(const Call& call, aclrtStream* stream, uint32_t priority, uint32_t flags);
aclError destroy_stream(const Call& call, aclrtStream stream);
// Any call that may end a context.
aclError tear_down(const Call& call);
aclError finalize(const Call& call);
aclError begin_capture(const Call& call);
aclError end_capture(const Call& call);
aclError query_stream(const Call& call, aclrtStream stream, aclrtStreamStatus* status);
aclError synchronize_stream(const Call& call, aclrtStream stream);
aclError synchronize_stream_within(const Call& call, aclrtStream stream, int32_t milliseconds);
aclError synchronize_device(const Call& call);
aclError synchronize_device_within(const Call& call, int32_t milliseconds);
aclError record_event(const Call& call, aclrtEvent event, aclrtStream stream);
aclError wait_for_event(const Call& call, aclrtStream stream, aclrtEvent event);
aclError query_event(const Call& call, aclrtEvent event, aclrtEventRecordedStatus* status);
aclError synchronize_event(const Call& call, aclrtEvent event);
aclError synchronize_event_within(const Call& call, aclrtEvent event, int32_t milliseconds);
aclError destroy_event(const Call& call, aclrtEvent event);

// In work_calls.cpp.
aclError allocate_pinned(const Call& call, void** memory, size_t bytes);
aclError free_pinned(const Call& call, void* memory);
aclError copy(const Call& call, void* target, size_t room, const void* source, size_t bytes, aclrtMemcpyKind kind,
              aclrtStream stream);
aclError fill(const Call& call, void* target, size_t room, int32_t value, size_t bytes, aclrtStream stream);
Word create_tensor(const Call& call, const int64_t* sizes, uint64_t rank);
aclError launch_aclnn(const Call& call, void* workspace, uint64_t bytes, void* executor, aclrtStream stream);
aclError compile_and_execute(const Call& call, const char* type, int input_count,
                             const aclTensorDesc* const* input_descs, const aclDataBuffer* const* inputs,
                             int output_count, const aclTensorDesc* const* output_descs, aclDataBuffer* const* outputs,
                             const aclopAttr* attr, aclopEngineType engine, aclopCompileType registry, const char* path,
                             aclrtStream stream);
aclError place_tensor(const Call& call, aclTensorDesc* desc, aclMemType place);
// Any call that changes the descriptor, buffer or attributes that it is given first.
Word change_object(const Call& call);
aclError destroy_desc(const Call& call, const aclTensorDesc* desc);
aclError destroy_buffer(const Call& call, const aclDataBuffer* buffer);
aclError destroy_attr(const Call& call, const aclopAttr* attr);

}  // namespace keel::shim::acl
