"""Files by their SHA-256, in a folder or an S3 bucket, beside a cache that can always be thrown away."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from mapledger.errors import Invalid, Unavailable

BLOBS, CACHE, _DRAFTS = "sha256", "cache", "drafts"


@dataclass(frozen=True)
class Stored:
    key: str
    at: datetime
    """Its last write or, for a cached step in a folder, its last use."""
    size: int


def file_digest(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def blob_key(digest: str) -> str:
    return f"{BLOBS}/{digest[:2]}/{digest}"


def cache_prefix(matrix_hash: str) -> str:
    """All that is cached from one matrix lies here, where an erasure can find it."""
    return f"{CACHE}/{matrix_hash}"


class Blobs:
    """Every object is also a local file, so that large arrays can be mapped and not copied.

    With a folder, that file is the object. With S3 it is a copy under `scratch`.
    """

    def __init__(self, url: str, scratch: Path) -> None:
        self.url, self.scratch = url, scratch
        parts = urlsplit(url)
        if parts.scheme not in ("file", "s3"):
            raise Invalid(f"the blob URL must start with file:// or s3://, not {parts.scheme}://")
        self.remote = parts.scheme == "s3"
        try:
            self._root = scratch if self.remote else Path.from_uri(url)
        except (ValueError, OSError) as error:
            raise Invalid(
                f"the blob URL {url} must name an absolute path, as in file:///srv/blobs"
            ) from error
        with _guarded():
            self._root.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._store = _bucket(url) if self.remote else LocalStore(self._root)

    def __reduce__(self) -> tuple[type[Blobs], tuple[str, Path]]:
        return Blobs, (self.url, self.scratch)

    def same_as(self, other: Blobs) -> bool:
        return self.url == other.url or (not self.remote and self._root.samefile(other._root))

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A path to write to, on the store's own disk, so that keeping it costs no copy."""
        with _guarded():
            (self._root / _DRAFTS).mkdir(exist_ok=True)
            folder = Path(tempfile.mkdtemp(dir=self._root / _DRAFTS))
            try:
                yield folder / "draft"
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def put_draft(self, draft: Path, digest: str | None = None) -> str:
        """Keep a draft for good. Pass `digest` if it was hashed while it was written."""
        digest = digest or file_digest(draft)
        self.write(blob_key(digest), draft, durable=True)
        return digest

    def put(self, data: bytes) -> str:
        with self.draft() as draft:
            draft.write_bytes(data)
            return self.put_draft(draft, hashlib.sha256(data).hexdigest())

    def path(self, digest: str) -> Path:
        path = self.find(blob_key(digest))
        if path is None:
            raise Unavailable(f"blob {digest} is not in the store; run `mapledger verify`", "blob_missing")
        return path

    def get(self, digest: str) -> bytes:
        return self.path(digest).read_bytes()

    def write(self, key: str, draft: Path, *, durable: bool) -> None:
        """The draft stays readable where it is until its `with` block ends."""
        target = self._root / key
        with _guarded():
            if self.remote:
                obstore.put(self._store, key, draft)
            elif durable:
                _sync(draft)
            target.parent.mkdir(parents=True, exist_ok=True)
            link = draft.with_name(draft.name + ".link")
            link.hardlink_to(draft)
            link.replace(target)
            link.unlink(missing_ok=True)
            if durable and not self.remote:
                _sync(target.parent)

    def find(self, key: str) -> Path | None:
        path = self._root / key
        if self.remote or key.startswith(CACHE):
            with suppress(OSError):
                os.utime(path)  # What was used last is thrown away last.
        if self.remote and not path.exists():
            with self.draft() as draft:
                if self._fetch(key, draft):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    draft.replace(path)
        with _guarded(), suppress(FileNotFoundError):
            path.stat()  # `exists` would take a store that cannot be read for one that lacks the object.
            return path
        return None

    def take(self, source: Blobs, key: str) -> bool:
        """Copy an object from another store, leaving no local copy of it. False if that store lacks it."""
        with self.draft() as draft:
            if found := source._fetch(key, draft):
                if self.remote:
                    obstore.put(self._store, key, draft)
                else:
                    self.write(key, draft, durable=True)
            return found

    def read(self, key: str) -> bytes | None:
        """An object that may be overwritten, and so is read past any local copy."""
        with _guarded(), suppress(FileNotFoundError):
            return bytes(obstore.get(self._store, key).bytes())
        return None

    def holds(self, digest: str) -> bool:
        with _guarded(), suppress(FileNotFoundError):
            return bool(obstore.head(self._store, blob_key(digest)))
        return False

    def measure(self, digest: str) -> str | None:
        """What the stored object really hashes to, past any local copy; None if it is gone."""
        with _guarded(), suppress(FileNotFoundError):
            if not self.remote:
                return file_digest(self._root / blob_key(digest))
            hasher = hashlib.sha256()
            for chunk in obstore.get(self._store, blob_key(digest)).stream():
                hasher.update(chunk)
            return hasher.hexdigest()
        return None

    def stored(self, prefix: str) -> Iterator[Stored]:
        with _guarded():
            for batch in obstore.list(self._store, prefix):
                yield from (Stored(item["path"], item["last_modified"], item["size"]) for item in batch)

    def delete(self, *keys: str) -> None:
        with _guarded():
            if self.remote and keys:
                obstore.delete(self._store, keys)
            for key in keys:
                (self._root / key).unlink(missing_ok=True)

    def probe(self) -> None:
        """Raises unless the store takes a write. A read would pass on a full disk, or with no such bucket."""
        with self.draft() as draft:
            draft.write_bytes(b"probe")
            if self.remote:
                obstore.put(self._store, "probe", draft)

    def drop_drafts(self, before: datetime) -> int:
        """Delete those that nothing has written to since, as a killed process leaves them, and count them."""
        dropped = 0
        with _guarded():
            for folder in self._root.glob(f"{_DRAFTS}/*"):
                with suppress(FileNotFoundError):
                    if all(_older(path, before) for path in (folder, *folder.rglob("*"))):
                        shutil.rmtree(folder)
                        dropped += 1
        return dropped

    def drop_copies(self, before: datetime) -> None:
        """Delete this machine's copies of S3 objects that have not been used since."""
        with _guarded():
            for prefix in (BLOBS, CACHE):
                for path in self.scratch.glob(f"{prefix}/*/*"):
                    with suppress(FileNotFoundError):
                        if _older(path, before):
                            path.unlink()

    def _fetch(self, key: str, target: Path) -> bool:
        with _guarded(), target.open("wb") as file, suppress(FileNotFoundError):
            file.writelines(obstore.get(self._store, key).stream())
            return True
        return False


def _bucket(url: str) -> S3Store:
    # obstore's defaults would cut off any transfer after 30 s, and retry for minutes under the ledger's lock.
    return S3Store.from_url(
        url,
        client_options={"allow_http": True, "timeout": "6h", "read_timeout": "20s"},
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
    )


def _older(path: Path, moment: datetime) -> bool:
    return path.stat().st_mtime < moment.timestamp()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _guarded() -> Iterator[None]:
    try:
        yield
    except (OSError, BaseError) as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise Unavailable(f"the blob store failed: {cause}", "blob_store_unavailable") from error
