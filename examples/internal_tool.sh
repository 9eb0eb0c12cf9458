#!/usr/bin/env bash
# Generate a client from the OpenAPI document, and run internal_tool.py on it, with no mapledger installed.
# It needs uv, MAPLEDGER_URL and MAPLEDGER_KEY, and data.py's files. The argument is the runs in each sweep.
set -euo pipefail

with_generator() { uv run --quiet --isolated --no-project --with openapi-python-client==0.29.1 "$@"; }

curl --fail -sS "$MAPLEDGER_URL/openapi.json" -o openapi.json
# The generator knows only one type of binary answer.
cat > generator.yml <<'END'
content_type_overrides:
  application/x-bibtex: application/octet-stream
  application/zip: application/octet-stream
  image/png: application/octet-stream
  text/csv: application/octet-stream
END
with_generator openapi-python-client generate --path openapi.json --config generator.yml --meta none \
    --output-path generated --overwrite --fail-on-warning
PYTHONPATH=. with_generator python "$(dirname "$0")/internal_tool.py" "${1:-1000}"
