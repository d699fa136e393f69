#!/bin/sh
# Lists the commits since a tag, oldest first, each with its body and the files that it touched.
set -eu
since=${1:-$(git describe --tags --abbrev=0 2>/dev/null || true)}
echo "Changes since ${since:-the first commit}"
git log --reverse --no-merges --name-only --format='%n%h %s%n%w(0,4,4)%b' "${since:+$since..}HEAD" --
