name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: "Redis, lint and install", server: redis, python: "3.11", run: .ci/run }
          - { name: Valkey, server: valkey, python: "3.13", run: make test }
          - { name: Cluster, server: cluster, python: "3.12", run: make test }
    env:
      EBBTIDE_TEST_SERVER: ${{ matrix.server }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      # .ci/run installs these only as root. Ubuntu 24.04 has Redis 7.0, the oldest that we support.
      - run: sudo apt-get update -qq && sudo apt-get install -qq lua-check redis-server
      - uses: Swatinem/rust-cache@v2
      - run: ${{ matrix.run }}

  trust:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: sudo apt-get update -qq && sudo apt-get install -qq redis-server
      - run: make trust
