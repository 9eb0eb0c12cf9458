"""The operator's guide says what the code does."""

import re

import pytest

from mapledger.errors import Invalid
from mapledger.schemas.limits import GIB
from mapledger.settings import Settings
from tests.manual import ROOT

TEXT = (ROOT / "docs/operating.md").read_text()


def test_every_setting_is_listed_with_its_default():
    listed = dict(re.findall(r"^\| `MAPLEDGER_(\w+)` \| (.*?) \|", TEXT, re.MULTILINE))
    assert listed.keys() == {name.upper() for name in Settings.model_fields}
    for name, field in Settings.model_fields.items():
        if isinstance(default := field.default, int | float):
            assert listed[name.upper()] in (f"{default:,.0f}", f"{default / GIB:g} GiB"), name


def test_every_metric_is_listed(embedded_api):
    served = re.findall(r"^# TYPE (mapledger_\w+)", embedded_api.get("/metrics").text, re.MULTILINE)
    listed = re.findall(r"^\| `(mapledger_\w+)`", TEXT, re.MULTILINE)
    assert {name for name in served if not name.endswith("_created")} == set(listed)


def test_a_bad_setting_is_named_and_never_quoted(monkeypatch):
    monkeypatch.setenv("MAPLEDGER_SIGNING_KEY", "a-secret-with-a-typo")
    monkeypatch.setenv("MAPLEDGER_CORES", "0")
    with pytest.raises(Invalid, match=r"MAPLEDGER_SIGNING_KEY: .*64 hexadecimal.*MAPLEDGER_CORES") as caught:
        Settings()
    assert "a-secret" not in caught.value.message
