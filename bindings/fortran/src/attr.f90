!> Named values: options, attributes and metadata.
module keel_attr_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_handle_m
  use keel_text_m
  implicit none
  private
  public :: keel_attr, keel_attrs, keel_entry, c_attrs, c_memory, unpack_attr

  !> Only the component that kind names is set.
  type :: keel_entry
    character(:), allocatable :: name
    integer :: kind = 0
    integer(c_int64_t) :: integer = 0
    real(c_double) :: real = 0
    character(:), allocatable :: text
    integer(c_int64_t), allocatable :: ints(:)
    real(c_double), allocatable :: reals(:)
    type(ticket), private :: handle
  end type

  !> Lists are joined with //, since gfortran leaks the function results in an array constructor.
  type :: keel_attrs
    type(keel_entry), allocatable :: entries(:)
  contains
    procedure, private :: joined
    generic :: operator(//) => joined
  end type

  !> Makes a list of one integer, logical, real, text, list or handle.
  interface keel_attr
    module procedure of_int, of_int64, of_logical, of_float, of_double, of_text, of_ints, of_int64s, of_reals, of_handle
  end interface

  type :: piece
    character(kind=c_char), pointer :: letters(:) => null()
    type(piece), pointer :: next => null()
  end type

  !> Copies for C, which last as long as it does.
  type :: c_memory
    type(piece), pointer, private :: pieces => null()
  contains
    procedure :: bytes => keep_bytes, text => keep_text
    procedure, private :: attr => keep_attr
    final :: free_pieces
  end type

  !> A list as C takes it.
  type :: c_attrs
    type(c_keel_attr), allocatable :: list(:)
    integer(c_size_t) :: count = 0
    type(c_memory), private :: memory
  contains
    procedure :: add
  end type

contains

  type(keel_attrs) function of_int(name, value) result(list)
    character(*), intent(in) :: name
    integer(c_int32_t), intent(in) :: value
    call begin_list(list, name, KEEL_ATTR_INT)
    list%entries(1)%integer = value
  end function

  type(keel_attrs) function of_int64(name, value) result(list)
    character(*), intent(in) :: name
    integer(c_int64_t), intent(in) :: value
    call begin_list(list, name, KEEL_ATTR_INT)
    list%entries(1)%integer = value
  end function

  type(keel_attrs) function of_logical(name, value) result(list)
    character(*), intent(in) :: name
    logical, intent(in) :: value
    call begin_list(list, name, KEEL_ATTR_INT)
    list%entries(1)%integer = merge(1, 0, value)
  end function

  type(keel_attrs) function of_float(name, value) result(list)
    character(*), intent(in) :: name
    real(c_float), intent(in) :: value
    call begin_list(list, name, KEEL_ATTR_REAL)
    list%entries(1)%real = value
  end function

  type(keel_attrs) function of_double(name, value) result(list)
    character(*), intent(in) :: name
    real(c_double), intent(in) :: value
    call begin_list(list, name, KEEL_ATTR_REAL)
    list%entries(1)%real = value
  end function

  type(keel_attrs) function of_text(name, value) result(list)
    character(*), intent(in) :: name, value
    call begin_list(list, name, KEEL_ATTR_TEXT)
    list%entries(1)%text = trim(value)
  end function

  type(keel_attrs) function of_ints(name, value) result(list)
    character(*), intent(in) :: name
    integer(c_int32_t), intent(in) :: value(:)
    call begin_list(list, name, KEEL_ATTR_INTS)
    allocate (list%entries(1)%ints, source=int(value, c_int64_t))
  end function

  type(keel_attrs) function of_int64s(name, value) result(list)
    character(*), intent(in) :: name
    integer(c_int64_t), intent(in) :: value(:)
    call begin_list(list, name, KEEL_ATTR_INTS)
    allocate (list%entries(1)%ints, source=value)
  end function

  type(keel_attrs) function of_reals(name, value) result(list)
    character(*), intent(in) :: name
    real(c_double), intent(in) :: value(:)
    call begin_list(list, name, KEEL_ATTR_REALS)
    allocate (list%entries(1)%reals, source=value)
  end function

  !> It borrows the handle.
  type(keel_attrs) function of_handle(name, value) result(list)
    character(*), intent(in) :: name
    class(keel_handle), intent(in) :: value
    call begin_list(list, name, KEEL_ATTR_HANDLE)
    list%entries(1)%handle = ticket_of(value)
  end function

  subroutine begin_list(list, name, kind)
    type(keel_attrs), intent(inout) :: list
    character(*), intent(in) :: name
    integer, intent(in) :: kind
    allocate (list%entries(1))
    list%entries(1)%name = trim(name)
    list%entries(1)%kind = kind
  end subroutine

  pure integer function length(list)
    type(keel_attrs), intent(in) :: list
    length = 0
    if (allocated(list%entries)) length = size(list%entries)
  end function

  type(keel_attrs) function joined(first, second)
    class(keel_attrs), intent(in) :: first
    type(keel_attrs), intent(in) :: second
    integer :: i
    allocate (joined%entries(length(first) + length(second)))
    do i = 1, length(first)
      joined%entries(i) = first%entries(i)
    end do
    do i = 1, length(second)
      joined%entries(length(first) + i) = second%entries(i)
    end do
  end function

  !> Copies all but a handle.
  subroutine unpack_attr(raw, attr)
    type(c_keel_attr), intent(in) :: raw
    type(keel_entry), intent(out) :: attr
    integer(c_int64_t), pointer :: ints(:)
    real(c_double), pointer :: reals(:)
    attr%name = text_at(raw%name)
    attr%kind = int(raw%kind)
    select case (attr%kind)
    case (KEEL_ATTR_INT)
      attr%integer = raw%integer
    case (KEEL_ATTR_REAL)
      attr%real = raw%real
    case (KEEL_ATTR_TEXT)
      attr%text = ''
      if (c_associated(raw%text)) attr%text = text_at(raw%text)
    case (KEEL_ATTR_INTS)
      allocate (attr%ints(raw%count))
      if (raw%count == 0) return
      call c_f_pointer(raw%ints, ints, [raw%count])
      attr%ints(:) = ints
    case (KEEL_ATTR_REALS)
      allocate (attr%reals(raw%count))
      if (raw%count == 0) return
      call c_f_pointer(raw%reals, reals, [raw%count])
      attr%reals(:) = reals
    end select
  end subroutine

  type(c_ptr) function keep_bytes(self, bytes) result(address)
    class(c_memory), intent(inout) :: self
    character(kind=c_char), intent(in) :: bytes(:)
    type(piece), pointer :: added
    allocate (added)
    allocate (added%letters(size(bytes) + 1))
    added%letters(:size(bytes)) = bytes
    added%letters(size(bytes) + 1) = c_null_char
    added%next => self%pieces
    self%pieces => added
    address = c_loc(added%letters)
  end function

  !> NULL if it is absent.
  type(c_ptr) function keep_text(self, text) result(address)
    class(c_memory), intent(inout) :: self
    character(*), intent(in), optional :: text
    address = c_null_ptr
    if (present(text)) address = self%bytes(transfer(text, c_null_char, len_trim(text)))
  end function

  type(c_keel_attr) function keep_attr(self, attr) result(raw)
    class(c_memory), intent(inout) :: self
    type(keel_entry), intent(in) :: attr
    raw = c_keel_attr(kind=attr%kind, integer=attr%integer, real=attr%real)
    raw%handle = pointer_of(attr%handle)
    if (allocated(attr%name)) raw%name = self%text(attr%name)
    if (allocated(attr%text)) raw%text = self%text(attr%text)
    if (allocated(attr%ints)) then
      raw%count = size(attr%ints)
      raw%ints = self%bytes(transfer(attr%ints, [c_null_char]))
    else if (allocated(attr%reals)) then
      raw%count = size(attr%reals)
      raw%reals = self%bytes(transfer(attr%reals, [c_null_char]))
    end if
  end function

  subroutine free_pieces(self)
    type(c_memory), intent(inout) :: self
    type(piece), pointer :: first
    do while (associated(self%pieces))
      first => self%pieces
      self%pieces => first%next
      deallocate (first%letters)
      deallocate (first)
    end do
  end subroutine

  subroutine add(self, attrs)
    class(c_attrs), intent(inout) :: self
    type(keel_attrs), intent(in), optional :: attrs
    type(c_keel_attr), allocatable :: longer(:)
    integer :: i
    if (.not. present(attrs)) return
    allocate (longer(self%count + length(attrs)))
    if (self%count > 0) longer(:self%count) = self%list
    do i = 1, length(attrs)
      longer(self%count + i) = self%memory%attr(attrs%entries(i))
    end do
    self%count = size(longer)
    call move_alloc(longer, self%list)
  end subroutine
end module
