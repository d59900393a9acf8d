name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Put micromamba on PATH, for the toolchains that the tests drive
        run: echo "$HOME/micromamba-bin" >> "$GITHUB_PATH"
      - name: Allow user namespaces on this runner, which two sandbox back ends need
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  # macOS has no sandbox, which most tests need. So this repairs the example, with live tools.
  macos:
    runs-on: macos-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: scripts/install --group dev
      - run: .venv/bin/pytest cli/tests/test_platforms.py plugins/init/tests/test_init_editing.py
