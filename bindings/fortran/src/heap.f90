!> A group's symmetric heap. An index counts elements from 1, in array element order.
module keel_heap_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_array_m
  use keel_error_m
  use keel_event_m
  use keel_group_m
  use keel_handle_m
  use keel_queue_m
  use keel_tensor_m
  implicit none
  private
  public :: keel_heap_allocate, keel_heap_free, keel_heap_map, keel_heap_put, keel_heap_get, keel_heap_put_signal
  public :: keel_heap_wait_until, keel_heap_atomic, keel_heap_atomic_each, keel_heap_fence, keel_heap_quiet

contains

  subroutine keel_heap_allocate(group, dtype, shape, tensor, stat, errmsg)
    type(keel_group), intent(in) :: group
    integer, intent(in) :: dtype, shape(:)
    type(keel_tensor), intent(inout) :: tensor
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_heap_allocate(group%c_pointer(), dtype, flipped(shape), size(shape, kind=c_size_t), &
                                  option_count=0_c_size_t, out_tensor=made)
    call settle(tensor, status, made, stat, errmsg)
  end subroutine

  subroutine keel_heap_free(group, tensor, stat, errmsg)
    type(keel_group), intent(in) :: group
    type(keel_tensor), intent(in) :: tensor
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_heap_free(group%c_pointer(), tensor%c_pointer()), stat, errmsg)
  end subroutine

  subroutine keel_heap_map(group, peer, tensor, mapped, stat, errmsg)
    type(keel_group), intent(in) :: group
    integer, intent(in) :: peer
    type(keel_tensor), intent(in) :: tensor
    type(keel_tensor), intent(inout) :: mapped
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_heap_map(group%c_pointer(), peer, tensor%c_pointer(), made)
    call settle(mapped, status, made, stat, errmsg)
  end subroutine

  subroutine keel_heap_put(group, peer, target, source, queue, event, stat, errmsg)
    type(keel_group), intent(in) :: group
    integer, intent(in) :: peer
    type(keel_tensor), intent(in) :: target, source
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(submission) :: command
    integer :: status
    if (.not. command%begun(queue, event, stat, errmsg)) return
    status = c_keel_heap_put(group%c_pointer(), peer, target%c_pointer(), source%c_pointer(), command%queue, &
                             command%event)
    call command%finish(status, event, stat, errmsg)
  end subroutine

  subroutine keel_heap_get(group, peer, target, source, queue, event, stat, errmsg)
    type(keel_group), intent(in) :: group
    integer, intent(in) :: peer
    type(keel_tensor), intent(in) :: target, source
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(submission) :: command
    integer :: status
    if (.not. command%begun(queue, event, stat, errmsg)) return
    status = c_keel_heap_get(group%c_pointer(), peer, target%c_pointer(), source%c_pointer(), command%queue, &
                             command%event)
    call command%finish(status, event, stat, errmsg)
  end subroutine

  !> With no target and no source, it only signals.
  subroutine keel_heap_put_signal(group, peer, signals, index, operation, value, target, source, queue, event, stat, &
                                  errmsg)
    type(keel_group), intent(in) :: group
    integer, intent(in) :: peer, index, operation
    type(keel_tensor), intent(in) :: signals
    integer(c_int64_t), intent(in) :: value
    type(keel_tensor), intent(in), optional :: target, source
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(submission) :: command
    integer :: status
    if (unset_refused(is_unset(target) .or. is_unset(source), stat, errmsg)) return
    if (index_refused(index, stat, errmsg)) return
    if (.not. command%begun(queue, event, stat, errmsg)) return
    status = c_keel_heap_put_signal(group%c_pointer(), peer, if_present(target), if_present(source), &
                                    signals%c_pointer(), &
                                    index - 1_c_int64_t, operation, value, command%queue, command%event)
    call command%finish(status, event, stat, errmsg)
  end subroutine

  subroutine keel_heap_wait_until(group, signals, index, comparison, value, timeout, seen, queue, event, stat, errmsg)
    type(keel_group), intent(in) :: group
    type(keel_tensor), intent(in) :: signals
    integer, intent(in) :: index, comparison
    integer(c_int64_t), intent(in) :: value
    real(c_double), intent(in), optional :: timeout
    integer(c_int64_t), intent(inout), optional :: seen
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(submission) :: command
    integer :: status
    if (index_refused(index, stat, errmsg)) return
    if (.not. command%begun(queue, event, stat, errmsg)) return
    status = c_keel_heap_wait_until(group%c_pointer(), signals%c_pointer(), index - 1_c_int64_t, comparison, value, &
                                    nanoseconds(timeout), seen, command%queue, command%event)
    call command%finish(status, event, stat, errmsg)
  end subroutine

  subroutine keel_heap_atomic(group, peer, target, index, operation, value, expected, previous, stat, errmsg)
    type(keel_group), intent(in) :: group
    integer, intent(in) :: peer, index, operation
    type(keel_tensor), intent(in) :: target
    integer(c_int64_t), intent(in), optional :: value, expected
    integer(c_int64_t), intent(inout), optional :: previous
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: operands(2)
    if (index_refused(index, stat, errmsg)) return
    if (refused((operation /= KEEL_ATOMIC_FETCH .and. .not. present(value)) .or. &
                (operation == KEEL_ATOMIC_COMPARE_SWAP .and. .not. present(expected)), &
                'all but a fetch need value, and a compare-and-swap needs expected', stat, errmsg)) return
    operands = 0
    if (present(value)) operands(1) = value
    if (present(expected)) operands(2) = expected
    call check(c_keel_heap_atomic(group%c_pointer(), peer, target%c_pointer(), index - 1_c_int64_t, operation, &
                                  operands(1), operands(2), previous), stat, errmsg)
  end subroutine

  subroutine keel_heap_atomic_each(group, peer, target, operation, values, expected, previous, queue, event, stat, &
                                   errmsg)
    type(keel_group), intent(in) :: group
    integer, intent(in) :: peer, operation
    type(keel_tensor), intent(in) :: target
    type(keel_tensor), intent(in), optional :: values, expected, previous
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(submission) :: command
    integer :: status
    if (unset_refused(is_unset(values) .or. is_unset(expected) .or. is_unset(previous), stat, errmsg)) return
    if (.not. command%begun(queue, event, stat, errmsg)) return
    status = c_keel_heap_atomic_each(group%c_pointer(), peer, target%c_pointer(), operation, if_present(values), &
                                     if_present(expected), if_present(previous), command%queue, command%event)
    call command%finish(status, event, stat, errmsg)
  end subroutine

  subroutine keel_heap_fence(group, stat, errmsg)
    type(keel_group), intent(in) :: group
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_heap_fence(group%c_pointer()), stat, errmsg)
  end subroutine

  subroutine keel_heap_quiet(group, queue, timeout, stat, errmsg)
    type(keel_group), intent(in) :: group
    type(keel_queue), intent(in), optional :: queue
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(submission) :: command
    if (.not. command%begun(queue, stat=stat, errmsg=errmsg)) return
    call check(c_keel_heap_quiet(group%c_pointer(), command%queue, nanoseconds(timeout)), stat, errmsg)
  end subroutine

  type(c_ptr) function if_present(tensor)
    type(keel_tensor), intent(in), optional :: tensor
    if_present = c_null_ptr
    if (present(tensor)) if_present = tensor%c_pointer()
  end function

  pure logical function is_unset(tensor)
    type(keel_tensor), intent(in), optional :: tensor
    is_unset = present(tensor)
    if (is_unset) is_unset = .not. tensor%is_set()
  end function

  logical function unset_refused(unset, stat, errmsg)
    logical, intent(in) :: unset
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    unset_refused = refused(unset, 'a tensor is not set, or has been released', stat, errmsg)
  end function

  logical function index_refused(index, stat, errmsg)
    integer, intent(in) :: index
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    index_refused = refused(index < 1, 'index counts from 1', stat, errmsg)
  end function
end module
