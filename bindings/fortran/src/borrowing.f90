!> Runs an operator on native arrays, which it borrows only for the call. On the host this allocates nothing.
module keel_borrowing_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_array_m
  use keel_conversion_m
  use keel_device_m
  use keel_error_m
  use keel_handle_m
  use keel_tensor_m
  implicit none
  private
  public :: run_on_arrays, max_arrays

  integer, parameter :: max_arrays = 32
  !> Conversions of up to so many elements in all use the stack, and so need no lock.
  integer, parameter :: stack_floats = 4096
  !> Each converted array starts a cache line.
  integer, parameter :: line_floats = 16

contains

  !> The first input_count of the arrays are the inputs.
  subroutine run_on_arrays(op, arrays, input_count, c_order, stat, errmsg)
    class(keel_handle), intent(in) :: op
    type(keel_array), intent(inout), target, contiguous :: arrays(:)
    integer, intent(in) :: input_count
    logical, intent(in), optional :: c_order
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    logical :: converted(max_arrays), is_read(max_arrays)
    real(c_float), target :: on_stack(stack_floats + line_floats)
    type(buffer), pointer :: lent
    type(c_keel_port) :: port
    type(placement) :: placed
    type(c_ptr) :: raw
    integer(c_int64_t) :: floats
    integer :: i

    raw = op%c_pointer()
    placed = placement_of(op)
    floats = 0
    do i = 1, size(arrays)
      if (.not. orient(arrays(i), c_order, stat, errmsg)) return
      converted(i) = .false.
      is_read(i) = i <= input_count
      if (arrays(i)%dtype /= KEEL_F64) cycle
      port = port_of(raw, i, input_count)
      converted(i) = narrows(port, placed%refuses_f64)
      is_read(i) = is_read(i) .or. iand(int(port%flags), KEEL_PORT_IN_PLACE) /= 0
      if (converted(i)) floats = floats + padded(element_count(arrays(i)))
    end do

    if (.not. placed%on_host) then
      call run_elsewhere(raw, placed, arrays, input_count, converted, stat, errmsg)
    else if (floats <= stack_floats) then
      call run_here(raw, arrays, input_count, converted, is_read, c_loc(on_stack), stat, errmsg)
    else
      lent => borrow_buffer(op, floats + line_floats)
      if (associated(lent)) then
        call run_here(raw, arrays, input_count, converted, is_read, c_loc(lent%floats), stat, errmsg)
        call return_buffer(op, lent)
      else
        call fail(KEEL_OUT_OF_MEMORY, 'no memory to convert the real64 arrays in', stat, errmsg)
      end if
    end if
  end subroutine

  pure integer(c_int64_t) function padded(floats)
    integer(c_int64_t), intent(in) :: floats
    padded = (floats + line_floats - 1) / line_floats * line_floats
  end function

  subroutine run_here(op, arrays, input_count, converted, is_read, scratch, stat, errmsg)
    type(c_ptr), intent(in) :: op, scratch
    type(keel_array), intent(in), target, contiguous :: arrays(:)
    integer, intent(in) :: input_count
    logical, intent(in) :: converted(*), is_read(*)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_keel_tensor_desc), target :: descs(max_arrays)
    type(c_ptr) :: ports(max_arrays + 1)
    integer(c_intptr_t) :: free
    integer :: i

    free = 4 * padded((transfer(scratch, free) + 3) / 4)
    do i = 1, size(arrays)
      ports(i) = c_null_ptr
      if (arrays(i)%dtype == KEEL_DTYPE_NONE) cycle
      ports(i) = c_loc(descs(i))
      descs(i) = desc_of(arrays(i))
      if (.not. converted(i)) cycle
      descs(i)%dtype = KEEL_F32
      descs(i)%strides = c_null_ptr
      descs(i)%memory = transfer(free, c_null_ptr)
      free = free + 4 * padded(element_count(arrays(i)))
      if (is_read(i)) call copy_elements(arrays(i), descs(i)%memory, KEEL_F32, .true._c_bool)
    end do
    if (.not. succeeded(c_keel_op_call(op, ports, int(input_count, c_size_t), ports(input_count + 1), &
                                       int(size(arrays) - input_count, c_size_t)), stat, errmsg)) return
    do i = input_count + 1, size(arrays)
      if (converted(i)) call copy_elements(arrays(i), descs(i)%memory, KEEL_F32, .false._c_bool)
    end do
  end subroutine

  !> Copies the arrays to the device, and the outputs back. An unknown device gets tensors of the host, which it can
  !! refuse. It would take bare addresses for its own.
  subroutine run_elsewhere(op, placed, arrays, input_count, converted, stat, errmsg)
    type(c_ptr), intent(in) :: op
    type(placement), intent(in) :: placed
    type(keel_array), intent(in) :: arrays(:)
    integer, intent(in) :: input_count
    logical, intent(in) :: converted(*)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_device) :: device
    type(keel_tensor) :: tensors(size(arrays))
    type(c_ptr) :: raw(size(arrays))
    type(c_keel_port) :: port
    integer :: i

    call device%from_c(placed%device, stat, errmsg)
    do i = 1, size(arrays)
      if (failed(stat) .or. arrays(i)%dtype == KEEL_DTYPE_NONE) cycle
      call tensors(i)%create(device, merge(KEEL_F32, arrays(i)%dtype, converted(i)), &
                             flipped(arrays(i)%shape(:arrays(i)%rank)), stat=stat, errmsg=errmsg)
      port = port_of(op, i, input_count)
      if (failed(stat) .or. (i > input_count .and. iand(int(port%flags), KEEL_PORT_IN_PLACE) == 0)) cycle
      call move_elements(tensors(i), arrays(i), .true., stat, errmsg)
    end do
    raw = pointers_of(tensors)
    if (.not. failed(stat)) call run_converting(op, .false., raw, input_count, .false., stat=stat, errmsg=errmsg)
    do i = input_count + 1, size(arrays)
      if (failed(stat) .or. arrays(i)%dtype == KEEL_DTYPE_NONE) cycle
      call move_elements(tensors(i), arrays(i), .false., stat, errmsg)
    end do
  end subroutine
end module
