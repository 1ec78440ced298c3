// Written by bindings/generate from Keel's headers and schemas. Do not edit.

use std::os::raw::{c_char, c_void};

/// `integer`. Flags are 0 or 1. Accepted for a real that holds it exactly.
pub const KEEL_ATTR_INT: i64 = 1;
/// `real`.
pub const KEEL_ATTR_REAL: i64 = 2;
/// `text`: UTF-8, NUL-terminated.
pub const KEEL_ATTR_TEXT: i64 = 3;
/// `count` values at `ints`.
pub const KEEL_ATTR_INTS: i64 = 4;
/// `count` values at `reals`.
pub const KEEL_ATTR_REALS: i64 = 5;
/// `handle`: a Keel object, of the kind that the name calls for.
pub const KEEL_ATTR_HANDLE: i64 = 6;
/// The most named values in one call.
pub const KEEL_MAX_ATTRS: usize = 256;
/// The most values in one list.
pub const KEEL_MAX_LIST: usize = 65536;
pub const KEEL_VERSION_MAJOR: u32 = 1;
pub const KEEL_VERSION_MINOR: u32 = 0;
pub const KEEL_VERSION_PATCH: u32 = 0;
/// The version of these headers. keel_version() gives that of the library.
pub const KEEL_VERSION: u32 = 1000000;
pub const KEEL_OK: i32 = 0;
/// An argument is wrong in itself or does not fit the others.
pub const KEEL_INVALID_ARGUMENT: i32 = 1;
/// Nothing has this name.
pub const KEEL_NOT_FOUND: i32 = 2;
/// The request is valid, and this device cannot do it.
pub const KEEL_UNSUPPORTED: i32 = 3;
/// Memory or threads ran out.
pub const KEEL_OUT_OF_MEMORY: i32 = 4;
/// A command met a bad index or length in a tensor.
pub const KEEL_OUT_OF_RANGE: i32 = 5;
/// The request is past one of Keel's stated limits.
pub const KEEL_LIMIT_EXCEEDED: i32 = 6;
/// The wait ended. The work goes on.
pub const KEEL_TIMEOUT: i32 = 7;
/// A queue, link or listener has all the unfinished work that it takes.
pub const KEEL_WOULD_BLOCK: i32 = 8;
/// The command, or one that it waited for, was cancelled.
pub const KEEL_CANCELLED: i32 = 9;
/// The object is closed, or belongs to the parent of this forked process.
pub const KEEL_CLOSED: i32 = 10;
/// The call is not allowed now, or not from this thread.
pub const KEEL_INVALID_STATE: i32 = 11;
/// A driver or vendor library could not be loaded.
pub const KEEL_UNAVAILABLE: i32 = 12;
/// The device or its runtime failed.
pub const KEEL_DEVICE_ERROR: i32 = 13;
/// A file could not be used.
pub const KEEL_IO_ERROR: i32 = 14;
/// A bug in Keel or in a driver.
pub const KEEL_INTERNAL: i32 = 15;
/// Another user's, or not meant for this process, or revoked.
pub const KEEL_PERMISSION_DENIED: i32 = 16;
/// The other side has finished, and all that it sent has been received.
pub const KEEL_PEER_CLOSED: i32 = 17;
/// The other side died, aborted or cannot be reached.
pub const KEEL_PEER_LOST: i32 = 18;
/// What another process wrote makes no sense, or is of another version.
pub const KEEL_PROTOCOL_ERROR: i32 = 19;
/// A message does not fit the memory offered, and is still there.
pub const KEEL_TOO_SMALL: i32 = 20;
/// Timeouts are nanoseconds. 0 polls, and any other negative value than this one is refused.
pub const KEEL_FOREVER: i64 = -1;
/// The most phases of a kernel. It is fixed.
pub const KEEL_MAX_PHASES: usize = 8;
/// The kernel takes any strides and alignment. Without this it sees dense tensors, aligned to one element.
pub const KEEL_CUSTOM_STRIDED: u64 = 1;
/// The most events in one keel_event_wait_some() or keel_watch_take().
pub const KEEL_MAX_EVENTS: usize = 65536;
/// An absent input, or an output that is not wanted.
pub const KEEL_VALUE_NONE: i32 = 0;
/// As a target: a new value, in memory that Keel plans.
pub const KEEL_VALUE_NEW: i32 = -1;
/// The most values in one graph.
pub const KEEL_MAX_GRAPH_VALUES: usize = 1048576;
/// The most symbols in one graph. Nesting takes one for each size that the caller has no symbol for.
pub const KEEL_MAX_GRAPH_SYMBOLS: usize = 4096;
/// The most bytes in a file's header, which holds everything but the constants' elements.
pub const KEEL_MAX_FILE_HEADER: usize = 100000000;
/// The most ranks in a group.
pub const KEEL_MAX_GROUP_SIZE: usize = 1024;
/// The most of them on one machine.
pub const KEEL_MAX_MACHINE_RANKS: usize = 256;
/// The most bytes in a group's name.
pub const KEEL_MAX_GROUP_NAME: usize = 64;
/// As the `color` of keel_group_split(): this rank joins no part.
pub const KEEL_NO_COLOR: i32 = -1;
/// What was there.
pub const KEEL_ATOMIC_FETCH: i32 = 0;
/// The value. With the previous one, this is a swap.
pub const KEEL_ATOMIC_SET: i32 = 1;
/// The value, if the element has the bits of the expected one.
pub const KEEL_ATOMIC_COMPARE_SWAP: i32 = 2;
pub const KEEL_ATOMIC_ADD: i32 = 3;
pub const KEEL_ATOMIC_AND: i32 = 4;
pub const KEEL_ATOMIC_OR: i32 = 5;
pub const KEEL_ATOMIC_XOR: i32 = 6;
pub const KEEL_COMPARE_EQ: i32 = 0;
pub const KEEL_COMPARE_NE: i32 = 1;
pub const KEEL_COMPARE_LT: i32 = 2;
pub const KEEL_COMPARE_LE: i32 = 3;
pub const KEEL_COMPARE_GT: i32 = 4;
pub const KEEL_COMPARE_GE: i32 = 5;
/// The most pieces of one send or receive. It is fixed.
pub const KEEL_MAX_PIECES: usize = 65536;
/// The most bytes in one message.
pub const KEEL_MAX_MESSAGE_BYTES: i64 = 281474976710656;
/// The most unfinished requests of one link, and accepts of one listener. One more gives KEEL_WOULD_BLOCK.
pub const KEEL_MAX_REQUESTS: usize = 65536;
/// A message matches when its tag equals the one asked for in every bit of the mask.
pub const KEEL_TAG_EXACT: u64 = 18446744073709551615;
pub const KEEL_TAG_ANY: u64 = 0;
/// As a piece's `bytes`: from `offset` to the tensor's end.
pub const KEEL_WHOLE_TENSOR: i64 = -1;
/// The device is not the queue's, or it is wanted back.
pub const KEEL_TURN_NONE: i32 = 0;
/// It is the queue's, but another queue exists that could take it at any moment: give it little work at a time.
pub const KEEL_TURN_CONTESTED: i32 = 1;
/// It is the queue's, and no queue is known that could take it.
pub const KEEL_TURN_FREE: i32 = 2;
/// May be absent.
pub const KEEL_PORT_OPTIONAL: u64 = 1;
/// An output that is also read: the caller gives its shape and its contents.
pub const KEEL_PORT_IN_PLACE: u64 = 2;
/// The last input or output, which stands for one or more entries. Where a schema describes one use of the operator, as
/// it does for a driver or a kernel, the port is listed once for each entry: `x[0]`, `x[1]` and so on.
pub const KEEL_PORT_VARIADIC: u64 = 4;
/// The most entries of a variadic port.
pub const KEEL_MAX_VARIADIC: usize = 1024;
/// It has no default.
pub const KEEL_ATTR_SPEC_REQUIRED: u64 = 1;
/// It is a collective, or a graph that has one, so preparing it requires `group`.
pub const KEEL_SCHEMA_COLLECTIVE: u64 = 1;
/// Room for any token, with its NUL. It is fixed.
pub const KEEL_MAX_TOKEN_BYTES: usize = 256;
/// A command failed.
pub const KEEL_LOG_ERROR: i32 = 1;
/// A driver or library could not be used.
pub const KEEL_LOG_WARNING: i32 = 2;
/// A device opened or closed.
pub const KEEL_LOG_INFO: i32 = 3;
/// Plans and their memory.
pub const KEEL_LOG_DEBUG: i32 = 4;
/// Marks an absent tensor.
pub const KEEL_DTYPE_NONE: i32 = 0;
pub const KEEL_F32: i32 = 1;
pub const KEEL_F16: i32 = 2;
pub const KEEL_BF16: i32 = 3;
/// For storage and casts.
pub const KEEL_F64: i32 = 4;
pub const KEEL_I8: i32 = 5;
pub const KEEL_U8: i32 = 6;
pub const KEEL_I32: i32 = 7;
pub const KEEL_I64: i32 = 8;
/// One byte; any value but 0 is true.
pub const KEEL_BOOL: i32 = 9;
/// The most axes of a tensor. It is fixed.
pub const KEEL_MAX_RANK: usize = 16;
/// The most bytes that a tensor may hold or span.
pub const KEEL_MAX_TENSOR_BYTES: i64 = 281474976710656;
/// Keel refuses to write to the tensor, or to any view of it.
pub const KEEL_TENSOR_READ_ONLY: u32 = 1;

/// The result of a call. Later versions may add codes: treat any that you do not know as a failure.
pub type keel_status = i32;
/// Gives `user` back to its owner. Called once, from any thread. It may release handles, and must not wait.
pub type keel_release_fn = Option<unsafe extern "C" fn(*mut c_void)>;
/// Sets the message of the failure that this thread is about to return. Returns `status`.
pub type keel_report_fn = Option<unsafe extern "C" fn(keel_status, *const c_char) -> keel_status>;
/// The type of keel_operators_entry().
pub type keel_operators_entry_fn = Option<unsafe extern "C" fn(u32) -> *const *const keel_custom_op>;
/// Gives 0 for the call that this thread is in to go on. It may call Keel, except to close a device.
pub type keel_interrupt_fn = Option<unsafe extern "C" fn(*mut c_void) -> i32>;
/// A value of one graph: a positive number, with no lifetime of its own.
pub type keel_value = i32;
/// What an atomic operation leaves in its element. Integers wrap around.
pub type keel_atomic_operation = i32;
/// How an element, on the left, compares with a value.
pub type keel_comparison = i32;
/// Runs in a queue's order, on one of Keel's threads, and holds back that queue alone.
///
/// It is called exactly once. `status` is KEEL_OK, or says why the command was skipped, so that `user` can be freed
/// either way. It may call Keel, except to wait for its own queue.
///
/// Returning a failure fails the command, with KEEL_DEVICE_ERROR in place of KEEL_TIMEOUT, which no command may have.
/// If keel_last_error() then explains that same status, its text goes along. See keel_set_last_error().
pub type keel_callback_fn = Option<unsafe extern "C" fn(*mut c_void, keel_status) -> keel_status>;
/// Receives one line with no newline. Called from any thread, one call at a time. It must not call Keel.
pub type keel_log_fn = Option<unsafe extern "C" fn(*mut c_void, i32, *const c_char)>;
/// `opened` is 1 or 0. Calls come one at a time. It may make marks and use traces, and must call nothing else.
pub type keel_device_callback_fn = Option<unsafe extern "C" fn(*mut c_void, *const c_char, i32)>;
pub type keel_dtype = i32;

opaque_types! {
    keel_device,
    keel_event,
    keel_facts,
    keel_graph,
    keel_group,
    keel_link,
    keel_listener,
    keel_message,
    keel_op,
    keel_queue,
    keel_region,
    keel_registration,
    keel_share,
    keel_subscription,
    keel_tensor,
    keel_trace,
    keel_watch,
}

/// One named value. Only the fields that `kind` names are read. It is an array element, so it never grows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct keel_attr {
    pub name: *const c_char,
    pub kind: i64,
    pub integer: i64,
    pub real: f64,
    pub text: *const c_char,
    pub ints: *const i64,
    pub reals: *const f64,
    pub count: usize,
    pub handle: *mut c_void,
}
zeros_by_default!(keel_attr);

/// The arguments of a shape rule. Its arrays are in the order of `schema`. It may grow at its end.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct keel_shape_args {
    pub size: usize,
    pub user: *mut c_void,
    pub report: keel_report_fn,
    pub schema: *const keel_schema,
    /// Each has been checked, or has its default.
    pub attrs: *const keel_attr,
    /// They fit their ports. An absent one has KEEL_DTYPE_NONE. While a graph is built, a size that is known only at run
    /// time is -1: accept it, and give -1 for what depends on it. The rule runs again on the real sizes.
    pub inputs: *const keel_tensor_type,
    /// Filled in as far as the ports say. The rule completes those that are not updated in place.
    pub outputs: *mut keel_tensor_type,
}
zeros_by_default!(keel_shape_args);

/// A kernel's view of a tensor. It is an array element, so it never grows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct keel_operand {
    /// An absent one has KEEL_DTYPE_NONE.
    pub layout: keel_layout,
    /// The element whose indices are all 0. NULL while planning. Inputs must not be written.
    pub data: *mut c_void,
}
zeros_by_default!(keel_operand);

/// The arguments of a kernel. Its arrays are in the order of `schema`. It may grow at its end.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct keel_kernel_args {
    pub size: usize,
    pub user: *mut c_void,
    pub report: keel_report_fn,
    pub schema: *const keel_schema,
    pub attrs: *const keel_attr,
    pub inputs: *const keel_operand,
    pub outputs: *const keel_operand,
    /// Shared by all tiles of a run, and kept from phase to phase. Aligned to 64, not cleared.
    pub scratch: *mut c_void,
    /// This tile's alone, until it returns. Likewise.
    pub tile_scratch: *mut c_void,
    /// What the plan asked for. 0 while planning.
    pub scratch_bytes: i64,
    /// Likewise.
    pub tile_scratch_bytes: i64,
}
zeros_by_default!(keel_kernel_args);

/// How a kernel cuts up its work. Keel sets `size`, and the rest starts as 0. It may grow at its end.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct keel_tiling {
    pub size: usize,
    /// For each phase. Its tiles run in any order, on any threads, once those of the phases before have ended.
    pub tiles: [i64; KEEL_MAX_PHASES],
    pub scratch_bytes: i64,
    pub tile_scratch_bytes: i64,
}
zeros_by_default!(keel_tiling);

/// An operator's definition. It may grow at its end: start from zeros and set `size`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct keel_custom_op {
    /// sizeof(keel_custom_op).
    pub size: usize,
    /// KEEL_CUSTOM_...
    pub flags: u64,
    /// It is copied. Its name is two identifiers joined by a dot, "acme.swish", which no built-in operator's will ever be.
    /// A NULL text other than a name or shape means "", and an attribute whose bounds are both 0 has none.
    pub schema: *const keel_schema,
    /// Optional, if the ports' patterns say everything. Refuses inputs that do not fit, and completes the outputs.
    pub shape_rule: Option<unsafe extern "C" fn(*const keel_shape_args) -> keel_status>,
    /// Called before the first run on some layouts, and perhaps again. Aim for tiles of 10 to 100 microseconds.
    pub plan: Option<unsafe extern "C" fn(*const keel_kernel_args, *mut keel_tiling) -> keel_status>,
    /// Does one tile. A failure fails the command.
    pub run_tile: Option<unsafe extern "C" fn(*const keel_kernel_args, i64, i64) -> keel_status>,
    pub user: *mut c_void,
    /// Optional. Called when no registration, graph, operator or command needs the functions any more.
    pub release: keel_release_fn,
}
zeros_by_default!(keel_custom_op);

/// Memory that a message is gathered from or scattered into. It is an array element, so it never grows.
///
/// Set `tensor` or `data`. A request holds its tensors; memory at `data` must last until its event has ended. A tensor
/// counts as its elements in dense order. One that is strided must be whole, and goes through a temporary copy. So does
/// one that is not on the host, unless the link reaches its device; either way it needs a queue on its processor.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct keel_piece {
    pub tensor: *mut keel_tensor,
    /// Host memory. A send only reads it.
    pub data: *mut c_void,
    /// Bytes to skip, of either.
    pub offset: i64,
    pub bytes: i64,
}
zeros_by_default!(keel_piece);

/// An input or output. Texts are never NULL. It is an array element, so it never grows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct keel_port {
    pub name: *const c_char,
    /// Its axes, separated by spaces. Each is a size, a name that stands for one size throughout the schema, or "?" for
    /// any size. "..." stands for the same run of axes wherever it appears. "" is a scalar, and "*" leaves the shape to
    /// the operator's own rule, which `doc` explains.
    pub shape: *const c_char,
    /// The port whose type this one has, or "".
    pub type_of: *const c_char,
    /// For an output: inputs, separated by spaces, that may be the very same elements.
    pub may_alias: *const c_char,
    pub doc: *const c_char,
    /// The types that it takes, as KEEL_DTYPE_BIT()s.
    pub dtypes: u64,
    /// KEEL_PORT_...
    pub flags: u64,
}
zeros_by_default!(keel_port);

/// An attribute that an operator takes. Texts are never NULL. It is an array element, so it never grows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct keel_attr_spec {
    /// Its name, kind and default.
    pub value: keel_attr,
    /// For text: the values allowed besides the default, separated by spaces.
    pub choices: *const c_char,
    pub doc: *const c_char,
    /// For numbers: inclusive bounds, which may be infinite. NaN passes only if both are NaN.
    pub minimum: f64,
    pub maximum: f64,
    /// KEEL_ATTR_SPEC_REQUIRED or 0.
    pub flags: u64,
}
zeros_by_default!(keel_attr_spec);

/// An operator's or compiled graph's interface. It may grow at its end, and so may its three lists.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct keel_schema {
    /// sizeof(keel_schema) in the library that made it.
    pub size: usize,
    pub name: *const c_char,
    /// Markdown. The first line is a summary.
    pub doc: *const c_char,
    /// The version that added it, as KEEL_MAKE_VERSION() packs it.
    pub since: u64,
    pub inputs: *const keel_port,
    pub input_count: usize,
    pub outputs: *const keel_port,
    pub output_count: usize,
    pub attrs: *const keel_attr_spec,
    pub attr_count: usize,
    /// KEEL_SCHEMA_... An operator of your own has none.
    pub flags: u64,
}
zeros_by_default!(keel_schema);

/// A tensor's type and shape, without its data. It is an array element, so it never grows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct keel_tensor_type {
    pub dtype: keel_dtype,
    pub rank: i32,
    pub shape: [i64; KEEL_MAX_RANK],
}
zeros_by_default!(keel_tensor_type);

/// How elements lie around the one whose indices are all 0. It is an array element, so it never grows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct keel_layout {
    pub type_: keel_tensor_type,
    pub strides: [i64; KEEL_MAX_RANK],
}
zeros_by_default!(keel_layout);

/// Where a tensor's elements are. It may grow at its end: start from zeros and set `size`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct keel_tensor_desc {
    /// sizeof(keel_tensor_desc).
    pub size: usize,
    pub dtype: keel_dtype,
    /// KEEL_TENSOR_...
    pub flags: u32,
    pub rank: usize,
    pub shape: *const i64,
    /// NULL means dense.
    pub strides: *const i64,
    /// An address on the host; elsewhere, the vendor's device pointer or buffer handle.
    pub memory: *mut c_void,
    /// Bytes from `memory` to the element whose indices are all 0.
    pub offset: i64,
}
zeros_by_default!(keel_tensor_desc);

functions! {
    /// The library's version, as KEEL_MAKE_VERSION() packs it.
    fn keel_version() -> u32;
    /// The library's version as static text, such as "1.0.0".
    fn keel_version_string() -> *const c_char;
    /// The name of a status as static text, such as "KEEL_TIMEOUT"; "KEEL_UNKNOWN_STATUS" if it has none.
    fn keel_status_name(status: keel_status) -> *const c_char;
    /// Explains this thread's most recent failed call: which argument, what was expected and what came.
    ///
    /// Never NULL. As with errno, read or copy it at once: the thread's next call may replace it, even one that succeeds.
    fn keel_last_error() -> *const c_char;
    /// Makes the operator known to this process, until the registration's last release. Graphs and operators that use it
    /// keep working after that. keel_schema_find() gives its schema for as long; keel_schema_list() leaves it out.
    ///
    /// `release` is not called if this call fails.
    ///
    /// - `KEEL_INVALID_ARGUMENT`: The definition is incomplete, or its schema contradicts itself.
    /// - `KEEL_INVALID_STATE`: The name is registered already.
    fn keel_registration_create(op: *const keel_custom_op, out_registration: *mut *mut keel_registration) -> keel_status;
    /// Adds a reference.
    fn keel_registration_retain(registration: *mut keel_registration) -> keel_status;
    /// Drops a reference.
    fn keel_registration_release(registration: *mut keel_registration) -> keel_status;
    /// Describes every driver, working or not. This loads each plugin and asks it for its devices.
    ///
    /// `search_path` (text) has the folders searched, joined by ':'. `drivers` has an entry per driver, holding:
    ///  - `available` (int) and, when that is 0, `reason` (text);
    ///  - `path` (text; empty for the built-in driver), `description` (text), `run_on_hardware` (int);
    ///  - `missing_features`: a text for each feature that the vendor's libraries here are too old for, saying why;
    ///  - `devices` (int): its devices are "NAME:0" and up;
    ///  - `libraries`: an entry per vendor library that it asked for, holding `path` (text; empty if not loaded),
    ///    `searched` (text), `reason` (text; if not loaded) and `symbols`. That has an entry per symbol, holding
    ///    `found_as` (text; empty if missing), `calls` and `total_ns` (ints).
    fn keel_driver_list(out_facts: *mut *mut keel_facts) -> keel_status;
    /// Opens a context on the processor `name`: "host", "DRIVER:INDEX", "DRIVER" for index 0, or "auto".
    ///
    /// "foreign:DRIVER:INDEX" is that processor without its driver, which need not exist. It has no memory or operators, and
    /// takes its turns in a domain under the name "DRIVER:INDEX". It is for keel_queue_occupy().
    ///
    /// "auto" is the first accelerator whose driver has run on hardware, else the host. Every device takes the options
    /// of keel_device_configure(), and:
    ///  - `domain` (text; default KEEL_DOMAIN): schedules this process's work on the processor together with that of the
    ///    user's other processes which name the same domain, until its last context there closes. That takes one thread;
    ///    otherwise opening starts none.
    ///  - `callers` (int, 1 to 1024; default 1): how many runs without a queue keel_op_reserve() prepares for at once.
    ///  - `realtime` (int; default 0): its operators' runs without a queue bypass the scheduler. They start at once on the
    ///    caller's thread, are never interrupted or traced, and displace nothing. It needs the host, with `threads` of 1.
    ///
    /// Other options belong to the driver. The host takes:
    ///  - `threads` (int, 1 to 1024; 0 is the default): the most threads that work on one of this context's commands;
    ///  - `isa` (text): the instruction set, one of the fact `isas`.
    ///
    /// - `KEEL_NOT_FOUND`: There is no such driver or index.
    /// - `KEEL_UNAVAILABLE`: The driver is there and cannot be used.
    /// - `KEEL_INVALID_ARGUMENT`: An option is wrong, or so is a KEEL_ setting in the environment.
    /// - `KEEL_INVALID_STATE`: The process is in another domain, or another policy has been asked for.
    /// - `KEEL_PERMISSION_DENIED`: The domain's board or its folder is not this user's alone.
    /// - `KEEL_PROTOCOL_ERROR`: The domain's board has another layout version.
    fn keel_device_open(name: *const c_char, options: *const keel_attr, option_count: usize, out_device: *mut *mut keel_device) -> keel_status;
    /// Changes a context. What is not given stays as it is.
    ///  - `priority`, `floor`, `share` and `deadline_ns`, as for keel_queue_configure(): those of its runs without a queue,
    ///    and the defaults of the queues that it creates from now on.
    ///  - `memory_budget` (int; 0, the default, is none): the most bytes that its tensors, its operators' constants and its
    ///    queues' workspace may take. A call that needs more gives KEEL_OUT_OF_MEMORY, and nothing else is affected.
    ///  - `policy` (text; "priority", "share" or "deadline"; default KEEL_POLICY, or "priority"): how the processor is
    ///    divided. It holds for all of its contexts, and for the whole domain, until those that asked for it close.
    ///
    /// - `KEEL_INVALID_STATE`: Another open context, or another member of the domain, has asked for another policy.
    fn keel_device_configure(device: *mut keel_device, options: *const keel_attr, option_count: usize) -> keel_status;
    /// Describes the device: `name`, `driver`, `policy` and `domain` (texts); `index`, `host_memory` (1 if the host can
    /// address its tensors), `memory_bytes` and `peak_memory_bytes` (ints; what counts against the budget); the other
    /// options of keel_device_configure(); and the driver's own facts. The host adds `threads` (int), `isa` and `isas`
    /// (texts; best first).
    fn keel_device_facts(device: *mut keel_device, out_facts: *mut *mut keel_facts) -> keel_status;
    /// Gives 1 if `device` can use the memory of `peer`, at once or after keel_device_enable_peer(); otherwise 0.
    fn keel_device_can_access_peer(device: *mut keel_device, peer: *mut keel_device, out_can: *mut i32) -> keel_status;
    /// Lets operators and copies on `device` take tensors of `peer`, to read or to write. It works one way, holds for all
    /// contexts on the two processors, and lasts while `device`'s is in use. Enabling again is harmless.
    ///
    /// - `KEEL_UNSUPPORTED`: keel_device_can_access_peer() gives 0.
    fn keel_device_enable_peer(device: *mut keel_device, peer: *mut keel_device) -> keel_status;
    /// Lets Ctrl-C, or whatever else `function` knows of, end this context's calls that cannot be repeated after a timeout:
    /// runs without a queue, submissions to a full queue, and making or waiting in a group. The thread that is in one calls
    /// `function(user)` every quarter of a second, and any answer but 0 ends the call with KEEL_CANCELLED. A run's outputs
    /// are then unspecified, and a collective fails its group. It is not asked while MPI starts, or in a `realtime` run.
    ///
    /// NULL, the default, is none. Calls that are under way may still use the one before. `release(user)` is called once
    /// none does and another has been set, or the context has gone. It is not called if this call fails. Both may be NULL.
    fn keel_device_set_interrupt(device: *mut keel_device, function: keel_interrupt_fn, release: keel_release_fn, user: *mut c_void) -> keel_status;
    /// Waits for all that was submitted to this context's queues before the call.
    ///
    /// - `KEEL_TIMEOUT`: Work remains. Any other failure is that of a failed queue. One that has been released reports here once, unless a call on it already did.
    fn keel_device_synchronize(device: *mut keel_device, timeout_ns: i64) -> keel_status;
    /// Cancels this context's commands and waits until they and their callbacks have ended.
    ///
    /// From then on new work gives KEEL_CLOSED. Handles stay valid until released, and so does tensors' memory. Closing the
    /// last context on a processor joins its threads, so call this before unloading Keel. Closing again is harmless, and a
    /// context that nothing refers to any more closes by itself.
    ///
    /// - `KEEL_TIMEOUT`: Something is still running. The context takes no new work; call again.
    /// - `KEEL_INVALID_STATE`: Called from a callback.
    fn keel_device_close(device: *mut keel_device, timeout_ns: i64) -> keel_status;
    /// Adds a reference.
    fn keel_device_retain(device: *mut keel_device) -> keel_status;
    /// Drops a reference. Tensors, queues, events and operators hold their own.
    fn keel_device_release(device: *mut keel_device) -> keel_status;
    /// Describes a domain, which may be empty. It asks each member afresh, and waits up to 0.2 s for one that is stopped.
    ///
    /// The facts are `name`, `path` (of its board), `policy` and `members`. That has an entry for each process and
    /// processor, holding:
    ///  - `pid`, `command`, `device`, and the process's `priority`, `share`, `deadline_ns`, `floor` and `suspended`;
    ///  - `responding`: if that is 0, the rest is from its last report;
    ///  - `time_ns` (of the report, on CLOCK_MONOTONIC) and `device_ns` (how long it has had the device in all);
    ///  - `queue_count`, and `queues`, with an entry for each of the first 128: `id`, `name`, `state`, `pending`,
    ///    `completed`, `interruptions`, `device_ns` and `waiting_ns`, as keel_queue_facts() has them, and `priority`,
    ///    `share`, `deadline_ns` and `floor`, with the process's applied.
    ///
    /// - `KEEL_PERMISSION_DENIED`: The board or its folder is not this user's alone.
    /// - `KEEL_PROTOCOL_ERROR`: The board has another layout version.
    fn keel_domain_facts(domain: *const c_char, out_facts: *mut *mut keel_facts) -> keel_status;
    /// Changes a queue of the process `pid` or, if `queue_id` is 0, the whole process, and waits until it has done so.
    ///
    /// The options are those of keel_queue_configure(), and `suspended` (int, 0 or 1). A queue's `priority` is here the sum
    /// of its own and its process's.
    ///
    /// - `KEEL_NOT_FOUND`: The domain has no such process, or the process no such queue.
    /// - `KEEL_TIMEOUT`: The process has not answered, as a stopped one cannot. The request is withdrawn.
    fn keel_domain_steer(domain: *const c_char, pid: i64, queue_id: i64, options: *const keel_attr, option_count: usize, timeout_ns: i64) -> keel_status;
    /// Waits for the command to end and gives its result; a timeout of 0 polls. The caller may do some of the work.
    ///
    /// When the command has ended, it has let go of its tensors.
    ///
    /// - `KEEL_TIMEOUT`: It has not ended. No command has this result.
    /// - `KEEL_INVALID_STATE`: Called from a callback that the command is queued behind.
    fn keel_event_wait(event: *mut keel_event, timeout_ns: i64) -> keel_status;
    /// Waits until at least one of `events`, of any kinds, has ended; a timeout of 0 polls. NULL entries are skipped.
    ///
    /// `out_indices` has room for `event_count`, and gets the indices of all that have ended, in rising order. Their own
    /// results do not matter here: keel_event_wait() gives those. If every entry is NULL, `*out_count` is 0 at once.
    ///
    /// - `KEEL_TIMEOUT`: None has ended.
    fn keel_event_wait_some(events: *const *mut keel_event, event_count: usize, timeout_ns: i64, out_indices: *mut usize, out_count: *mut usize) -> keel_status;
    /// Asks for the command to end with KEEL_CANCELLED, and does not wait. It still ends in its queue's order.
    ///
    /// Later commands of its queue run as usual. A command that has ended, or is too close to its end, keeps its result.
    fn keel_event_cancel(event: *mut keel_event) -> keel_status;
    /// Describes the event in ints, without waiting: `ended` (0 or 1). Once a command has ended, well or badly, it adds:
    ///  - `start_time_ns`: when Keel first gave it to the device, which may still have been busy with the one before. It is
    ///    absent if the command was skipped, or cancelled before that;
    ///  - `end_time_ns`: when Keel saw it end. Both are on CLOCK_MONOTONIC;
    ///  - `device_ns`: how long it had the device, which leaves out interruptions. It is 0 for a skipped command, and for a
    ///    callback that does not occupy the device.
    ///
    /// A link's request and an imported event have no times.
    fn keel_event_facts(event: *mut keel_event, out_facts: *mut *mut keel_facts) -> keel_status;
    /// Adds a reference.
    fn keel_event_retain(event: *mut keel_event) -> keel_status;
    /// Drops a reference. The command goes on.
    fn keel_event_release(event: *mut keel_event) -> keel_status;
    /// Creates a watch with no events.
    fn keel_watch_create(out_watch: *mut *mut keel_watch) -> keel_status;
    /// Gives a descriptor that is readable while keel_watch_take() has something to give. It lasts as long as `watch`. Do
    /// not read, write or close it.
    fn keel_watch_descriptor(watch: *mut keel_watch, out_descriptor: *mut i32) -> keel_status;
    /// Holds `event`, which may have ended already, until keel_watch_take() has given `key` for it. Releasing your own
    /// reference then cancels nothing: use keel_event_cancel(), and the key comes as usual.
    fn keel_watch_add(watch: *mut keel_watch, event: *mut keel_event, key: u64) -> keel_status;
    /// Gives the keys of up to `capacity` events that have ended, earliest first, and forgets those. It does not wait, so
    /// `*out_count` may be 0.
    fn keel_watch_take(watch: *mut keel_watch, out_keys: *mut u64, capacity: usize, out_count: *mut usize) -> keel_status;
    /// Adds a reference.
    fn keel_watch_retain(watch: *mut keel_watch) -> keel_status;
    /// Drops a reference. The last lets go of the events.
    fn keel_watch_release(watch: *mut keel_watch) -> keel_status;
    /// Gives every entry, in order.
    fn keel_facts_entries(facts: *mut keel_facts, out_entries: *mut *const keel_attr, out_count: *mut usize) -> keel_status;
    /// Gives the entry called `name`.
    ///
    /// - `KEEL_NOT_FOUND`: There is none.
    fn keel_facts_find(facts: *mut keel_facts, name: *const c_char, out_entry: *mut *const keel_attr) -> keel_status;
    /// Adds a reference.
    fn keel_facts_retain(facts: *mut keel_facts) -> keel_status;
    /// Drops a reference.
    fn keel_facts_release(facts: *mut keel_facts) -> keel_status;
    /// Creates an empty graph.
    fn keel_graph_create(out_graph: *mut *mut keel_graph) -> keel_status;
    /// Adds the next input.
    fn keel_graph_input(graph: *mut keel_graph, name: *const c_char, dtype: keel_dtype, shape: *const c_char, out_value: *mut keel_value) -> keel_status;
    /// Adds state: a tensor that the caller passes to each run, and that nodes read and update in place.
    fn keel_graph_state(graph: *mut keel_graph, name: *const c_char, dtype: keel_dtype, shape: *const c_char, out_value: *mut keel_value) -> keel_status;
    /// Adds a constant, as keel_op_create() describes them. The graph keeps `tensor` alive. `name` is for messages and
    /// keel_graph_find_constant(). Use one value for every use of a tied weight, and it is stored once.
    fn keel_graph_constant(graph: *mut keel_graph, name: *const c_char, tensor: *mut keel_tensor, out_value: *mut keel_value) -> keel_status;
    /// Adds a node that runs the operator `op_name`, and gives a value for each of its first `output_count` outputs.
    ///
    /// `targets` says where each output goes: KEEL_VALUE_NEW, KEEL_VALUE_NONE, or a value that the node updates in place.
    /// That is some state, an earlier node's result that is not an output, or a view of one. NULL means that all are new. An
    /// update gives a new version of the whole, and later nodes cannot use the earlier ones. Types and shapes are checked
    /// now, as far as symbols allow.
    fn keel_graph_node(graph: *mut keel_graph, op_name: *const c_char, attrs: *const keel_attr, attr_count: usize, inputs: *const keel_value, input_count: usize, targets: *const keel_value, out_values: *mut keel_value, output_count: usize) -> keel_status;
    /// Adds all that `callee` does, as it stands, and gives a value for each of its outputs and then its state.
    ///
    /// It is inlined, so it fuses with its neighbours. Its symbols are its own, and take their sizes from `inputs` and
    /// `targets`. There is one target for each value given, as in keel_graph_node(); NULL means that all are new. Those for
    /// its state are the values that it updates. They may be parts of one, and if they overlap each sees the other's
    /// updates. An input that lies in the same value cannot be read after an update. Its metadata is left behind.
    ///
    /// The one option is `prefix` (text), which goes before the names of its constants.
    fn keel_graph_call(graph: *mut keel_graph, callee: *mut keel_graph, options: *const keel_attr, option_count: usize, inputs: *const keel_value, input_count: usize, targets: *const keel_value, out_values: *mut keel_value, output_count: usize) -> keel_status;
    /// Adds the same elements with another shape, in which one axis may be -1, for "the rest". This is a view, unless it
    /// merges axes of a sliced or permuted value, which takes a copy: once, for a host constant, and otherwise in each run.
    /// If it merges axes of an input, output or state, runs refuse a tensor there whose strides allow no such view.
    fn keel_graph_reshape(graph: *mut keel_graph, value: keel_value, shape: *const c_char, out_value: *mut keel_value) -> keel_status;
    /// Adds a view, as keel_tensor_slice() makes one.
    fn keel_graph_slice(graph: *mut keel_graph, value: keel_value, axis: i32, start: i64, end: i64, step: i64, out_value: *mut keel_value) -> keel_status;
    /// Adds a view, as keel_tensor_permute() makes one.
    fn keel_graph_permute(graph: *mut keel_graph, value: keel_value, axes: *const i64, rank: usize, out_value: *mut keel_value) -> keel_status;
    /// Gives a value's type and shape. An axis whose size is known only at run time is -1.
    fn keel_graph_value_type(graph: *mut keel_graph, value: keel_value, out_type: *mut keel_tensor_type) -> keel_status;
    /// Makes `value`, as it is at this point of the graph, the next output.
    fn keel_graph_output(graph: *mut keel_graph, name: *const c_char, value: keel_value) -> keel_status;
    /// Adds or replaces named values, of any kind but a handle, which are saved with the graph.
    fn keel_graph_set_metadata(graph: *mut keel_graph, values: *const keel_attr, value_count: usize) -> keel_status;
    /// Gives the metadata, sorted by name.
    fn keel_graph_metadata(graph: *mut keel_graph, out_facts: *mut *mut keel_facts) -> keel_status;
    /// Describes the ports that compiling would give: the inputs; then the outputs, and the state, which is marked
    /// KEEL_PORT_IN_PLACE. The schema lasts until the graph gains a port or its first collective, or is destroyed.
    fn keel_graph_schema(graph: *mut keel_graph, out_schema: *mut *const keel_schema) -> keel_status;
    /// Gives the type of an input, output or state, where `sizes` has ints for some of the symbols. Open sizes are -1.
    ///
    /// - `KEEL_NOT_FOUND`: No port has this name.
    fn keel_graph_port_type(graph: *mut keel_graph, name: *const c_char, sizes: *const keel_attr, size_count: usize, out_type: *mut keel_tensor_type) -> keel_status;
    /// Gives the first constant called `name`. One that no node uses is kept and saved too, which suits large metadata.
    ///
    /// - `KEEL_NOT_FOUND`: There is none.
    fn keel_graph_find_constant(graph: *mut keel_graph, name: *const c_char, out_tensor: *mut *mut keel_tensor) -> keel_status;
    /// Describes the contents: `nodes`; `operators`, with a count for each name; `constants`, with `dtype`, `shape` and
    /// `bytes` for each tensor, under its first name, made unique by "#N"; `constant_bytes`; and `format_version`, if it was
    /// loaded from a file.
    fn keel_graph_facts(graph: *mut keel_graph, out_facts: *mut *mut keel_facts) -> keel_status;
    /// Compiles the graph as it stands into an operator, which does not depend on the graph afterwards.
    ///
    /// The operator's inputs are the graph's. Its outputs are the graph's outputs and then its state, each in the order
    /// added. Nodes that reach neither are dropped, unless they are collectives or a nested graph must check their shapes.
    /// The options are:
    ///  - `fuse` (int, default 1): 0 runs each node by itself, which on the host gives the same bits;
    ///  - `group` (a keel_group): that of its collectives. A graph does not hold one, so a file can be run by any.
    ///
    /// - `KEEL_INVALID_ARGUMENT`: The graph has no output and no state.
    /// - `KEEL_UNSUPPORTED`: The device's driver has no kernel for a node.
    fn keel_graph_compile(graph: *mut keel_graph, device: *mut keel_device, options: *const keel_attr, option_count: usize, out_op: *mut *mut keel_op) -> keel_status;
    /// Adds a reference.
    fn keel_graph_retain(graph: *mut keel_graph) -> keel_status;
    /// Drops a reference.
    fn keel_graph_release(graph: *mut keel_graph) -> keel_status;
    /// Saves the graph as it stands. No options are defined yet.
    ///
    /// The file is written beside `path`, flushed to disk and then renamed. So whatever happens, `path` has either its old
    /// contents or all of the new, and graphs that were loaded from it go on working.
    ///
    /// - `KEEL_INVALID_ARGUMENT`: A name or text is not UTF-8.
    /// - `KEEL_IO_ERROR`: The file could not be written.
    fn keel_graph_save(graph: *mut keel_graph, path: *const c_char, options: *const keel_attr, option_count: usize) -> keel_status;
    /// Loads a graph, whose constants are host tensors that are mapped from the file. `device` may be any.
    ///
    /// The file must not be written over or shrink while the graph, or a constant taken from it, lives; renaming another
    /// over it is safe. A compiled operator needs nothing of it. No options are defined yet.
    ///
    /// - `KEEL_IO_ERROR`: The file cannot be read.
    /// - `KEEL_INVALID_ARGUMENT`: It is no model file, or is truncated or inconsistent.
    /// - `KEEL_UNSUPPORTED`: It has the format of a later version.
    /// - `KEEL_NOT_FOUND`: It uses an operator that this process does not have.
    fn keel_graph_load(device: *mut keel_device, path: *const c_char, options: *const keel_attr, option_count: usize, out_graph: *mut *mut keel_graph) -> keel_status;
    /// Loads a graph from a file's contents, at any alignment, without a copy. They must not change while they are needed.
    ///
    /// `release(user)` is called when neither the graph nor a constant taken from it needs them any more, and is not called
    /// if this call fails. Both may be NULL.
    fn keel_graph_load_memory(device: *mut keel_device, data: *const c_void, bytes: usize, release: keel_release_fn, user: *mut c_void, options: *const keel_attr, option_count: usize, out_graph: *mut *mut keel_graph) -> keel_status;
    /// Waits until ranks 0 to `size` - 1 of this user have all come to `name` on this machine. The name is then free again.
    ///
    /// The group's tensors and operators are on `device`'s processor. Every way of making a group takes the option
    /// `timeout_ns` (int, default ten minutes, or KEEL_FOREVER): how long a collective waits without hearing from a rank.
    ///
    /// - `KEEL_TIMEOUT`: The message names the ranks that did not come. The call may be repeated.
    /// - `KEEL_INVALID_ARGUMENT`: Another process has come with this rank, or with another size.
    fn keel_group_join(device: *mut keel_device, name: *const c_char, rank: i32, size: i32, options: *const keel_attr, option_count: usize, timeout_ns: i64, out_group: *mut *mut keel_group) -> keel_status;
    /// Makes a new group of all the processes that `keel run -n`, `mpirun` or `srun` started, or else of this one alone.
    /// Collective.
    ///
    /// Under an MPI launcher this initialises MPI unless the program has, and then finalises it at exit.
    ///
    /// - `KEEL_UNAVAILABLE`: No transport works with this launcher's MPI.
    fn keel_group_world(device: *mut keel_device, options: *const keel_attr, option_count: usize, timeout_ns: i64, out_group: *mut *mut keel_group) -> keel_status;
    /// Makes a group with the ranks of an MPI communicator. `communicator` points to an `MPI_Comm`. Collective.
    ///
    /// Keel works on a duplicate, and neither initialises nor finalises MPI. On one machine it makes no MPI call afterwards.
    /// Across machines it needs MPI_THREAD_MULTIPLE for queues, and release the group before MPI_Finalize().
    ///
    /// - `KEEL_INVALID_STATE`: MPI is not initialised, or may not be called from this thread.
    /// - `KEEL_UNAVAILABLE`: No transport works with this program's MPI.
    fn keel_group_adopt_mpi(device: *mut keel_device, communicator: *const c_void, options: *const keel_attr, option_count: usize, timeout_ns: i64, out_group: *mut *mut keel_group) -> keel_status;
    /// The same for a Fortran handle: the integer of `use mpi`, or `MPI_VAL` of `use mpi_f08`.
    fn keel_group_adopt_mpi_fortran(device: *mut keel_device, communicator: i32, options: *const keel_attr, option_count: usize, timeout_ns: i64, out_group: *mut *mut keel_group) -> keel_status;
    /// Makes a group of the ranks that give the same `color`, ordered by `key` and then by rank. Collective.
    ///
    /// `color` is 0 or more, or KEEL_NO_COLOR, for which `*out_group` is NULL. The part has this group's device and options.
    /// From then on neither depends on the other, and they fail separately.
    fn keel_group_split(group: *mut keel_group, color: i32, key: i32, out_group: *mut *mut keel_group) -> keel_status;
    /// Makes a group of the ranks that share this one's machine, in order. Collective.
    fn keel_group_split_by_machine(group: *mut keel_group, out_group: *mut *mut keel_group) -> keel_status;
    /// Gives this rank, from 0.
    fn keel_group_rank(group: *mut keel_group, out_rank: *mut i32) -> keel_status;
    /// Gives the number of ranks.
    fn keel_group_size(group: *mut keel_group, out_size: *mut i32) -> keel_status;
    /// Describes the group: `rank`, `size`, `device`, `timeout_ns`, `machines` (how many), `machine` (this rank's, from 0),
    /// `machine_rank` and `machine_size` (among the ranks there), `transport` (the one between machines, or empty),
    /// `failed` (int) and `failure` (its message).
    fn keel_group_facts(group: *mut keel_group, out_facts: *mut *mut keel_facts) -> keel_status;
    /// Runs the operator `barrier`, as keel_op_run() does. Collective.
    fn keel_group_barrier(group: *mut keel_group, queue: *mut keel_queue, out_event: *mut *mut keel_event) -> keel_status;
    /// Fails the group on every rank, which ends its waits. `reason` goes into their messages, and may be NULL.
    fn keel_group_abort(group: *mut keel_group, reason: *const c_char) -> keel_status;
    /// Adds a reference.
    fn keel_group_retain(group: *mut keel_group) -> keel_status;
    /// Drops a reference. Operators hold one too, and with the last this rank leaves. It waits for nobody.
    fn keel_group_release(group: *mut keel_group) -> keel_status;
    /// Allocates a dense, page-aligned tensor of zeros on every rank. Collective. It has no options yet.
    ///
    /// It takes all of its memory at once, within the budget of the group's context. It does not keep the group alive.
    ///
    /// - `KEEL_INVALID_ARGUMENT`: Ranks disagree on the type or shape, which fails the group.
    /// - `KEEL_OUT_OF_MEMORY`: Some rank has too little. All ranks get this, and the group can still be used.
    /// - `KEEL_UNSUPPORTED`: The group spans machines, or its device is not the host.
    fn keel_heap_allocate(group: *mut keel_group, dtype: keel_dtype, shape: *const i64, rank: usize, options: *const keel_attr, option_count: usize, out_tensor: *mut *mut keel_tensor) -> keel_status;
    /// Waits for every rank, and takes the allocation that `tensor` lies in out of the heap. Collective.
    ///
    /// Its tensors are then ordinary ones, which you still release, and the memory goes with the last. Without this call it
    /// goes with the group, or at the next allocation after every rank has released them.
    fn keel_heap_free(group: *mut keel_group, tensor: *mut keel_tensor) -> keel_status;
    /// Makes an ordinary tensor of `peer`'s elements of the symmetric `tensor`, without a copy. Your own code and operators
    /// can read and write it. It outlasts the allocation, the group and the peer's process.
    fn keel_heap_map(group: *mut keel_group, peer: i32, tensor: *mut keel_tensor, out_tensor: *mut *mut keel_tensor) -> keel_status;
    /// Copies `source` to `peer`'s elements of the symmetric `target`, as keel_tensor_copy() does.
    fn keel_heap_put(group: *mut keel_group, peer: i32, target: *mut keel_tensor, source: *mut keel_tensor, queue: *mut keel_queue, out_event: *mut *mut keel_event) -> keel_status;
    /// Copies `peer`'s elements of the symmetric `source` to `target`, likewise.
    fn keel_heap_get(group: *mut keel_group, peer: i32, target: *mut keel_tensor, source: *mut keel_tensor, queue: *mut keel_queue, out_event: *mut *mut keel_event) -> keel_status;
    /// Puts, and then applies `operation` to `peer`'s element `index` of the symmetric i32 or i64 `signals`. Whoever sees
    /// that change also sees the data. With `target` and `source` both NULL, it only signals.
    ///
    /// `operation` is not a fetch or a compare-and-swap, and the element is not one of `target`'s.
    fn keel_heap_put_signal(group: *mut keel_group, peer: i32, target: *mut keel_tensor, source: *mut keel_tensor, signals: *mut keel_tensor, index: i64, operation: keel_atomic_operation, value: i64, queue: *mut keel_queue, out_event: *mut *mut keel_event) -> keel_status;
    /// Waits until this rank's element `index` of the symmetric i32 or i64 `signals` compares so with `value`.
    /// `*out_seen` is the element as it was last seen, also after a timeout. It may be NULL, and must be with a queue.
    ///
    /// In a queue it holds back that queue alone. Its time starts when its turn comes, and if that runs out the command
    /// fails with KEEL_PEER_LOST. No timeout fails the group. A wait whose condition holds succeeds even in a failed group.
    ///
    /// - `KEEL_TIMEOUT`: With no queue: not yet. A timeout of 0 tests.
    /// - `KEEL_PEER_LOST`: Some rank has died or aborted.
    /// - `KEEL_PEER_CLOSED`: Every other rank has released the group.
    fn keel_heap_wait_until(group: *mut keel_group, signals: *mut keel_tensor, index: i64, comparison: keel_comparison, value: i64, timeout_ns: i64, out_seen: *mut i64, queue: *mut keel_queue, out_event: *mut *mut keel_event) -> keel_status;
    /// Applies `operation` to `peer`'s element `index` of the symmetric i32 or i64 `target`. All atomic operations are
    /// sequentially consistent. `expected` counts only for a compare-and-swap. `out_previous` may be NULL.
    fn keel_heap_atomic(group: *mut keel_group, peer: i32, target: *mut keel_tensor, index: i64, operation: keel_atomic_operation, value: i64, expected: i64, out_previous: *mut i64) -> keel_status;
    /// The same for each element of `target` in turn, which may also be f32 or f64 unless the operation is bitwise.
    ///
    /// The other tensors have its type and shape. `values` is NULL for a fetch, and `expected` for all but a
    /// compare-and-swap. `previous` may be NULL, and overlaps none of them.
    fn keel_heap_atomic_each(group: *mut keel_group, peer: i32, target: *mut keel_tensor, operation: keel_atomic_operation, values: *mut keel_tensor, expected: *mut keel_tensor, previous: *mut keel_tensor, queue: *mut keel_queue, out_event: *mut *mut keel_event) -> keel_status;
    /// Has this thread's earlier stores to mapped tensors arrive before its later ones. Keel's own calls need no fence:
    /// those of one thread, or of one queue, arrive in order.
    fn keel_heap_fence(group: *mut keel_group) -> keel_status;
    /// Waits for `queue` as keel_queue_synchronize() does, unless it is NULL. All that it and this thread have written is
    /// then visible to every rank, and waits that a plain store has satisfied are woken.
    fn keel_heap_quiet(group: *mut keel_group, queue: *mut keel_queue, timeout_ns: i64) -> keel_status;
    /// Describes every transport, working or not. This loads each plugin and its vendor library.
    ///
    /// `transports` has an entry per transport, holding `schemes` (text), and `available`, `reason`, `description`, `path`
    /// and `libraries` as keel_driver_list() has them.
    fn keel_transport_list(out_facts: *mut *mut keel_facts) -> keel_status;
    /// Listens at `address`. "shm:" takes a free name and "tcp://HOST:0" a free port; see keel_listener_address().
    ///
    /// `shm:` admits only this user's processes. `tcp://` admits anyone and encrypts nothing. Options apply to each link:
    ///  - `window_bytes` (int, 1 MiB to 1 GiB, default 4 MiB): the most memory that this side spends on messages which
    ///    nobody has asked for yet. Beyond it, the peer's sends wait;
    ///  - the transport's own. `shm:` takes `single_copy` (int, default 1): with 0, this side shows the peer none of
    ///    its memory, and reads none of the peer's private memory.
    ///    `tcp://` takes `peer_timeout_ns` (int, 2 s to an hour, default 10 s): how soon a cut cable is noticed.
    ///
    /// - `KEEL_INVALID_STATE`: The address is in use.
    /// - `KEEL_NOT_FOUND`: No transport has this scheme.
    /// - `KEEL_UNAVAILABLE`: The transport is there and cannot be used.
    fn keel_listener_create(address: *const c_char, options: *const keel_attr, option_count: usize, out_listener: *mut *mut keel_listener) -> keel_status;
    /// Gives the address to connect to, as text that lasts as long as `listener`.
    fn keel_listener_address(listener: *mut keel_listener, out_address: *mut *const c_char) -> keel_status;
    /// Asks for the next link that connects; keel_event_link() gives it. Releasing the event cancels the request.
    fn keel_listener_accept(listener: *mut keel_listener, out_event: *mut *mut keel_event) -> keel_status;
    /// Frees the address, fails unfinished accepts with KEEL_CLOSED, and aborts the links that nobody accepted. Accepted
    /// links go on. Closing again is harmless.
    fn keel_listener_close(listener: *mut keel_listener) -> keel_status;
    /// Adds a reference.
    fn keel_listener_retain(listener: *mut keel_listener) -> keel_status;
    /// Drops a reference. After the last, the listener closes once it has no unfinished accept.
    fn keel_listener_release(listener: *mut keel_listener) -> keel_status;
    /// Connects to a listener, which holds up to 128 links until it accepts them; keel_event_link() gives the link.
    /// Releasing the event cancels the request. Options are those of keel_listener_create().
    ///
    /// While nobody listens it keeps trying, for `timeout_ns`; 0 tries once, and allows 10 s for an answer. The event fails
    /// with KEEL_NOT_FOUND if nobody listened, KEEL_PEER_LOST if the listener died or did not answer in time, and
    /// KEEL_PERMISSION_DENIED if it is another user's.
    fn keel_link_connect(address: *const c_char, options: *const keel_attr, option_count: usize, timeout_ns: i64, out_event: *mut *mut keel_event) -> keel_status;
    /// Sends the bytes of `pieces` as one message. The event ends when their memory may be reused: for a small message that
    /// is usually at once, and for a large one when the peer has received it.
    ///
    /// With a NULL `queue` the request starts now. Otherwise it starts in the queue's order, and holds back that queue alone
    /// until it ends. `out_event` may be NULL. A send can be cancelled until its message starts to move or is probed.
    fn keel_link_send(link: *mut keel_link, tag: u64, pieces: *const keel_piece, piece_count: usize, queue: *mut keel_queue, out_event: *mut *mut keel_event) -> keel_status;
    /// Receives the first message that matches into `pieces`, filling them in order; keel_event_envelope() gives its tag and
    /// size. `queue` and `out_event` are as for keel_link_send().
    ///
    /// Memory past the message's end is left alone, except in tensors that are not on the host, where it is unspecified. If
    /// the message is larger than the pieces, the event fails with KEEL_TOO_SMALL and the message stays for the next
    /// receive.
    fn keel_link_receive(link: *mut keel_link, tag: u64, tag_mask: u64, pieces: *const keel_piece, piece_count: usize, queue: *mut keel_queue, out_event: *mut *mut keel_event) -> keel_status;
    /// Takes the first message that matches, so that no other request can have it, without receiving it yet.
    /// keel_event_envelope() gives its tag and size, and keel_event_message() the message. Releasing the event cancels the
    /// request.
    fn keel_link_probe(link: *mut keel_link, tag: u64, tag_mask: u64, out_event: *mut *mut keel_event) -> keel_status;
    /// Receives exactly this message, as keel_link_receive() does.
    ///
    /// - `KEEL_TOO_SMALL`: It is larger than the pieces. It can still be received.
    /// - `KEEL_INVALID_STATE`: It has been received already.
    fn keel_message_receive(message: *mut keel_message, pieces: *const keel_piece, piece_count: usize, queue: *mut keel_queue, out_event: *mut *mut keel_event) -> keel_status;
    /// Adds a reference.
    fn keel_message_retain(message: *mut keel_message) -> keel_status;
    /// Drops a reference. The probe's event holds one too. After the last, a message that was not received goes back to its
    /// place among those that wait.
    fn keel_message_release(message: *mut keel_message) -> keel_status;
    /// Registers dense memory that many messages will use, on the host or a device that the link reaches, so that the
    /// transport prepares it once. It is never required. The region holds the piece's tensor; memory at `data` must outlast
    /// the region and the requests that use it.
    fn keel_link_register(link: *mut keel_link, piece: *const keel_piece, out_region: *mut *mut keel_region) -> keel_status;
    /// Adds a reference.
    fn keel_region_retain(region: *mut keel_region) -> keel_status;
    /// Drops a reference. The last unregisters the memory, once no request uses it.
    fn keel_region_release(region: *mut keel_region) -> keel_status;
    /// Describes the link: `address` (text; the listener's), `state` (text: "open", "closing", "closed", "peer_closed" or
    /// "failed"), and ints: `sent_messages`, `sent_bytes`, `received_messages`, `received_bytes`, `requests` (unfinished),
    /// `waiting_messages` and `waiting_bytes` (arrived and not received; their share of the window), `window_bytes` and
    /// `regions`. The transport's own facts follow, until the link ends.
    fn keel_link_facts(link: *mut keel_link, out_facts: *mut *mut keel_facts) -> keel_status;
    /// Ends the link, and waits until all that was sent is in the peer's hands, where it outlives this process. For a large
    /// message that means until the peer has received it. Receives that have no message yet fail, and so do requests whose
    /// turn in a queue has not come. Closing again gives the same result.
    ///
    /// - `KEEL_TIMEOUT`: Closing goes on. Call again, or abort.
    /// - `KEEL_PEER_CLOSED`: The peer closed first, and some sends failed.
    /// - `KEEL_PEER_LOST`: What was sent may not have arrived. The link has ended all the same.
    fn keel_link_close(link: *mut keel_link, timeout_ns: i64) -> keel_status;
    /// Ends the link at once, and fails its unfinished requests. Aborting an ended link is harmless.
    fn keel_link_abort(link: *mut keel_link) -> keel_status;
    /// Adds a reference.
    fn keel_link_retain(link: *mut keel_link) -> keel_status;
    /// Drops a reference. Unfinished requests and probed messages keep the link open, and so does the event that gave it.
    /// After those it ends without waiting for the peer, so only keel_link_close() makes sure of delivery.
    fn keel_link_release(link: *mut keel_link) -> keel_status;
    /// Waits for an accept or a connect, as keel_event_wait() does, and gives a new reference to its link.
    fn keel_event_link(event: *mut keel_event, timeout_ns: i64, out_link: *mut *mut keel_link) -> keel_status;
    /// Waits for a probe, as keel_event_wait() does, and gives a new reference to its message.
    fn keel_event_message(event: *mut keel_event, timeout_ns: i64, out_message: *mut *mut keel_message) -> keel_status;
    /// Waits for a send, receive or probe, as keel_event_wait() does, and gives its message's tag and size. They are also
    /// given with KEEL_TOO_SMALL. Either pointer may be NULL.
    fn keel_event_envelope(event: *mut keel_event, timeout_ns: i64, out_tag: *mut u64, out_bytes: *mut i64) -> keel_status;
    /// Prepares the operator `name` for `device`. Omitted attributes take their schema defaults.
    ///
    /// An attribute of kind KEEL_ATTR_HANDLE that is named after an input makes that tensor a constant, which runs then
    /// leave absent. A constant is on `device` or on the host, and must not change afterwards: the driver may pack it into a
    /// faster layout and let go of it, or keep reading it. A collective requires `group`, a keel_group on this processor.
    ///
    /// - `KEEL_NOT_FOUND`: No operator has this name.
    /// - `KEEL_INVALID_ARGUMENT`: An attribute does not fit the schema.
    /// - `KEEL_UNSUPPORTED`: The device's driver has no kernel for it.
    fn keel_op_create(device: *mut keel_device, name: *const c_char, attrs: *const keel_attr, attr_count: usize, out_op: *mut *mut keel_op) -> keel_status;
    /// Gives a new reference to the context that it was prepared for.
    fn keel_op_device(op: *mut keel_op, out_device: *mut *mut keel_device) -> keel_status;
    /// Describes the ports. The schema lasts as long as `op`.
    fn keel_op_schema(op: *mut keel_op, out_schema: *mut *const keel_schema) -> keel_status;
    /// Describes what the driver made of it, in ints: `nodes`, `steps` (what remains of them after fusion), `plans`
    /// (shapes now cached) and `constant_bytes` (constants that it still reads in place).
    fn keel_op_facts(op: *mut keel_op, out_facts: *mut *mut keel_facts) -> keel_status;
    /// Works out the outputs' types and shapes from the inputs', and checks them as a run would.
    ///
    /// An absent input has the type KEEL_DTYPE_NONE. The caller fills in the `outputs` that are updated in place; the rest
    /// are written, with KEEL_DTYPE_NONE for an optional one that these inputs cannot give.
    fn keel_op_infer(op: *mut keel_op, inputs: *const keel_tensor_type, input_count: usize, outputs: *mut keel_tensor_type, output_count: usize) -> keel_status;
    /// Plans a run with tensors laid out like these and sets its workspace aside, without running it. `queue` may be NULL.
    ///
    /// It is never required. It moves the cost of a first run, and any lack of memory, to a moment of your choice. With a
    /// NULL `queue` it serves keel_op_call() too: the plan lasts as long as `op`, and there is workspace for as many calls
    /// at once as the context's option `callers` says.
    ///
    /// - `KEEL_LIMIT_EXCEEDED`: `op` already keeps the plans of 4,096 layouts.
    fn keel_op_reserve(op: *mut keel_op, inputs: *const *mut keel_tensor, input_count: usize, outputs: *const *mut keel_tensor, output_count: usize, queue: *mut keel_queue) -> keel_status;
    /// Runs `op` as one command.
    ///
    /// With a `queue`, which must be on the same processor, the call returns once the command is submitted, and gives its
    /// event unless `out_event` is NULL. The command keeps the operator and tensors alive. It belongs to the queue's
    /// context, whose thread budget it keeps to and whose closing cancels it.
    ///
    /// With a NULL `queue`, `out_event` must be NULL too: the call runs the command at its context's priority and returns
    /// its result. That takes as long as the work, and any more urgent work, does. For a timeout, use a queue. A
    /// collective of a few hundred KiB at most is too brief to schedule, and runs at once.
    ///
    /// - `KEEL_INVALID_ARGUMENT`: A tensor has the wrong type, shape or device, an output is read-only, or an output overlaps something in a way that the schema does not allow.
    /// - `KEEL_OUT_OF_RANGE`: The command met a bad index or length. Its outputs are unspecified.
    /// - `KEEL_WOULD_BLOCK`: The queue stayed full.
    fn keel_op_run(op: *mut keel_op, inputs: *const *mut keel_tensor, input_count: usize, outputs: *const *mut keel_tensor, output_count: usize, queue: *mut keel_queue, out_event: *mut *mut keel_event) -> keel_status;
    /// As keel_op_run() with no queue, on memory of the operator's device that is only borrowed until the call returns.
    /// Each entry is as keel_tensor_wrap() takes it, or NULL if absent.
    ///
    /// On a host context of one thread, a call whose layouts have been reserved allocates nothing, whichever thread makes
    /// it, and calls from many threads run side by side. It takes no lock and makes no system call while the scheduler has
    /// nothing else to decide, or ever if the context is `realtime`. That holds for up to 32 ports, and not for a call
    /// that fails, a collective, or a lone variadic operator.
    fn keel_op_call(op: *mut keel_op, inputs: *const *const keel_tensor_desc, input_count: usize, outputs: *const *const keel_tensor_desc, output_count: usize) -> keel_status;
    /// Adds a reference.
    fn keel_op_retain(op: *mut keel_op) -> keel_status;
    /// Drops a reference.
    fn keel_op_release(op: *mut keel_op) -> keel_status;
    /// Gives the statistics since the process began, or since keel_statistics_reset().
    ///
    /// A timing has `count`, `failures`, `total_ns`, `min_ns`, `max_ns`, and `p50_ns`, `p90_ns` and `p99_ns`, which are
    /// within 7% of the truth. Only what has happened is listed:
    ///  - `operators`: by name, a timing for `prepare` (creating or compiling), `plan` (the first run on some layouts) and
    ///    `execute` (time on the device). A compiled graph is "graph", and its steps count under their own names too;
    ///  - `links`: a timing, from the call to its event's end, for `connect`, `accept`, `send`, `receive`, `probe`, `close`.
    ///    After the first thousand, calls for 16 KiB or less are all counted, and one in 17 is timed, unless a trace
    ///    wants them all;
    ///  - `vendors`: by library, a timing for each symbol;
    ///  - `queues`: by id, for each that still exists, `name`, `device`, `device_ns`, `waiting_ns` and `preempted_ns`;
    ///  - `devices`: by name, `memory_bytes` and `peak_memory_bytes`, over all contexts.
    fn keel_statistics(out_facts: *mut *mut keel_facts) -> keel_status;
    /// Starts the statistics afresh. Peak memory becomes what is now in use.
    fn keel_statistics_reset() -> keel_status;
    /// Creates a trace, which is not recording yet. Options:
    ///  - `capacity` (int, 65536 to 2^40, default 2^28): the most bytes that it records. What does not fit is counted;
    ///  - `record` (text, default all): some of "commands nodes messages memory marks", separated by spaces or commas;
    ///  - `folder` (text): records into a new file there, and not in memory. The file survives a crash, and stays after the
    ///    trace is released, for keel_trace_load().
    ///
    /// - `KEEL_IO_ERROR`: The file cannot be made.
    fn keel_trace_create(options: *const keel_attr, option_count: usize, out_trace: *mut *mut keel_trace) -> keel_status;
    /// Reads all that processes have recorded into `folder`, even those that crashed or are still at it, as one trace. That
    /// can be described and written, and not started.
    ///
    /// - `KEEL_IO_ERROR`: The folder cannot be read, or a recording in it is damaged or of another version.
    fn keel_trace_load(folder: *const c_char, out_trace: *mut *mut keel_trace) -> keel_status;
    /// Takes all of the trace's memory or disk now, and readies the open devices' profilers. It is never required. It keeps
    /// those costs out of the recording.
    ///
    /// - `KEEL_IO_ERROR`: The disk is full. The trace can still be used.
    fn keel_trace_warm_up(trace: *mut keel_trace) -> keel_status;
    /// Starts recording, or goes on after a stop. Other threads may be working. Starting again is harmless.
    ///
    /// - `KEEL_LIMIT_EXCEEDED`: Four traces are recording already.
    fn keel_trace_start(trace: *mut keel_trace) -> keel_status;
    /// Stops recording, as the last release also does. Stopping again is harmless.
    fn keel_trace_stop(trace: *mut keel_trace) -> keel_status;
    /// Describes what has been recorded so far: `recording`, `processes`, `events`, `dropped` (events that did not fit) and
    /// `bytes` (ints); `trouble` (text: why any were dropped, or empty); and `operators`. That has an entry for each device,
    /// which has one for each operator or fused step, holding `count` and `total_ns` (ints), and `flops` and `bytes` (reals:
    /// the arithmetic and the memory traffic that the work needs at least; 0 if unknown).
    fn keel_trace_facts(trace: *mut keel_trace, out_facts: *mut *mut keel_facts) -> keel_status;
    /// Writes what has been recorded so far in the Trace Event JSON format, which Perfetto opens.
    ///
    /// - `KEEL_IO_ERROR`: `path` is as it was, and so is the trace.
    fn keel_trace_write(trace: *mut keel_trace, path: *const c_char) -> keel_status;
    /// Adds a reference.
    fn keel_trace_retain(trace: *mut keel_trace) -> keel_status;
    /// Drops a reference.
    fn keel_trace_release(trace: *mut keel_trace) -> keel_status;
    /// Marks this instant on this thread, in every trace that is recording and for the profilers of open devices. With none
    /// of those it costs almost nothing. `text` is UTF-8, and is cut short at 1024 bytes.
    fn keel_mark(text: *const c_char) -> keel_status;
    /// Like keel_mark(), and begins a range, which nests in this thread's others.
    fn keel_range_begin(text: *const c_char) -> keel_status;
    /// Ends this thread's innermost range. An end whose beginning was not recorded is left out.
    fn keel_range_end() -> keel_status;
    /// Like keel_mark(), at the instant when the commands submitted so far have ended.
    ///
    /// While anything would receive the mark, it is a command. If the queue refuses that, the mark counts as dropped.
    fn keel_queue_mark(queue: *mut keel_queue, text: *const c_char) -> keel_status;
    /// Like keel_queue_mark(), and begins a range, which nests in this queue's others.
    fn keel_queue_range_begin(queue: *mut keel_queue, text: *const c_char) -> keel_status;
    /// Ends the queue's innermost range, once the commands submitted so far have ended.
    fn keel_queue_range_end(queue: *mut keel_queue) -> keel_status;
    /// Says what this device's profiler can do, in ints that are 0 or 1: `device_times` (commands are timed by the device,
    /// and not by when Keel saw them end), `node_times` (so are the steps of a graph), `vendor_marks` (a vendor's profiler
    /// gets the marks) and `vendor_profiler` (traces start and stop one). The driver may add facts of its own.
    fn keel_device_profiler_features(device: *mut keel_device, out_facts: *mut *mut keel_facts) -> keel_status;
    /// Makes `message` this thread's keel_last_error(), and returns `status`. With KEEL_OK it changes nothing. A callback
    /// explains its own failure with `return keel_set_last_error(KEEL_IO_ERROR, "the disk is full");`.
    ///
    /// `message` is UTF-8, and is cut short if it is long. NULL or an empty one stands for the name of the status.
    fn keel_set_last_error(status: keel_status, message: *const c_char) -> keel_status;
    /// Creates a queue. It takes the options of keel_queue_configure(), and:
    ///  - `name` (text, at most 63 bytes): what `keel top` shows;
    ///  - `depth` (int, 1 to 1048576, default 4096): the most unfinished commands;
    ///  - `submit_timeout_ns` (int, default KEEL_FOREVER): how long a submission to a full queue waits before it gives
    ///    KEEL_WOULD_BLOCK.
    fn keel_queue_create(device: *mut keel_device, options: *const keel_attr, option_count: usize, out_queue: *mut *mut keel_queue) -> keel_status;
    /// Like keel_queue_create(), but the queue's work goes into `stream`: the vendor's own handle, of a stream that another
    /// library uses on this device. NULL is the vendor's default stream. It must last until the queue has been released and
    /// its commands have ended.
    ///
    /// A command runs after all that was in the stream when it was submitted. Keel holds commands back, so call
    /// keel_queue_flush() before the other library adds work that depends on them.
    ///
    /// - `KEEL_UNSUPPORTED`: The device has no such streams.
    fn keel_queue_adopt(device: *mut keel_device, stream: *mut c_void, options: *const keel_attr, option_count: usize, out_queue: *mut *mut keel_queue) -> keel_status;
    /// Changes what the queue asks of the scheduler, at once, even for a command that is running. The rest stays as it is.
    /// Each option counts under the policy that is named with it; see keel_device_configure().
    ///  - `priority` (int, -1000 to 1000, default 0; "priority"): higher work interrupts lower, and equals take turns;
    ///  - `floor` (real, 0 or 0.001 to 0.5, default 0; "priority"): the part of the device's time that it gets regardless;
    ///  - `share` (real, 0.01 to 10000, default 1; "share"): its weight among the queues that have work;
    ///  - `deadline_ns` (int, 0 to 10^15, default 0 for none; "deadline"): each command is due so long after its submission.
    fn keel_queue_configure(queue: *mut keel_queue, options: *const keel_attr, option_count: usize) -> keel_status;
    /// Describes the queue:
    ///  - `id` (unique in the process), `name`, `device` (text: its processor's name), and the options of
    ///    keel_queue_configure();
    ///  - `effective_priority`: with its process's added, or one that it has inherited;
    ///  - `state` (text): "idle", "running", "waiting" (for the device), "blocked" (on an event or a peer), "callback",
    ///    "suspended" or "failed"; and `suspended` and `failed` as ints;
    ///  - `submitted`, `completed` and `late` (commands so far; the last ended after their deadline);
    ///  - `interruptions`: the times that a command was stopped part-way, by a suspension or for other work;
    ///  - `device_ns` and `waiting_ns`: how long it has had the device, and has had work ready without it;
    ///  - `preempted_ns`: how long its commands have stood interrupted;
    ///  - `workspace_bytes`.
    fn keel_queue_facts(queue: *mut keel_queue, out_facts: *mut *mut keel_facts) -> keel_status;
    /// Submits a command that does nothing, for its event. `out_event` is required.
    fn keel_queue_record(queue: *mut keel_queue, out_event: *mut *mut keel_event) -> keel_status;
    /// Holds later commands back until `event`, of any queue or device, has ended. The device serves other queues meanwhile.
    /// What it waits for inherits its urgency. If the event fails or is cancelled, this queue fails with the same status.
    fn keel_queue_wait_event(queue: *mut keel_queue, event: *mut keel_event) -> keel_status;
    /// Submits a call of `callback`, which is not called if this call fails. `user` may be NULL.
    fn keel_queue_callback(queue: *mut keel_queue, callback: keel_callback_fn, user: *mut c_void, out_event: *mut *mut keel_event) -> keel_status;
    /// For a long callback to ask now and then: gives 1 if the queue is suspended, its current command has been cancelled,
    /// or more urgent work is running or waiting, here or elsewhere in the domain. Otherwise 0.
    fn keel_queue_should_yield(queue: *mut keel_queue, out_should: *mut i32) -> keel_status;
    /// Waits for as long as keel_queue_should_yield() gives 1. A callback that waits here counts as stopped.
    ///
    /// - `KEEL_CANCELLED`: The current command has been cancelled. A callback that returns this ends as cancelled, and does not fail its queue.
    /// - `KEEL_TIMEOUT`: It should still yield. A `floor` does not apply here, so bound starvation with the timeout.
    fn keel_queue_yield(queue: *mut keel_queue, timeout_ns: i64) -> keel_status;
    /// As keel_queue_callback(), for work that reaches the device by other means, such as a vendor's runtime.
    ///
    /// The callback is scheduled like an operator: it is called when the queue gets the device, has the device until it
    /// returns, and is charged for that time. So it must not wait for other work on the device, nor in keel_queue_yield().
    /// It should return once keel_queue_turn() gives KEEL_TURN_NONE, and submit another for what is left.
    fn keel_queue_occupy(queue: *mut keel_queue, callback: keel_callback_fn, user: *mut c_void, out_event: *mut *mut keel_event) -> keel_status;
    /// Gives a KEEL_TURN_ value for the queue's first command, which is KEEL_TURN_NONE unless that came from
    /// keel_queue_occupy(). Any thread may ask. The turn can begin a moment before the callback is called.
    fn keel_queue_turn(queue: *mut keel_queue, out_turn: *mut i32) -> keel_status;
    /// Waits for all that was submitted before the call. The caller may do some of the work.
    ///
    /// - `KEEL_TIMEOUT`: Work remains. Any other failure but the next is that of the queue.
    /// - `KEEL_INVALID_STATE`: Called from one of the queue's own callbacks.
    fn keel_queue_synchronize(queue: *mut keel_queue, timeout_ns: i64) -> keel_status;
    /// Like keel_queue_synchronize(), but waits only until the device has been given that work, which may still be running.
    /// What is then added to an adopted stream runs after it.
    fn keel_queue_flush(queue: *mut keel_queue, timeout_ns: i64) -> keel_status;
    /// Stops the queue, and waits until none of its work is running. It still accepts commands.
    ///
    /// The host stops in the middle of an operator; other devices finish what they were already given. The work later goes
    /// on from the same place and gives the same bits. Calls do not nest.
    ///
    /// - `KEEL_TIMEOUT`: The queue is suspended, and its work has not stopped yet.
    fn keel_queue_suspend(queue: *mut keel_queue, timeout_ns: i64) -> keel_status;
    /// Lets a suspended queue go on.
    fn keel_queue_resume(queue: *mut keel_queue) -> keel_status;
    /// Does keel_event_cancel() for every unfinished command, also while suspended. The queue stays usable.
    fn keel_queue_cancel(queue: *mut keel_queue) -> keel_status;
    /// Clears the queue's failure. The commands that were behind the failed one stay failed.
    fn keel_queue_reset(queue: *mut keel_queue) -> keel_status;
    /// Adds a reference.
    fn keel_queue_retain(queue: *mut keel_queue) -> keel_status;
    /// Drops a reference. Submitted commands still run: the last release resumes a suspended queue.
    fn keel_queue_release(queue: *mut keel_queue) -> keel_status;
    /// Gives the schemas of the built-in operators and of plugins' operators, sorted by name. They last as long as the
    /// library is loaded.
    fn keel_schema_list(out_schemas: *mut *const *const keel_schema, out_count: *mut usize) -> keel_status;
    /// Gives the schema of the operator `name`.
    ///
    /// - `KEEL_NOT_FOUND`: No operator has this name.
    /// - `KEEL_UNAVAILABLE`: Its plugin could not be loaded.
    fn keel_schema_find(name: *const c_char, out_schema: *mut *const keel_schema) -> keel_status;
    /// Offers `tensor` to other processes, without a copy. Its storage was made by keel_tensor_create() with the option
    /// `shareable`, or on the host by keel_tensor_import(). The share keeps the storage alive until it is revoked.
    ///
    /// The importer gets a tensor with this one's type, shape and strides. It also gets **all of the storage**: a view
    /// hides nothing. Options: `pids`, and `read_only` (int, default 0; a read-only tensor is always exported so).
    ///
    /// - `KEEL_INVALID_ARGUMENT`: The storage is not shareable.
    /// - `KEEL_UNSUPPORTED`: It was imported, and this device cannot pass it on.
    fn keel_tensor_export(tensor: *mut keel_tensor, options: *const keel_attr, option_count: usize, out_share: *mut *mut keel_share) -> keel_status;
    /// Makes a tensor of another process's memory, in a time that does not depend on its size. `device` has the same driver
    /// as the exported tensor. The memory counts against the exporter's budget, not against this context's.
    ///
    /// It stays valid whatever the exporter releases or revokes. On the host, it also outlasts the exporter's process.
    /// Nothing orders the two sides' reads and writes: share an event for that.
    ///
    /// - `KEEL_UNSUPPORTED`: The driver cannot share memory.
    fn keel_tensor_import(device: *mut keel_device, token: *const c_char, timeout_ns: i64, out_tensor: *mut *mut keel_tensor) -> keel_status;
    /// Offers `event`, which may be any event and may have ended, to other processes. Options: `pids`.
    fn keel_event_export(event: *mut keel_event, options: *const keel_attr, option_count: usize, out_share: *mut *mut keel_share) -> keel_status;
    /// Makes an event that ends when the exported one does, with its result, or with KEEL_PEER_LOST if the exporter's
    /// process ends first. Any queue can wait for it. Cancelling it leaves the exported event alone.
    fn keel_event_import(token: *const c_char, timeout_ns: i64, out_event: *mut *mut keel_event) -> keel_status;
    /// Gives the token, which lasts as long as `share`.
    fn keel_share_token(share: *mut keel_share, out_token: *mut *const c_char) -> keel_status;
    /// Describes the share, in ints: `imports` and `refusals` (so far) and `revoked`. That of a tensor adds `read_only` and
    /// `exposed_bytes`, the size of the storage. An import that has been counted no longer needs the share.
    fn keel_share_facts(share: *mut keel_share, out_facts: *mut *mut keel_facts) -> keel_status;
    /// Refuses imports from now on. Those already made are not affected. Revoking again is harmless.
    fn keel_share_revoke(share: *mut keel_share) -> keel_status;
    /// Adds a reference.
    fn keel_share_retain(share: *mut keel_share) -> keel_status;
    /// Drops a reference. The last withdraws the token. Imports already made are not affected.
    fn keel_share_release(share: *mut keel_share) -> keel_status;
    /// Sends messages of `level` and every graver level to `callback`. `user` may be NULL.
    fn keel_log_subscribe(level: i32, callback: keel_log_fn, user: *mut c_void, out_subscription: *mut *mut keel_subscription) -> keel_status;
    /// Has `callback` called as each context opens and closes, on the thread that does it, and at once for those that are
    /// open now. `user` may be NULL.
    fn keel_device_subscribe(callback: keel_device_callback_fn, user: *mut c_void, out_subscription: *mut *mut keel_subscription) -> keel_status;
    /// Adds a reference.
    fn keel_subscription_retain(subscription: *mut keel_subscription) -> keel_status;
    /// Drops a reference. Once the last release returns, the callback is not running and never runs again.
    fn keel_subscription_release(subscription: *mut keel_subscription) -> keel_status;
    /// A type's name as static text, such as "bf16"; "unknown" if it has none.
    fn keel_dtype_name(dtype: keel_dtype) -> *const c_char;
    /// The bytes in one element, or 0 for an unknown type.
    fn keel_dtype_size(dtype: keel_dtype) -> usize;
    /// Allocates a dense tensor, aligned to 64 bytes, whose elements are unspecified.
    ///
    /// With the option `shareable` (int, default 0), keel_tensor_export() can offer it to other processes. It then takes all
    /// of its memory at once. Otherwise, on the host, pages that are never written take no memory.
    ///
    /// - `KEEL_LIMIT_EXCEEDED`: The rank or size is past its limit.
    /// - `KEEL_OUT_OF_MEMORY`: The device, or the context's budget, has too little.
    /// - `KEEL_UNSUPPORTED`: It is to be shareable, and the driver cannot share memory.
    fn keel_tensor_create(device: *mut keel_device, dtype: keel_dtype, shape: *const i64, rank: usize, options: *const keel_attr, option_count: usize, out_tensor: *mut *mut keel_tensor) -> keel_status;
    /// Makes a tensor of the caller's memory on `device`, without a copy. The host takes any alignment.
    ///
    /// `release(user)` is called when no tensor, view, operator or command needs the memory any more, and is not called if
    /// this call fails. Both may be NULL. `desc->memory` may be NULL only if there are no elements.
    ///
    /// - `KEEL_UNSUPPORTED`: `desc` is from a later version, and sets a field that this one does not have.
    fn keel_tensor_wrap(device: *mut keel_device, desc: *const keel_tensor_desc, release: keel_release_fn, user: *mut c_void, out_tensor: *mut *mut keel_tensor) -> keel_status;
    /// Maps a dense, read-only tensor that starts `offset` bytes into the file at `path`. `device` must be the host.
    ///
    /// This is the cheapest source for constants: Keel gives its pages back while it packs or uploads them. The file must
    /// not change or shrink while the tensor lives.
    ///
    /// - `KEEL_IO_ERROR`: The file cannot be opened, or ends before the tensor does.
    fn keel_tensor_map(device: *mut keel_device, path: *const c_char, offset: i64, dtype: keel_dtype, shape: *const i64, rank: usize, out_tensor: *mut *mut keel_tensor) -> keel_status;
    /// Fills in `out_desc`, whose `size` the caller has set. Its pointers last as long as `tensor`; `strides` is given.
    fn keel_tensor_describe(tensor: *mut keel_tensor, out_desc: *mut keel_tensor_desc) -> keel_status;
    /// Gives a new reference to the context that the tensor was made in.
    fn keel_tensor_device(tensor: *mut keel_tensor, out_device: *mut *mut keel_device) -> keel_status;
    /// Makes any view of the same storage. It starts `offset` elements after `tensor` does; NULL `strides` means dense.
    ///
    /// - `KEEL_INVALID_ARGUMENT`: The view reaches outside the storage.
    fn keel_tensor_view(tensor: *mut keel_tensor, shape: *const i64, strides: *const i64, rank: usize, offset: i64, out_view: *mut *mut keel_tensor) -> keel_status;
    /// Makes a view of the same elements, in the same order, with another shape. One size may be -1, for "the rest".
    ///
    /// - `KEEL_INVALID_ARGUMENT`: The element count differs, or the strides allow no such view.
    fn keel_tensor_reshape(tensor: *mut keel_tensor, shape: *const i64, rank: usize, out_view: *mut *mut keel_tensor) -> keel_status;
    /// Makes a view of the indices `start`, `start + step`, ... before `end` on one axis. As in Python, a negative axis or
    /// bound counts from the end and bounds are then clamped, so INT64_MAX and INT64_MIN mean "all the way".
    fn keel_tensor_slice(tensor: *mut keel_tensor, axis: i32, start: i64, end: i64, step: i64, out_view: *mut *mut keel_tensor) -> keel_status;
    /// Makes a view whose axis `i` is axis `axes[i]` of `tensor`.
    fn keel_tensor_permute(tensor: *mut keel_tensor, axes: *const i64, rank: usize, out_view: *mut *mut keel_tensor) -> keel_status;
    /// Copies `source` to `target`, which has the same type and shape. Either may be strided.
    ///
    /// `queue` is on the processor that is not the host, if there is one.
    ///
    /// - `KEEL_UNSUPPORTED`: They are on two processors, and neither is the host.
    fn keel_tensor_copy(target: *mut keel_tensor, source: *mut keel_tensor, queue: *mut keel_queue, out_event: *mut *mut keel_event) -> keel_status;
    /// Sets every element to `value`, as the operator `fill` does. For an i64 that no double holds, copy from a view of one
    /// element with strides of 0.
    fn keel_tensor_fill(tensor: *mut keel_tensor, value: f64, queue: *mut keel_queue, out_event: *mut *mut keel_event) -> keel_status;
    /// Copies the elements to dense host memory, which must be exactly their size. It is a run with no queue, so it
    /// does not wait for commands in any queue.
    fn keel_tensor_read(tensor: *mut keel_tensor, data: *mut c_void, bytes: usize) -> keel_status;
    /// The reverse of keel_tensor_read().
    fn keel_tensor_write(tensor: *mut keel_tensor, data: *const c_void, bytes: usize) -> keel_status;
    /// Adds a reference.
    fn keel_tensor_retain(tensor: *mut keel_tensor) -> keel_status;
    /// Drops a reference. Views and unfinished commands keep the storage alive.
    fn keel_tensor_release(tensor: *mut keel_tensor) -> keel_status;
}
