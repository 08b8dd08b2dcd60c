name: clients

on:
  schedule:
    - cron: "43 3 * * 1"
  workflow_dispatch:
  pull_request:
    paths: [python/conform/serving.py, python/conform/clients/**, scripts/test-clients, tests/clients/**, yaml-cases/**]

permissions:
  contents: read

jobs:
  client:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # A hosted machine has no GPU, so its Vulkan device is a software driver, and its CUDA device is emulated.
        client: [pytorch-cpu, pytorch-cuda, iree-cpu, iree-vulkan, iree-cuda]
    steps:
      - uses: actions/checkout@v4
      - run: scripts/test-clients ${{ matrix.client }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: ${{ matrix.client }}
          path: build-clients/${{ matrix.client }}
          overwrite: true
