!> Offers of tensors and events to other processes, whose import takes the token.
module keel_share_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_attr_m
  use keel_error_m
  use keel_event_m
  use keel_facts_m
  use keel_handle_m
  use keel_tensor_m
  use keel_text_m
  implicit none
  private
  public :: keel_share

  type, extends(keel_handle) :: keel_share
  contains
    procedure, nopass :: c_retain => c_keel_share_retain, c_release => c_keel_share_release
    procedure, private :: export_tensor, export_event
    generic :: export => export_tensor, export_event
    procedure :: token => share_token, facts => share_facts
    procedure :: revoke
  end type

contains

  subroutine export_tensor(self, tensor, options, stat, errmsg)
    class(keel_share), intent(inout) :: self
    type(keel_tensor), intent(in) :: tensor
    type(keel_attrs), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    type(c_ptr) :: made
    integer :: status
    call raw%add(options)
    status = c_keel_tensor_export(tensor%c_pointer(), raw%list, raw%count, made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  subroutine export_event(self, event, options, stat, errmsg)
    class(keel_share), intent(inout) :: self
    type(keel_event), intent(in) :: event
    type(keel_attrs), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    type(c_ptr) :: made
    integer :: status
    call raw%add(options)
    status = c_keel_event_export(event%c_pointer(), raw%list, raw%count, made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  subroutine share_token(self, token, stat, errmsg)
    class(keel_share), intent(in) :: self
    character(:), allocatable, intent(inout) :: token
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: text
    if (succeeded(c_keel_share_token(self%c_pointer(), text), stat, errmsg)) token = text_at(text)
  end subroutine

  subroutine share_facts(self, facts, stat, errmsg)
    class(keel_share), intent(in) :: self
    type(keel_facts), intent(inout) :: facts
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_share_facts(self%c_pointer(), made)
    call settle(facts, status, made, stat, errmsg)
  end subroutine

  subroutine revoke(self, stat, errmsg)
    class(keel_share), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_share_revoke(self%c_pointer()), stat, errmsg)
  end subroutine
end module
