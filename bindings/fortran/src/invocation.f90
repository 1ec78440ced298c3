!> One call of an operator by its own subroutine: gathers the arguments, makes the missing outputs, and runs it.
module keel_invocation_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_array_m
  use keel_attr_m
  use keel_conversion_m
  use keel_device_m
  use keel_error_m
  use keel_event_m
  use keel_handle_m
  use keel_queue_m
  use keel_tensor_m
  use keel_text_m
  implicit none
  private
  public :: invocation

  type :: output_port
    type(keel_tensor), pointer :: tensor => null()
  end type

  !> Ports are added in the schema's order. Every setter ignores an absent value.
  type :: invocation
    private
    type(c_ptr), allocatable :: given(:)
    type(output_port), allocatable :: wanted(:)
    type(c_attrs) :: attrs
    type(c_ptr) :: device = c_null_ptr
    character(:), allocatable :: fault
  contains
    procedure :: input, inputs, output, outputs, flag, dims, order, extents, integers, dtype, text, handle, run
    procedure :: place => set_device, int => set_int, real => set_real, dim => set_dim
  end type

contains

  subroutine input(self, tensor)
    class(invocation), intent(inout) :: self
    type(keel_tensor), intent(in), optional :: tensor
    type(c_ptr) :: raw
    raw = c_null_ptr
    if (present(tensor)) then
      raw = tensor%c_pointer()
      if (.not. tensor%is_set()) self%fault = 'an input is not set, or has been released'
    end if
    if (.not. allocated(self%given)) allocate (self%given(0))
    self%given = [self%given, raw]
  end subroutine

  subroutine inputs(self, tensors)
    class(invocation), intent(inout) :: self
    type(keel_tensor), intent(in) :: tensors(:)
    integer :: i
    do i = 1, size(tensors)
      call self%input(tensors(i))
    end do
  end subroutine

  subroutine output(self, tensor)
    class(invocation), intent(inout) :: self
    type(keel_tensor), intent(inout), target, optional :: tensor
    type(output_port) :: port
    if (present(tensor)) then
      port%tensor => tensor
      if (is_stale(tensor)) self%fault = 'an output is a copy of a handle that has been released'
    end if
    if (.not. allocated(self%wanted)) allocate (self%wanted(0))
    self%wanted = [self%wanted, port]
  end subroutine

  subroutine outputs(self, tensors)
    class(invocation), intent(inout) :: self
    type(keel_tensor), intent(inout), target :: tensors(:)
    integer :: i
    do i = 1, size(tensors)
      call self%output(tensors(i))
    end do
  end subroutine

  subroutine set_device(self, device)
    class(invocation), intent(inout) :: self
    type(keel_device), intent(in), optional :: device
    if (.not. present(device)) return
    self%device = device%c_pointer()
    if (.not. device%is_set()) self%fault = 'device: the handle is not set, or has been released'
  end subroutine

  subroutine set_int(self, name, value)
    class(invocation), intent(inout) :: self
    character(*), intent(in) :: name
    integer, intent(in), optional :: value
    if (present(value)) call self%attrs%add(keel_attr(name, value))
  end subroutine

  subroutine set_real(self, name, value)
    class(invocation), intent(inout) :: self
    character(*), intent(in) :: name
    real(c_double), intent(in), optional :: value
    if (present(value)) call self%attrs%add(keel_attr(name, value))
  end subroutine

  subroutine flag(self, name, value)
    class(invocation), intent(inout) :: self
    character(*), intent(in) :: name
    logical, intent(in), optional :: value
    if (present(value)) call self%attrs%add(keel_attr(name, value))
  end subroutine

  subroutine text(self, name, value)
    class(invocation), intent(inout) :: self
    character(*), intent(in) :: name
    character(*), intent(in), optional :: value
    if (present(value)) call self%attrs%add(keel_attr(name, value))
  end subroutine

  subroutine handle(self, name, value)
    class(invocation), intent(inout) :: self
    character(*), intent(in) :: name
    class(keel_handle), intent(in), optional :: value
    if (present(value)) call self%attrs%add(keel_attr(name, value))
  end subroutine

  subroutine dtype(self, name, value)
    class(invocation), intent(inout) :: self
    character(*), intent(in) :: name
    integer, intent(in), optional :: value
    if (present(value)) call self%attrs%add(keel_attr(name, keel_dtype_name(value)))
  end subroutine

  subroutine integers(self, name, value)
    class(invocation), intent(inout) :: self
    character(*), intent(in) :: name
    integer, intent(in), optional :: value(:)
    if (present(value)) call self%attrs%add(keel_attr(name, value))
  end subroutine

  subroutine extents(self, name, value)
    class(invocation), intent(inout) :: self
    character(*), intent(in) :: name
    integer, intent(in), optional :: value(:)
    if (present(value)) call self%attrs%add(keel_attr(name, flipped(value)))
  end subroutine

  subroutine set_dim(self, name, value)
    class(invocation), intent(inout) :: self
    character(*), intent(in) :: name
    integer, intent(in), optional :: value
    if (.not. present(value)) return
    if (value < 1) self%fault = 'dims count from 1'
    call self%attrs%add(keel_attr(name, keel_axis(value)))
  end subroutine

  subroutine dims(self, name, value)
    class(invocation), intent(inout) :: self
    character(*), intent(in) :: name
    integer, intent(in), optional :: value(:)
    if (.not. present(value)) return
    if (any(value < 1)) self%fault = 'dims count from 1'
    call self%attrs%add(keel_attr(name, keel_axis(value)))
  end subroutine

  subroutine order(self, name, value)
    class(invocation), intent(inout) :: self
    character(*), intent(in) :: name
    integer, intent(in), optional :: value(:)
    if (.not. present(value)) return
    if (any(value < 1)) self%fault = 'dims count from 1'
    call self%attrs%add(keel_attr(name, flipped(keel_axis(value))))
  end subroutine

  subroutine run(self, name, queue, event, stat, errmsg)
    class(invocation), intent(inout) :: self
    character(*), intent(in) :: name
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), allocatable :: tensors(:)
    type(c_ptr) :: device, op
    integer :: status, i
    if (allocated(self%fault)) then
      call refuse(name//': '//self%fault, stat, errmsg)
      return
    end if
    if (.not. allocated(self%given)) allocate (self%given(0))
    if (.not. allocated(self%wanted)) allocate (self%wanted(0))
    tensors = [self%given, (c_null_ptr, i=1, size(self%wanted))]
    do i = 1, size(self%wanted)
      if (associated(self%wanted(i)%tensor)) tensors(size(self%given) + i) = self%wanted(i)%tensor%c_pointer()
    end do

    device = self%device
    i = findloc([(c_associated(tensors(i)), i=1, size(tensors))], .true., 1)
    if (c_associated(device)) then
      status = c_keel_device_retain(device)
    else if (refused(i == 0, name//': expected a tensor or a device, to say where it runs', stat, errmsg)) then
      return
    else
      status = c_keel_tensor_device(tensors(i), device)
    end if
    if (.not. succeeded(status, stat, errmsg)) return
    if (succeeded(c_keel_op_create(device, c_text(name), self%attrs%list, self%attrs%count, op), stat, errmsg)) then
      call run_prepared(self, device, op, elementwise_refuses_f64(name, self%attrs), tensors, queue, event, stat, &
                        errmsg)
    end if
    call check(c_keel_op_release(op))
    call check(c_keel_device_release(device))
  end subroutine

  !> The outputs that it makes are handed over only if the run is accepted.
  subroutine run_prepared(self, device, op, refuses_f64, tensors, queue, event, stat, errmsg)
    class(invocation), intent(in) :: self
    type(c_ptr), intent(in) :: device, op
    logical, intent(in) :: refuses_f64
    type(c_ptr), intent(inout) :: tensors(:)
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_keel_tensor_type) :: types(size(tensors))
    type(c_ptr) :: made(size(self%wanted))
    logical :: missing(size(self%wanted))
    integer :: inputs, status, i
    inputs = size(self%given)
    made = c_null_ptr
    do i = 1, size(missing)
      missing(i) = associated(self%wanted(i)%tensor) .and. .not. c_associated(tensors(inputs + i))
    end do

    status = KEEL_OK
    if (any(missing)) then
      do i = 1, size(tensors)
        types(i) = c_type_of(tensors(i))
        if (types(i)%dtype /= KEEL_F64) cycle
        if (narrows(port_of(op, i, inputs), refuses_f64)) types(i)%dtype = KEEL_F32
      end do
      status = c_keel_op_infer(op, types, int(inputs, c_size_t), types(inputs + 1:), size(made, kind=c_size_t))
    end if
    do i = 1, size(made)
      if (status /= KEEL_OK .or. .not. missing(i)) cycle
      associate (inferred => types(inputs + i))
        if (inferred%dtype == KEEL_DTYPE_NONE) cycle
        status = c_keel_tensor_create(device, inferred%dtype, inferred%shape, int(inferred%rank, c_size_t), &
                                      option_count=0_c_size_t, out_tensor=made(i))
      end associate
      tensors(inputs + i) = made(i)
    end do

    if (succeeded(status, stat, errmsg)) then
      call run_converting(op, refuses_f64, tensors, inputs, .false., queue, event, stat, errmsg)
    end if
    do i = 1, size(made)
      if (failed(stat)) then
        call check(c_keel_tensor_release(made(i)))
      else if (missing(i)) then
        call settle(self%wanted(i)%tensor, KEEL_OK, made(i))
      end if
    end do
  end subroutine
end module
