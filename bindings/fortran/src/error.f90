!> stat and errmsg, which work as in ALLOCATE: a failure with no stat stops the program.
module keel_error_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_text_m
  implicit none
  private
  public :: check, succeeded, failed, fail, refuse, refused, nanoseconds

contains

  !> Reports the result of a call of the C API.
  subroutine check(status, stat, errmsg)
    integer, intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (status /= KEEL_OK) then
      call explain(status, text_at(c_keel_last_error()), stat, errmsg)
    else if (present(stat)) then
      stat = KEEL_OK
    end if
  end subroutine

  logical function succeeded(status, stat, errmsg)
    integer, intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(status, stat, errmsg)
    succeeded = status == KEEL_OK
  end function

  !> Whether the call that was last given this stat failed. Without one, it would not have returned.
  pure logical function failed(stat)
    integer, intent(in), optional :: stat
    failed = .false.
    if (present(stat)) failed = stat /= KEEL_OK
  end function

  !> Adds what a message that was written for C leaves out.
  subroutine explain(status, message, stat, errmsg)
    integer, intent(in) :: status
    character(*), intent(in) :: message
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (index(message, 'got NULL') > 0) then
      call fail(status, message//' (the handle is not set, or has been released)', stat, errmsg)
    else if (status == KEEL_INVALID_ARGUMENT .and. index(message, '[') > 0) then
      call fail(status, message//' (shapes in brackets are in C''s order, the reverse of Fortran''s)', stat, errmsg)
    else
      call fail(status, message, stat, errmsg)
    end if
  end subroutine

  subroutine fail(status, message, stat, errmsg)
    integer, intent(in) :: status
    character(*), intent(in) :: message
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: last_words
    if (.not. present(stat)) then
      last_words = keel_status_name(status)//': '//message
      error stop last_words
    end if
    stat = status
    if (present(errmsg)) errmsg = message
  end subroutine

  subroutine refuse(message, stat, errmsg)
    character(*), intent(in) :: message
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call fail(KEEL_INVALID_ARGUMENT, message, stat, errmsg)
  end subroutine

  !> Refuses the call if something is wrong, and says whether it did.
  logical function refused(wrong, message, stat, errmsg)
    logical, intent(in) :: wrong
    character(*), intent(in) :: message
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    refused = wrong
    if (wrong) call refuse(message, stat, errmsg)
  end function

  !> An absent or huge timeout is none. A negative one or a NaN becomes one that Keel refuses.
  pure integer(c_int64_t) function nanoseconds(timeout)
    real(c_double), intent(in), optional :: timeout
    integer(c_int64_t), parameter :: infinity = shiftl(2047_c_int64_t, 52)
    nanoseconds = KEEL_FOREVER
    if (.not. present(timeout)) return
    if (ibclr(transfer(timeout, infinity), 63) > infinity) then
      nanoseconds = -huge(nanoseconds)
    else if (timeout < 0) then
      nanoseconds = min(nint(max(timeout, -9d9) * 1d9, c_int64_t), KEEL_FOREVER - 1)
    else if (timeout < 9d9) then
      nanoseconds = nint(timeout * 1d9, c_int64_t)
    end if
  end function
end module
