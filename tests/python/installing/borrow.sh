#!/bin/sh
# usage: borrow.sh BUILD_FOLDER COMPILER ARGUMENT...
#
# Stands in for the compiler. Asked for an object that BUILD_FOLDER has, it copies that, and notes both names in
# ./borrowed. builds.py then checks that the two commands agree. All else, linking too, goes to the compiler.
lender=$1
shift

previous='' object='' depfile=''
for argument; do
  case $previous in
    -o) object=$argument ;;
    -MF) depfile=$argument ;;
  esac
  previous=$argument
done

lent=${object#subprojects/keel/}
case $lent in
  */libnanobind.a.p/*.o) lent=$(cd "$lender" && echo "${lent%/*}"/*.o) ;; # It is named for where pip put nanobind.
  *.o | *.gch) ;;
  *) exec "$@" ;;
esac
if [ -z "$depfile" ] || [ ! -f "$lender/$lent" ]; then exec "$@"; fi

echo "$object:" >"$depfile"
printf '%s\t%s\n' "$object" "$lent" >>borrowed
exec cp --reflink=auto "$lender/$lent" "$object"
