!> The one argument is a folder for files.
program suite
  use checks, only: finish, folder
  use test_arrays
  use test_handles
  use test_networks
  use test_objects
  use test_operators
  implicit none
  character(4096) :: argument

  call get_command_argument(1, argument)
  folder = trim(argument)
  call run_array_tests()
  call run_handle_tests()
  call run_network_tests()
  call run_operator_tests()
  call run_object_tests()
  call finish()
end program
