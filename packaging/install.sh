#!/bin/sh
# Installs Skillhold for the current user, on Linux or macOS. It changes no shell profile.
#
#   SKILLHOLD_PREFIX        where `bin` and `share` go; the default is ~/.local
#   SKILLHOLD_DOWNLOAD_URL  a URL or a folder that has the release's archives
set -eu

# The release fills these in. The digests are here so that whoever serves the archives cannot change them.
version='@VERSION@'
release_url='@URL@'
digests='@DIGESTS@'

fail() {
  printf 'error: %s\n' "$1" >&2
  exit 1
}

has() {
  command -v "$1" >/dev/null
}

platform() {
  case $(uname -s) in
  Linux) system=linux ;;
  Darwin) system=macos ;;
  *) fail "this script is for Linux and macOS, not $(uname -s); on Windows, run install.ps1" ;;
  esac
  cpu=$(uname -m)
  # A shell under Rosetta reports an Intel processor.
  if [ "$system" = macos ] && [ "$(sysctl -n hw.optional.arm64 2>/dev/null)" = 1 ]; then
    cpu=arm64
  fi
  [ "$cpu" != arm64 ] || cpu=aarch64
  echo "$cpu-$system"
}

# download SOURCE FILE
download() {
  case $1 in
  http://* | https://*)
    if has curl; then
      curl --fail --silent --show-error --location --output "$2" "$1"
    elif has wget; then
      wget -q -O "$2" "$1"
    else
      fail "curl or wget is needed; install one"
    fi
    ;;
  *) cp -- "$1" "$2" ;;
  esac
}

sha256() {
  if has sha256sum; then
    sha256sum
  elif has shasum; then
    shasum -a 256
  else
    fail "sha256sum or shasum is needed to check the download; install one"
  fi
}

main() {
  [ $# -eq 0 ] || fail "this script takes no arguments; set SKILLHOLD_PREFIX or SKILLHOLD_DOWNLOAD_URL"
  prefix=${SKILLHOLD_PREFIX:-$HOME/.local}
  base=${SKILLHOLD_DOWNLOAD_URL:-$release_url}
  [ -n "$base" ] || fail "set SKILLHOLD_DOWNLOAD_URL to the URL or the folder that has the archives"
  name=skillhold-$version-$(platform)
  archive=$name.tar.gz
  expected=$(echo "$digests" | awk -v file="$archive" '$2 == file { print $1 }')
  [ -n "$expected" ] || fail "this release has no digest for $archive; build Skillhold from source"

  scratch=$(mktemp -d)
  staged=$prefix/bin/.skillhold-$$
  trap 'rm -rf "$scratch" "$staged"' EXIT
  trap 'exit 1' HUP INT TERM
  download "${base%/}/$archive" "$scratch/$archive" || fail "could not download $archive; check SKILLHOLD_DOWNLOAD_URL"
  actual=$(sha256 <"$scratch/$archive")
  [ "${actual%% *}" = "$expected" ] ||
    fail "the digest of $archive is ${actual%% *}, not $expected; nothing was installed, so try again"
  tar -xzf "$scratch/$archive" -C "$scratch"

  mkdir -p "$prefix/bin" "$prefix/share" || fail "cannot write to $prefix; set SKILLHOLD_PREFIX to a folder of yours"
  cp "$scratch/$name/bin/skillhold" "$staged"
  "$staged" --version >/dev/null || fail "the program does not start on this system; build Skillhold from source"
  # File by file, since a dotfile manager may have made these folders links, which `cp -R` refuses.
  (cd "$scratch/$name" && find share -type f) | while IFS= read -r file; do
    mkdir -p "$prefix/${file%/*}"
    cp -f "$scratch/$name/$file" "$prefix/$file"
  done
  # A rename works while a host is running the old program.
  mv -f "$staged" "$prefix/bin/skillhold"

  printf 'Installed Skillhold %s as %s\n' "$version" "$prefix/bin/skillhold"
  case :$PATH: in
  *:"$prefix/bin":*) ;;
  *) printf 'Add %s to the PATH in your shell profile.\n' "$prefix/bin" ;;
  esac
}

# Last, so that a script that was cut short on its way does nothing.
main "$@"
