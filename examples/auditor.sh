#!/usr/bin/env bash
# From a picture in a paper to a verified, replayed bundle: auditor.sh IMAGE
# The first half needs MAPLEDGER_URL and an auditor's MAPLEDGER_KEY. The second needs no server.
set -euo pipefail

mapledger lookup "$1" --json > found.json
jq -r '"\(.id), a \(.match.kind) match: \(.caption)"' found.json
mapledger bundle "$(jq -r .id found.json)" bundle.zip --data
signer=$(mapledger checkpoint | jq -r .public_key)

unset MAPLEDGER_URL MAPLEDGER_KEY
mapledger verify bundle.zip --public-key "$signer"
mapledger replay bundle.zip
