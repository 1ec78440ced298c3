!> Links. A message is the elements of some tensors, each in array element order.
!!
!! A request that is given an event or a queue returns at once. One that is given neither waits.
module keel_link_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_attr_m
  use keel_error_m
  use keel_event_m
  use keel_facts_m
  use keel_handle_m
  use keel_queue_m
  use keel_tensor_m
  use keel_text_m
  implicit none
  private
  public :: keel_listener, keel_link, keel_message, keel_region, keel_transport_list

  type, extends(keel_handle) :: keel_listener
  contains
    procedure, nopass :: c_retain => c_keel_listener_retain, c_release => c_keel_listener_release
    procedure :: create => create_listener, address => listener_address, close => close_listener
    procedure :: accept
  end type

  type, extends(keel_handle) :: keel_link
  contains
    procedure, nopass :: c_retain => c_keel_link_retain, c_release => c_keel_link_release
    procedure :: from_event => link_from_event, facts => link_facts, close => close_link, abort => abort_link
    procedure :: connect, send, receive, probe, register
  end type

  type, extends(keel_handle) :: keel_message
  contains
    procedure, nopass :: c_retain => c_keel_message_retain, c_release => c_keel_message_release
    procedure :: from_event => message_from_event, receive => receive_message
  end type

  type, extends(keel_handle) :: keel_region
  contains
    procedure, nopass :: c_retain => c_keel_region_retain, c_release => c_keel_region_release
  end type

contains

  subroutine keel_transport_list(facts, stat, errmsg)
    type(keel_facts), intent(inout) :: facts
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_transport_list(made)
    call settle(facts, status, made, stat, errmsg)
  end subroutine

  subroutine create_listener(self, address, options, stat, errmsg)
    class(keel_listener), intent(inout) :: self
    character(*), intent(in) :: address
    type(keel_attrs), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    type(c_ptr) :: made
    integer :: status
    call raw%add(options)
    status = c_keel_listener_create(c_text(address), raw%list, raw%count, made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  subroutine listener_address(self, address, stat, errmsg)
    class(keel_listener), intent(in) :: self
    character(:), allocatable, intent(inout) :: address
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: text
    if (succeeded(c_keel_listener_address(self%c_pointer(), text), stat, errmsg)) address = text_at(text)
  end subroutine

  !> Asks for the next link, which from_event then waits for.
  subroutine accept(self, event, stat, errmsg)
    class(keel_listener), intent(in) :: self
    type(keel_event), intent(inout) :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_listener_accept(self%c_pointer(), made)
    call settle(event, status, made, stat, errmsg)
  end subroutine

  subroutine close_listener(self, stat, errmsg)
    class(keel_listener), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_listener_close(self%c_pointer()), stat, errmsg)
  end subroutine

  !> Keeps trying for as long as timeout. With an event, it leaves the link to from_event.
  subroutine connect(self, address, options, timeout, event, stat, errmsg)
    class(keel_link), intent(inout) :: self
    character(*), intent(in) :: address
    type(keel_attrs), intent(in), optional :: options
    real(c_double), intent(in), optional :: timeout
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(keel_event) :: own
    type(c_attrs) :: raw
    type(c_ptr) :: made
    integer :: status
    call raw%add(options)
    status = c_keel_link_connect(c_text(address), raw%list, raw%count, nanoseconds(timeout), made)
    if (present(event)) then
      call settle(event, status, made, stat, errmsg)
    else
      call settle(own, status, made, stat, errmsg)
      if (status == KEEL_OK) call self%from_event(own, stat=stat, errmsg=errmsg)
    end if
  end subroutine

  !> Waits for an accept or a connect.
  subroutine link_from_event(self, event, timeout, stat, errmsg)
    class(keel_link), intent(inout) :: self
    type(keel_event), intent(in) :: event
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_event_link(event%c_pointer(), nanoseconds(timeout), made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  subroutine send(self, tensors, tag, queue, event, stat, errmsg)
    class(keel_link), intent(in) :: self
    type(keel_tensor), intent(in) :: tensors(:)
    integer, intent(in) :: tag
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(submission) :: command
    integer :: status
    if (.not. request_begun(command, tensors, queue, event, stat, errmsg)) return
    status = c_keel_link_send(self%c_pointer(), int(tag, c_int64_t), pieces_of(tensors), size(tensors, kind=c_size_t), &
                              command%queue, command%event)
    call finish_request(command, status, event, stat, errmsg)
  end subroutine

  !> With no tag, any matches. With a mask, only its bits of the tag count.
  subroutine receive(self, tensors, tag, mask, queue, event, stat, errmsg)
    class(keel_link), intent(in) :: self
    type(keel_tensor), intent(in) :: tensors(:)
    integer, intent(in), optional :: tag, mask
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(submission) :: command
    integer(c_int64_t) :: match(2)
    integer :: status
    if (.not. request_begun(command, tensors, queue, event, stat, errmsg)) return
    match = matching(tag, mask)
    status = c_keel_link_receive(self%c_pointer(), match(1), match(2), pieces_of(tensors), size(tensors, &
                                 kind=c_size_t), command%queue, command%event)
    call finish_request(command, status, event, stat, errmsg)
  end subroutine

  !> The event's envelope has the size, and a keel_message's from_event takes the message.
  subroutine probe(self, event, tag, mask, stat, errmsg)
    class(keel_link), intent(in) :: self
    type(keel_event), intent(inout) :: event
    integer, intent(in), optional :: tag, mask
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: match(2)
    type(c_ptr) :: made
    integer :: status
    match = matching(tag, mask)
    status = c_keel_link_probe(self%c_pointer(), match(1), match(2), made)
    call settle(event, status, made, stat, errmsg)
  end subroutine

  subroutine register(self, tensor, region, stat, errmsg)
    class(keel_link), intent(in) :: self
    type(keel_tensor), intent(in) :: tensor
    type(keel_region), intent(inout) :: region
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_keel_piece) :: piece
    type(c_ptr) :: made
    integer :: status
    piece%tensor = tensor%c_pointer()
    piece%bytes = KEEL_WHOLE_TENSOR
    status = c_keel_link_register(self%c_pointer(), piece, made)
    call settle(region, status, made, stat, errmsg)
  end subroutine

  subroutine link_facts(self, facts, stat, errmsg)
    class(keel_link), intent(in) :: self
    type(keel_facts), intent(inout) :: facts
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_link_facts(self%c_pointer(), made)
    call settle(facts, status, made, stat, errmsg)
  end subroutine

  subroutine close_link(self, timeout, stat, errmsg)
    class(keel_link), intent(in) :: self
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_link_close(self%c_pointer(), nanoseconds(timeout)), stat, errmsg)
  end subroutine

  subroutine abort_link(self, stat, errmsg)
    class(keel_link), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_link_abort(self%c_pointer()), stat, errmsg)
  end subroutine

  !> Waits for a probe.
  subroutine message_from_event(self, event, timeout, stat, errmsg)
    class(keel_message), intent(inout) :: self
    type(keel_event), intent(in) :: event
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_event_message(event%c_pointer(), nanoseconds(timeout), made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  subroutine receive_message(self, tensors, queue, event, stat, errmsg)
    class(keel_message), intent(in) :: self
    type(keel_tensor), intent(in) :: tensors(:)
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(submission) :: command
    integer :: status
    if (.not. request_begun(command, tensors, queue, event, stat, errmsg)) return
    status = c_keel_message_receive(self%c_pointer(), pieces_of(tensors), size(tensors, kind=c_size_t), command%queue, &
                                    command%event)
    call finish_request(command, status, event, stat, errmsg)
  end subroutine

  function pieces_of(tensors) result(pieces)
    type(keel_tensor), intent(in) :: tensors(:)
    type(c_keel_piece) :: pieces(size(tensors))
    pieces = c_keel_piece(bytes=KEEL_WHOLE_TENSOR)
    pieces%tensor = pointers_of(tensors)
  end function

  pure function matching(tag, mask) result(match)
    integer, intent(in), optional :: tag, mask
    integer(c_int64_t) :: match(2)
    match = KEEL_TAG_ANY
    if (present(tag)) match = [int(tag, c_int64_t), KEEL_TAG_EXACT]
    if (present(mask)) match(2) = mask
  end function

  logical function request_begun(command, tensors, queue, event, stat, errmsg) result(begun)
    type(submission), intent(inout) :: command
    type(keel_tensor), intent(in) :: tensors(:)
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(in), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    begun = .not. refused(.not. all(tensors%is_set()), 'a tensor is not set, or has been released', stat, errmsg)
    if (begun) begun = command%begun(queue, event, stat, errmsg)
    if (.not. (present(queue) .or. present(event))) allocate (command%event)
  end function

  subroutine finish_request(command, status, event, stat, errmsg)
    type(submission), intent(in) :: command
    integer, intent(in) :: status
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (present(event) .or. .not. allocated(command%event) .or. status /= KEEL_OK) then
      call command%finish(status, event, stat, errmsg)
    else
      call check(c_keel_event_wait(command%event, KEEL_FOREVER), stat, errmsg)
      call check(c_keel_event_release(command%event))
    end if
  end subroutine
end module
