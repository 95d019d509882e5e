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
  check:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # The tests that need the public test data skip here: see CONTRIBUTING.md.
        target: [lint, test]
    env:
      PIP_NO_CACHE_DIR: "1"
      HF_HUB_DISABLE_TELEMETRY: "1"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # PyPI's torch brings gigabytes of CUDA libraries, for which the disk is too small. make keeps this one.
      - name: Install the CPU build of torch
        run: |
          python3 -m venv .venv
          .venv/bin/pip install --no-deps --constraint requirements.txt --index-url https://download.pytorch.org/whl/cpu torch
      - run: make ${{ matrix.target }}
