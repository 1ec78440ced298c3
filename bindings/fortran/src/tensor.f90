!> Tensors. Shapes, strides and dims are in Fortran's order.
module keel_tensor_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_array_m
  use keel_attr_m
  use keel_device_m
  use keel_error_m
  use keel_event_m
  use keel_handle_m
  use keel_queue_m
  use keel_text_m
  implicit none
  private
  public :: keel_tensor, pointers_of, c_type_of, move_elements

  type, extends(keel_handle) :: keel_tensor
  contains
    procedure, nopass :: c_retain => c_keel_tensor_retain, c_release => c_keel_tensor_release
    procedure, private :: create_int, create_int64
    generic :: create => create_int, create_int64
    procedure, private :: wrap_array, wrap_real32, wrap_real64, wrap_int8, wrap_int32, wrap_int64, wrap_bool
    generic :: wrap => wrap_array, wrap_real32, wrap_real64, wrap_int8, wrap_int32, wrap_int64, wrap_bool
    procedure :: import => import_tensor, read => read_tensor, write => write_tensor, reshape => reshape_tensor
    procedure :: rank => tensor_rank, shape => tensor_shape, device => tensor_device, view => strided_view
    procedure :: wrap_address, map, dtype, strides, address, slice, permute, copy, fill
  end type

contains

  subroutine create_int(self, device, dtype, shape, options, stat, errmsg)
    class(keel_tensor), intent(inout) :: self
    type(keel_device), intent(in) :: device
    integer, intent(in) :: dtype
    integer(c_int32_t), intent(in) :: shape(:)
    type(keel_attrs), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call create_int64(self, device, dtype, int(shape, c_int64_t), options, stat, errmsg)
  end subroutine

  subroutine create_int64(self, device, dtype, shape, options, stat, errmsg)
    class(keel_tensor), intent(inout) :: self
    type(keel_device), intent(in) :: device
    integer, intent(in) :: dtype
    integer(c_int64_t), intent(in) :: shape(:)
    type(keel_attrs), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    type(c_ptr) :: made
    integer :: status
    call raw%add(options)
    status = c_keel_tensor_create(device%c_pointer(), dtype, flipped(shape), size(shape, kind=c_size_t), raw%list, &
                                  raw%count, made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  !> The array must outlast the tensor, its views and the commands that use them.
  subroutine wrap_array(self, device, array, c_order, read_only, stat, errmsg)
    class(keel_tensor), intent(inout) :: self
    type(keel_device), intent(in) :: device
    type(keel_array), intent(in) :: array
    logical, intent(in), optional :: c_order, read_only
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_array), target :: oriented
    type(c_keel_tensor_desc) :: desc
    type(placement) :: placed
    oriented = array
    if (.not. orient(oriented, c_order, stat, errmsg)) return
    placed = placed_on(device)
    if (refused(.not. placed%on_host, 'device: only the host can wrap a native array. Use create and write', &
                stat, errmsg)) return
    desc = desc_of(oriented)
    call wrap_desc(self, device, desc, read_only, stat, errmsg)
  end subroutine

  !> Dense memory of the device, such as an address from OpenACC's host_data or OpenMP's use_device_addr.
  subroutine wrap_address(self, device, address, dtype, shape, read_only, stat, errmsg)
    class(keel_tensor), intent(inout) :: self
    type(keel_device), intent(in) :: device
    type(c_ptr), intent(in) :: address
    integer, intent(in) :: dtype, shape(:)
    logical, intent(in), optional :: read_only
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t), target :: sizes(size(shape) + 1)
    type(c_keel_tensor_desc) :: desc
    sizes(:size(shape)) = flipped(shape)
    desc = c_keel_tensor_desc(size=c_sizeof(desc), dtype=dtype, rank=size(shape), shape=c_loc(sizes), memory=address)
    call wrap_desc(self, device, desc, read_only, stat, errmsg)
  end subroutine

  subroutine wrap_desc(tensor, device, desc, read_only, stat, errmsg)
    class(keel_tensor), intent(inout) :: tensor
    type(keel_device), intent(in) :: device
    type(c_keel_tensor_desc), intent(inout) :: desc
    logical, intent(in), optional :: read_only
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    if (present(read_only)) desc%flags = merge(KEEL_TENSOR_READ_ONLY, 0, read_only)
    status = c_keel_tensor_wrap(device%c_pointer(), desc, c_null_funptr, c_null_ptr, made)
    call settle(tensor, status, made, stat, errmsg)
  end subroutine

  subroutine wrap_variable(tensor, device, array, c_order, read_only, stat, errmsg)
    class(keel_tensor), intent(inout) :: tensor
    type(keel_device), intent(in) :: device
    type(*), intent(inout), target :: array(..)
    logical, intent(in), optional :: c_order, read_only
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (refused(is_copy(array), 'array: the compiler passed a temporary copy, as it does for a section of '// &
                'components. Pass keel_array(cells(:)%t) in place of cells%t, and keep the (:)', stat, errmsg)) return
    call wrap_array(tensor, device, keel_array(array), c_order, read_only, stat, errmsg)
  end subroutine

  subroutine wrap_real32(self, device, array, c_order, read_only, stat, errmsg)
    class(keel_tensor), intent(inout) :: self
    type(keel_device), intent(in) :: device
    real(c_float), intent(inout), target :: array(..)
    logical, intent(in), optional :: c_order, read_only
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call wrap_variable(self, device, array, c_order, read_only, stat, errmsg)
  end subroutine

  subroutine wrap_real64(self, device, array, c_order, read_only, stat, errmsg)
    class(keel_tensor), intent(inout) :: self
    type(keel_device), intent(in) :: device
    real(c_double), intent(inout), target :: array(..)
    logical, intent(in), optional :: c_order, read_only
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call wrap_variable(self, device, array, c_order, read_only, stat, errmsg)
  end subroutine

  subroutine wrap_int8(self, device, array, c_order, read_only, stat, errmsg)
    class(keel_tensor), intent(inout) :: self
    type(keel_device), intent(in) :: device
    integer(c_int8_t), intent(inout), target :: array(..)
    logical, intent(in), optional :: c_order, read_only
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call wrap_variable(self, device, array, c_order, read_only, stat, errmsg)
  end subroutine

  subroutine wrap_int32(self, device, array, c_order, read_only, stat, errmsg)
    class(keel_tensor), intent(inout) :: self
    type(keel_device), intent(in) :: device
    integer(c_int32_t), intent(inout), target :: array(..)
    logical, intent(in), optional :: c_order, read_only
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call wrap_variable(self, device, array, c_order, read_only, stat, errmsg)
  end subroutine

  subroutine wrap_int64(self, device, array, c_order, read_only, stat, errmsg)
    class(keel_tensor), intent(inout) :: self
    type(keel_device), intent(in) :: device
    integer(c_int64_t), intent(inout), target :: array(..)
    logical, intent(in), optional :: c_order, read_only
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call wrap_variable(self, device, array, c_order, read_only, stat, errmsg)
  end subroutine

  subroutine wrap_bool(self, device, array, c_order, read_only, stat, errmsg)
    class(keel_tensor), intent(inout) :: self
    type(keel_device), intent(in) :: device
    logical(c_bool), intent(inout), target :: array(..)
    logical, intent(in), optional :: c_order, read_only
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call wrap_variable(self, device, array, c_order, read_only, stat, errmsg)
  end subroutine

  !> offset counts bytes from the start of the file.
  subroutine map(self, device, path, offset, dtype, shape, stat, errmsg)
    class(keel_tensor), intent(inout) :: self
    type(keel_device), intent(in) :: device
    character(*), intent(in) :: path
    integer(c_int64_t), intent(in) :: offset
    integer, intent(in) :: dtype, shape(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_tensor_map(device%c_pointer(), c_text(path), offset, dtype, flipped(shape), &
                               size(shape, kind=c_size_t), made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  subroutine import_tensor(self, device, token, timeout, stat, errmsg)
    class(keel_tensor), intent(inout) :: self
    type(keel_device), intent(in) :: device
    character(*), intent(in) :: token
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_tensor_import(device%c_pointer(), c_text(token), nanoseconds(timeout), made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  !> Gives a status. The layout is in Keel's order.
  integer function inspect(tensor, layout, address) result(status)
    type(c_ptr), intent(in) :: tensor
    type(c_keel_layout), intent(out) :: layout
    type(c_ptr), intent(out), optional :: address
    type(c_keel_tensor_desc) :: desc
    integer(c_int64_t), pointer :: list(:)
    desc%size = c_sizeof(desc)
    status = c_keel_tensor_describe(tensor, desc)
    if (status /= KEEL_OK) return
    if (present(address)) address = transfer(transfer(desc%memory, 0_c_intptr_t) + desc%offset, address)
    layout%type%dtype = desc%dtype
    layout%type%rank = int(desc%rank)
    if (desc%rank == 0) return
    call c_f_pointer(desc%shape, list, [desc%rank])
    layout%type%shape(:desc%rank) = list
    call c_f_pointer(desc%strides, list, [desc%rank])
    layout%strides(:desc%rank) = list
  end function

  !> That of an absent tensor for NULL.
  type(c_keel_tensor_type) function c_type_of(tensor)
    type(c_ptr), intent(in) :: tensor
    type(c_keel_layout) :: layout
    c_type_of = c_keel_tensor_type()
    if (.not. c_associated(tensor)) return
    if (inspect(tensor, layout) == KEEL_OK) c_type_of = layout%type
  end function

  type(c_keel_layout) function layout_of(tensor) result(layout)
    class(keel_tensor), intent(in) :: tensor
    call check(inspect(tensor%c_pointer(), layout))
  end function

  function pointers_of(tensors) result(raw)
    type(keel_tensor), intent(in) :: tensors(:)
    type(c_ptr) :: raw(size(tensors))
    integer :: i
    do i = 1, size(tensors)
      raw(i) = tensors(i)%c_pointer()
    end do
  end function

  integer function dtype(self)
    class(keel_tensor), intent(in) :: self
    type(c_keel_layout) :: layout
    layout = layout_of(self)
    dtype = layout%type%dtype
  end function

  integer function tensor_rank(self)
    class(keel_tensor), intent(in) :: self
    type(c_keel_layout) :: layout
    layout = layout_of(self)
    tensor_rank = layout%type%rank
  end function

  function tensor_shape(self) result(shape)
    class(keel_tensor), intent(in) :: self
    integer(c_int64_t), allocatable :: shape(:)
    type(c_keel_layout) :: layout
    layout = layout_of(self)
    shape = flipped(layout%type%shape(:layout%type%rank))
  end function

  !> In elements.
  function strides(self)
    class(keel_tensor), intent(in) :: self
    integer(c_int64_t), allocatable :: strides(:)
    type(c_keel_layout) :: layout
    layout = layout_of(self)
    strides = flipped(layout%strides(:layout%type%rank))
  end function

  !> That of its first element, on its device. For a dense tensor on the host, pass it and the shape to c_f_pointer.
  type(c_ptr) function address(self)
    class(keel_tensor), intent(in) :: self
    type(c_keel_layout) :: layout
    call check(inspect(self%c_pointer(), layout, address))
  end function

  subroutine tensor_device(self, device, stat, errmsg)
    class(keel_tensor), intent(in) :: self
    type(keel_device), intent(inout) :: device
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_tensor_device(self%c_pointer(), made)
    call settle(device, status, made, stat, errmsg)
  end subroutine

  !> Any view of the same storage, which starts offset elements after this tensor does.
  subroutine strided_view(self, view, shape, strides, offset, stat, errmsg)
    class(keel_tensor), intent(in) :: self
    type(keel_tensor), intent(inout) :: view
    integer(c_int64_t), intent(in) :: shape(:), strides(:), offset
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    if (refused(size(strides) /= size(shape), 'strides: expected one for each dim', stat, errmsg)) return
    status = c_keel_tensor_view(self%c_pointer(), flipped(shape), flipped(strides), size(shape, kind=c_size_t), &
                                offset, made)
    call settle(view, status, made, stat, errmsg)
  end subroutine

  !> One extent may be -1, for "the rest".
  subroutine reshape_tensor(self, view, shape, stat, errmsg)
    class(keel_tensor), intent(in) :: self
    type(keel_tensor), intent(inout) :: view
    integer, intent(in) :: shape(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_tensor_reshape(self%c_pointer(), flipped(shape), size(shape, kind=c_size_t), made)
    call settle(view, status, made, stat, errmsg)
  end subroutine

  !> The section first:last:step of one dim. It stops at the end of the dim, which is also where it goes with no last.
  subroutine slice(self, view, dim, first, last, step, stat, errmsg)
    class(keel_tensor), intent(in) :: self
    type(keel_tensor), intent(inout) :: view
    integer, intent(in) :: dim, first
    integer, intent(in), optional :: last, step
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: bounds(3)
    type(c_ptr) :: made
    integer :: status
    if (.not. slice_bounds(dim, first, last, step, bounds, stat, errmsg)) return
    status = c_keel_tensor_slice(self%c_pointer(), keel_axis(dim), bounds(1), bounds(2), bounds(3), made)
    call settle(view, status, made, stat, errmsg)
  end subroutine

  !> Dim i of the view is dim order(i) of this tensor.
  subroutine permute(self, view, order, stat, errmsg)
    class(keel_tensor), intent(in) :: self
    type(keel_tensor), intent(inout) :: view
    integer, intent(in) :: order(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: axes(size(order))
    type(c_ptr) :: made
    integer :: status
    if (.not. permutation(order, axes, stat, errmsg)) return
    status = c_keel_tensor_permute(self%c_pointer(), axes, size(axes, kind=c_size_t), made)
    call settle(view, status, made, stat, errmsg)
  end subroutine

  !> Copies source into this tensor.
  subroutine copy(self, source, queue, event, stat, errmsg)
    class(keel_tensor), intent(in) :: self
    type(keel_tensor), intent(in) :: source
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(submission) :: command
    integer :: status
    if (.not. command%begun(queue, event, stat, errmsg)) return
    status = c_keel_tensor_copy(self%c_pointer(), source%c_pointer(), command%queue, command%event)
    call command%finish(status, event, stat, errmsg)
  end subroutine

  subroutine fill(self, value, queue, event, stat, errmsg)
    class(keel_tensor), intent(in) :: self
    real(c_double), intent(in) :: value
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(submission) :: command
    integer :: status
    if (.not. command%begun(queue, event, stat, errmsg)) return
    status = c_keel_tensor_fill(self%c_pointer(), value, command%queue, command%event)
    call command%finish(status, event, stat, errmsg)
  end subroutine

  !> Copies the elements to an array of the same shape. real32 and real64 convert to each other.
  subroutine read_tensor(self, array, c_order, stat, errmsg)
    class(keel_tensor), intent(in) :: self
    type(*), intent(inout), target :: array(..)
    logical, intent(in), optional :: c_order
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_array) :: described
    call describe(array, described)
    if (orient(described, c_order, stat, errmsg)) call move_elements(self, described, .false., stat, errmsg)
  end subroutine

  subroutine write_tensor(self, array, c_order, stat, errmsg)
    class(keel_tensor), intent(in) :: self
    type(*), intent(in), target :: array(..)
    logical, intent(in), optional :: c_order
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_array) :: described
    call describe(array, described)
    if (orient(described, c_order, stat, errmsg)) call move_elements(self, described, .true., stat, errmsg)
  end subroutine

  !> The array has been oriented.
  subroutine move_elements(tensor, array, to_tensor, stat, errmsg)
    class(keel_tensor), intent(in) :: tensor
    type(keel_array), intent(in) :: array
    logical, intent(in) :: to_tensor
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_keel_layout) :: layout
    integer(c_int64_t), allocatable, target :: staging(:)
    type(c_ptr) :: dense
    integer(c_size_t) :: bytes
    integer :: held, failure
    if (.not. succeeded(inspect(tensor%c_pointer(), layout), stat, errmsg)) return
    held = layout%type%dtype
    if (.not. fits(array, layout%type)) then
      call refuse_misfit(array, layout%type, stat, errmsg)
      return
    end if

    bytes = element_count(array) * keel_dtype_size(held)
    dense = array%data
    if (held /= array%dtype .or. .not. is_dense(array%shape(:array%rank), array%strides(:array%rank))) then
      allocate (staging(bytes / 8 + 1), stat=failure)
      if (failure /= 0) then
        call fail(KEEL_OUT_OF_MEMORY, 'no memory to gather the array in', stat, errmsg)
        return
      end if
      dense = c_loc(staging)
    end if
    ! A u8 tensor's bytes are an int8 array's.
    if (held == KEEL_U8) held = KEEL_I8
    if (to_tensor) then
      if (allocated(staging)) call copy_elements(array, dense, held, .true._c_bool)
      call check(c_keel_tensor_write(tensor%c_pointer(), dense, bytes), stat, errmsg)
    else if (succeeded(c_keel_tensor_read(tensor%c_pointer(), dense, bytes), stat, errmsg)) then
      if (allocated(staging)) call copy_elements(array, dense, held, .false._c_bool)
    end if
  end subroutine

  pure logical function fits(array, held)
    type(keel_array), intent(in) :: array
    type(c_keel_tensor_type), intent(in) :: held
    integer, parameter :: reals(*) = [KEEL_F32, KEEL_F64]
    fits = array%dtype == held%dtype .or. (any(array%dtype == reals) .and. any(held%dtype == reals)) .or. &
           (array%dtype == KEEL_I8 .and. held%dtype == KEEL_U8)
    fits = fits .and. array%rank == held%rank
    if (fits) fits = all(array%shape(:array%rank) == held%shape(:array%rank))
  end function

  subroutine refuse_misfit(array, held, stat, errmsg)
    type(keel_array), intent(in) :: array
    type(c_keel_tensor_type), intent(in) :: held
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(400) :: expected, got
    write (expected, '(*(i0, :, ", "))') flipped(held%shape(:held%rank))
    write (got, '(*(i0, :, ", "))') flipped(array%shape(:array%rank))
    call refuse('array: expected '//keel_dtype_name(held%dtype)//'('//trim(expected)//'), got '// &
                keel_dtype_name(array%dtype)//'('//trim(got)//')', stat, errmsg)
  end subroutine
end module
