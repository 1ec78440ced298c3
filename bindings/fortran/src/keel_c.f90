! Written by bindings/generate from Keel's headers and schemas. Do not edit.

module keel_constants
  use, intrinsic :: iso_c_binding, only: c_int32_t, c_int64_t
  implicit none
  private

  integer(c_int32_t), parameter, public :: KEEL_ATTR_INT = 1
  integer(c_int32_t), parameter, public :: KEEL_ATTR_REAL = 2
  integer(c_int32_t), parameter, public :: KEEL_ATTR_TEXT = 3
  integer(c_int32_t), parameter, public :: KEEL_ATTR_INTS = 4
  integer(c_int32_t), parameter, public :: KEEL_ATTR_REALS = 5
  integer(c_int32_t), parameter, public :: KEEL_ATTR_HANDLE = 6
  integer(c_int32_t), parameter, public :: KEEL_MAX_ATTRS = 256
  integer(c_int32_t), parameter, public :: KEEL_MAX_LIST = 65536
  integer(c_int32_t), parameter, public :: KEEL_VERSION_MAJOR = 1
  integer(c_int32_t), parameter, public :: KEEL_VERSION_MINOR = 0
  integer(c_int32_t), parameter, public :: KEEL_VERSION_PATCH = 0
  integer(c_int32_t), parameter, public :: KEEL_VERSION = 1000000
  integer(c_int32_t), parameter, public :: KEEL_OK = 0
  integer(c_int32_t), parameter, public :: KEEL_INVALID_ARGUMENT = 1
  integer(c_int32_t), parameter, public :: KEEL_NOT_FOUND = 2
  integer(c_int32_t), parameter, public :: KEEL_UNSUPPORTED = 3
  integer(c_int32_t), parameter, public :: KEEL_OUT_OF_MEMORY = 4
  integer(c_int32_t), parameter, public :: KEEL_OUT_OF_RANGE = 5
  integer(c_int32_t), parameter, public :: KEEL_LIMIT_EXCEEDED = 6
  integer(c_int32_t), parameter, public :: KEEL_TIMEOUT = 7
  integer(c_int32_t), parameter, public :: KEEL_WOULD_BLOCK = 8
  integer(c_int32_t), parameter, public :: KEEL_CANCELLED = 9
  integer(c_int32_t), parameter, public :: KEEL_CLOSED = 10
  integer(c_int32_t), parameter, public :: KEEL_INVALID_STATE = 11
  integer(c_int32_t), parameter, public :: KEEL_UNAVAILABLE = 12
  integer(c_int32_t), parameter, public :: KEEL_DEVICE_ERROR = 13
  integer(c_int32_t), parameter, public :: KEEL_IO_ERROR = 14
  integer(c_int32_t), parameter, public :: KEEL_INTERNAL = 15
  integer(c_int32_t), parameter, public :: KEEL_PERMISSION_DENIED = 16
  integer(c_int32_t), parameter, public :: KEEL_PEER_CLOSED = 17
  integer(c_int32_t), parameter, public :: KEEL_PEER_LOST = 18
  integer(c_int32_t), parameter, public :: KEEL_PROTOCOL_ERROR = 19
  integer(c_int32_t), parameter, public :: KEEL_TOO_SMALL = 20
  integer(c_int64_t), parameter, public :: KEEL_FOREVER = -1_c_int64_t
  integer(c_int32_t), parameter, public :: KEEL_MAX_PHASES = 8
  integer(c_int32_t), parameter, public :: KEEL_CUSTOM_STRIDED = 1
  integer(c_int32_t), parameter, public :: KEEL_MAX_EVENTS = 65536
  integer(c_int32_t), parameter, public :: KEEL_VALUE_NONE = 0
  integer(c_int32_t), parameter, public :: KEEL_VALUE_NEW = -1
  integer(c_int32_t), parameter, public :: KEEL_MAX_GRAPH_VALUES = 1048576
  integer(c_int32_t), parameter, public :: KEEL_MAX_GRAPH_SYMBOLS = 4096
  integer(c_int32_t), parameter, public :: KEEL_MAX_FILE_HEADER = 100000000
  integer(c_int32_t), parameter, public :: KEEL_MAX_GROUP_SIZE = 1024
  integer(c_int32_t), parameter, public :: KEEL_MAX_MACHINE_RANKS = 256
  integer(c_int32_t), parameter, public :: KEEL_MAX_GROUP_NAME = 64
  integer(c_int32_t), parameter, public :: KEEL_NO_COLOR = -1
  integer(c_int32_t), parameter, public :: KEEL_ATOMIC_FETCH = 0
  integer(c_int32_t), parameter, public :: KEEL_ATOMIC_SET = 1
  integer(c_int32_t), parameter, public :: KEEL_ATOMIC_COMPARE_SWAP = 2
  integer(c_int32_t), parameter, public :: KEEL_ATOMIC_ADD = 3
  integer(c_int32_t), parameter, public :: KEEL_ATOMIC_AND = 4
  integer(c_int32_t), parameter, public :: KEEL_ATOMIC_OR = 5
  integer(c_int32_t), parameter, public :: KEEL_ATOMIC_XOR = 6
  integer(c_int32_t), parameter, public :: KEEL_COMPARE_EQ = 0
  integer(c_int32_t), parameter, public :: KEEL_COMPARE_NE = 1
  integer(c_int32_t), parameter, public :: KEEL_COMPARE_LT = 2
  integer(c_int32_t), parameter, public :: KEEL_COMPARE_LE = 3
  integer(c_int32_t), parameter, public :: KEEL_COMPARE_GT = 4
  integer(c_int32_t), parameter, public :: KEEL_COMPARE_GE = 5
  integer(c_int32_t), parameter, public :: KEEL_MAX_PIECES = 65536
  integer(c_int64_t), parameter, public :: KEEL_MAX_MESSAGE_BYTES = 281474976710656_c_int64_t
  integer(c_int32_t), parameter, public :: KEEL_MAX_REQUESTS = 65536
  integer(c_int64_t), parameter, public :: KEEL_TAG_EXACT = -1_c_int64_t
  integer(c_int64_t), parameter, public :: KEEL_TAG_ANY = 0_c_int64_t
  integer(c_int64_t), parameter, public :: KEEL_WHOLE_TENSOR = -1_c_int64_t
  integer(c_int32_t), parameter, public :: KEEL_TURN_NONE = 0
  integer(c_int32_t), parameter, public :: KEEL_TURN_CONTESTED = 1
  integer(c_int32_t), parameter, public :: KEEL_TURN_FREE = 2
  integer(c_int32_t), parameter, public :: KEEL_PORT_OPTIONAL = 1
  integer(c_int32_t), parameter, public :: KEEL_PORT_IN_PLACE = 2
  integer(c_int32_t), parameter, public :: KEEL_PORT_VARIADIC = 4
  integer(c_int32_t), parameter, public :: KEEL_MAX_VARIADIC = 1024
  integer(c_int32_t), parameter, public :: KEEL_ATTR_SPEC_REQUIRED = 1
  integer(c_int32_t), parameter, public :: KEEL_SCHEMA_COLLECTIVE = 1
  integer(c_int32_t), parameter, public :: KEEL_MAX_TOKEN_BYTES = 256
  integer(c_int32_t), parameter, public :: KEEL_LOG_ERROR = 1
  integer(c_int32_t), parameter, public :: KEEL_LOG_WARNING = 2
  integer(c_int32_t), parameter, public :: KEEL_LOG_INFO = 3
  integer(c_int32_t), parameter, public :: KEEL_LOG_DEBUG = 4
  integer(c_int32_t), parameter, public :: KEEL_DTYPE_NONE = 0
  integer(c_int32_t), parameter, public :: KEEL_F32 = 1
  integer(c_int32_t), parameter, public :: KEEL_F16 = 2
  integer(c_int32_t), parameter, public :: KEEL_BF16 = 3
  integer(c_int32_t), parameter, public :: KEEL_F64 = 4
  integer(c_int32_t), parameter, public :: KEEL_I8 = 5
  integer(c_int32_t), parameter, public :: KEEL_U8 = 6
  integer(c_int32_t), parameter, public :: KEEL_I32 = 7
  integer(c_int32_t), parameter, public :: KEEL_I64 = 8
  integer(c_int32_t), parameter, public :: KEEL_BOOL = 9
  integer(c_int32_t), parameter, public :: KEEL_MAX_RANK = 16
  integer(c_int64_t), parameter, public :: KEEL_MAX_TENSOR_BYTES = 281474976710656_c_int64_t
  integer(c_int32_t), parameter, public :: KEEL_TENSOR_READ_ONLY = 1
end module

!> <keel/keel.h> as it is, with c_ before the name of each type and function. The headers are its manual.
!! A handle is a type(c_ptr). Leave an argument out to pass NULL.
module keel_c
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_funptr, c_int32_t, c_int64_t, c_null_funptr, c_null_ptr, &
      c_ptr, c_size_t
  use keel_constants
  implicit none
  private :: c_char, c_double, c_funptr, c_int32_t, c_int64_t, c_null_funptr, c_null_ptr, c_ptr, c_size_t

  type, bind(c) :: c_keel_attr
    type(c_ptr) :: name = c_null_ptr
    integer(c_int64_t) :: kind = 0
    integer(c_int64_t) :: integer = 0
    real(c_double) :: real = 0
    type(c_ptr) :: text = c_null_ptr
    type(c_ptr) :: ints = c_null_ptr
    type(c_ptr) :: reals = c_null_ptr
    integer(c_size_t) :: count = 0
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, bind(c) :: c_keel_shape_args
    integer(c_size_t) :: size = 0
    type(c_ptr) :: user = c_null_ptr
    type(c_funptr) :: report = c_null_funptr
    type(c_ptr) :: schema = c_null_ptr
    type(c_ptr) :: attrs = c_null_ptr
    type(c_ptr) :: inputs = c_null_ptr
    type(c_ptr) :: outputs = c_null_ptr
  end type

  type, bind(c) :: c_keel_kernel_args
    integer(c_size_t) :: size = 0
    type(c_ptr) :: user = c_null_ptr
    type(c_funptr) :: report = c_null_funptr
    type(c_ptr) :: schema = c_null_ptr
    type(c_ptr) :: attrs = c_null_ptr
    type(c_ptr) :: inputs = c_null_ptr
    type(c_ptr) :: outputs = c_null_ptr
    type(c_ptr) :: scratch = c_null_ptr
    type(c_ptr) :: tile_scratch = c_null_ptr
    integer(c_int64_t) :: scratch_bytes = 0
    integer(c_int64_t) :: tile_scratch_bytes = 0
  end type

  type, bind(c) :: c_keel_tiling
    integer(c_size_t) :: size = 0
    integer(c_int64_t) :: tiles(KEEL_MAX_PHASES) = 0
    integer(c_int64_t) :: scratch_bytes = 0
    integer(c_int64_t) :: tile_scratch_bytes = 0
  end type

  type, bind(c) :: c_keel_custom_op
    integer(c_size_t) :: size = 0
    integer(c_int64_t) :: flags = 0
    type(c_ptr) :: schema = c_null_ptr
    type(c_funptr) :: shape_rule = c_null_funptr
    type(c_funptr) :: plan = c_null_funptr
    type(c_funptr) :: run_tile = c_null_funptr
    type(c_ptr) :: user = c_null_ptr
    type(c_funptr) :: release = c_null_funptr
  end type

  type, bind(c) :: c_keel_piece
    type(c_ptr) :: tensor = c_null_ptr
    type(c_ptr) :: data = c_null_ptr
    integer(c_int64_t) :: offset = 0
    integer(c_int64_t) :: bytes = 0
  end type

  type, bind(c) :: c_keel_port
    type(c_ptr) :: name = c_null_ptr
    type(c_ptr) :: shape = c_null_ptr
    type(c_ptr) :: type_of = c_null_ptr
    type(c_ptr) :: may_alias = c_null_ptr
    type(c_ptr) :: doc = c_null_ptr
    integer(c_int64_t) :: dtypes = 0
    integer(c_int64_t) :: flags = 0
  end type

  type, bind(c) :: c_keel_schema
    integer(c_size_t) :: size = 0
    type(c_ptr) :: name = c_null_ptr
    type(c_ptr) :: doc = c_null_ptr
    integer(c_int64_t) :: since = 0
    type(c_ptr) :: inputs = c_null_ptr
    integer(c_size_t) :: input_count = 0
    type(c_ptr) :: outputs = c_null_ptr
    integer(c_size_t) :: output_count = 0
    type(c_ptr) :: attrs = c_null_ptr
    integer(c_size_t) :: attr_count = 0
    integer(c_int64_t) :: flags = 0
  end type

  type, bind(c) :: c_keel_tensor_type
    integer(c_int32_t) :: dtype = 0
    integer(c_int32_t) :: rank = 0
    integer(c_int64_t) :: shape(KEEL_MAX_RANK) = 0
  end type

  type, bind(c) :: c_keel_tensor_desc
    integer(c_size_t) :: size = 0
    integer(c_int32_t) :: dtype = 0
    integer(c_int32_t) :: flags = 0
    integer(c_size_t) :: rank = 0
    type(c_ptr) :: shape = c_null_ptr
    type(c_ptr) :: strides = c_null_ptr
    type(c_ptr) :: memory = c_null_ptr
    integer(c_int64_t) :: offset = 0
  end type

  type, bind(c) :: c_keel_attr_spec
    type(c_keel_attr) :: value = c_keel_attr()
    type(c_ptr) :: choices = c_null_ptr
    type(c_ptr) :: doc = c_null_ptr
    real(c_double) :: minimum = 0
    real(c_double) :: maximum = 0
    integer(c_int64_t) :: flags = 0
  end type

  type, bind(c) :: c_keel_layout
    type(c_keel_tensor_type) :: type = c_keel_tensor_type()
    integer(c_int64_t) :: strides(KEEL_MAX_RANK) = 0
  end type

  type, bind(c) :: c_keel_operand
    type(c_keel_layout) :: layout = c_keel_layout()
    type(c_ptr) :: data = c_null_ptr
  end type

  abstract interface
    subroutine c_keel_release_fn(argument1) bind(c)
      import
      type(c_ptr), value :: argument1
    end subroutine
    integer(c_int32_t) function c_keel_report_fn(argument1, argument2) bind(c)
      import
      integer(c_int32_t), value :: argument1
      type(c_ptr), value :: argument2
    end function
    type(c_ptr) function c_keel_operators_entry_fn(argument1) bind(c)
      import
      integer(c_int32_t), value :: argument1
    end function
    integer(c_int32_t) function c_keel_interrupt_fn(argument1) bind(c)
      import
      type(c_ptr), value :: argument1
    end function
    integer(c_int32_t) function c_keel_callback_fn(argument1, argument2) bind(c)
      import
      type(c_ptr), value :: argument1
      integer(c_int32_t), value :: argument2
    end function
    subroutine c_keel_log_fn(argument1, argument2, argument3) bind(c)
      import
      type(c_ptr), value :: argument1
      integer(c_int32_t), value :: argument2
      type(c_ptr), value :: argument3
    end subroutine
    subroutine c_keel_device_callback_fn(argument1, argument2, argument3) bind(c)
      import
      type(c_ptr), value :: argument1
      type(c_ptr), value :: argument2
      integer(c_int32_t), value :: argument3
    end subroutine
  end interface

  interface
    pure integer(c_int32_t) function c_keel_version() bind(c, name='keel_version')
      import
    end function
    pure type(c_ptr) function c_keel_version_string() bind(c, name='keel_version_string')
      import
    end function
    pure type(c_ptr) function c_keel_status_name(status) bind(c, name='keel_status_name')
      import
      integer(c_int32_t), value :: status
    end function
    pure type(c_ptr) function c_keel_last_error() bind(c, name='keel_last_error')
      import
    end function
    integer(c_int32_t) function c_keel_registration_create(op, out_registration) bind(c, &
        name='keel_registration_create')
      import
      type(c_keel_custom_op), intent(in), optional :: op
      type(c_ptr), intent(inout), optional :: out_registration
    end function
    integer(c_int32_t) function c_keel_registration_retain(object) bind(c, name='keel_registration_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_registration_release(object) bind(c, name='keel_registration_release')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_driver_list(out_facts) bind(c, name='keel_driver_list')
      import
      type(c_ptr), intent(inout), optional :: out_facts
    end function
    integer(c_int32_t) function c_keel_device_open(name, options, option_count, out_device) bind(c, &
        name='keel_device_open')
      import
      character(kind=c_char), intent(in), optional :: name(*)
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      type(c_ptr), intent(inout), optional :: out_device
    end function
    integer(c_int32_t) function c_keel_device_configure(device, options, option_count) bind(c, &
        name='keel_device_configure')
      import
      type(c_ptr), value :: device
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
    end function
    integer(c_int32_t) function c_keel_device_facts(device, out_facts) bind(c, name='keel_device_facts')
      import
      type(c_ptr), value :: device
      type(c_ptr), intent(inout), optional :: out_facts
    end function
    integer(c_int32_t) function c_keel_device_can_access_peer(device, peer, out_can) bind(c, &
        name='keel_device_can_access_peer')
      import
      type(c_ptr), value :: device
      type(c_ptr), value :: peer
      integer(c_int32_t), intent(inout), optional :: out_can
    end function
    integer(c_int32_t) function c_keel_device_enable_peer(device, peer) bind(c, name='keel_device_enable_peer')
      import
      type(c_ptr), value :: device
      type(c_ptr), value :: peer
    end function
    integer(c_int32_t) function c_keel_device_set_interrupt(device, function, release, user) bind(c, &
        name='keel_device_set_interrupt')
      import
      type(c_ptr), value :: device
      type(c_funptr), value :: function
      type(c_funptr), value :: release
      type(c_ptr), value :: user
    end function
    integer(c_int32_t) function c_keel_device_synchronize(device, timeout_ns) bind(c, name='keel_device_synchronize')
      import
      type(c_ptr), value :: device
      integer(c_int64_t), value :: timeout_ns
    end function
    integer(c_int32_t) function c_keel_device_close(device, timeout_ns) bind(c, name='keel_device_close')
      import
      type(c_ptr), value :: device
      integer(c_int64_t), value :: timeout_ns
    end function
    integer(c_int32_t) function c_keel_device_retain(object) bind(c, name='keel_device_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_device_release(object) bind(c, name='keel_device_release')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_domain_facts(domain, out_facts) bind(c, name='keel_domain_facts')
      import
      character(kind=c_char), intent(in), optional :: domain(*)
      type(c_ptr), intent(inout), optional :: out_facts
    end function
    integer(c_int32_t) function c_keel_domain_steer(domain, pid, queue_id, options, option_count, timeout_ns) bind(c, &
        name='keel_domain_steer')
      import
      character(kind=c_char), intent(in), optional :: domain(*)
      integer(c_int64_t), value :: pid
      integer(c_int64_t), value :: queue_id
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      integer(c_int64_t), value :: timeout_ns
    end function
    integer(c_int32_t) function c_keel_event_wait(event, timeout_ns) bind(c, name='keel_event_wait')
      import
      type(c_ptr), value :: event
      integer(c_int64_t), value :: timeout_ns
    end function
    integer(c_int32_t) function c_keel_event_wait_some(events, event_count, timeout_ns, out_indices, out_count) &
        bind(c, name='keel_event_wait_some')
      import
      type(c_ptr), intent(in), optional :: events(*)
      integer(c_size_t), value :: event_count
      integer(c_int64_t), value :: timeout_ns
      integer(c_size_t), intent(inout), optional :: out_indices(*)
      integer(c_size_t), intent(inout), optional :: out_count
    end function
    integer(c_int32_t) function c_keel_event_cancel(event) bind(c, name='keel_event_cancel')
      import
      type(c_ptr), value :: event
    end function
    integer(c_int32_t) function c_keel_event_facts(event, out_facts) bind(c, name='keel_event_facts')
      import
      type(c_ptr), value :: event
      type(c_ptr), intent(inout), optional :: out_facts
    end function
    integer(c_int32_t) function c_keel_event_retain(object) bind(c, name='keel_event_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_event_release(object) bind(c, name='keel_event_release')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_watch_create(out_watch) bind(c, name='keel_watch_create')
      import
      type(c_ptr), intent(inout), optional :: out_watch
    end function
    integer(c_int32_t) function c_keel_watch_descriptor(watch, out_descriptor) bind(c, name='keel_watch_descriptor')
      import
      type(c_ptr), value :: watch
      integer(c_int32_t), intent(inout), optional :: out_descriptor
    end function
    integer(c_int32_t) function c_keel_watch_add(watch, event, key) bind(c, name='keel_watch_add')
      import
      type(c_ptr), value :: watch
      type(c_ptr), value :: event
      integer(c_int64_t), value :: key
    end function
    integer(c_int32_t) function c_keel_watch_take(watch, out_keys, capacity, out_count) bind(c, name='keel_watch_take')
      import
      type(c_ptr), value :: watch
      integer(c_int64_t), intent(inout), optional :: out_keys(*)
      integer(c_size_t), value :: capacity
      integer(c_size_t), intent(inout), optional :: out_count
    end function
    integer(c_int32_t) function c_keel_watch_retain(object) bind(c, name='keel_watch_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_watch_release(object) bind(c, name='keel_watch_release')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_facts_entries(facts, out_entries, out_count) bind(c, name='keel_facts_entries')
      import
      type(c_ptr), value :: facts
      type(c_ptr), intent(inout), optional :: out_entries
      integer(c_size_t), intent(inout), optional :: out_count
    end function
    integer(c_int32_t) function c_keel_facts_find(facts, name, out_entry) bind(c, name='keel_facts_find')
      import
      type(c_ptr), value :: facts
      character(kind=c_char), intent(in), optional :: name(*)
      type(c_ptr), intent(inout), optional :: out_entry
    end function
    integer(c_int32_t) function c_keel_facts_retain(object) bind(c, name='keel_facts_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_facts_release(object) bind(c, name='keel_facts_release')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_graph_create(out_graph) bind(c, name='keel_graph_create')
      import
      type(c_ptr), intent(inout), optional :: out_graph
    end function
    integer(c_int32_t) function c_keel_graph_input(graph, name, dtype, shape, out_value) bind(c, &
        name='keel_graph_input')
      import
      type(c_ptr), value :: graph
      character(kind=c_char), intent(in), optional :: name(*)
      integer(c_int32_t), value :: dtype
      character(kind=c_char), intent(in), optional :: shape(*)
      integer(c_int32_t), intent(inout), optional :: out_value
    end function
    integer(c_int32_t) function c_keel_graph_state(graph, name, dtype, shape, out_value) bind(c, &
        name='keel_graph_state')
      import
      type(c_ptr), value :: graph
      character(kind=c_char), intent(in), optional :: name(*)
      integer(c_int32_t), value :: dtype
      character(kind=c_char), intent(in), optional :: shape(*)
      integer(c_int32_t), intent(inout), optional :: out_value
    end function
    integer(c_int32_t) function c_keel_graph_constant(graph, name, tensor, out_value) bind(c, &
        name='keel_graph_constant')
      import
      type(c_ptr), value :: graph
      character(kind=c_char), intent(in), optional :: name(*)
      type(c_ptr), value :: tensor
      integer(c_int32_t), intent(inout), optional :: out_value
    end function
    integer(c_int32_t) function c_keel_graph_node(graph, op_name, attrs, attr_count, inputs, input_count, targets, &
        out_values, output_count) bind(c, name='keel_graph_node')
      import
      type(c_ptr), value :: graph
      character(kind=c_char), intent(in), optional :: op_name(*)
      type(c_keel_attr), intent(in), optional :: attrs(*)
      integer(c_size_t), value :: attr_count
      integer(c_int32_t), intent(in), optional :: inputs(*)
      integer(c_size_t), value :: input_count
      integer(c_int32_t), intent(in), optional :: targets(*)
      integer(c_int32_t), intent(inout), optional :: out_values(*)
      integer(c_size_t), value :: output_count
    end function
    integer(c_int32_t) function c_keel_graph_call(graph, callee, options, option_count, inputs, input_count, targets, &
        out_values, output_count) bind(c, name='keel_graph_call')
      import
      type(c_ptr), value :: graph
      type(c_ptr), value :: callee
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      integer(c_int32_t), intent(in), optional :: inputs(*)
      integer(c_size_t), value :: input_count
      integer(c_int32_t), intent(in), optional :: targets(*)
      integer(c_int32_t), intent(inout), optional :: out_values(*)
      integer(c_size_t), value :: output_count
    end function
    integer(c_int32_t) function c_keel_graph_reshape(graph, value, shape, out_value) bind(c, name='keel_graph_reshape')
      import
      type(c_ptr), value :: graph
      integer(c_int32_t), value :: value
      character(kind=c_char), intent(in), optional :: shape(*)
      integer(c_int32_t), intent(inout), optional :: out_value
    end function
    integer(c_int32_t) function c_keel_graph_slice(graph, value, axis, start, end, step, out_value) bind(c, &
        name='keel_graph_slice')
      import
      type(c_ptr), value :: graph
      integer(c_int32_t), value :: value
      integer(c_int32_t), value :: axis
      integer(c_int64_t), value :: start
      integer(c_int64_t), value :: end
      integer(c_int64_t), value :: step
      integer(c_int32_t), intent(inout), optional :: out_value
    end function
    integer(c_int32_t) function c_keel_graph_permute(graph, value, axes, rank, out_value) bind(c, &
        name='keel_graph_permute')
      import
      type(c_ptr), value :: graph
      integer(c_int32_t), value :: value
      integer(c_int64_t), intent(in), optional :: axes(*)
      integer(c_size_t), value :: rank
      integer(c_int32_t), intent(inout), optional :: out_value
    end function
    integer(c_int32_t) function c_keel_graph_value_type(graph, value, out_type) bind(c, name='keel_graph_value_type')
      import
      type(c_ptr), value :: graph
      integer(c_int32_t), value :: value
      type(c_keel_tensor_type), intent(inout), optional :: out_type
    end function
    integer(c_int32_t) function c_keel_graph_output(graph, name, value) bind(c, name='keel_graph_output')
      import
      type(c_ptr), value :: graph
      character(kind=c_char), intent(in), optional :: name(*)
      integer(c_int32_t), value :: value
    end function
    integer(c_int32_t) function c_keel_graph_set_metadata(graph, values, value_count) bind(c, &
        name='keel_graph_set_metadata')
      import
      type(c_ptr), value :: graph
      type(c_keel_attr), intent(in), optional :: values(*)
      integer(c_size_t), value :: value_count
    end function
    integer(c_int32_t) function c_keel_graph_metadata(graph, out_facts) bind(c, name='keel_graph_metadata')
      import
      type(c_ptr), value :: graph
      type(c_ptr), intent(inout), optional :: out_facts
    end function
    integer(c_int32_t) function c_keel_graph_schema(graph, out_schema) bind(c, name='keel_graph_schema')
      import
      type(c_ptr), value :: graph
      type(c_ptr), intent(inout), optional :: out_schema
    end function
    integer(c_int32_t) function c_keel_graph_port_type(graph, name, sizes, size_count, out_type) bind(c, &
        name='keel_graph_port_type')
      import
      type(c_ptr), value :: graph
      character(kind=c_char), intent(in), optional :: name(*)
      type(c_keel_attr), intent(in), optional :: sizes(*)
      integer(c_size_t), value :: size_count
      type(c_keel_tensor_type), intent(inout), optional :: out_type
    end function
    integer(c_int32_t) function c_keel_graph_find_constant(graph, name, out_tensor) bind(c, &
        name='keel_graph_find_constant')
      import
      type(c_ptr), value :: graph
      character(kind=c_char), intent(in), optional :: name(*)
      type(c_ptr), intent(inout), optional :: out_tensor
    end function
    integer(c_int32_t) function c_keel_graph_facts(graph, out_facts) bind(c, name='keel_graph_facts')
      import
      type(c_ptr), value :: graph
      type(c_ptr), intent(inout), optional :: out_facts
    end function
    integer(c_int32_t) function c_keel_graph_compile(graph, device, options, option_count, out_op) bind(c, &
        name='keel_graph_compile')
      import
      type(c_ptr), value :: graph
      type(c_ptr), value :: device
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      type(c_ptr), intent(inout), optional :: out_op
    end function
    integer(c_int32_t) function c_keel_graph_retain(object) bind(c, name='keel_graph_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_graph_release(object) bind(c, name='keel_graph_release')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_graph_save(graph, path, options, option_count) bind(c, name='keel_graph_save')
      import
      type(c_ptr), value :: graph
      character(kind=c_char), intent(in), optional :: path(*)
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
    end function
    integer(c_int32_t) function c_keel_graph_load(device, path, options, option_count, out_graph) bind(c, &
        name='keel_graph_load')
      import
      type(c_ptr), value :: device
      character(kind=c_char), intent(in), optional :: path(*)
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      type(c_ptr), intent(inout), optional :: out_graph
    end function
    integer(c_int32_t) function c_keel_graph_load_memory(device, data, bytes, release, user, options, option_count, &
        out_graph) bind(c, name='keel_graph_load_memory')
      import
      type(c_ptr), value :: device
      type(c_ptr), value :: data
      integer(c_size_t), value :: bytes
      type(c_funptr), value :: release
      type(c_ptr), value :: user
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      type(c_ptr), intent(inout), optional :: out_graph
    end function
    integer(c_int32_t) function c_keel_group_join(device, name, rank, size, options, option_count, timeout_ns, &
        out_group) bind(c, name='keel_group_join')
      import
      type(c_ptr), value :: device
      character(kind=c_char), intent(in), optional :: name(*)
      integer(c_int32_t), value :: rank
      integer(c_int32_t), value :: size
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      integer(c_int64_t), value :: timeout_ns
      type(c_ptr), intent(inout), optional :: out_group
    end function
    integer(c_int32_t) function c_keel_group_world(device, options, option_count, timeout_ns, out_group) bind(c, &
        name='keel_group_world')
      import
      type(c_ptr), value :: device
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      integer(c_int64_t), value :: timeout_ns
      type(c_ptr), intent(inout), optional :: out_group
    end function
    integer(c_int32_t) function c_keel_group_adopt_mpi(device, communicator, options, option_count, timeout_ns, &
        out_group) bind(c, name='keel_group_adopt_mpi')
      import
      type(c_ptr), value :: device
      type(c_ptr), value :: communicator
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      integer(c_int64_t), value :: timeout_ns
      type(c_ptr), intent(inout), optional :: out_group
    end function
    integer(c_int32_t) function c_keel_group_adopt_mpi_fortran(device, communicator, options, option_count, &
        timeout_ns, out_group) bind(c, name='keel_group_adopt_mpi_fortran')
      import
      type(c_ptr), value :: device
      integer(c_int32_t), value :: communicator
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      integer(c_int64_t), value :: timeout_ns
      type(c_ptr), intent(inout), optional :: out_group
    end function
    integer(c_int32_t) function c_keel_group_split(group, color, key, out_group) bind(c, name='keel_group_split')
      import
      type(c_ptr), value :: group
      integer(c_int32_t), value :: color
      integer(c_int32_t), value :: key
      type(c_ptr), intent(inout), optional :: out_group
    end function
    integer(c_int32_t) function c_keel_group_split_by_machine(group, out_group) bind(c, &
        name='keel_group_split_by_machine')
      import
      type(c_ptr), value :: group
      type(c_ptr), intent(inout), optional :: out_group
    end function
    integer(c_int32_t) function c_keel_group_rank(group, out_rank) bind(c, name='keel_group_rank')
      import
      type(c_ptr), value :: group
      integer(c_int32_t), intent(inout), optional :: out_rank
    end function
    integer(c_int32_t) function c_keel_group_size(group, out_size) bind(c, name='keel_group_size')
      import
      type(c_ptr), value :: group
      integer(c_int32_t), intent(inout), optional :: out_size
    end function
    integer(c_int32_t) function c_keel_group_facts(group, out_facts) bind(c, name='keel_group_facts')
      import
      type(c_ptr), value :: group
      type(c_ptr), intent(inout), optional :: out_facts
    end function
    integer(c_int32_t) function c_keel_group_barrier(group, queue, out_event) bind(c, name='keel_group_barrier')
      import
      type(c_ptr), value :: group
      type(c_ptr), value :: queue
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_group_abort(group, reason) bind(c, name='keel_group_abort')
      import
      type(c_ptr), value :: group
      character(kind=c_char), intent(in), optional :: reason(*)
    end function
    integer(c_int32_t) function c_keel_group_retain(object) bind(c, name='keel_group_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_group_release(object) bind(c, name='keel_group_release')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_heap_allocate(group, dtype, shape, rank, options, option_count, out_tensor) &
        bind(c, name='keel_heap_allocate')
      import
      type(c_ptr), value :: group
      integer(c_int32_t), value :: dtype
      integer(c_int64_t), intent(in), optional :: shape(*)
      integer(c_size_t), value :: rank
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      type(c_ptr), intent(inout), optional :: out_tensor
    end function
    integer(c_int32_t) function c_keel_heap_free(group, tensor) bind(c, name='keel_heap_free')
      import
      type(c_ptr), value :: group
      type(c_ptr), value :: tensor
    end function
    integer(c_int32_t) function c_keel_heap_map(group, peer, tensor, out_tensor) bind(c, name='keel_heap_map')
      import
      type(c_ptr), value :: group
      integer(c_int32_t), value :: peer
      type(c_ptr), value :: tensor
      type(c_ptr), intent(inout), optional :: out_tensor
    end function
    integer(c_int32_t) function c_keel_heap_put(group, peer, target, source, queue, out_event) bind(c, &
        name='keel_heap_put')
      import
      type(c_ptr), value :: group
      integer(c_int32_t), value :: peer
      type(c_ptr), value :: target
      type(c_ptr), value :: source
      type(c_ptr), value :: queue
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_heap_get(group, peer, target, source, queue, out_event) bind(c, &
        name='keel_heap_get')
      import
      type(c_ptr), value :: group
      integer(c_int32_t), value :: peer
      type(c_ptr), value :: target
      type(c_ptr), value :: source
      type(c_ptr), value :: queue
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_heap_put_signal(group, peer, target, source, signals, index, operation, value, &
        queue, out_event) bind(c, name='keel_heap_put_signal')
      import
      type(c_ptr), value :: group
      integer(c_int32_t), value :: peer
      type(c_ptr), value :: target
      type(c_ptr), value :: source
      type(c_ptr), value :: signals
      integer(c_int64_t), value :: index
      integer(c_int32_t), value :: operation
      integer(c_int64_t), value :: value
      type(c_ptr), value :: queue
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_heap_wait_until(group, signals, index, comparison, value, timeout_ns, out_seen, &
        queue, out_event) bind(c, name='keel_heap_wait_until')
      import
      type(c_ptr), value :: group
      type(c_ptr), value :: signals
      integer(c_int64_t), value :: index
      integer(c_int32_t), value :: comparison
      integer(c_int64_t), value :: value
      integer(c_int64_t), value :: timeout_ns
      integer(c_int64_t), intent(inout), optional :: out_seen
      type(c_ptr), value :: queue
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_heap_atomic(group, peer, target, index, operation, value, expected, &
        out_previous) bind(c, name='keel_heap_atomic')
      import
      type(c_ptr), value :: group
      integer(c_int32_t), value :: peer
      type(c_ptr), value :: target
      integer(c_int64_t), value :: index
      integer(c_int32_t), value :: operation
      integer(c_int64_t), value :: value
      integer(c_int64_t), value :: expected
      integer(c_int64_t), intent(inout), optional :: out_previous
    end function
    integer(c_int32_t) function c_keel_heap_atomic_each(group, peer, target, operation, values, expected, previous, &
        queue, out_event) bind(c, name='keel_heap_atomic_each')
      import
      type(c_ptr), value :: group
      integer(c_int32_t), value :: peer
      type(c_ptr), value :: target
      integer(c_int32_t), value :: operation
      type(c_ptr), value :: values
      type(c_ptr), value :: expected
      type(c_ptr), value :: previous
      type(c_ptr), value :: queue
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_heap_fence(group) bind(c, name='keel_heap_fence')
      import
      type(c_ptr), value :: group
    end function
    integer(c_int32_t) function c_keel_heap_quiet(group, queue, timeout_ns) bind(c, name='keel_heap_quiet')
      import
      type(c_ptr), value :: group
      type(c_ptr), value :: queue
      integer(c_int64_t), value :: timeout_ns
    end function
    integer(c_int32_t) function c_keel_transport_list(out_facts) bind(c, name='keel_transport_list')
      import
      type(c_ptr), intent(inout), optional :: out_facts
    end function
    integer(c_int32_t) function c_keel_listener_create(address, options, option_count, out_listener) bind(c, &
        name='keel_listener_create')
      import
      character(kind=c_char), intent(in), optional :: address(*)
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      type(c_ptr), intent(inout), optional :: out_listener
    end function
    integer(c_int32_t) function c_keel_listener_address(listener, out_address) bind(c, name='keel_listener_address')
      import
      type(c_ptr), value :: listener
      type(c_ptr), intent(inout), optional :: out_address
    end function
    integer(c_int32_t) function c_keel_listener_accept(listener, out_event) bind(c, name='keel_listener_accept')
      import
      type(c_ptr), value :: listener
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_listener_close(listener) bind(c, name='keel_listener_close')
      import
      type(c_ptr), value :: listener
    end function
    integer(c_int32_t) function c_keel_listener_retain(object) bind(c, name='keel_listener_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_listener_release(object) bind(c, name='keel_listener_release')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_link_connect(address, options, option_count, timeout_ns, out_event) bind(c, &
        name='keel_link_connect')
      import
      character(kind=c_char), intent(in), optional :: address(*)
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      integer(c_int64_t), value :: timeout_ns
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_link_send(link, tag, pieces, piece_count, queue, out_event) bind(c, &
        name='keel_link_send')
      import
      type(c_ptr), value :: link
      integer(c_int64_t), value :: tag
      type(c_keel_piece), intent(in), optional :: pieces(*)
      integer(c_size_t), value :: piece_count
      type(c_ptr), value :: queue
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_link_receive(link, tag, tag_mask, pieces, piece_count, queue, out_event) &
        bind(c, name='keel_link_receive')
      import
      type(c_ptr), value :: link
      integer(c_int64_t), value :: tag
      integer(c_int64_t), value :: tag_mask
      type(c_keel_piece), intent(in), optional :: pieces(*)
      integer(c_size_t), value :: piece_count
      type(c_ptr), value :: queue
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_link_probe(link, tag, tag_mask, out_event) bind(c, name='keel_link_probe')
      import
      type(c_ptr), value :: link
      integer(c_int64_t), value :: tag
      integer(c_int64_t), value :: tag_mask
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_message_receive(message, pieces, piece_count, queue, out_event) bind(c, &
        name='keel_message_receive')
      import
      type(c_ptr), value :: message
      type(c_keel_piece), intent(in), optional :: pieces(*)
      integer(c_size_t), value :: piece_count
      type(c_ptr), value :: queue
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_message_retain(object) bind(c, name='keel_message_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_message_release(object) bind(c, name='keel_message_release')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_link_register(link, piece, out_region) bind(c, name='keel_link_register')
      import
      type(c_ptr), value :: link
      type(c_keel_piece), intent(in), optional :: piece
      type(c_ptr), intent(inout), optional :: out_region
    end function
    integer(c_int32_t) function c_keel_region_retain(object) bind(c, name='keel_region_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_region_release(object) bind(c, name='keel_region_release')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_link_facts(link, out_facts) bind(c, name='keel_link_facts')
      import
      type(c_ptr), value :: link
      type(c_ptr), intent(inout), optional :: out_facts
    end function
    integer(c_int32_t) function c_keel_link_close(link, timeout_ns) bind(c, name='keel_link_close')
      import
      type(c_ptr), value :: link
      integer(c_int64_t), value :: timeout_ns
    end function
    integer(c_int32_t) function c_keel_link_abort(link) bind(c, name='keel_link_abort')
      import
      type(c_ptr), value :: link
    end function
    integer(c_int32_t) function c_keel_link_retain(object) bind(c, name='keel_link_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_link_release(object) bind(c, name='keel_link_release')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_event_link(event, timeout_ns, out_link) bind(c, name='keel_event_link')
      import
      type(c_ptr), value :: event
      integer(c_int64_t), value :: timeout_ns
      type(c_ptr), intent(inout), optional :: out_link
    end function
    integer(c_int32_t) function c_keel_event_message(event, timeout_ns, out_message) bind(c, name='keel_event_message')
      import
      type(c_ptr), value :: event
      integer(c_int64_t), value :: timeout_ns
      type(c_ptr), intent(inout), optional :: out_message
    end function
    integer(c_int32_t) function c_keel_event_envelope(event, timeout_ns, out_tag, out_bytes) bind(c, &
        name='keel_event_envelope')
      import
      type(c_ptr), value :: event
      integer(c_int64_t), value :: timeout_ns
      integer(c_int64_t), intent(inout), optional :: out_tag
      integer(c_int64_t), intent(inout), optional :: out_bytes
    end function
    integer(c_int32_t) function c_keel_op_create(device, name, attrs, attr_count, out_op) bind(c, name='keel_op_create')
      import
      type(c_ptr), value :: device
      character(kind=c_char), intent(in), optional :: name(*)
      type(c_keel_attr), intent(in), optional :: attrs(*)
      integer(c_size_t), value :: attr_count
      type(c_ptr), intent(inout), optional :: out_op
    end function
    integer(c_int32_t) function c_keel_op_device(op, out_device) bind(c, name='keel_op_device')
      import
      type(c_ptr), value :: op
      type(c_ptr), intent(inout), optional :: out_device
    end function
    integer(c_int32_t) function c_keel_op_schema(op, out_schema) bind(c, name='keel_op_schema')
      import
      type(c_ptr), value :: op
      type(c_ptr), intent(inout), optional :: out_schema
    end function
    integer(c_int32_t) function c_keel_op_facts(op, out_facts) bind(c, name='keel_op_facts')
      import
      type(c_ptr), value :: op
      type(c_ptr), intent(inout), optional :: out_facts
    end function
    integer(c_int32_t) function c_keel_op_infer(op, inputs, input_count, outputs, output_count) bind(c, &
        name='keel_op_infer')
      import
      type(c_ptr), value :: op
      type(c_keel_tensor_type), intent(in), optional :: inputs(*)
      integer(c_size_t), value :: input_count
      type(c_keel_tensor_type), intent(inout), optional :: outputs(*)
      integer(c_size_t), value :: output_count
    end function
    integer(c_int32_t) function c_keel_op_reserve(op, inputs, input_count, outputs, output_count, queue) bind(c, &
        name='keel_op_reserve')
      import
      type(c_ptr), value :: op
      type(c_ptr), intent(in), optional :: inputs(*)
      integer(c_size_t), value :: input_count
      type(c_ptr), intent(in), optional :: outputs(*)
      integer(c_size_t), value :: output_count
      type(c_ptr), value :: queue
    end function
    integer(c_int32_t) function c_keel_op_run(op, inputs, input_count, outputs, output_count, queue, out_event) &
        bind(c, name='keel_op_run')
      import
      type(c_ptr), value :: op
      type(c_ptr), intent(in), optional :: inputs(*)
      integer(c_size_t), value :: input_count
      type(c_ptr), intent(in), optional :: outputs(*)
      integer(c_size_t), value :: output_count
      type(c_ptr), value :: queue
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_op_call(op, inputs, input_count, outputs, output_count) bind(c, &
        name='keel_op_call')
      import
      type(c_ptr), value :: op
      type(c_ptr), intent(in), optional :: inputs(*)
      integer(c_size_t), value :: input_count
      type(c_ptr), intent(in), optional :: outputs(*)
      integer(c_size_t), value :: output_count
    end function
    integer(c_int32_t) function c_keel_op_retain(object) bind(c, name='keel_op_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_op_release(object) bind(c, name='keel_op_release')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_statistics(out_facts) bind(c, name='keel_statistics')
      import
      type(c_ptr), intent(inout), optional :: out_facts
    end function
    integer(c_int32_t) function c_keel_statistics_reset() bind(c, name='keel_statistics_reset')
      import
    end function
    integer(c_int32_t) function c_keel_trace_create(options, option_count, out_trace) bind(c, name='keel_trace_create')
      import
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      type(c_ptr), intent(inout), optional :: out_trace
    end function
    integer(c_int32_t) function c_keel_trace_load(folder, out_trace) bind(c, name='keel_trace_load')
      import
      character(kind=c_char), intent(in), optional :: folder(*)
      type(c_ptr), intent(inout), optional :: out_trace
    end function
    integer(c_int32_t) function c_keel_trace_warm_up(trace) bind(c, name='keel_trace_warm_up')
      import
      type(c_ptr), value :: trace
    end function
    integer(c_int32_t) function c_keel_trace_start(trace) bind(c, name='keel_trace_start')
      import
      type(c_ptr), value :: trace
    end function
    integer(c_int32_t) function c_keel_trace_stop(trace) bind(c, name='keel_trace_stop')
      import
      type(c_ptr), value :: trace
    end function
    integer(c_int32_t) function c_keel_trace_facts(trace, out_facts) bind(c, name='keel_trace_facts')
      import
      type(c_ptr), value :: trace
      type(c_ptr), intent(inout), optional :: out_facts
    end function
    integer(c_int32_t) function c_keel_trace_write(trace, path) bind(c, name='keel_trace_write')
      import
      type(c_ptr), value :: trace
      character(kind=c_char), intent(in), optional :: path(*)
    end function
    integer(c_int32_t) function c_keel_trace_retain(object) bind(c, name='keel_trace_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_trace_release(object) bind(c, name='keel_trace_release')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_mark(text) bind(c, name='keel_mark')
      import
      character(kind=c_char), intent(in), optional :: text(*)
    end function
    integer(c_int32_t) function c_keel_range_begin(text) bind(c, name='keel_range_begin')
      import
      character(kind=c_char), intent(in), optional :: text(*)
    end function
    integer(c_int32_t) function c_keel_range_end() bind(c, name='keel_range_end')
      import
    end function
    integer(c_int32_t) function c_keel_queue_mark(queue, text) bind(c, name='keel_queue_mark')
      import
      type(c_ptr), value :: queue
      character(kind=c_char), intent(in), optional :: text(*)
    end function
    integer(c_int32_t) function c_keel_queue_range_begin(queue, text) bind(c, name='keel_queue_range_begin')
      import
      type(c_ptr), value :: queue
      character(kind=c_char), intent(in), optional :: text(*)
    end function
    integer(c_int32_t) function c_keel_queue_range_end(queue) bind(c, name='keel_queue_range_end')
      import
      type(c_ptr), value :: queue
    end function
    integer(c_int32_t) function c_keel_device_profiler_features(device, out_facts) bind(c, &
        name='keel_device_profiler_features')
      import
      type(c_ptr), value :: device
      type(c_ptr), intent(inout), optional :: out_facts
    end function
    integer(c_int32_t) function c_keel_set_last_error(status, message) bind(c, name='keel_set_last_error')
      import
      integer(c_int32_t), value :: status
      character(kind=c_char), intent(in), optional :: message(*)
    end function
    integer(c_int32_t) function c_keel_queue_create(device, options, option_count, out_queue) bind(c, &
        name='keel_queue_create')
      import
      type(c_ptr), value :: device
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      type(c_ptr), intent(inout), optional :: out_queue
    end function
    integer(c_int32_t) function c_keel_queue_adopt(device, stream, options, option_count, out_queue) bind(c, &
        name='keel_queue_adopt')
      import
      type(c_ptr), value :: device
      type(c_ptr), value :: stream
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      type(c_ptr), intent(inout), optional :: out_queue
    end function
    integer(c_int32_t) function c_keel_queue_configure(queue, options, option_count) bind(c, &
        name='keel_queue_configure')
      import
      type(c_ptr), value :: queue
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
    end function
    integer(c_int32_t) function c_keel_queue_facts(queue, out_facts) bind(c, name='keel_queue_facts')
      import
      type(c_ptr), value :: queue
      type(c_ptr), intent(inout), optional :: out_facts
    end function
    integer(c_int32_t) function c_keel_queue_record(queue, out_event) bind(c, name='keel_queue_record')
      import
      type(c_ptr), value :: queue
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_queue_wait_event(queue, event) bind(c, name='keel_queue_wait_event')
      import
      type(c_ptr), value :: queue
      type(c_ptr), value :: event
    end function
    integer(c_int32_t) function c_keel_queue_callback(queue, callback, user, out_event) bind(c, &
        name='keel_queue_callback')
      import
      type(c_ptr), value :: queue
      type(c_funptr), value :: callback
      type(c_ptr), value :: user
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_queue_should_yield(queue, out_should) bind(c, name='keel_queue_should_yield')
      import
      type(c_ptr), value :: queue
      integer(c_int32_t), intent(inout), optional :: out_should
    end function
    integer(c_int32_t) function c_keel_queue_yield(queue, timeout_ns) bind(c, name='keel_queue_yield')
      import
      type(c_ptr), value :: queue
      integer(c_int64_t), value :: timeout_ns
    end function
    integer(c_int32_t) function c_keel_queue_occupy(queue, callback, user, out_event) bind(c, name='keel_queue_occupy')
      import
      type(c_ptr), value :: queue
      type(c_funptr), value :: callback
      type(c_ptr), value :: user
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_queue_turn(queue, out_turn) bind(c, name='keel_queue_turn')
      import
      type(c_ptr), value :: queue
      integer(c_int32_t), intent(inout), optional :: out_turn
    end function
    integer(c_int32_t) function c_keel_queue_synchronize(queue, timeout_ns) bind(c, name='keel_queue_synchronize')
      import
      type(c_ptr), value :: queue
      integer(c_int64_t), value :: timeout_ns
    end function
    integer(c_int32_t) function c_keel_queue_flush(queue, timeout_ns) bind(c, name='keel_queue_flush')
      import
      type(c_ptr), value :: queue
      integer(c_int64_t), value :: timeout_ns
    end function
    integer(c_int32_t) function c_keel_queue_suspend(queue, timeout_ns) bind(c, name='keel_queue_suspend')
      import
      type(c_ptr), value :: queue
      integer(c_int64_t), value :: timeout_ns
    end function
    integer(c_int32_t) function c_keel_queue_resume(queue) bind(c, name='keel_queue_resume')
      import
      type(c_ptr), value :: queue
    end function
    integer(c_int32_t) function c_keel_queue_cancel(queue) bind(c, name='keel_queue_cancel')
      import
      type(c_ptr), value :: queue
    end function
    integer(c_int32_t) function c_keel_queue_reset(queue) bind(c, name='keel_queue_reset')
      import
      type(c_ptr), value :: queue
    end function
    integer(c_int32_t) function c_keel_queue_retain(object) bind(c, name='keel_queue_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_queue_release(object) bind(c, name='keel_queue_release')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_schema_list(out_schemas, out_count) bind(c, name='keel_schema_list')
      import
      type(c_ptr), intent(inout), optional :: out_schemas
      integer(c_size_t), intent(inout), optional :: out_count
    end function
    integer(c_int32_t) function c_keel_schema_find(name, out_schema) bind(c, name='keel_schema_find')
      import
      character(kind=c_char), intent(in), optional :: name(*)
      type(c_ptr), intent(inout), optional :: out_schema
    end function
    integer(c_int32_t) function c_keel_tensor_export(tensor, options, option_count, out_share) bind(c, &
        name='keel_tensor_export')
      import
      type(c_ptr), value :: tensor
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      type(c_ptr), intent(inout), optional :: out_share
    end function
    integer(c_int32_t) function c_keel_tensor_import(device, token, timeout_ns, out_tensor) bind(c, &
        name='keel_tensor_import')
      import
      type(c_ptr), value :: device
      character(kind=c_char), intent(in), optional :: token(*)
      integer(c_int64_t), value :: timeout_ns
      type(c_ptr), intent(inout), optional :: out_tensor
    end function
    integer(c_int32_t) function c_keel_event_export(event, options, option_count, out_share) bind(c, &
        name='keel_event_export')
      import
      type(c_ptr), value :: event
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      type(c_ptr), intent(inout), optional :: out_share
    end function
    integer(c_int32_t) function c_keel_event_import(token, timeout_ns, out_event) bind(c, name='keel_event_import')
      import
      character(kind=c_char), intent(in), optional :: token(*)
      integer(c_int64_t), value :: timeout_ns
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_share_token(share, out_token) bind(c, name='keel_share_token')
      import
      type(c_ptr), value :: share
      type(c_ptr), intent(inout), optional :: out_token
    end function
    integer(c_int32_t) function c_keel_share_facts(share, out_facts) bind(c, name='keel_share_facts')
      import
      type(c_ptr), value :: share
      type(c_ptr), intent(inout), optional :: out_facts
    end function
    integer(c_int32_t) function c_keel_share_revoke(share) bind(c, name='keel_share_revoke')
      import
      type(c_ptr), value :: share
    end function
    integer(c_int32_t) function c_keel_share_retain(object) bind(c, name='keel_share_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_share_release(object) bind(c, name='keel_share_release')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_log_subscribe(level, callback, user, out_subscription) bind(c, &
        name='keel_log_subscribe')
      import
      integer(c_int32_t), value :: level
      type(c_funptr), value :: callback
      type(c_ptr), value :: user
      type(c_ptr), intent(inout), optional :: out_subscription
    end function
    integer(c_int32_t) function c_keel_device_subscribe(callback, user, out_subscription) bind(c, &
        name='keel_device_subscribe')
      import
      type(c_funptr), value :: callback
      type(c_ptr), value :: user
      type(c_ptr), intent(inout), optional :: out_subscription
    end function
    integer(c_int32_t) function c_keel_subscription_retain(object) bind(c, name='keel_subscription_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_subscription_release(object) bind(c, name='keel_subscription_release')
      import
      type(c_ptr), value :: object
    end function
    pure type(c_ptr) function c_keel_dtype_name(dtype) bind(c, name='keel_dtype_name')
      import
      integer(c_int32_t), value :: dtype
    end function
    pure integer(c_size_t) function c_keel_dtype_size(dtype) bind(c, name='keel_dtype_size')
      import
      integer(c_int32_t), value :: dtype
    end function
    integer(c_int32_t) function c_keel_tensor_create(device, dtype, shape, rank, options, option_count, out_tensor) &
        bind(c, name='keel_tensor_create')
      import
      type(c_ptr), value :: device
      integer(c_int32_t), value :: dtype
      integer(c_int64_t), intent(in), optional :: shape(*)
      integer(c_size_t), value :: rank
      type(c_keel_attr), intent(in), optional :: options(*)
      integer(c_size_t), value :: option_count
      type(c_ptr), intent(inout), optional :: out_tensor
    end function
    integer(c_int32_t) function c_keel_tensor_wrap(device, desc, release, user, out_tensor) bind(c, &
        name='keel_tensor_wrap')
      import
      type(c_ptr), value :: device
      type(c_keel_tensor_desc), intent(in), optional :: desc
      type(c_funptr), value :: release
      type(c_ptr), value :: user
      type(c_ptr), intent(inout), optional :: out_tensor
    end function
    integer(c_int32_t) function c_keel_tensor_map(device, path, offset, dtype, shape, rank, out_tensor) bind(c, &
        name='keel_tensor_map')
      import
      type(c_ptr), value :: device
      character(kind=c_char), intent(in), optional :: path(*)
      integer(c_int64_t), value :: offset
      integer(c_int32_t), value :: dtype
      integer(c_int64_t), intent(in), optional :: shape(*)
      integer(c_size_t), value :: rank
      type(c_ptr), intent(inout), optional :: out_tensor
    end function
    integer(c_int32_t) function c_keel_tensor_describe(tensor, out_desc) bind(c, name='keel_tensor_describe')
      import
      type(c_ptr), value :: tensor
      type(c_keel_tensor_desc), intent(inout), optional :: out_desc
    end function
    integer(c_int32_t) function c_keel_tensor_device(tensor, out_device) bind(c, name='keel_tensor_device')
      import
      type(c_ptr), value :: tensor
      type(c_ptr), intent(inout), optional :: out_device
    end function
    integer(c_int32_t) function c_keel_tensor_view(tensor, shape, strides, rank, offset, out_view) bind(c, &
        name='keel_tensor_view')
      import
      type(c_ptr), value :: tensor
      integer(c_int64_t), intent(in), optional :: shape(*)
      integer(c_int64_t), intent(in), optional :: strides(*)
      integer(c_size_t), value :: rank
      integer(c_int64_t), value :: offset
      type(c_ptr), intent(inout), optional :: out_view
    end function
    integer(c_int32_t) function c_keel_tensor_reshape(tensor, shape, rank, out_view) bind(c, name='keel_tensor_reshape')
      import
      type(c_ptr), value :: tensor
      integer(c_int64_t), intent(in), optional :: shape(*)
      integer(c_size_t), value :: rank
      type(c_ptr), intent(inout), optional :: out_view
    end function
    integer(c_int32_t) function c_keel_tensor_slice(tensor, axis, start, end, step, out_view) bind(c, &
        name='keel_tensor_slice')
      import
      type(c_ptr), value :: tensor
      integer(c_int32_t), value :: axis
      integer(c_int64_t), value :: start
      integer(c_int64_t), value :: end
      integer(c_int64_t), value :: step
      type(c_ptr), intent(inout), optional :: out_view
    end function
    integer(c_int32_t) function c_keel_tensor_permute(tensor, axes, rank, out_view) bind(c, name='keel_tensor_permute')
      import
      type(c_ptr), value :: tensor
      integer(c_int64_t), intent(in), optional :: axes(*)
      integer(c_size_t), value :: rank
      type(c_ptr), intent(inout), optional :: out_view
    end function
    integer(c_int32_t) function c_keel_tensor_copy(target, source, queue, out_event) bind(c, name='keel_tensor_copy')
      import
      type(c_ptr), value :: target
      type(c_ptr), value :: source
      type(c_ptr), value :: queue
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_tensor_fill(tensor, value, queue, out_event) bind(c, name='keel_tensor_fill')
      import
      type(c_ptr), value :: tensor
      real(c_double), value :: value
      type(c_ptr), value :: queue
      type(c_ptr), intent(inout), optional :: out_event
    end function
    integer(c_int32_t) function c_keel_tensor_read(tensor, data, bytes) bind(c, name='keel_tensor_read')
      import
      type(c_ptr), value :: tensor
      type(c_ptr), value :: data
      integer(c_size_t), value :: bytes
    end function
    integer(c_int32_t) function c_keel_tensor_write(tensor, data, bytes) bind(c, name='keel_tensor_write')
      import
      type(c_ptr), value :: tensor
      type(c_ptr), value :: data
      integer(c_size_t), value :: bytes
    end function
    integer(c_int32_t) function c_keel_tensor_retain(object) bind(c, name='keel_tensor_retain')
      import
      type(c_ptr), value :: object
    end function
    integer(c_int32_t) function c_keel_tensor_release(object) bind(c, name='keel_tensor_release')
      import
      type(c_ptr), value :: object
    end function
  end interface
end module
