name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # The linters' findings and the tests' facts about real servers are those of Debian 12.
    container:
      image: debian:12
      options: --privileged --init
    steps:
      - run: apt-get -q update && apt-get -q install --yes git ca-certificates
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*' && .ci/run

  # What a user of an Arm machine would run. The job above has Arm only under emulation.
  arm:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 60
    container:
      image: debian:12
      options: --privileged --init
    steps:
      - run: apt-get -q update && apt-get -q install --yes git ca-certificates make
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*' && scripts/packages install build rust
      - run: make --silent --jobs "$(nproc)" WERROR=-Werror
      - run: make demo
      # With CI set, a test would fail for want of a tool that `make test` does not install.
      - run: env -u CI make WERROR=-Werror test
      - run: make deb
