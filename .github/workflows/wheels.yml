# Builds the sdist, and one abi3 wheel for each platform, and keeps them as artifacts.
name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [".github/workflows/wheels.yml", "pyproject.toml", "**/Cargo.toml", "Cargo.lock"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v6
        with:
          name: sdist
          path: dist

  wheel:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: auto
          args: --release --locked --out dist

      - name: Run the demo from the wheel, on the private server
        if: runner.os != 'Windows'
        working-directory: ${{ runner.temp }}
        run: |
          python -m pip install "$(echo "$GITHUB_WORKSPACE"/dist/*.whl)[server]"
          ebbtide demo
          ebbtide server stop

      - name: Import the wheel, and see it ask for a URL
        if: runner.os == 'Windows'
        working-directory: dist
        run: |
          python -m pip install ./*.whl
          python -c "from ebbtide import Memory, Model, recipes"
          if ebbtide demo 2>"$RUNNER_TEMP/said"; then exit 1; fi
          grep "a URL is required on Windows" "$RUNNER_TEMP/said"

      - uses: actions/upload-artifact@v6
        with:
          name: wheel-${{ matrix.target }}
          path: dist
