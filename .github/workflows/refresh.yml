name: Refresh the tables

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

jobs:
  refresh:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python -m pip install -e ".[dev]"
      - run: python -m tools.refresh --write
      - run: python -m tools.refresh.history
      - name: Propose the difference
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git diff --quiet && exit 0
          git config user.name "github-actions[bot]"
          git config user.email "github-actions[bot]@users.noreply.github.com"
          git switch -c refresh-tables
          git commit -am "Refresh the derived tables" -m "New releases were published."
          git push --force origin refresh-tables
          gh pr list --head refresh-tables | grep -q . || gh pr create --fill
      - name: Show which hand-kept tables the new rows need
        run: python -m pytest tests/knowledge
