"""Seeded property tests of the readers."""

import csv

import numpy as np
import pandas as pd
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from tests import files
from tests.calls import npy
from tests.inputs.test_formats import MATRICES, TABLES

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=30, phases=[Phase.generate])

WORDS = st.text("abXé細 ,;|\"'#=<\n", max_size=6).map("k{}z".format)


@st.composite
def tables(draw):
    """Numbers of any size with a few gaps, and a column of awkward labels somewhere among them."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, columns = draw(st.integers(6, 250)), draw(st.integers(2, 6))
    values = rng.normal(size=(rows, columns)) * 10.0 ** rng.integers(-9, 9, columns)
    values[rng.random(values.shape) < draw(st.sampled_from([0, 0.05]))] = np.nan
    table = pd.DataFrame(values, columns=[f"m {column}" for column in range(columns)])
    labels = rng.choice(draw(st.lists(WORDS, min_size=1, max_size=4)), rows)
    table.insert(draw(st.integers(0, columns)), "kind", labels)
    return table, values


@seeded
@given(
    drawn=tables(),
    style=st.fixed_dictionaries(
        {
            "sep": st.sampled_from(",;\t|"),
            "decimal": st.sampled_from(".,"),
            "lineterminator": st.sampled_from(["\n", "\r\n"]),
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
            "na_rep": st.sampled_from(["", "NA", "#N/A"]),
            "index": st.booleans(),
            "index_label": st.sampled_from([None, False]),
        }
    ),
    above=st.sampled_from(["", "\ufeff", "A title\n\n", "# a note\n"]),
    below=st.sampled_from(["", "\n\n", "\nSource: a book\n"]),
)
def test_any_mix_of_ways_to_save_a_table_gives_it_back(read, drawn, style, above, below):
    table, values = drawn
    stored = read(above + table.to_csv(**style) + below)
    assert stored.holds(values)
    assert stored.annotations == {"kind": table["kind"].tolist()}


@seeded
@given(
    values=arrays(
        st.sampled_from(["?", "u1", ">i2", "i4", "f2", "f4", ">f4", "f8"]),
        st.tuples(st.integers(1, 9), st.integers(1, 9)),
    ),
    order=st.sampled_from("CF"),
)
def test_any_array_keeps_its_values_and_has_one_hash_dense_or_sparse(read, values, order):
    stored = read(npy(np.asarray(values, order=order)), "x.npy")
    assert stored.holds(values)
    compressed = files.written(lambda file: sparse.save_npz(file, sparse.csr_array(values.astype(float))))
    other = read(compressed, "x.npz")
    assert other.dataset.matrix_hash == stored.dataset.matrix_hash
    assert stored.dataset.distinct_rows == len(pd.DataFrame(values.astype(float) + 0).drop_duplicates())


@settings(seeded, max_examples=80)
@given(
    filename=st.sampled_from(sorted(TABLES | MATRICES)),
    damage=st.lists(st.tuples(st.integers(0, 2**20), st.integers(0, 255)), min_size=1, max_size=5),
)
def test_a_damaged_file_is_read_or_refused_and_never_a_server_error(read, filename, damage):
    whole = (TABLES | MATRICES)[filename]
    content = bytearray(whole.encode() if isinstance(whole, str) else whole)
    for place, byte in damage:
        content[place % len(content)] = byte
    assert read.post(bytes(content), filename).status_code in (200, 201, 413, 422)
