"""What becomes of each column, the options that decide it, and annotations from a second file."""

import numpy as np
import pandas as pd
import pytest

from tests import files
from tests.calls import npy
from tests.inputs.reading import IDS, KINDS, NUMBERS, TABLE, VALUES

RNG = np.random.default_rng(3)
CODES = RNG.integers(3, size=40)


@pytest.mark.parametrize(
    ("name", "values", "role", "code"),
    [
        ("n", range(1, 41), "annotation", "numbers_not_embedded"),
        ("Sample ID", RNG.permutation(1000)[:40], "id", "numbers_not_embedded"),
        ("patientId", CODES, "annotation", "numbers_not_embedded"),
        ("class", CODES, "annotation", "numbers_not_embedded"),
        ("Time", np.linspace(0, 1, 40), "annotation", "numbers_not_embedded"),
        ("collected", 20240101 + CODES, "annotation", "numbers_not_embedded"),
        ("quality", CODES, "feature", "possible_codes"),
        ("stamp", np.cumsum(CODES + 1), "feature", "possible_codes"),
        ("level", ["<0.5"] * 30 + [0.7] * 10, "annotation", "numbers_as_text"),
        ("dose", ["5 mM", "10 mM"] * 20, "annotation", None),
        ("when", pd.date_range("2024", periods=40), "annotation", None),
        ("sick", CODES > 0, "annotation", None),
        ("remarks", None, "ignored", None),
        ("height", RNG.integers(120, 200, 40), "feature", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_no_column_that_measures_nothing_is_embedded_unnoticed(read, name, values, role, code):
    stored = read(NUMBERS.assign(**{name: values}))
    assert stored.roles == dict.fromkeys("abc", "feature") | {name: role}
    assert stored.features == ["a", "b", "c", name][: 3 + (role == "feature")]
    assert {key: found.details["columns"] for key, found in stored.findings.items()} == (
        {code: [name]} if code else {}
    )


def test_an_index_that_repeats_holds_labels(read):
    assert read(NUMBERS.set_axis(KINDS).to_csv()).annotations == {"0": KINDS}


WIDER = TABLE.assign(name=IDS, label=CODES, **{"x, raw": VALUES[:, 0]})


@pytest.mark.parametrize(
    ("options", "features", "annotations"),
    [
        ({}, ["a", "b", "c", "x, raw"], ["kind", "label"]),
        ({"annotations": 'a,"x, raw"'}, ["b", "c"], ["a", "kind", "label", "x, raw"]),
        ({"features": ["a:b", "label"]}, ["a", "b", "label"], ["c", "kind", "x, raw"]),
        ({"features": "x*"}, ["x, raw"], ["a", "b", "c", "kind", "label"]),
        ({"ignore": "c,kind"}, ["a", "b", "x, raw"], ["label"]),
        ({"id_column": "c"}, ["a", "b", "x, raw"], ["kind", "name", "label"]),
    ],
)
def test_options_give_columns_their_roles(read, options, features, annotations):
    stored = read(WIDER, **options)
    assert (stored.features, list(stored.annotations)) == (features, annotations)
    assert stored.holds(WIDER[features])
    assert stored.ids == WIDER[options.get("id_column", "name")].astype(str).tolist()


def test_options_apply_to_the_columns_of_an_array(read):
    stored = read(
        npy(np.c_[VALUES, CODES, np.arange(40)]), "x.npy", annotations="3", id_column="4", ignore="0"
    )
    assert stored.holds(VALUES[:, 1:])
    assert (stored.annotations, stored.ids[39]) == ({"3": list(map(str, CODES))}, "39")


@pytest.mark.parametrize("option", ["features", "annotations", "ignore", "id_column"])
@pytest.mark.parametrize(
    ("content", "filename"), [(TABLE, "x.csv"), (npy(VALUES), "x.npy")], ids=["csv", "npy"]
)
def test_an_unknown_column_is_refused(read, content, filename, option):
    problem = read.refusal(content, filename, **{option: "typo"})
    assert (problem["code"], problem["field"]) == ("unknown_column", option)


@pytest.mark.parametrize(
    "option", [{"sheet": "x"}, {"matrix": "X"}, {"compensate": True}, {"header": False}, {"delimiter": "tab"}]
)
def test_an_option_for_another_format_is_refused(read, option):
    assert [read.refusal(npy(VALUES), "x.npy", **option)["field"]] == list(option)


def test_text_cannot_be_a_feature(read):
    assert "'kind'" in read.refusal(TABLE, features="a,kind")["detail"]


@pytest.mark.parametrize("filename", ["x.csv", "x.npy", "x.xlsx"])
def test_a_number_can_stand_for_no_value(read, filename):
    coded = np.where(VALUES > 3000, -999, VALUES)
    content = {"x.csv": pd.DataFrame(coded), "x.npy": npy(coded), "x.xlsx": files.xlsx(data=coded.tolist())}
    assert read(content[filename], filename, missing="-999").holds(np.where(VALUES > 3000, np.nan, VALUES))


def test_transposing_makes_rows_of_columns(read):
    stored = read(NUMBERS.set_axis(IDS).T.to_csv(), transpose=True, annotations="c")
    assert stored.holds(VALUES[:, :2])
    assert (stored.ids, stored.features, list(stored.annotations)) == (IDS, ["a", "b"], ["c"])
    square = VALUES[:3].astype(np.float32)
    assert read(npy(square), "x.npy", transpose=True).holds(square.T)


def test_genes_by_cells_are_transposed_unless_that_is_declined(read):
    counts = pd.DataFrame(RNG.poisson(2, (30, 12)), files.genes(30), files.barcodes(12))
    text = counts.to_csv(sep="\t", index_label=False)
    stored = read(text, "counts.txt")
    assert stored.holds(counts.T)
    assert (stored.ids, stored.dataset.traits.preset) == (files.barcodes(12), "single_cell")
    assert "transposed" in stored.findings
    assert read(text, "counts.txt", transpose=False).holds(counts)


def test_a_wide_table_accounts_for_every_column_in_few_entries(read):
    words = [f"w{place}" for place in range(400)]
    words[200] = "class"
    stored = read(pd.DataFrame(RNG.poisson(2, (40, 400)), columns=words).assign(label=CODES))
    assert [(column.name, column.role, column.count) for column in stored.dataset.columns] == [
        ("w0 … w399", "feature", 400),
        ("label", "annotation", 1),
    ]


NAMED = NUMBERS.assign(id=IDS)
LABELS = pd.DataFrame({"cell": IDS, "label": KINDS})
WORDS = ["x", "y y", "x", "z"] * 10


@pytest.mark.parametrize(
    ("data", "second", "labels"),
    [
        (NAMED, ("l.csv", LABELS[::-1]), KINDS),
        (NAMED, ("l.csv", LABELS[1:]), [None, *KINDS[1:]]),
        (NAMED, ("l.parquet", LABELS.set_index("cell")[::-1].to_parquet()), KINDS),
        (NAMED, ("l.txt", "label\n" + LABELS[::-1].to_csv(sep="\t", header=False, index=False)), KINDS),
        (NAMED, ("l.csv", LABELS[["label"]].to_csv()), KINDS),
        (NAMED, ("l.csv", pd.Series(KINDS, IDS)[::-1].to_csv()), KINDS),
        (NUMBERS, ("l.txt", "\n".join(WORDS)), WORDS),
        (NUMBERS, ("l.csv", pd.Series(CODES).to_csv(index=False)), list(map(str, CODES))),
        (NUMBERS, ("l.npy", npy(CODES)), list(map(str, CODES))),
    ],
    ids=range(9),
)
def test_a_second_file_is_matched_by_id_or_else_by_order(read, data, second, labels):
    stored = read(data, second=second)
    assert stored.holds(VALUES)
    assert stored.annotations == {"label": labels}
    assert stored.findings["annotations_matched"].severity == ("warning" if None in labels else "note")


def test_order_can_be_asked_for_in_spite_of_ids(read):
    assert read(NAMED, second=("l.csv", LABELS[::-1]), match="order").annotations["label"] == KINDS[::-1]


@pytest.mark.parametrize(
    ("data", "second", "words"),
    [
        (NUMBERS, LABELS[:30], "30 rows and the data has 40"),
        (NUMBERS, LABELS[:39], "39 rows and the data has 40"),
        (NAMED, LABELS.assign(cell=[f"t{row}" for row in range(40)]), "set match to order"),
        (NAMED, pd.concat([LABELS, LABELS]), "same id twice"),
        (NAMED, "a,b\n1,2\n3,4\n5,6\n7\n8,9\n", "l.csv: line 5"),
    ],
    ids=range(5),
)
def test_a_second_file_that_does_not_fit_is_refused(read, data, second, words):
    assert words in read.refusal(data, second=("l.csv", second))["detail"]


def test_the_id_covers_every_value_label_and_the_description(read):
    last_value, last_label = TABLE.copy(), TABLE.copy()
    last_value.loc[39, "c"] = np.nextafter(VALUES[39, 2], np.inf)
    last_label.loc[39, "kind"] = "d"
    described = read(TABLE, representation="embeddings", description="Layer 7", trained_on="kind").dataset
    datasets = [described, *(read(table).dataset for table in (TABLE, last_label, last_value))]
    assert len({dataset.id for dataset in datasets}) == 4
    assert [dataset.matrix_hash == described.matrix_hash for dataset in datasets] == [True, True, True, False]
    assert len({dataset.lineage for dataset in datasets}) == 1
    assert (described.options.description, described.options.trained_on) == ("Layer 7", ["kind"])
