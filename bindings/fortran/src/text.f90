!> Texts on their way to and from C.
!!
!! No function in this library has a result of deferred length: gfortran keeps that length in a static variable of the
!! caller, which threads would share.
module keel_text_m
  use, intrinsic :: iso_c_binding
  use keel_c
  implicit none
  private
  public :: c_text, text_at, text_length, decimal, reversed_words
  public :: keel_status_name, keel_dtype_name, keel_dtype_size, keel_library_version, keel_version_string

  interface
    pure integer(c_size_t) function strlen(text) bind(c)
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  pure integer function text_length(address)
    type(c_ptr), intent(in) :: address
    text_length = int(strlen(address))
  end function

  pure integer function decimal_length(number) result(length)
    integer(c_int64_t), intent(in) :: number
    character(20) :: digits
    write (digits, '(i0)') number
    length = len_trim(digits)
  end function

  !> Without trailing blanks, and ending in NUL.
  pure function c_text(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1) :: c_text
    c_text = text
    c_text(len(c_text):) = c_null_char
  end function

  function text_at(address) result(text)
    type(c_ptr), intent(in) :: address
    character(text_length(address)) :: text
    character(kind=c_char), pointer :: letters(:)
    integer :: i
    call c_f_pointer(address, letters, [len(text)])
    do i = 1, len(text)
      text(i:i) = letters(i)
    end do
  end function

  pure function decimal(number)
    integer(c_int64_t), intent(in) :: number
    character(decimal_length(number)) :: decimal
    write (decimal, '(i0)') number
  end function

  !> Turns a shape such as 'features, columns' from one language's order to the other's. Blanks pad it.
  pure function reversed_words(text) result(reversed)
    character(*), intent(in) :: text
    character(len(text)) :: reversed
    integer :: first, last, used
    reversed = ''
    used = 0
    last = verify(text, ' ,', back=.true.)
    do while (last > 0)
      first = scan(text(:last), ' ,', back=.true.) + 1
      reversed(used + 1:) = text(first:last)
      used = used + last - first + 2
      last = verify(text(:first - 1), ' ,', back=.true.)
    end do
  end function

  !> Such as 'KEEL_TIMEOUT'.
  function keel_status_name(stat) result(name)
    integer, intent(in) :: stat
    character(text_length(c_keel_status_name(stat))) :: name
    name = text_at(c_keel_status_name(stat))
  end function

  !> Such as 'bf16'.
  function keel_dtype_name(dtype) result(name)
    integer, intent(in) :: dtype
    character(text_length(c_keel_dtype_name(dtype))) :: name
    name = text_at(c_keel_dtype_name(dtype))
  end function

  !> The bytes in one element.
  pure integer function keel_dtype_size(dtype)
    integer, intent(in) :: dtype
    keel_dtype_size = int(c_keel_dtype_size(dtype))
  end function

  !> That of libkeel, to compare with KEEL_VERSION, which is this module's.
  pure integer function keel_library_version()
    keel_library_version = c_keel_version()
  end function

  function keel_version_string() result(version)
    character(text_length(c_keel_version_string())) :: version
    version = text_at(c_keel_version_string())
  end function
end module
