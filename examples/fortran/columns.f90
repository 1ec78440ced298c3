!> An atmosphere of independent columns, whose radiation is a network that train.py made. docs/fortran.md has the
!! commands. Each rank owns a band of latitudes, and its threads take blocks of columns.
program columns
  use, intrinsic :: iso_fortran_env, only: error_unit, real64
  use mpi_f08
  use keel
  implicit none

  integer, parameter :: levels = 16, all_columns = 1000, block_size = 64, days = 10, steps_a_day = 8
  real(real64), parameter :: pi = acos(-1d0), sunlight = 1.5d0 ! K a day at the equator

  type(MPI_Comm) :: atmosphere
  integer :: thread_level

  call MPI_Init_thread(MPI_THREAD_FUNNELED, thread_level)
  ! A coupled model would give the ocean the other ranks.
  call MPI_Comm_split(MPI_COMM_WORLD, 0, 0, atmosphere)
  call simulate(atmosphere)
  call MPI_Comm_free(atmosphere)
  call MPI_Finalize()

contains

  !> Its handles are released as it returns, which is before MPI_Finalize.
  subroutine simulate(comm)
    type(MPI_Comm), intent(in) :: comm
    type(keel_device) :: host
    type(keel_op) :: radiation
    type(keel_group) :: ranks
    type(keel_tensor) :: diagnostic
    real(real64), allocatable :: temperature(:, :), heating(:, :), cos_latitude(:)
    real(real64), target :: sums(2)
    character(500) :: path, errmsg
    integer :: first, last, day, step, level, column, stat

    call host%open(threads=1)
    call get_command_argument(1, path)
    call radiation%load(path, host, stat=stat, errmsg=errmsg)
    if (stat /= KEEL_OK) then
      write (error_unit, '(2a)') 'usage: columns NETWORK.keel: ', trim(errmsg)
      call MPI_Abort(comm, 1)
    end if
    call ranks%adopt(host, comm%mpi_val)
    call diagnostic%wrap(host, sums)

    first = all_columns * ranks%rank() / ranks%size() + 1
    last = all_columns * (ranks%rank() + 1) / ranks%size()
    allocate (temperature(levels, first:last), heating(levels, first:last), cos_latitude(first:last))
    do column = first, last
      cos_latitude(column) = sin(pi * (column - 0.5d0) / all_columns)
      temperature(:, column) = [(260 + 40 * cos_latitude(column) - 4.5d0 * level, level=0, levels - 1)]
    end do

    do day = 1, days
      do step = 1, steps_a_day
        !$omp parallel do
        do column = first, last, block_size
          associate (upto => min(column + block_size - 1, last))
            call radiation%apply(temperature(:, column:upto), heating(:, column:upto))
          end associate
        end do
        do column = first, last
          heating(:, column) = heating(:, column) + sunlight * cos_latitude(column)
        end do
        temperature = temperature + heating / steps_a_day
      end do

      sums = [dot_product(sum(temperature, 1) / levels, cos_latitude), sum(cos_latitude)]
      call keel_all_reduce(diagnostic, diagnostic, ranks)
      if (ranks%rank() == 0) print '("day ", i2, ": mean temperature ", f9.5, " K")', day, sums(1) / sums(2)
    end do
  end subroutine
end program
