# Copy this to .github/workflows/ragsolver.yml in the repository of your problems. See docs/ci.md.
name: RagSolver

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  RAGSOLVER_REPOSITORY: OWNER/ragsolver
  RAGSOLVER_REF: main  # a tag or a commit keeps results comparable
  PROBLEMS: problems.jsonl
  CONFIG: auto
  TIMEOUT: 60
  MIN_PROVED: 1
  BASELINE: ""  # a committed run; the job fails if a problem proved there no longer is
  RAGSOLVER_PROJECT: ""  # the directory of a Lake project; empty for core Lean

jobs:
  eval:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env:
      CACHED: |
        ~/.cache/ragsolver/tools
        ~/.cache/ragsolver/workers
        ~/.cache/ragsolver/native
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          repository: ${{ env.RAGSOLVER_REPOSITORY }}
          ref: ${{ env.RAGSOLVER_REF }}
          path: .ragsolver
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .ragsolver/.python-version
          cache: pip
          cache-dependency-path: .ragsolver/constraints.txt

      # Ubuntu 24.04 denies user namespaces by default, and bubblewrap needs them.
      - name: Allow the sandbox
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update
          sudo apt-get install -y bubblewrap

      - name: Build the Lake project
        if: env.RAGSOLVER_PROJECT != ''
        uses: leanprover/lean-action@v1
        with:
          lake-package-directory: ${{ env.RAGSOLVER_PROJECT }}
          auto-config: false
          build: true

      # Saved before the gate, since a job that fails would save nothing at its end.
      - name: Restore Lean, the worker and native tactics
        id: tools
        uses: actions/cache/restore@v4
        with:
          path: ${{ env.CACHED }}
          key: ragsolver-${{ runner.arch }}-${{ hashFiles('.ragsolver/configs/pins.toml', '.ragsolver/ragsolver/lean/worker/**', '**/lake-manifest.json') }}
      - name: Set up
        run: |
          .ragsolver/bin/ragsolver setup core
          .ragsolver/bin/ragsolver doctor
      - if: steps.tools.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: ${{ env.CACHED }}
          key: ${{ steps.tools.outputs.cache-primary-key }}

      - name: Prove
        run: >
          .ragsolver/bin/ragsolver eval "$PROBLEMS" --out run
          --config "$CONFIG" --timeout "$TIMEOUT" --min-proved "$MIN_PROVED"

      - name: Report, and compare with the baseline
        if: ${{ !cancelled() && hashFiles('run/results.jsonl') != '' }}
        run: |
          status=0
          .ragsolver/bin/ragsolver report run ${BASELINE:+--baseline "$BASELINE"} || status=$?
          cat run/report/report.md >>"$GITHUB_STEP_SUMMARY"
          exit "$status"

      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: run
          path: run
