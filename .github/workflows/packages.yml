# Builds the binary on each platform, packs them all in one place, and installs the packages on each.
name: Packages

on:
  workflow_call:
    inputs:
      release-url:
        description: Where the install scripts look for the archives
        type: string
        default: ""

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: x86_64-linux, runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { platform: aarch64-linux, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { platform: x86_64-macos, runner: macos-15-intel, target: x86_64-apple-darwin }
          - { platform: aarch64-macos, runner: macos-15, target: aarch64-apple-darwin }
          - { platform: x86_64-windows, runner: windows-2025, target: x86_64-pc-windows-msvc }
    name: build ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
      # The wheels' tags in scripts/package promise this.
      MACOSX_DEPLOYMENT_TARGET: "11.0"
      # Otherwise users need the Visual C++ runtime, which takes an administrator to install.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" --no-self-update && rustup default 1.95
      # A release is built from nothing but the tag.
      - if: inputs.release-url == ''
        uses: Swatinem/rust-cache@v2
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
      - if: runner.os == 'Linux'
        run: |
          . scripts/tools.sh
          zigbuild
          PATH=$SKILLHOLD_TEST_TOOLS/zigbuild/bin:$PATH cargo zigbuild --release --locked -p skillhold --target "$TARGET"
      - if: runner.os != 'Linux'
        run: cargo build --release --locked -p skillhold --target "$TARGET"
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.platform }}
          path: target/${{ matrix.target }}/release/skillhold${{ runner.os == 'Windows' && '.exe' || '' }}
          if-no-files-found: error

  pack:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/download-artifact@v6
        with:
          pattern: "*-{linux,macos,windows}"
          path: target/binaries
      - run: |
          cd target/binaries
          chmod +x x86_64-linux/skillhold
          pairs=()
          for file in */*; do pairs+=("${file%/*}=$file"); done
          ../../scripts/package ../../dist x86_64-linux/skillhold "${pairs[@]}"
        env:
          SKILLHOLD_RELEASE_URL: ${{ inputs.release-url }}
      - run: scripts/test-packages dist
      - uses: actions/upload-artifact@v5
        with:
          name: dist
          path: dist

  install:
    needs: pack
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025]
    name: install on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v6
        with:
          name: dist
          path: dist
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install --requirement packaging/requirements.txt
      - if: runner.os == 'Linux'
        run: sudo apt-get update -qq && sudo apt-get install -y -qq mandoc
      - run: python -m unittest discover --start-directory packaging/tests --pattern test_native.py --verbose
        env:
          SKILLHOLD_TEST_PACKAGES: dist
      - name: It works with musl, and with glibc 2.17
        if: runner.os == 'Linux'
        run: |
          for image in alpine:3.22 centos:7; do
            docker run --rm --volume "$PWD:/checkout:ro" --workdir /srv --env SKILLHOLD_DOWNLOAD_URL=/checkout/dist \
              --env SKILLHOLD_PREFIX=/usr/local "$image" sh -ec '
                sh /checkout/dist/install.sh
                skillhold add /checkout/examples/skills -a claude --yes
                skillhold find "write a commit message"'
          done
