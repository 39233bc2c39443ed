#!/usr/bin/env bash
# Checks the module and each of its examples. Nothing is applied, and no AWS endpoint is called.
set -euo pipefail
cd "$(dirname "$0")/.."

terraform fmt -check -diff -recursive infra tests
for folder in infra infra/examples/*/; do
    echo "checking $folder"
    # -upgrade: a lock file left by an earlier pin of the provider must not stand in the way.
    terraform -chdir="$folder" init -backend=false -input=false -upgrade >/dev/null
    terraform -chdir="$folder" validate
    tflint --chdir="$folder"
done
terraform -chdir=infra test
