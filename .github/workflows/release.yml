name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  crates:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: The tag is the version
        run: test "v$(cargo pkgid -p skillhold | sed 's/.*[@#]//')" = "$GITHUB_REF_NAME"
      - name: Each crate builds from its package
        run: cargo package --locked --workspace --exclude skillhold-bench --exclude skillhold-fuzz

  packages:
    uses: ./.github/workflows/packages.yml
    with:
      release-url: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}

  draft:
    needs: [crates, packages]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: dist
      # A release has no folders. The npm registry's files stay in the artifact, to be published from there.
      - run: sed -i '/\//d' SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes skillhold-* install.* SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
