"""The client."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

from mapledger.client import embedding, locating, packing, uploading
from mapledger.client.bound import Bound, frame, pages, parse
from mapledger.client.connection import Connection
from mapledger.client.hosting import HostedServer
from mapledger.client.progress import Reporter, one_line, silent
from mapledger.client.records import BY_PREFIX, Dataset, Figure, Job, Location, Run, ending_of
from mapledger.errors import Invalid
from mapledger.schemas.keys import Key, NewKey, Role
from mapledger.schemas.ledger import Checkpoint, Entry, Sealed, Verification

if TYPE_CHECKING:
    import pandas

PATIENCE = 120.0


class Client:
    """Talks to a mapledger server. It may be shared between threads.

    `url` and `key` default to MAPLEDGER_URL and MAPLEDGER_KEY (or MAPLEDGER_ADMIN_KEY), and then to this
    user's running `mapledger serve`. While the server is away or busy, a call is repeated for up to
    `patience` seconds, and is still carried out only once.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        patience: float = PATIENCE,
        progress: Reporter | None = one_line,
    ) -> None:
        self._connection = Connection(locating.locate(url, key), patience, progress or silent)

    @classmethod
    def local(
        cls,
        data_dir: Location | None = None,
        key: str | None = None,
        *,
        patience: float = PATIENCE,
        progress: Reporter | None = one_line,
    ) -> Self:
        """A client of a data folder, by default this user's own. Unless a server has it, one runs until `close`."""
        if data_dir is None:
            from mapledger.settings import Settings

            data_dir = Settings().data_dir
        server = HostedServer(Path(data_dir), locating.folder_key(key), progress or silent)
        client = cls.__new__(cls)
        client._connection = Connection(server, patience, progress or silent)
        return client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    @property
    def url(self) -> str:
        return self._connection.url()

    def embed(self, data: Any, labels: Any = None, **options: Any) -> embedding.Embedding:
        """Upload, map and publish. `options` are those of `upload`, `Dataset.submit` and `Run.publish`.

        It makes one t-SNE map, unless it is given methods, parameters or `study=True`. `color_by=""` draws
        the map without colour.
        """
        return embedding.embed(embedding.prepare(self._connection, data, labels, options), labels, options)

    def upload(self, data: Any, labels: Any = None, **options: Any) -> Dataset:
        """`data` is an array, a DataFrame, a sparse matrix, an AnnData, a file or a 10x folder.

        `labels` is one value a row, or the name of a column. `annotations` is a list of column names, or a
        dict or DataFrame of more columns. Other options are `annotations_file`, `tags` and `ReadOptions`.
        """
        return Dataset._of(self._connection, uploading.upload(self._connection, data, labels, options))

    def submit(self, dataset: Dataset | str, *, wait: bool = True, **options: Any) -> Job:
        """`Dataset.submit`, for a dataset or its id."""
        return (self.dataset(dataset) if isinstance(dataset, str) else dataset).submit(wait=wait, **options)

    def get(self, id: str) -> Bound:
        """Any record, by its id."""
        model = BY_PREFIX.get(id.partition("_")[0])
        if model is None:
            raise Invalid(f"{id!r} is not an id; one starts with {'_, '.join(BY_PREFIX)}_", field="id")
        return model._fetch(self._connection, id)

    def dataset(self, id: str) -> Dataset:
        return Dataset._fetch(self._connection, id)

    def job(self, id: str) -> Job:
        return Job._fetch(self._connection, id)

    def run(self, id: str) -> Run:
        return Run._fetch(self._connection, id)

    def figure(self, id: str) -> Figure:
        return Figure._fetch(self._connection, id)

    def search(self, kind: str, **filters: Any) -> Iterator[Bound]:
        """Records of any kind, such as `claims`, newest first. Pages are fetched as they are reached.

        `filters` are those of the API, but `limit` is the most to give in all.
        """
        kinds = {f"{model.kind}s": model for model in BY_PREFIX.values()}
        if kind not in kinds:
            raise Invalid(f"there is no list of {kind!r}; use {', '.join(kinds)}", field="kind")
        return kinds[kind]._search(self._connection, filters)

    def datasets(self, **filters: Any) -> Iterator[Dataset]:
        return Dataset._search(self._connection, filters)

    def jobs(self, **filters: Any) -> Iterator[Job]:
        return Job._search(self._connection, filters)

    def runs(self, **filters: Any) -> Iterator[Run]:
        """For example `runs(method="tsne", where=["perplexity=30", "knn>=0.4"])`."""
        return Run._search(self._connection, filters)

    def figures(self, **filters: Any) -> Iterator[Figure]:
        return Figure._search(self._connection, filters)

    def run_table(self, **filters: Any) -> pandas.DataFrame:
        """Every run that matches, one a row, with a column for each parameter and metric."""
        return frame(self._connection.get("/v1/runs.parquet", filters))

    def export_runs(self, path: Location, **filters: Any) -> Path:
        """`run_table`, as .csv or .parquet."""
        return self._connection.download(f"/v1/runs.{ending_of(path, 'csv', 'parquet')}", Path(path), filters)

    def lookup(self, image: Location | bytes) -> Figure:
        """The figure that an image is, or is a copy of. Its `match` tells which."""
        with TemporaryDirectory(prefix="mapledger-") as folder:
            answer = self._connection.send(
                "/v1/figures/lookup", {"file": packing.pack(image, Path(folder), "image")}
            )
        return Figure._of(self._connection, answer)

    def ledger(self, **filters: Any) -> Iterator[Entry]:
        """Oldest first."""
        return pages(self._connection, Entry, "/v1/ledger", filters)

    def entry(self, position: int) -> Sealed:
        """An entry of the ledger, with the very text that it hashes."""
        return parse(Sealed, self._connection.get(f"/v1/ledger/entries/{position:d}"))

    def checkpoint(self) -> Checkpoint:
        """The head of the ledger, signed. Keep it elsewhere: it exposes a chain that is later cut or rewritten."""
        return parse(Checkpoint, self._connection.get("/v1/ledger/checkpoint"))

    def verify(self, checkpoints: Sequence[Checkpoint] = ()) -> Verification:
        """Have the server check its chain, records and blobs."""
        return parse(
            Verification, self._connection.post("/v1/ledger/verification", {"checkpoints": checkpoints})
        )

    def me(self) -> Key:
        """The name and role of this client's key."""
        return parse(Key, self._connection.get("/v1/keys/me"))

    def api_keys(self, **filters: Any) -> Iterator[Key]:
        return pages(self._connection, Key, "/v1/keys", filters)

    def create_key(self, name: str, role: Role = "analyst", expires_at: datetime | None = None) -> NewKey:
        """Its `key` is the secret, which cannot be read again."""
        body = {"name": name, "role": role, "expires_at": expires_at}
        while (made := parse(NewKey, self._connection.post("/v1/keys", body))).key is None:
            self.revoke_key(made)  # The answer that held its secret was lost on the way.
        return made

    def revoke_key(self, key: Key | str) -> Key:
        """By its record or its id. What it made stays."""
        name = key if isinstance(key, str) else key.id
        if not name.startswith("key_"):  # A secret in the path would reach the server's log.
            raise Invalid("a key is revoked by its id, which starts with key_", field="id")
        return parse(Key, self._connection.delete(f"/v1/keys/{quote(name, safe='')}"))

    def health(self) -> dict[str, bool]:
        """Whether the server's stores answer and it has a worker."""
        return dict(json.loads(self._connection.get("/readyz")))
