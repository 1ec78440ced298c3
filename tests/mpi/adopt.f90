! Hands Keel a communicator whose ranks are the world's in reverse, and prints this rank in both.
program adopt
  use, intrinsic :: iso_c_binding
  use mpi
  implicit none
  interface
    integer(c_int32_t) function keel_device_open(name, options, option_count, device) bind(c)
      import
      character(kind=c_char) :: name(*)
      type(c_ptr), value :: options
      integer(c_size_t), value :: option_count
      type(c_ptr) :: device
    end function
    integer(c_int32_t) function keel_group_adopt_mpi_fortran(device, comm, options, option_count, timeout_ns, group) &
        bind(c)
      import
      type(c_ptr), value :: device, options
      integer(c_int32_t), value :: comm
      integer(c_size_t), value :: option_count
      integer(c_int64_t), value :: timeout_ns
      type(c_ptr) :: group
    end function
    integer(c_int32_t) function keel_group_rank(group, rank) bind(c)
      import
      type(c_ptr), value :: group
      integer(c_int32_t) :: rank
    end function
  end interface
  type(c_ptr) :: host, group
  integer :: world_rank, group_rank, reversed, code

  call MPI_Init(code)
  call MPI_Comm_rank(MPI_COMM_WORLD, world_rank, code)
  call MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, reversed, code)
  if (keel_device_open('host' // c_null_char, c_null_ptr, 0_c_size_t, host) /= 0) error stop 1
  if (keel_group_adopt_mpi_fortran(host, reversed, c_null_ptr, 0_c_size_t, 30000000000_c_int64_t, group) /= 0) error stop 2
  if (keel_group_rank(group, group_rank) /= 0) error stop 3
  print '(i0, 1x, i0)', world_rank, group_rank
  call MPI_Finalize(code)
end program
