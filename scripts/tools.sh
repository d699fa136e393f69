# shellcheck shell=bash
# Installs the programs that the real tests and the benchmark need. Sourced by both.
# Pinned programs go to a cache outside the repository; system programs come from apt.

SKILLHOLD_TEST_TOOLS=${SKILLHOLD_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/skillhold-test-tools}
export SKILLHOLD_TEST_TOOLS
mkdir -p "$SKILLHOLD_TEST_TOOLS/bin"

# system_programs PROGRAM:PACKAGE...
system_programs() {
  local pair missing=()
  for pair in "$@"; do
    command -v "${pair%%:*}" >/dev/null || missing+=("${pair##*:}")
  done
  [ ${#missing[@]} -eq 0 ] && return
  if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "Install these first (Debian's names): ${missing[*]}" >&2
    return 1
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# conda_program PROGRAM PACKAGE=VERSION
conda_program() {
  local prefix=$SKILLHOLD_TEST_TOOLS/conda/${2/=/-}
  if [ ! -e "$prefix/.complete" ]; then
    if ! command -v micromamba >/dev/null; then
      echo "micromamba is needed to install $2" >&2
      return 1
    fi
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$2"
    touch "$prefix/.complete"
  fi
  ln -sf "$prefix/bin/$1" "$SKILLHOLD_TEST_TOOLS/bin/$1"
}

# npm_package NAME VERSION
npm_package() {
  conda_program node nodejs=22
  local npm=$SKILLHOLD_TEST_TOOLS/npm
  grep -qs "\"version\": \"$2\"" "$npm/node_modules/$1/package.json" && return
  PATH=$SKILLHOLD_TEST_TOOLS/conda/nodejs-22/bin:$PATH \
    npm install --prefix "$npm" --save-exact --ignore-scripts --no-audit --no-fund --loglevel=error "$1@$2"
}

npm_skills() {
  npm_package skills 1.7.4
}
