# shellcheck shell=bash
# Dates in the Gregorian calendar.

is_leap_year() {
  local year=$1
  ((year % 4 == 0 && year % 100 != 0))
}

days_in_february() {
  if is_leap_year "$1"; then echo 29; else echo 28; fi
}
