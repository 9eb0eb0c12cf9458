"""Uploads a file through HTTP, and looks at what was stored."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mapledger.matrices import dense
from mapledger.schemas.datasets import Dataset
from mapledger.storage.arrays import get_feature_names, get_matrix, get_rows
from tests.calls import refusal

VALUES = (np.random.default_rng(0).normal(size=(40, 3)) * [1, 30, 3000]).round(2)
KINDS = ["Adélie", "T cell, CD4+", 'a "b"', "c"] * 10
IDS = [f"s{row}" for row in range(40)]
NUMBERS = pd.DataFrame(VALUES, columns=["a", "b", "c"])
TABLE = NUMBERS.assign(kind=KINDS)


@dataclass(frozen=True)
class Stored:
    dataset: Dataset
    values: np.ndarray
    features: list
    ids: list
    annotations: dict

    @property
    def roles(self):
        return {column.name: column.role for column in self.dataset.columns}

    @property
    def findings(self):
        return {finding.code: finding for finding in self.dataset.findings}

    def holds(self, values):
        return np.array_equal(self.values, values, equal_nan=True)


@dataclass(frozen=True)
class Reader:
    """Takes bytes, text or a DataFrame. `second` is a file of annotations: its name and its content."""

    api: object
    blobs: object

    def __call__(self, content, filename="data.csv", **options):
        response = self.post(content, filename, **options)
        assert response.status_code in (200, 201), response.text
        dataset = Dataset(**response.json())
        ids, annotations = get_rows(self.blobs, dataset)
        matrix, features = dense(get_matrix(self.blobs, dataset)), get_feature_names(self.blobs, dataset)
        return Stored(dataset, matrix, features, ids.to_pylist(), annotations.to_pydict())

    def refusal(self, content, filename="data.csv", status=422, **options):
        return refusal(self.post(content, filename, **options), status)

    def post(self, content, filename, second=None, **options):
        if second:
            parts = {"file": (filename, _bytes(content)), "annotations": (second[0], _bytes(second[1]))}
            return self.api.post("/v1/datasets", params=options, files=parts)
        return self.api.post("/v1/datasets", params={"filename": filename} | options, content=_bytes(content))


def _bytes(content):
    text = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    return text.encode() if isinstance(text, str) else text
