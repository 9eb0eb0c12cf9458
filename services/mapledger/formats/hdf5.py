"""Opens an HDF5 file that keeps to itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import h5py

from mapledger.errors import Invalid
from mapledger.formats.upload import Upload
from mapledger.wording import quoted


@contextmanager
def open_hdf5(upload: Upload) -> Iterator[Any]:
    """HDF5 has three ways to read other files on this machine. A file that uses any of them is refused."""
    with h5py.File(upload.path, "r") as file:
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        for name, link in links.items():
            if not isinstance(link, h5py.HardLink | h5py.SoftLink):
                raise _reaches_out(name)
        for name, link in links.items():
            item = file[name] if isinstance(link, h5py.HardLink) else None
            if isinstance(item, h5py.Dataset) and (item.external or item.is_virtual):
                raise _reaches_out(name)
        yield file


def size(item: Any) -> int:
    """The bytes of a dataset, or of all in a group, once read."""
    if isinstance(item, h5py.Dataset):
        return int(item.nbytes)
    sizes: list[int] = []
    item.visititems(lambda _, part: sizes.append(part.nbytes) if isinstance(part, h5py.Dataset) else None)
    return sum(sizes)


def _reaches_out(name: str) -> Invalid:
    return Invalid(
        f"{quoted(name)} refers to another file, which is never followed; save a copy that holds all its data",
        "external_reference",
    )
