# shellcheck shell=bash source-path=SCRIPTDIR
source ./calendar.sh

failures=0
for example in 2023:28 2024:29 1900:28 2000:29; do
  year=${example%:*} expected=${example#*:}
  actual=$(days_in_february "$year")
  if [[ $actual != "$expected" ]]; then
    echo "FAIL: February $year has $expected days, not $actual"
    failures=$((failures + 1))
  fi
done
((failures == 0)) && echo "4 tests passed"
