name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # The packages start wherever glibc is as new as this image's.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: The tag is the version
        run: test "v$(cargo pkgid -p skillhold | sed 's/.*[@#]//')" = "$GITHUB_REF_NAME"
      - run: scripts/package dist
      - run: scripts/test-packages dist
      - uses: actions/upload-artifact@v5
        with:
          name: dist
          path: dist

  draft:
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: dist
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes skillhold-* crates/* SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
