!> Events, and ways to wait for many.
module keel_event_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_error_m
  use keel_facts_m
  use keel_handle_m
  use keel_text_m
  implicit none
  private
  public :: keel_event, keel_watch, keel_wait_some

  type, extends(keel_handle) :: keel_event
  contains
    procedure, nopass :: c_retain => c_keel_event_retain, c_release => c_keel_event_release
    procedure :: wait => wait_for_event, import => import_event, facts => event_facts
    procedure :: has_ended, cancel, envelope
  end type

  type, extends(keel_handle) :: keel_watch
  contains
    procedure, nopass :: c_retain => c_keel_watch_retain, c_release => c_keel_watch_release
    procedure :: create, descriptor, add, take
  end type

contains

  subroutine wait_for_event(self, timeout, stat, errmsg)
    class(keel_event), intent(in) :: self
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_event_wait(self%c_pointer(), nanoseconds(timeout)), stat, errmsg)
  end subroutine

  !> Whether well or badly. wait gives the result.
  logical function has_ended(self)
    class(keel_event), intent(in) :: self
    integer :: status
    status = c_keel_event_wait(self%c_pointer(), 0_c_int64_t)
    if (.not. self%is_set()) call check(status)
    has_ended = status /= KEEL_TIMEOUT
  end function

  subroutine event_facts(self, facts, stat, errmsg)
    class(keel_event), intent(in) :: self
    type(keel_facts), intent(inout) :: facts
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_event_facts(self%c_pointer(), made)
    call settle(facts, status, made, stat, errmsg)
  end subroutine

  subroutine cancel(self, stat, errmsg)
    class(keel_event), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_event_cancel(self%c_pointer()), stat, errmsg)
  end subroutine

  !> Waits for a send, receive or probe. The tag and size are also given with KEEL_TOO_SMALL.
  subroutine envelope(self, tag, bytes, timeout, stat, errmsg)
    class(keel_event), intent(in) :: self
    integer(c_int64_t), intent(inout), optional :: tag, bytes
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_event_envelope(self%c_pointer(), nanoseconds(timeout), tag, bytes), stat, errmsg)
  end subroutine

  subroutine import_event(self, token, timeout, stat, errmsg)
    class(keel_event), intent(inout) :: self
    character(*), intent(in) :: token
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_event_import(c_text(token), nanoseconds(timeout), made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  !> Gives the indices, from 1, of all that have ended. Events that are not set are skipped.
  subroutine keel_wait_some(events, ended, timeout, stat, errmsg)
    type(keel_event), intent(in) :: events(:)
    integer, allocatable, intent(out) :: ended(:)
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: raw(size(events))
    integer(c_size_t) :: indices(size(events)), count
    integer :: i
    allocate (ended(0))
    if (stale_refused(any(is_stale(events)), 'events', stat, errmsg)) return
    do i = 1, size(events)
      raw(i) = events(i)%c_pointer()
    end do
    if (succeeded(c_keel_event_wait_some(raw, size(raw, kind=c_size_t), nanoseconds(timeout), indices, count), &
                  stat, errmsg)) ended = int(indices(:count)) + 1
  end subroutine

  subroutine create(self, stat, errmsg)
    class(keel_watch), intent(inout) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_watch_create(made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  integer function descriptor(self) result(number)
    class(keel_watch), intent(in) :: self
    call check(c_keel_watch_descriptor(self%c_pointer(), number))
  end function

  subroutine add(self, event, key, stat, errmsg)
    class(keel_watch), intent(in) :: self
    type(keel_event), intent(in) :: event
    integer, intent(in) :: key
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_watch_add(self%c_pointer(), event%c_pointer(), int(key, c_int64_t)), stat, errmsg)
  end subroutine

  !> Fills keys(:count), without waiting.
  subroutine take(self, keys, count, stat, errmsg)
    class(keel_watch), intent(in) :: self
    integer, intent(out) :: keys(:), count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: raw(size(keys))
    integer(c_size_t) :: taken
    taken = 0
    call check(c_keel_watch_take(self%c_pointer(), raw, size(raw, kind=c_size_t), taken), stat, errmsg)
    count = int(taken)
    keys(:count) = int(raw(:count))
  end subroutine
end module
