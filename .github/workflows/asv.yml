name: asv

on:
  workflow_dispatch:
  schedule:
    - cron: "0 3 * * 1"

permissions:
  contents: read

jobs:
  measure:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make asv
      # Only this run's files, so that no machine's copy of another's replaces a newer one.
      - run: mkdir measured && git ls-files -mo benches/results | tar -cf - -T - | tar -xf - -C measured
      - uses: actions/upload-artifact@v4
        with:
          name: github-${{ matrix.runner }}
          path: measured

  publish:
    needs: measure
    # One failed machine must not hide the others.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          pattern: github-*
          merge-multiple: true
      - run: make asv-site
      - uses: actions/upload-artifact@v4
        with:
          name: site
          include-hidden-files: true
          path: |
            benches/.asv/html
            benches/results
            docs/crossover.png
