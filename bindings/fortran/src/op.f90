!> Operators and networks, prepared for a device.
module keel_op_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_array_m
  use keel_attr_m
  use keel_borrowing_m
  use keel_conversion_m
  use keel_device_m
  use keel_error_m
  use keel_event_m
  use keel_facts_m
  use keel_handle_m
  use keel_queue_m
  use keel_schema_m
  use keel_tensor_m
  use keel_text_m
  implicit none
  private
  public :: keel_op, compile_graph

  type, extends(keel_handle) :: keel_op
  contains
    procedure, nopass :: c_retain => c_keel_op_retain, c_release => c_keel_op_release
    procedure :: schema => op_schema, facts => op_facts
    procedure :: device => op_device, from_c => op_from_c
    procedure :: create, load, infer, reserve, apply, apply_list
    procedure, private :: run_one, run_lists
    generic :: run => run_one, run_lists
  end type

contains

  !> attrs are as docs/operators.md has them. keel_axis() gives the axis of a dim.
  subroutine create(self, device, name, attrs, stat, errmsg)
    class(keel_op), intent(inout) :: self
    type(keel_device), intent(in) :: device
    character(*), intent(in) :: name
    type(keel_attrs), intent(in), optional :: attrs
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    type(placement) :: placed
    type(c_ptr) :: made
    integer :: status
    call raw%add(attrs)
    status = c_keel_op_create(device%c_pointer(), c_text(name), raw%list, raw%count, made)
    call settle(self, status, made, stat, errmsg)
    if (status /= KEEL_OK) return
    placed = placed_on(device)
    placed%refuses_f64 = elementwise_refuses_f64(name, raw)
    call place(self, placed)
  end subroutine

  !> Loads a model file and compiles it. With no device, each call of apply works on its caller's thread alone.
  subroutine load(self, path, device, options, stat, errmsg)
    class(keel_op), intent(inout) :: self
    character(*), intent(in) :: path
    type(keel_device), intent(in), optional :: device
    type(keel_attrs), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_device) :: chosen
    type(c_ptr) :: graph
    if (present(device)) then
      chosen = device
    else
      call chosen%open(threads=1, stat=stat, errmsg=errmsg)
      if (failed(stat)) return
    end if
    if (.not. succeeded(c_keel_graph_load(chosen%c_pointer(), c_text(path), option_count=0_c_size_t, out_graph=graph), &
                        stat, errmsg)) return
    call compile_graph(graph, chosen, self, options, stat, errmsg)
    call check(c_keel_graph_release(graph))
  end subroutine

  subroutine compile_graph(graph, device, op, options, stat, errmsg)
    type(c_ptr), intent(in) :: graph
    type(keel_device), intent(in) :: device
    class(keel_op), intent(inout) :: op
    type(keel_attrs), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    type(c_ptr) :: made
    integer :: status
    call raw%add(options)
    status = c_keel_graph_compile(graph, device%c_pointer(), raw%list, raw%count, made)
    call settle(op, status, made, stat, errmsg)
    if (status == KEEL_OK) call place(op, placed_on(device))
  end subroutine

  subroutine op_from_c(self, object, stat, errmsg)
    class(keel_op), intent(inout) :: self
    type(c_ptr), intent(in) :: object
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_device) :: device
    call settle(self, c_keel_op_retain(object), object, stat, errmsg)
    if (.not. failed(stat)) call self%device(device, stat, errmsg)
    if (.not. failed(stat)) call place(self, placed_on(device))
  end subroutine

  subroutine op_device(self, device, stat, errmsg)
    class(keel_op), intent(in) :: self
    type(keel_device), intent(inout) :: device
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_op_device(self%c_pointer(), made)
    call settle(device, status, made, stat, errmsg)
  end subroutine

  subroutine op_schema(self, schema, stat, errmsg)
    class(keel_op), intent(in) :: self
    type(keel_schema), intent(inout) :: schema
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: found
    if (succeeded(c_keel_op_schema(self%c_pointer(), found), stat, errmsg)) call unpack_schema(found, schema)
  end subroutine

  subroutine op_facts(self, facts, stat, errmsg)
    class(keel_op), intent(in) :: self
    type(keel_facts), intent(inout) :: facts
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_op_facts(self%c_pointer(), made)
    call settle(facts, status, made, stat, errmsg)
  end subroutine

  !> Fills in the outputs, except those that are updated in place.
  subroutine infer(self, inputs, outputs, stat, errmsg)
    class(keel_op), intent(in) :: self
    type(keel_tensor_type), intent(in) :: inputs(:)
    type(keel_tensor_type), intent(inout) :: outputs(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_keel_tensor_type) :: given(size(inputs)), found(size(outputs))
    given = to_c_type(inputs)
    found = to_c_type(outputs)
    if (succeeded(c_keel_op_infer(self%c_pointer(), given, size(given, kind=c_size_t), found, &
                                  size(found, kind=c_size_t)), stat, errmsg)) outputs = from_c_type(found)
  end subroutine

  subroutine reserve(self, inputs, outputs, queue, stat, errmsg)
    class(keel_op), intent(in) :: self
    type(keel_tensor), intent(in) :: inputs(:), outputs(:)
    type(keel_queue), intent(in), optional :: queue
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call submit(self, inputs, outputs, .true., queue, stat=stat, errmsg=errmsg)
  end subroutine

  subroutine run_one(self, input, output, queue, event, stat, errmsg)
    class(keel_op), intent(in) :: self
    type(keel_tensor), intent(in) :: input, output
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(placement) :: placed
    type(c_ptr) :: raw(2)
    if (refused(.not. (input%is_set() .and. output%is_set()), 'a tensor is not set, or has been released', &
                stat, errmsg)) return
    raw = [input%c_pointer(), output%c_pointer()]
    placed = placement_of(self)
    call run_converting(self%c_pointer(), placed%refuses_f64, raw, 1, .false., queue, event, stat, errmsg)
  end subroutine

  !> A tensor that is not set is an absent port.
  subroutine run_lists(self, inputs, outputs, queue, event, stat, errmsg)
    class(keel_op), intent(in) :: self
    type(keel_tensor), intent(in) :: inputs(:), outputs(:)
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call submit(self, inputs, outputs, .false., queue, event, stat, errmsg)
  end subroutine

  subroutine submit(op, inputs, outputs, only_reserve, queue, event, stat, errmsg)
    class(keel_op), intent(in) :: op
    type(keel_tensor), intent(in) :: inputs(:), outputs(:)
    logical, intent(in) :: only_reserve
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(placement) :: placed
    type(c_ptr) :: raw(size(inputs) + size(outputs))
    if (stale_refused(any(is_stale(inputs)) .or. any(is_stale(outputs)), 'a tensor', stat, errmsg)) return
    raw(:size(inputs)) = pointers_of(inputs)
    raw(size(inputs) + 1:) = pointers_of(outputs)
    placed = placement_of(op)
    call run_converting(op%c_pointer(), placed%refuses_f64, raw, size(inputs), only_reserve, queue, event, stat, errmsg)
  end subroutine

  !> Runs on native arrays, and waits. x to x4 are the inputs, and y to y4 the outputs and then the state.
  subroutine apply(self, x, y, x2, x3, x4, y2, y3, y4, c_order, stat, errmsg)
    class(keel_op), intent(in) :: self
    type(*), intent(in), target :: x(..)
    type(*), intent(inout), target :: y(..)
    type(*), intent(in), target, optional :: x2(..), x3(..), x4(..)
    type(*), intent(inout), target, optional :: y2(..), y3(..), y4(..)
    logical, intent(in), optional :: c_order
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_array) :: arrays(8)
    integer :: inputs, last
    last = 0
    call describe(x, arrays(next(1)))
    if (present(x2)) call describe(x2, arrays(next(2)))
    if (present(x3)) call describe(x3, arrays(next(3)))
    if (present(x4)) call describe(x4, arrays(next(4)))
    inputs = last
    call describe(y, arrays(next(inputs + 1)))
    if (present(y2)) call describe(y2, arrays(next(inputs + 2)))
    if (present(y3)) call describe(y3, arrays(next(inputs + 3)))
    if (present(y4)) call describe(y4, arrays(next(inputs + 4)))
    call run_on_arrays(self, arrays(:last), inputs, c_order, stat, errmsg)
  contains
    !> Moves on to a place, and marks those that it skips as absent.
    integer function next(place)
      integer, intent(in) :: place
      arrays(last + 1:place - 1) = keel_absent
      last = place
      next = place
    end function
  end subroutine

  !> As apply, with a keel_array() or keel_absent for each port.
  subroutine apply_list(self, inputs, outputs, c_order, stat, errmsg)
    class(keel_op), intent(in) :: self
    type(keel_array), intent(in) :: inputs(:), outputs(:)
    logical, intent(in), optional :: c_order
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_array) :: arrays(max_arrays)
    integer :: count
    count = size(inputs) + size(outputs)
    if (count > max_arrays) then
      call fail(KEEL_LIMIT_EXCEEDED, 'apply_list takes at most 32 arrays. For more, wrap them and call run', stat, &
                errmsg)
      return
    end if
    arrays(:size(inputs)) = inputs
    arrays(size(inputs) + 1:count) = outputs
    call run_on_arrays(self, arrays(:count), size(inputs), c_order, stat, errmsg)
  end subroutine
end module
