"""FCS files from flow and mass cytometers."""

import re
from typing import Any

import flowio
import numpy as np

from mapledger.errors import Invalid
from mapledger.formats.parsed import Parsed, clean_names
from mapledger.formats.upload import Upload
from mapledger.schemas.base import Finding
from mapledger.schemas.datasets import Column

_NO_MARKER = re.compile(
    r"(?i)time|hdr-t|(event|cell)[ _]?(length|#|num(ber)?)|center|offset|width|residual|file ?num|sample ?id|beaddist"
)
_METAL = re.compile(r"\(?[A-Z][a-z]?\d{2,3}\)?D[id]")


def read(upload: Upload) -> Parsed:
    with upload.path.open("rb") as file:
        text = flowio.FlowData(file, only_text=True, ignore_offset_error=True).text
    upload.budget.shape(int(text["tot"]), int(text["par"]))
    with upload.path.open("rb") as file:
        data = flowio.FlowData(file, ignore_offset_error=True)  # Some cytometers count one byte too many.
    events = data.as_array()
    channels = list(data.pnn_labels)
    names = clean_names(
        marker.strip() or channel for marker, channel in zip(data.pns_labels, channels, strict=True)
    )
    columns = [
        Column(name=name, role="annotation", reason="it describes the acquisition, not the cell")
        for name, channel in zip(names, channels, strict=True)
        if _NO_MARKER.fullmatch(channel.strip()) and not upload.options.features
    ]
    return Parsed(
        events,
        names,
        columns=columns,
        findings=_compensate(events, channels, text, upload.options.compensate),
        preset="cytometry",
        cofactor=5 if any(map(_METAL.fullmatch, channels)) else 150,
    )


def _compensate(events: Any, channels: list[str], text: dict[str, str], asked: bool) -> list[Finding]:
    """In place, if asked. Files that were compensated on export keep the matrix, so it is never applied unasked."""
    size, *fields = (text.get("spillover") or text.get("spill") or "0").split(",")
    count = int(size) if size.strip().isdigit() else 0
    if not count:
        if asked:
            raise Invalid("the file has no spillover matrix; leave compensate out", field="compensate")
        return []
    spillover = np.array(fields[count:], dtype=float).reshape(count, count)
    if asked:
        places = [channels.index(name) for name in fields[:count]]
        events[:, places] = np.linalg.solve(spillover.T, events[:, places].T).T
    if asked or np.allclose(spillover, np.eye(count)):
        return []
    message = (
        "The file has a spillover matrix that was not applied. "
        "Unless its values were compensated on export, upload it with compensate."
    )
    return [Finding(code="not_compensated", message=message)]
