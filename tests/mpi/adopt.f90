! Hands Keel a communicator whose ranks are the world's in reverse, and prints this rank in both.
program adopt
  use mpi
  use keel
  implicit none
  type(keel_device) :: host
  type(keel_group) :: group
  integer :: world_rank, reversed, code

  call MPI_Init(code)
  call MPI_Comm_rank(MPI_COMM_WORLD, world_rank, code)
  call MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, reversed, code)
  call host%open()
  call group%adopt(host, reversed, timeout=30d0)
  print '(i0, 1x, i0)', world_rank, group%rank()
  call group%release()
  call MPI_Finalize(code)
end program
