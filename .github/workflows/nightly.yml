name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each night is compared with the one before it.
concurrency: nightly

defaults:
  run:
    shell: bash

jobs:
  shard:
    # A hosted machine has no GPU, so its Vulkan device is a software driver. For a GPU, set the repository's variables
    # CONFORM_MACHINE to the label of a self-hosted machine and CONFORM_RUNNER to, say, cuda.
    runs-on: ${{ vars.CONFORM_MACHINE || 'ubuntu-24.04' }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - name: Build
        run: scripts/conform --version
      - name: Run
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          DEVICE: ${{ vars.CONFORM_RUNNER || 'vulkan' }}
        # Failures and missing devices are in the results, for the next job to judge. Bad input fails here.
        run: scripts/conform run cases/ --quiet --runner "$DEVICE" --shard "$SHARD" --out results || (($? == 1 || $? == 3))
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: results
          overwrite: true
          retention-days: 3

  compare:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - uses: actions/cache/restore@v4
        with:
          path: latest
          key: night-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: night-
      - name: Merge
        id: merge
        run: scripts/conform merge shards/*/ --out night --junit night/junit.xml --html night/report.html | tee totals.txt
      - name: Compare with the previous night
        if: ${{ !cancelled() }}
        run: |
          if [[ -e latest/results.json ]]; then
            scripts/conform diff latest night --markdown --html night/report.html | tee -a "$GITHUB_STEP_SUMMARY"
          else
            echo "No earlier night to compare with: $(<totals.txt)" >>"$GITHUB_STEP_SUMMARY"
            grep ' 0 failed' totals.txt
          fi
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: night
          path: night
          overwrite: true
      # A night with gaps is no yardstick for the next.
      - name: Keep this night
        if: ${{ !cancelled() && steps.merge.outcome == 'success' }}
        run: mkdir -p latest && cp night/results.json latest/
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() && steps.merge.outcome == 'success' }}
        with:
          path: latest
          key: night-${{ github.run_id }}-${{ github.run_attempt }}
