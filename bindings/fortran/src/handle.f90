!> What all handles share: assignment, finalisation and release.
!!
!! Fortran copies a variable in many ways that call no defined assignment: source=, array constructors, firstprivate,
!! and in gfortran the assignment of a type that holds one. So a handle does not hold Keel's pointer. It holds a ticket
!! to a slot, which knows the one variable that owns it. Any other copy borrows: finalising it does nothing, and once
!! the owner has gone its ticket is out of date, which is an error and never a stray pointer.
module keel_handle_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_error_m
  implicit none
  private
  public :: keel_handle, ticket, ticket_of, pointer_of, is_stale, stale_refused, settle, placement, placement_of, place
  public :: buffer, borrow_buffer, return_buffer

  !> Where and how an operator runs. The operator keeps the device alive.
  type :: placement
    type(c_ptr) :: device = c_null_ptr
    logical :: on_host = .false.
    logical :: refuses_f64 = .false.
  end type

  type :: buffer
    real(c_float), allocatable :: floats(:)
    type(buffer), pointer :: next => null()
  end type

  !> One reference to an object. Slots are reused and never freed, so that any ticket can be checked.
  type :: slot
    type(c_ptr) :: object = c_null_ptr
    integer(c_int64_t) :: generation = 0
    type(c_ptr) :: owner = c_null_ptr
    class(keel_handle), pointer :: kind => null()
    type(placement) :: placement
    type(buffer), pointer :: spare_buffers => null()
    type(slot), pointer :: next_free => null()
  end type

  type :: ticket
    private
    type(slot), pointer :: slot => null()
    integer(c_int64_t) :: generation = 0
  end type

  !> Its address names the owner. As an allocatable component it stays put when the compiler moves the handle. It is
  !! also finalised where gfortran 12 would skip a handle's own finaliser, for a function's result, or crash in it, for
  !! an array that is a component.
  type :: guard
    type(ticket) :: current, previous
  contains
    final :: finalise
  end type

  type, abstract :: keel_handle
    private
    type(ticket) :: ticket
    type(guard), allocatable :: guard
    !> Its own address, if a call other than an assignment has set it.
    type(c_ptr) :: home = c_null_ptr
  contains
    procedure(counting), deferred, nopass :: c_retain, c_release
    procedure :: is_set, release, c_pointer, from_c
    procedure, private :: assign
    generic :: assignment(=) => assign
  end type

  abstract interface
    integer(c_int32_t) function counting(object) bind(c)
      import
      type(c_ptr), value :: object
    end function
  end interface

  interface
    subroutine lock() bind(c, name='keel_fortran_lock')
    end subroutine
    subroutine unlock() bind(c, name='keel_fortran_unlock')
    end subroutine
  end interface

  type(slot), pointer :: free_slots => null()

contains

  elemental logical function is_current(held)
    type(ticket), intent(in) :: held
    is_current = associated(held%slot)
    if (is_current) is_current = held%slot%generation == held%generation
  end function

  type(c_ptr) function pointer_of(held)
    type(ticket), intent(in) :: held
    pointer_of = c_null_ptr
    if (is_current(held)) pointer_of = held%slot%object
  end function

  type(ticket) function ticket_of(handle)
    class(keel_handle), intent(in) :: handle
    ticket_of = handle%ticket
  end function

  elemental logical function is_set(self)
    class(keel_handle), intent(in) :: self
    is_set = is_current(self%ticket)
  end function

  !> Whether it borrowed from a variable that has gone. Where NULL means absent, that must not pass for absence.
  elemental logical function is_stale(handle)
    class(keel_handle), intent(in) :: handle
    is_stale = associated(handle%ticket%slot) .and. .not. is_current(handle%ticket)
  end function

  logical function stale_refused(stale, name, stat, errmsg)
    logical, intent(in) :: stale
    character(*), intent(in) :: name
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    stale_refused = stale
    if (stale) call refuse(name//': it is a copy of a handle that has been released', stat, errmsg)
  end function

  !> The handle for keel_c, which stays this variable's.
  type(c_ptr) function c_pointer(self)
    class(keel_handle), intent(in) :: self
    c_pointer = pointer_of(self%ticket)
  end function

  !> Takes a reference of its own to a handle from C.
  subroutine from_c(self, object, stat, errmsg)
    class(keel_handle), intent(inout) :: self
    type(c_ptr), intent(in) :: object
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call settle(self, self%c_retain(object), object, stat, errmsg)
  end subroutine

  !> Reports a call that makes an object, and on success gives the reference to the handle.
  subroutine settle(handle, status, object, stat, errmsg)
    class(keel_handle), intent(inout) :: handle
    integer, intent(in) :: status
    type(c_ptr), intent(in) :: object
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (succeeded(status, stat, errmsg)) call replace(handle, object, keep_previous=.false.)
  end subroutine

  !> Drops this variable's reference now, and leaves it unset.
  impure elemental subroutine release(self)
    class(keel_handle), intent(inout) :: self
    call replace(self, c_null_ptr, keep_previous=.false.)
  end subroutine

  !> In v = v(n:1:-1), gfortran assigns to moved copies of the elements, and then reads the originals. So where self may
  !! be such a copy, it keeps its old reference until it is next assigned, released or finalised.
  impure elemental subroutine assign(self, other)
    class(keel_handle), intent(inout), target :: self
    class(keel_handle), intent(in) :: other
    type(c_ptr) :: object, here
    type(placement) :: placed
    if (.not. (extends_type_of(self, other) .or. extends_type_of(other, self))) then
      call refuse('a handle was assigned to one of another kind')
    end if
    object = other%c_pointer()
    placed = placement_of(other)
    ! Only a handle that was inherited through fork() can fail here, and it is of no use.
    if (c_associated(object)) then
      if (other%c_retain(object) /= KEEL_OK) object = c_null_ptr
    end if
    here = c_loc(self%ticket)
    call replace(self, object, keep_previous=.not. c_associated(self%home, here))
    call place(self, placed)
  end subroutine

  subroutine replace(handle, object, keep_previous)
    class(keel_handle), intent(inout), target :: handle
    type(c_ptr), value :: object
    logical, intent(in) :: keep_previous
    type(slot), pointer :: taken
    if (allocated(handle%guard)) then
      call drop(handle%guard%previous, c_loc(handle%guard))
      if (.not. keep_previous) call drop(handle%guard%current, c_loc(handle%guard))
      handle%guard%previous = handle%guard%current
      handle%guard%current = ticket()
    end if
    if (.not. keep_previous) handle%home = c_loc(handle%ticket)
    handle%ticket = ticket()
    if (.not. c_associated(object)) return

    if (.not. allocated(handle%guard)) allocate (handle%guard)
    call lock()
    taken => free_slots
    if (associated(taken)) then
      free_slots => taken%next_free
    else
      allocate (taken)
    end if
    taken%owner = c_loc(handle%guard)
    call unlock()
    taken%object = object
    taken%placement = placement()
    allocate (taken%kind, mold=handle)
    handle%ticket = ticket(taken, taken%generation)
    handle%guard%current = handle%ticket
  end subroutine

  !> Elemental, since gfortran 12 would hand a scalar one a descriptor.
  impure elemental subroutine finalise(self)
    type(guard), intent(inout), target :: self
    call drop(self%previous, c_loc(self))
    call drop(self%current, c_loc(self))
  end subroutine

  !> Releases the reference, if it is this owner's.
  recursive subroutine drop(held, owner)
    type(ticket), value :: held
    type(c_ptr), intent(in) :: owner
    type(slot) :: ended
    type(buffer), pointer :: spare
    logical :: owned
    if (.not. associated(held%slot)) return
    call lock()
    owned = is_current(held) .and. c_associated(held%slot%owner, owner)
    if (owned) then
      ended = held%slot
      held%slot%generation = held%generation + 1
      held%slot%spare_buffers => null()
      held%slot%next_free => free_slots
      free_slots => held%slot
    end if
    call unlock()
    if (.not. owned) return

    call check(ended%kind%c_release(ended%object))
    deallocate (ended%kind)
    do while (associated(ended%spare_buffers))
      spare => ended%spare_buffers
      ended%spare_buffers => spare%next
      deallocate (spare)
    end do
  end subroutine

  type(placement) function placement_of(handle)
    class(keel_handle), intent(in) :: handle
    placement_of = placement()
    if (handle%is_set()) placement_of = handle%ticket%slot%placement
  end function

  subroutine place(handle, placed)
    class(keel_handle), intent(inout) :: handle
    type(placement), intent(in) :: placed
    if (handle%is_set()) handle%ticket%slot%placement = placed
  end subroutine

  !> Lends memory that is kept with the handle, which is set: a buffer for each thread that has needed one at once.
  !! It is null if memory ran out.
  function borrow_buffer(handle, floats) result(lent)
    class(keel_handle), intent(in) :: handle
    integer(c_int64_t), intent(in) :: floats
    type(buffer), pointer :: lent
    type(slot), pointer :: keeper
    integer :: failure
    keeper => handle%ticket%slot
    call lock()
    lent => keeper%spare_buffers
    if (associated(lent)) keeper%spare_buffers => lent%next
    call unlock()
    if (associated(lent)) then
      if (size(lent%floats, kind=c_int64_t) >= floats) return
      deallocate (lent)
    end if
    allocate (lent)
    allocate (lent%floats(floats), stat=failure)
    if (failure /= 0) deallocate (lent)
  end function

  subroutine return_buffer(handle, lent)
    class(keel_handle), intent(in) :: handle
    type(buffer), pointer, intent(in) :: lent
    type(slot), pointer :: keeper
    keeper => handle%ticket%slot
    call lock()
    lent%next => keeper%spare_buffers
    keeper%spare_buffers => lent
    call unlock()
  end subroutine
end module
