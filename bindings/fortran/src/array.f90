!> Native arrays, and the order of axes. Fortran's first dim is Keel's last axis, and only this module knows it.
module keel_array_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_error_m
  implicit none
  private
  public :: keel_array, keel_absent, keel_tensor_type, keel_axis
  public :: describe, is_copy, orient, desc_of, is_dense, element_count, copy_elements
  public :: flipped, to_c_type, from_c_type, slice_bounds, permutation

  integer, parameter :: max_rank = 15
  integer, parameter :: fault_type = -1, fault_assumed_size = -2, fault_stride = -3, fault_unallocated = -4

  !> Says where a native array is. It holds no copy, and owns nothing.
  type, bind(c) :: keel_array
    type(c_ptr) :: data
    integer(c_int32_t) :: dtype, rank
    integer(c_int64_t) :: shape(max_rank), strides(max_rank)
  end type

  !> Stands for an absent port in a list of arrays.
  type(keel_array), parameter :: keel_absent = keel_array(c_null_ptr, KEEL_DTYPE_NONE, 0, 0, 0)

  !> A tensor's type and shape, without its data. shape(:rank) is in Fortran's order.
  type :: keel_tensor_type
    integer :: dtype = KEEL_DTYPE_NONE
    integer :: rank = 0
    integer(c_int64_t) :: shape(KEEL_MAX_RANK) = 0
  end type

  ! Only a bind(c) procedure gets a section of components where it lies. intent(inout) makes the compiler refuse what
  ! could only come as a temporary: expressions and vector subscripts.
  interface keel_array
    type(keel_array) function array_of(array) bind(c, name='keel_fortran_array')
      import
      type(*), intent(inout), target :: array(..)
    end function
  end interface

  interface keel_tensor_type
    module procedure type_with_shape
  end interface

  interface flipped
    module procedure flipped_int, flipped_int64
  end interface

  interface
    !> For an array that is needed only until the caller returns, and so may be a temporary.
    subroutine describe(array, described) bind(c, name='keel_fortran_describe')
      import
      type(*), intent(in), target :: array(..)
      type(keel_array), intent(out) :: described
    end subroutine

    !> Not bind(c), since it reads the compiler's own descriptor.
    logical function keel_fortran_is_copy(array)
      type(*), intent(in), target :: array(..)
    end function

    subroutine copy_elements(array, dense, dense_dtype, to_dense) bind(c, name='keel_fortran_copy')
      import
      type(keel_array), intent(in) :: array
      type(c_ptr), value :: dense
      integer(c_int32_t), value :: dense_dtype
      logical(c_bool), value :: to_dense
    end subroutine
  end interface

contains

  logical function is_copy(array)
    type(*), intent(in), target :: array(..)
    is_copy = keel_fortran_is_copy(array)
  end function

  !> The axis that a dim is, whatever the rank. A dim below 1 gives one that Keel refuses.
  elemental integer function keel_axis(dim)
    integer, intent(in) :: dim
    keel_axis = merge(-dim, -huge(dim), dim >= 1)
  end function

  !> A shape or strides in the other language's order.
  pure function flipped_int64(list) result(other)
    integer(c_int64_t), intent(in) :: list(:)
    integer(c_int64_t) :: other(size(list))
    other = list(size(list):1:-1)
  end function

  pure function flipped_int(list) result(other)
    integer, intent(in) :: list(:)
    integer(c_int64_t) :: other(size(list))
    other = list(size(list):1:-1)
  end function

  !> Checks an array, and puts its axes in Keel's order. With c_order they are so already.
  logical function orient(array, c_order, stat, errmsg) result(usable)
    type(keel_array), intent(inout) :: array
    logical, intent(in), optional :: c_order
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer :: low, high
    usable = array%dtype >= 0
    select case (array%dtype)
    case (fault_type)
      call refuse('expected an array of real32, real64, int8, int32, int64 or logical(c_bool)', stat, errmsg)
    case (fault_assumed_size)
      call refuse('the array''s last extent is unknown or negative: pass a section, such as x(:, :n)', stat, errmsg)
    case (fault_stride)
      call refuse('the array''s elements are not a whole number of elements apart', stat, errmsg)
    case (fault_unallocated)
      call refuse('the array is not allocated', stat, errmsg)
    end select
    if (present(c_order)) then
      if (c_order) return
    end if
    do low = 1, array%rank / 2
      high = array%rank + 1 - low
      call swap(array%shape(low), array%shape(high))
      call swap(array%strides(low), array%strides(high))
    end do
  end function

  pure subroutine swap(one, other)
    integer(c_int64_t), intent(inout) :: one, other
    integer(c_int64_t) :: held
    held = one
    one = other
    other = held
  end subroutine

  !> It points into the array, which has been oriented.
  type(c_keel_tensor_desc) function desc_of(array) result(desc)
    type(keel_array), intent(in), target :: array
    desc = c_keel_tensor_desc(size=c_sizeof(desc), dtype=array%dtype, rank=array%rank, shape=c_loc(array%shape), &
                              strides=c_loc(array%strides), memory=array%data)
  end function

  pure integer(c_int64_t) function element_count(array)
    type(keel_array), intent(in) :: array
    element_count = product(array%shape(:array%rank))
  end function

  !> Of a shape and strides in Keel's order.
  pure logical function is_dense(shape, strides)
    integer(c_int64_t), intent(in) :: shape(:), strides(:)
    integer(c_int64_t) :: expected
    integer :: axis
    is_dense = .true.
    if (any(shape == 0)) return
    expected = 1
    do axis = size(shape), 1, -1
      if (shape(axis) /= 1 .and. strides(axis) /= expected) is_dense = .false.
      expected = expected * shape(axis)
    end do
  end function

  pure type(keel_tensor_type) function type_with_shape(dtype, shape) result(made)
    integer, intent(in) :: dtype, shape(:)
    made%dtype = dtype
    made%rank = size(shape)
    if (made%rank <= KEEL_MAX_RANK) made%shape(:made%rank) = shape
  end function

  elemental type(c_keel_tensor_type) function to_c_type(given) result(raw)
    type(keel_tensor_type), intent(in) :: given
    raw%dtype = given%dtype
    raw%rank = given%rank
    if (given%rank <= KEEL_MAX_RANK) raw%shape(:given%rank) = given%shape(given%rank:1:-1)
  end function

  elemental type(keel_tensor_type) function from_c_type(raw) result(given)
    type(c_keel_tensor_type), intent(in) :: raw
    given%dtype = raw%dtype
    given%rank = raw%rank
    given%shape(:raw%rank) = raw%shape(raw%rank:1:-1)
  end function

  !> Turns first:last:step into the start, end and step of keel_tensor_slice().
  logical function slice_bounds(dim, first, last, step, bounds, stat, errmsg) result(usable)
    integer, intent(in) :: dim, first
    integer, intent(in), optional :: last, step
    integer(c_int64_t), intent(out) :: bounds(3)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    usable = .not. refused(dim < 1 .or. first < 1, 'dim and first count from 1', stat, errmsg)
    bounds = [first - 1_c_int64_t, huge(bounds), 1_c_int64_t]
    if (present(step)) bounds(3) = step
    if (bounds(3) < 0) bounds(2) = -huge(bounds)
    if (.not. present(last)) return
    if (bounds(3) >= 0) then
      bounds(2) = max(last, 0)
    else if (last > 1) then
      bounds(2) = last - 2
    end if
  end function

  !> The axes of keel_tensor_permute(), for a view whose dim i is dim order(i).
  logical function permutation(order, axes, stat, errmsg) result(usable)
    integer, intent(in) :: order(:)
    integer(c_int64_t), intent(out) :: axes(size(order))
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer :: dim
    usable = .not. refused(.not. all([(any(order == dim), dim=1, size(order))]), &
                           'order: expected each dim once, counted from 1', stat, errmsg)
    axes = size(order) - flipped(order)
  end function
end module
