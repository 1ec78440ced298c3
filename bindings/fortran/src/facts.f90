!> Facts: a snapshot of named values.
module keel_facts_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_attr_m
  use keel_error_m
  use keel_handle_m
  use keel_text_m
  implicit none
  private
  public :: keel_facts

  type, extends(keel_handle) :: keel_facts
  contains
    procedure, nopass :: c_retain => c_keel_facts_retain, c_release => c_keel_facts_release
    procedure :: has, entries
    procedure, private :: get_int, get_int64, get_logical, get_real, get_text, get_ints, get_reals, get_facts
    generic :: get => get_int, get_int64, get_logical, get_real, get_text, get_ints, get_reals, get_facts
  end type

  character(*), parameter :: kinds(6) = [character(18) :: 'an integer', 'a real', 'a text', 'a list of integers', &
                                         'a list of reals', 'nested facts']

contains

  logical function has(self, name)
    class(keel_facts), intent(in) :: self
    character(*), intent(in) :: name
    type(c_ptr) :: found
    integer :: status
    status = c_keel_facts_find(self%c_pointer(), c_text(name), found)
    if (status /= KEEL_NOT_FOUND) call check(status)
    has = status == KEEL_OK
  end function

  !> Gives every entry, in order. For one of nested facts, pass its name to get.
  subroutine entries(self, list, stat, errmsg)
    class(keel_facts), intent(in) :: self
    type(keel_entry), allocatable, intent(out) :: list(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_keel_attr), pointer :: raw(:)
    type(c_ptr) :: first
    integer(c_size_t) :: count, i
    if (.not. succeeded(c_keel_facts_entries(self%c_pointer(), first, count), stat, errmsg)) return
    allocate (list(count))
    if (count > 0) call c_f_pointer(first, raw, [count])
    do i = 1, count
      call unpack_attr(raw(i), list(i))
    end do
  end subroutine

  !> An integer will do for a real.
  logical function found(facts, name, kind, attr, nested, stat, errmsg)
    class(keel_facts), intent(in) :: facts
    character(*), intent(in) :: name
    integer, intent(in) :: kind
    type(keel_entry), intent(out) :: attr
    type(c_ptr), intent(out), optional :: nested
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_keel_attr), pointer :: raw
    type(c_ptr) :: address
    found = succeeded(c_keel_facts_find(facts%c_pointer(), c_text(name), address), stat, errmsg)
    if (.not. found) return
    call c_f_pointer(address, raw)
    call unpack_attr(raw, attr)
    if (present(nested)) nested = raw%handle
    if (attr%kind == KEEL_ATTR_INT .and. kind == KEEL_ATTR_REAL) then
      attr%real = real(attr%integer, c_double)
    else if (attr%kind /= kind) then
      call refuse(attr%name//': expected '//trim(kinds(kind))//', got '//trim(kinds(attr%kind)), stat, errmsg)
      found = .false.
    end if
  end function

  subroutine get_int(self, name, value, stat, errmsg)
    class(keel_facts), intent(in) :: self
    character(*), intent(in) :: name
    integer(c_int32_t), intent(inout) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_entry) :: attr
    if (.not. found(self, name, KEEL_ATTR_INT, attr, stat=stat, errmsg=errmsg)) return
    if (attr%integer > huge(value) .or. attr%integer < -huge(value)) then
      call fail(KEEL_OUT_OF_RANGE, attr%name//': '//decimal(attr%integer)//' needs an integer(int64)', stat, errmsg)
    else
      value = int(attr%integer, c_int32_t)
    end if
  end subroutine

  subroutine get_int64(self, name, value, stat, errmsg)
    class(keel_facts), intent(in) :: self
    character(*), intent(in) :: name
    integer(c_int64_t), intent(inout) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_entry) :: attr
    if (found(self, name, KEEL_ATTR_INT, attr, stat=stat, errmsg=errmsg)) value = attr%integer
  end subroutine

  subroutine get_logical(self, name, value, stat, errmsg)
    class(keel_facts), intent(in) :: self
    character(*), intent(in) :: name
    logical, intent(inout) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_entry) :: attr
    if (found(self, name, KEEL_ATTR_INT, attr, stat=stat, errmsg=errmsg)) value = attr%integer /= 0
  end subroutine

  subroutine get_real(self, name, value, stat, errmsg)
    class(keel_facts), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), intent(inout) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_entry) :: attr
    if (found(self, name, KEEL_ATTR_REAL, attr, stat=stat, errmsg=errmsg)) value = attr%real
  end subroutine

  subroutine get_text(self, name, value, stat, errmsg)
    class(keel_facts), intent(in) :: self
    character(*), intent(in) :: name
    character(:), allocatable, intent(inout) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_entry) :: attr
    if (found(self, name, KEEL_ATTR_TEXT, attr, stat=stat, errmsg=errmsg)) value = attr%text
  end subroutine

  subroutine get_ints(self, name, value, stat, errmsg)
    class(keel_facts), intent(in) :: self
    character(*), intent(in) :: name
    integer(c_int64_t), allocatable, intent(inout) :: value(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_entry) :: attr
    if (found(self, name, KEEL_ATTR_INTS, attr, stat=stat, errmsg=errmsg)) value = attr%ints
  end subroutine

  subroutine get_reals(self, name, value, stat, errmsg)
    class(keel_facts), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), allocatable, intent(inout) :: value(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_entry) :: attr
    if (found(self, name, KEEL_ATTR_REALS, attr, stat=stat, errmsg=errmsg)) value = attr%reals
  end subroutine

  subroutine get_facts(self, name, value, stat, errmsg)
    class(keel_facts), intent(in) :: self
    character(*), intent(in) :: name
    type(keel_facts), intent(inout) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_entry) :: attr
    type(c_ptr) :: nested
    if (found(self, name, KEEL_ATTR_HANDLE, attr, nested, stat, errmsg)) call value%from_c(nested, stat, errmsg)
  end subroutine
end module
