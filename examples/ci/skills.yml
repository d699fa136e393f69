# Gates pull requests on a project's skills. Copy it to .github/workflows, and set the repository's
# variable SKILLHOLD_WHEEL to the URL of a release's wheel.
name: Skills

on: pull_request

permissions:
  contents: read

jobs:
  skills:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: pipx install "$SKILLHOLD_WHEEL"
        env:
          SKILLHOLD_WHEEL: ${{ vars.SKILLHOLD_WHEEL }}

      - name: The lock matches the manifest, and its sources still have those bytes
        run: skillhold sync --locked --yes
        env:
          # For private sources: a token that can read them. Public ones need none.
          GH_TOKEN: ${{ secrets.SKILLS_TOKEN }}
      - name: No committed skill differs from the lock
        run: skillhold status
      - name: Get the advisories that dependencies are checked against
        run: skillhold graph update --yes
      - name: No grave finding is outside the baseline
        run: skillhold audit --fail-on high
      # Each line of that file is {"query": "…", "relevant": ["NAME"]}, with [] where no skill should answer.
      - name: Requests still reach their skills
        run: skillhold eval requests.jsonl --min-right 80% --min-refused 80%
