!> Graphs. A value is an integer, and a shape is a text in Fortran's order, such as 'features columns'.
module keel_graph_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_array_m
  use keel_attr_m
  use keel_device_m
  use keel_error_m
  use keel_facts_m
  use keel_handle_m
  use keel_op_m
  use keel_schema_m
  use keel_tensor_m
  use keel_text_m
  implicit none
  private
  public :: keel_graph

  type, extends(keel_handle) :: keel_graph
  contains
    procedure, nopass :: c_retain => c_keel_graph_retain, c_release => c_keel_graph_release
    procedure :: call => call_graph, reshape => reshape_value, save => save_graph
    procedure :: schema => graph_schema, facts => graph_facts
    procedure :: create, load, load_memory, input, state, constant, slice, permute, output, value_type, port_type
    procedure :: set_metadata, metadata, find_constant, compile
    procedure, private :: node_of_one, node_of_many
    generic :: node => node_of_one, node_of_many
  end type

  type :: file_image
    integer(c_int8_t), allocatable :: bytes(:)
  end type

contains

  subroutine create(self, stat, errmsg)
    class(keel_graph), intent(inout) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_graph_create(made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  subroutine load(self, path, device, stat, errmsg)
    class(keel_graph), intent(inout) :: self
    character(*), intent(in) :: path
    type(keel_device), intent(in) :: device
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_graph_load(device%c_pointer(), c_text(path), option_count=0_c_size_t, out_graph=made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  !> Loads a copy of a file's contents, such as those that one rank has read and broadcast.
  subroutine load_memory(self, bytes, device, stat, errmsg)
    class(keel_graph), intent(inout) :: self
    integer(c_int8_t), intent(in) :: bytes(:)
    type(keel_device), intent(in) :: device
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(file_image), pointer :: image
    type(c_ptr) :: made
    integer :: status
    if (refused(size(bytes, kind=c_size_t) == 0, 'bytes: expected a model file, got nothing', stat, errmsg)) return
    allocate (image)
    allocate (image%bytes, source=bytes)
    status = c_keel_graph_load_memory(device%c_pointer(), c_loc(image%bytes), size(bytes, kind=c_size_t), &
                                      c_funloc(free_image), c_loc(image), option_count=0_c_size_t, out_graph=made)
    if (status /= KEEL_OK) deallocate (image)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  subroutine free_image(user) bind(c, name='')
    type(c_ptr), value :: user
    type(file_image), pointer :: image
    call c_f_pointer(user, image)
    deallocate (image)
  end subroutine

  subroutine save_graph(self, path, stat, errmsg)
    class(keel_graph), intent(in) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_graph_save(self%c_pointer(), c_text(path), option_count=0_c_size_t), stat, errmsg)
  end subroutine

  subroutine input(self, name, dtype, shape, value, stat, errmsg)
    class(keel_graph), intent(in) :: self
    character(*), intent(in) :: name, shape
    integer, intent(in) :: dtype
    integer, intent(out) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_graph_input(self%c_pointer(), c_text(name), dtype, c_text(reversed_words(shape)), value), &
               stat, errmsg)
  end subroutine

  subroutine state(self, name, dtype, shape, value, stat, errmsg)
    class(keel_graph), intent(in) :: self
    character(*), intent(in) :: name, shape
    integer, intent(in) :: dtype
    integer, intent(out) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_graph_state(self%c_pointer(), c_text(name), dtype, c_text(reversed_words(shape)), value), &
               stat, errmsg)
  end subroutine

  subroutine constant(self, name, tensor, value, stat, errmsg)
    class(keel_graph), intent(in) :: self
    character(*), intent(in) :: name
    type(keel_tensor), intent(in) :: tensor
    integer, intent(out) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_graph_constant(self%c_pointer(), c_text(name), tensor%c_pointer(), value), stat, errmsg)
  end subroutine

  subroutine node_of_one(self, name, inputs, output, attrs, stat, errmsg)
    class(keel_graph), intent(in) :: self
    character(*), intent(in) :: name
    integer, intent(in) :: inputs(:)
    integer, intent(out) :: output
    type(keel_attrs), intent(in), optional :: attrs
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer :: outputs(1)
    outputs = KEEL_VALUE_NONE
    call node_of_many(self, name, inputs, outputs, attrs, stat=stat, errmsg=errmsg)
    output = outputs(1)
  end subroutine

  !> attrs are as docs/operators.md has them. keel_axis() gives the axis of a dim.
  subroutine node_of_many(self, name, inputs, outputs, attrs, targets, stat, errmsg)
    class(keel_graph), intent(in) :: self
    character(*), intent(in) :: name
    integer, intent(in) :: inputs(:)
    integer, intent(inout) :: outputs(:)
    type(keel_attrs), intent(in), optional :: attrs
    integer, intent(in), optional :: targets(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    if (.not. targets_fit(targets, outputs, stat, errmsg)) return
    call raw%add(attrs)
    call check(c_keel_graph_node(self%c_pointer(), c_text(name), raw%list, raw%count, inputs, size(inputs, &
                                 kind=c_size_t), targets, outputs, size(outputs, kind=c_size_t)), stat, errmsg)
  end subroutine

  subroutine call_graph(self, callee, inputs, outputs, options, targets, stat, errmsg)
    class(keel_graph), intent(in) :: self
    type(keel_graph), intent(in) :: callee
    integer, intent(in) :: inputs(:)
    integer, intent(inout) :: outputs(:)
    type(keel_attrs), intent(in), optional :: options
    integer, intent(in), optional :: targets(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    if (.not. targets_fit(targets, outputs, stat, errmsg)) return
    call raw%add(options)
    call check(c_keel_graph_call(self%c_pointer(), callee%c_pointer(), raw%list, raw%count, inputs, &
                                 size(inputs, kind=c_size_t), targets, outputs, size(outputs, kind=c_size_t)), stat, &
                                 errmsg)
  end subroutine

  logical function targets_fit(targets, outputs, stat, errmsg)
    integer, intent(in), optional :: targets(:)
    integer, intent(in) :: outputs(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    targets_fit = .true.
    if (.not. present(targets)) return
    targets_fit = .not. refused(size(targets) /= size(outputs), 'targets: expected one for each output', stat, errmsg)
  end function

  subroutine reshape_value(self, value, view, shape, stat, errmsg)
    class(keel_graph), intent(in) :: self
    integer, intent(in) :: value
    integer, intent(out) :: view
    character(*), intent(in) :: shape
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_graph_reshape(self%c_pointer(), value, c_text(reversed_words(shape)), view), stat, errmsg)
  end subroutine

  !> As a tensor's.
  subroutine slice(self, value, view, dim, first, last, step, stat, errmsg)
    class(keel_graph), intent(in) :: self
    integer, intent(in) :: value, dim, first
    integer, intent(out) :: view
    integer, intent(in), optional :: last, step
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: bounds(3)
    if (.not. slice_bounds(dim, first, last, step, bounds, stat, errmsg)) return
    call check(c_keel_graph_slice(self%c_pointer(), value, keel_axis(dim), bounds(1), bounds(2), bounds(3), view), &
               stat, errmsg)
  end subroutine

  !> As a tensor's.
  subroutine permute(self, value, view, order, stat, errmsg)
    class(keel_graph), intent(in) :: self
    integer, intent(in) :: value, order(:)
    integer, intent(out) :: view
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: axes(size(order))
    if (.not. permutation(order, axes, stat, errmsg)) return
    call check(c_keel_graph_permute(self%c_pointer(), value, axes, size(axes, kind=c_size_t), view), stat, errmsg)
  end subroutine

  subroutine output(self, name, value, stat, errmsg)
    class(keel_graph), intent(in) :: self
    character(*), intent(in) :: name
    integer, intent(in) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_graph_output(self%c_pointer(), c_text(name), value), stat, errmsg)
  end subroutine

  !> An extent that is known only at run time is -1.
  subroutine value_type(self, value, found, stat, errmsg)
    class(keel_graph), intent(in) :: self
    integer, intent(in) :: value
    type(keel_tensor_type), intent(inout) :: found
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_keel_tensor_type) :: raw
    if (succeeded(c_keel_graph_value_type(self%c_pointer(), value, raw), stat, errmsg)) found = from_c_type(raw)
  end subroutine

  !> sizes has integers for some of the symbols.
  subroutine port_type(self, name, found, sizes, stat, errmsg)
    class(keel_graph), intent(in) :: self
    character(*), intent(in) :: name
    type(keel_tensor_type), intent(inout) :: found
    type(keel_attrs), intent(in), optional :: sizes
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_keel_tensor_type) :: raw
    type(c_attrs) :: known
    call known%add(sizes)
    if (succeeded(c_keel_graph_port_type(self%c_pointer(), c_text(name), known%list, known%count, raw), stat, &
                  errmsg)) then
      found = from_c_type(raw)
    end if
  end subroutine

  subroutine set_metadata(self, values, stat, errmsg)
    class(keel_graph), intent(in) :: self
    type(keel_attrs), intent(in) :: values
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    call raw%add(values)
    call check(c_keel_graph_set_metadata(self%c_pointer(), raw%list, raw%count), stat, errmsg)
  end subroutine

  subroutine metadata(self, facts, stat, errmsg)
    class(keel_graph), intent(in) :: self
    type(keel_facts), intent(inout) :: facts
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_graph_metadata(self%c_pointer(), made)
    call settle(facts, status, made, stat, errmsg)
  end subroutine

  subroutine graph_facts(self, facts, stat, errmsg)
    class(keel_graph), intent(in) :: self
    type(keel_facts), intent(inout) :: facts
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_graph_facts(self%c_pointer(), made)
    call settle(facts, status, made, stat, errmsg)
  end subroutine

  subroutine graph_schema(self, schema, stat, errmsg)
    class(keel_graph), intent(in) :: self
    type(keel_schema), intent(inout) :: schema
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: found
    if (succeeded(c_keel_graph_schema(self%c_pointer(), found), stat, errmsg)) call unpack_schema(found, schema)
  end subroutine

  subroutine find_constant(self, name, tensor, stat, errmsg)
    class(keel_graph), intent(in) :: self
    character(*), intent(in) :: name
    type(keel_tensor), intent(inout) :: tensor
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_graph_find_constant(self%c_pointer(), c_text(name), made)
    call settle(tensor, status, made, stat, errmsg)
  end subroutine

  subroutine compile(self, device, op, options, stat, errmsg)
    class(keel_graph), intent(in) :: self
    type(keel_device), intent(in) :: device
    type(keel_op), intent(inout) :: op
    type(keel_attrs), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call compile_graph(self%c_pointer(), device, op, options, stat, errmsg)
  end subroutine
end module
