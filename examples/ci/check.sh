#!/bin/sh
# check.sh RUNS REPORTS JOB [OPTION...]: one step of a CI pipeline.
# RUNS must outlive the pipeline, because it is the history. REPORTS gets the files to publish.
# The exit status is that of the runs, and the reports are written also when they fail.
set -eu
runs=$1
reports=$2
shift 2
pipeline=${CI_PIPELINE_ID:-${GITHUB_RUN_ID:-$(date +%s)-$$}}

status=0
shunter run "$@" --out "$runs" --quiet --set "labels.pipeline='$pipeline'" || status=$?
[ "$status" -le 1 ] || exit "$status"

mkdir -p "$reports"
shunter report --out "$runs" --label "pipeline=$pipeline" --html "$reports/report.html" \
  --markdown "$reports/report.md" --junit "$reports/junit.xml" --bencher "$reports/bencher.json"
exit "$status"
