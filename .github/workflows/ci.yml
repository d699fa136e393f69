name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    strategy:
      fail-fast: false
      matrix:
        stage: [lint, test, real, platforms]
    name: ${{ matrix.stage }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: rust:1.95-bookworm
      # The tests make namespaces and mounts, and keep their scratch folders in memory.
      options: --privileged --shm-size=6g --volume /proc/sys/kernel:/host-kernel
    steps:
      - name: Allow user namespaces, which Ubuntu restricts
        run: echo 0 > /host-kernel/apparmor_restrict_unprivileged_userns
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup component add clippy rustfmt
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.stage }}
      - uses: actions/cache@v5
        with:
          path: ~/.cache/skillhold-test-tools
          key: tools-${{ matrix.stage }}-${{ hashFiles('scripts/*', 'packaging/requirements.txt') }}
      # The published data is not in the repository, so this names the tests that it leaves out.
      - run: .ci/run ${{ matrix.stage }}

  native:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel, windows-2025, ubuntu-24.04-arm]
    name: test on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --component clippy --no-self-update
      - run: rustup default 1.95
      - uses: Swatinem/rust-cache@v2
      - run: cargo clippy -p skillhold --locked -- -D warnings
      - run: cargo test -p skillhold --test portable --locked

  packages:
    uses: ./.github/workflows/packages.yml
