#!/bin/sh
# Runs a command COUNT times, prints how often it failed, and keeps the output of the failures.
set -u
case "${1:-}" in '' | *[!0-9]*) set -- ;; esac
if [ $# -lt 2 ]; then
  echo "usage: repeat.sh COUNT COMMAND [ARGUMENT...]" >&2
  exit 2
fi
count=$1
shift
logs=$(mktemp -d) || exit 2
run=0 failed=0
while [ "$run" -lt "$count" ]; do
  run=$((run + 1))
  if "$@" >"$logs/run.log" 2>&1; then
    mv "$logs/run.log" "$logs/passed.log"
  else
    failed=$((failed + 1))
    mv "$logs/run.log" "$logs/failed-$run.log"
  fi
done
echo "$failed of $count runs failed; the output is in $logs"
[ "$failed" -eq 0 ]
