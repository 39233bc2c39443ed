#!/usr/bin/env bash
# Checks the two rules on dependencies that keep the small functions small and SQL in one crate.
set -euo pipefail
cd "$(dirname "$0")/.."

status=0
for function in file-arrival backfill; do
    linked=$(cargo tree --locked --quiet --package "$function" --edges normal --prefix none)
    if heavy=$(grep -oE '^(arrow|parquet|deltalake|delta_kernel|buoyant_kernel)[^ ]*' <<<"$linked" | sort -u); then
        echo "error: $function must link neither Arrow, Parquet nor Delta, but links: ${heavy//$'\n'/, }" >&2
        status=1
    fi
done

users=$(cargo tree --locked --quiet --workspace --edges normal,build,dev --depth 1 --prefix depth --no-dedupe |
    awk '/^0/ { member = substr($1, 2) } /^1datafusion/ { print member }' | sort -u)
if [ "$users" != landfall-quality ]; then
    echo "error: only landfall-quality may depend on DataFusion directly, but these do: ${users//$'\n'/, }" >&2
    status=1
fi
exit $status
