#!/usr/bin/env bash
# Do these three datasets have groups? With curl and jq, after data.py. It needs MAPLEDGER_URL and MAPLEDGER_KEY.
set -euo pipefail

api() { curl --fail-with-body -sS -H "Authorization: Bearer $MAPLEDGER_KEY" -H "Prefer: wait=600" "$MAPLEDGER_URL/v1/$1" "${@:2}"; }
post() { api "$1" -H "Content-Type: application/json" -d "$2"; }

ask() {  # FILE, how to read it, the label, the colour
    local dataset job figure
    dataset=$(api "datasets?filename=$1&$2" --data-binary "@$1" | jq -r .id)
    job=$(post jobs '{"dataset": "'"$dataset"'", "label": "'"$3"'", "question": "Are there groups?",
                      "embeddings": [{"method": "tsne", "perplexity": [15, 40]}]}')
    figure=$(post figures '{"run": '"$(jq .recommended <<< "$job")"', "color_by": "'"$4"'"}' | jq -r .id)
    api "figures/$figure/image.png" -o "${1%.*}.png"
    echo "$1: $(jq -r .evidence.summary <<< "$job")"
}

ask cells.h5ad representation=counts cell_type cell_type
ask customers.csv id_column=customer_id plan export
ask sentences.parquet representation=embeddings stars stars
