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
