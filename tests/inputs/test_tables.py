"""Text tables as people, Windows, R, pandas and spreadsheets save them."""

import csv

import numpy as np
import pandas as pd
import pytest

from tests.inputs.reading import IDS, KINDS, NUMBERS, TABLE, VALUES

CLEAN = TABLE.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)


def spelled(spell, sep=","):
    return NUMBERS.map(spell).assign(kind=KINDS).to_csv(index=False, sep=sep)


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


SAVED = {
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "pipes": TABLE.to_csv(index=False, sep="|"),
    "decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "thousands commas": spelled("{:,.2f}".format),
    "thousands points": spelled(german, ";"),
    "thousands spaces": spelled(lambda x: f"{x:,.3f}".translate(str.maketrans(",.", "\u00a0,")), ";"),
    "exponents": spelled("{:.8E}".format),
    "minus signs": spelled(lambda x: str(x).replace("-", "−")),
    "negatives in brackets": spelled(lambda x: f"({-x:,})" if x < 0 else f"{x:,}"),
    "trailing minus": spelled(lambda x: f"{-x}-" if x < 0 else x),
    "currency": spelled(lambda x: f"-${-x:,.2f}" if x < 0 else f"${x:,.2f}"),
    "euros": spelled(lambda x: f"{german(x)} €", ";"),
    "percentages": spelled("{}%".format),
    "units in cells": spelled("{} µm".format),
    "spaces after commas": TABLE.to_csv(index=False, sep="|", quoting=csv.QUOTE_NONNUMERIC).replace(
        "|", ", "
    ),
    "padded cells": spelled("  {} ".format),
    "all quoted": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "sep line": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "title": "Weights of 2024\n\n" + CLEAN,
    "padded title": "Weights,,,\nOperator,AB,,\n,,,\n" + CLEAN,
    "long comment": '# the machine\'s "own" notes, at length\n' * 400 + CLEAN,
    "group names": "size,size,mass,\n" + CLEAN,
    "units row": HEADER + "mm,mm,g,\n" + BODY,
    "one unit": HEADER + "-,mm,-,-\n" + BODY,
    "rule": HEADER + "-,-,-,-\n" + BODY,
    "empty lines": HEADER + "\n" + "".join(LINES[:9]) + "\n  \n" + "".join(LINES[9:]) + "\n\n",
    "empty rows": HEADER + "".join(LINES[:9]) + ",,,\n" + "".join(LINES[9:]) + ",,,\n,,,\n",
    "notes": CLEAN + "\nSource: lab book\nn = 40\n",
    "padded notes": CLEAN + ",,,\nSource: lab book,,,\n",
    "total": CLEAN + "1,2,3,Total\n",
    "true sum": CLEAN + ",".join(map(str, VALUES.sum(axis=0))) + ",sum\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join("," + line for line in [HEADER, *LINES]),
    "pandas index": TABLE.to_csv(),
    "pandas index twice": TABLE.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "pandas header of two rows": pd.concat({"group": TABLE}, axis=1).rename_axis("cell").to_csv(),
    "R's write.table": TABLE.set_axis(IDS).to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_saved_in_another_way_is_the_same_table(read, way):
    stored = read(SAVED[way])
    assert stored.holds(VALUES)
    assert (stored.features, stored.annotations) == (["a", "b", "c"], {"kind": KINDS})
    assert [finding.code for finding in stored.dataset.findings if finding.severity == "warning"] == []


@pytest.mark.parametrize(
    ("way", "code"),
    [
        ("title", "skipped_lines"),
        ("notes", "skipped_lines"),
        ("empty rows", "empty_rows"),
        ("total", "total_row"),
        ("currency", "units_removed"),
    ],
)
def test_the_answer_says_what_was_left_out_though_the_dataset_is_known(read, way, code):
    clean, other = read(CLEAN), read(SAVED[way])
    assert other.dataset.id == clean.dataset.id
    assert (list(clean.findings), list(other.findings)) == ([], [code])


COUNTS = np.random.default_rng(1).poisson(4, (40, 3))
LINE = abs(np.arange(12) - np.arange(12)[:, None])
SPECTRA = np.random.default_rng(2).normal(size=(40, 12))


@pytest.mark.parametrize(
    ("text", "values", "code"),
    [
        (NUMBERS.to_csv(index=False, header=False), VALUES, "no_header"),
        (pd.DataFrame(VALUES).to_csv(index=False), VALUES, "numeric_header"),
        (pd.DataFrame(COUNTS).to_csv(index=False), COUNTS, "numeric_header"),
        (pd.DataFrame(COUNTS).to_csv(index=False, header=False), COUNTS, "no_header"),
        (pd.DataFrame(LINE).to_csv(index=False, header=False), LINE, "no_header"),
        (pd.DataFrame(LINE).to_csv(), LINE, "numeric_header"),
        (pd.DataFrame(SPECTRA, columns=np.arange(12) + 400.5).to_csv(index=False), SPECTRA, "numeric_header"),
        ("40 3\n" + NUMBERS.set_axis([*IDS[1:], "sum"]).to_csv(header=False, sep=" "), VALUES, "no_header"),
    ],
    ids=range(8),
)
def test_a_first_row_of_numbers_is_told_from_a_header(read, text, values, code):
    stored = read(text, **{"representation": "distances"} if values is LINE else {})
    assert stored.holds(values)
    assert code in stored.findings


AMBIGUOUS = {
    "1,234": ('a,b\n"1,234",5\n"2,500",7\n', "decimal", "point", [[1234, 5], [2500, 7]]),
    "1,234 as a fraction": ("a;b\n1,234;5\n2,500;7\n", "decimal", "comma", [[1.234, 5], [2.5, 7]]),
    "987 and 1.234": ("a;b\n987;5\n1.234;7\n", "decimal", "comma", [[987, 5], [1234, 7]]),
    "one column or two": ("a\n1,5\n2,25\n", "delimiter", "semicolon", [[1.5], [2.25]]),
    "cp1252": (CLEAN.encode("cp1252"), "encoding", "cp1252", VALUES),
    "cp1252 far down": (
        ("a,kind\n" + "1,x\n" * 500 + "1,é\n").encode("cp1252"),
        "encoding",
        "cp1252",
        [[1]] * 501,
    ),
    "utf-16": (SAVED["tabs"].encode("utf-16"), "encoding", "utf-16", VALUES),
    "a long preface": ('"notes\n' + "more\n" * 299 + CLEAN, "skip_rows", 300, VALUES),
    "a text for no value": (
        "a,b\n1,2\nn.d.,NA\n5,6\n7,8\n",
        "missing",
        "n.d.",
        [[1, 2], [np.nan] * 2, [5, 6], [7, 8]],
    ),
    "a header of doses": ("blank,2.5,1.5,0.5\n" + "1,2,3,4\n" * 3, "header", True, [[1, 2, 3, 4]] * 3),
}


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_a_refusal_names_the_option_that_settles_it(read, case):
    content, option, value, values = AMBIGUOUS[case]
    assert option in read.refusal(content)["detail"]
    assert read(content, **{option: value}).holds(values)


def test_points_that_could_group_thousands_draw_a_warning(read):
    stored = read("a;b\n1.234;5\n12.500;7\n")
    assert stored.holds([[1.234, 5], [12.5, 7]])
    assert "decimal=comma" in stored.findings["decimal_assumed"].message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (CLEAN + "1,2\n", "line 42 has 2 fields"),
        (CLEAN + "\nnote\n" + BODY, "line 43 has 1 field"),
        (CLEAN + '1,2,3,"open\n' + "4,5,6,x\n" * 5, "line 42 has a quote"),
        (CLEAN + CLEAN, "row 40 (counted from 0) has 'a'"),
        ("about " + BODY, "row 0 (counted from 0) has 'about"),
        ("name,kind\nx,y\nz,y\n", "no column of numbers"),
    ],
    ids=range(8),
)
def test_a_broken_table_is_refused_with_the_place(read, text, words):
    assert words in read.refusal(text)["detail"]


@pytest.mark.parametrize("cell", ["", "NA", "n/a", "NaN", "null", "#DIV/0!", "-", "inf", "1e999"])
def test_a_cell_without_a_value_is_reported_with_its_place(read, cell):
    table = TABLE.astype(object)
    table.loc[7, "b"] = cell
    stored = read(table)
    assert np.argwhere(~np.isfinite(stored.values)).tolist() == [[7, 1]]
    assert stored.findings["missing_values"].details == {"row": 7, "column": "b", "count": 1, "rows": 1}


def test_a_row_of_na_keeps_its_place(read):
    assert read("a,b\n1,2\nNA,NA\n,\n5,6\n").holds([[1, 2], [np.nan, np.nan], [5, 6]])


def test_a_fault_past_the_first_block_is_found(read):
    text = "a,b\n" + "1.5000000000000000000000000,2.5000000000000000000000000\n" * 80_000
    assert read.refusal(text + "1.5,x\n")["details"] == {"row": 80_000, "column": "b"}


def test_labels_keep_their_spelling(read):
    labels = ["<OOV>", "=1+1", "$x^$", "細胞", "None", "two\nlines", "007", "e\u0301"] * 5
    stored = read(NUMBERS.assign(id=[f"{row:03}" for row in range(40)], kind=labels))
    assert stored.annotations["kind"] == [label.replace("e\u0301", "é") for label in labels]
    assert stored.ids[7] == "007"
    assert read(NUMBERS.assign(land=["NA", "?", "ZA", "NA"] * 10), missing="?").annotations["land"][:2] == [
        "NA",
        None,
    ]
