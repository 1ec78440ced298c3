!> Being told of Keel's messages, or of devices opening and closing.
module keel_subscription_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_handle_m
  use keel_text_m
  implicit none
  private
  public :: keel_subscription

  type, extends(keel_handle) :: keel_subscription
  contains
    procedure, nopass :: c_retain => c_keel_subscription_retain, c_release => c_keel_subscription_release
    procedure :: to_log, to_devices
  end type

  abstract interface
    !> Called from any thread, one call at a time. It must not call Keel.
    subroutine write_message(level, message)
      integer, intent(in) :: level
      character(*), intent(in) :: message
    end subroutine

    subroutine hear_of_device(name, opened)
      character(*), intent(in) :: name
      logical, intent(in) :: opened
    end subroutine
  end interface

contains

  !> Sends messages of this level and every graver one to write, until the subscription is released.
  subroutine to_log(self, level, write, stat, errmsg)
    class(keel_subscription), intent(inout) :: self
    integer, intent(in) :: level
    procedure(write_message) :: write
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_log_subscribe(level, c_funloc(pass_message), transfer(c_funloc(write), c_null_ptr), made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  subroutine pass_message(user, level, message) bind(c, name='')
    type(c_ptr), value :: user, message
    integer(c_int32_t), value :: level
    procedure(write_message), pointer :: write
    call c_f_procpointer(transfer(user, c_null_funptr), write)
    call write(level, text_at(message))
  end subroutine

  !> Has callback called as each context opens and closes, until the subscription is released.
  subroutine to_devices(self, callback, stat, errmsg)
    class(keel_subscription), intent(inout) :: self
    procedure(hear_of_device) :: callback
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_device_subscribe(c_funloc(pass_news), transfer(c_funloc(callback), c_null_ptr), made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  subroutine pass_news(user, name, opened) bind(c, name='')
    type(c_ptr), value :: user, name
    integer(c_int32_t), value :: opened
    procedure(hear_of_device), pointer :: callback
    call c_f_procpointer(transfer(user, c_null_funptr), callback)
    call callback(text_at(name), opened /= 0)
  end subroutine
end module
