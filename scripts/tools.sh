# shellcheck shell=bash
# Installs the programs that the other scripts need. They source it.
# Pinned programs go to a cache outside the repository; system programs come from apt.

SKILLHOLD_TEST_TOOLS=${SKILLHOLD_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/skillhold-test-tools}
export SKILLHOLD_TEST_TOOLS
mkdir -p "$SKILLHOLD_TEST_TOOLS/bin"
# The name and the version of each program that has been asked for.
pinned=()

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

# conda_program PROGRAM PACKAGE=VERSION...
conda_program() {
  local prefix=$SKILLHOLD_TEST_TOOLS/conda/${2/=/-}
  pinned+=("${2/=/ }")
  if [ ! -e "$prefix/.complete" ]; then
    if ! command -v micromamba >/dev/null; then
      echo "micromamba is needed to install $2" >&2
      return 1
    fi
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "${@:2}"
    touch "$prefix/.complete"
  fi
  ln -sf "$prefix/bin/$1" "$SKILLHOLD_TEST_TOOLS/bin/$1"
}

# npm_install FOLDER ARGUMENT...
npm_install() {
  PATH=$SKILLHOLD_TEST_TOOLS/conda/nodejs-22/bin:$PATH \
    npm install --prefix "$@" --save-exact --legacy-peer-deps --ignore-scripts --no-audit --no-fund --loglevel=error
}

# npm_package NAME VERSION
npm_package() {
  conda_program node nodejs=22
  local npm=$SKILLHOLD_TEST_TOOLS/npm
  pinned+=("${1##*/} $2")
  grep -qs "\"version\": \"$2\"" "$npm/node_modules/$1/package.json" && return
  npm_install "$npm" "$1@$2"
}

# cargo_program CRATE VERSION
cargo_program() {
  pinned+=("$1 $2")
  cargo install --quiet --locked --root "$SKILLHOLD_TEST_TOOLS/cargo" "$1@$2"
}

# python_packages NAME==VERSION...
python_packages() {
  python_packages_in python "$@"
}

# python_packages_in ENVIRONMENT NAME==VERSION...
python_packages_in() {
  local python=$SKILLHOLD_TEST_TOOLS/$1
  shift
  pinned+=("${@/==/ }")
  conda_program python3 python=3.12
  [ -e "$python/bin/pip" ] || "$SKILLHOLD_TEST_TOOLS/bin/python3" -m venv "$python"
  "$python/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: "$@"
}

mcp_clients() {
  python_packages mcp==2.4.1
  npm_package @modelcontextprotocol/client 2.6.0
  npm_package yaml 2.9.1
}

postgresql() {
  conda_program postgres postgresql=18
}

browser() {
  system_programs chromium:chromium fc-list:fontconfig script:bsdutils unshare:util-linux ip:iproute2 git:git \
    openssl:openssl /usr/sbin/nginx:nginx
  postgresql
  npm_package playwright-core 1.66.1
}

# What makes the packages, installs them and checks them.
packaging() {
  system_programs jq:jq readelf:binutils mandoc:mandoc zip:zip curl:curl busybox:busybox
  conda_program node nodejs=22
  powershell
  python_packages wheel==0.48.0 "$(<packaging/requirements.txt)" twine==7.0.0
}

powershell() {
  conda_program pwsh powershell=7.6.6
  # That is a script which looks for the program beside itself, so a link to it fails.
  ln -sf "$SKILLHOLD_TEST_TOOLS/conda/powershell-7.6.6/powershell/pwsh" "$SKILLHOLD_TEST_TOOLS/bin/pwsh"
}

# What links the static Linux binaries of a release.
zigbuild() {
  python_packages_in zigbuild cargo-zigbuild==0.24.1 ziglang==0.15.2
}

# embedding_model BINARY
embedding_model() {
  SKILLHOLD_HOME=$SKILLHOLD_TEST_TOOLS/skillhold "$1" model fetch >/dev/null
}

# llama.cpp's server, and a small chat model for it.
chat_model() {
  local model=$SKILLHOLD_TEST_TOOLS/SmolLM2-135M-Instruct.gguf
  conda_program llama-server llama.cpp=9222 'llama.cpp=*=cpu*'
  [ -e "$model" ] && return
  python_packages_in gguf gguf==0.19.0 huggingface_hub==2.9.0 numpy==2.6.0 safetensors==0.8.0
  "$SKILLHOLD_TEST_TOOLS/gguf/bin/python" crates/cli/tests/cli/real/to_gguf.py "$model.part"
  mv "$model.part" "$model"
}

skills_ref() {
  python_packages skills-ref==0.1.1 pyyaml==6.0.5
}

npm_skills() {
  npm_package skills 1.7.4
}

# agent_host COMMAND PACKAGE@VERSION FILE, where FILE is the program inside the package.
# No install script runs, so a host that has a native package is taken from that.
agent_host() {
  local prefix=$SKILLHOLD_TEST_TOOLS/hosts/$1-${2##*@}
  pinned+=("$1 $(grep -oP '@\K[\d.]+' <<<"$2")")
  if [ ! -e "$prefix/.complete" ]; then
    rm -rf "$prefix"
    npm_install "$prefix" --omit=optional "host@npm:$2"
    touch "$prefix/.complete"
  fi
  ln -sf "$prefix/node_modules/host/$3" "$SKILLHOLD_TEST_TOOLS/hosts/bin/$1"
}

# Fills hosts/bin with the six hosts that `verify` starts, and the Node that two of them need.
agent_hosts() {
  local cpu=x64 machine
  machine=$(uname -m)
  [ "$machine" = x86_64 ] || cpu=arm64
  conda_program node nodejs=22
  mkdir -p "$SKILLHOLD_TEST_TOOLS/hosts/bin"
  ln -sf "$SKILLHOLD_TEST_TOOLS/bin/node" "$SKILLHOLD_TEST_TOOLS/hosts/bin/node"
  agent_host claude "@anthropic-ai/claude-code-linux-$cpu@2.1.358" claude
  agent_host codex "@openai/codex@0.177.3-linux-$cpu" "vendor/$machine-unknown-linux-musl/bin/codex"
  agent_host gemini @google/gemini-cli@0.72.0 bundle/gemini.js
  agent_host opencode "opencode-linux-$cpu@1.19.5" bin/opencode
  agent_host kimi @moonshot-ai/kimi-code@2.1.0 dist/main.mjs
  agent_host copilot "@github/copilot-linux-$cpu@1.0.102" copilot
}

# on_loopback COMMAND...
on_loopback() {
  unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
}
