"""Parquet and Arrow."""

import pyarrow as pa
from pyarrow import parquet

from mapledger.formats.annotations import as_text, is_numeric
from mapledger.formats.parsed import Table
from mapledger.formats.upload import Upload


def read_parquet(upload: Upload) -> Table:
    file = parquet.ParquetFile(upload.path, memory_map=True)
    groups = [file.metadata.row_group(index) for index in range(file.metadata.num_row_groups)]
    values = sum(group.column(index).num_values for group in groups for index in range(group.num_columns))
    upload.budget.shape(file.metadata.num_rows, file.metadata.num_columns, values)
    upload.budget.load(max(4 * values, sum(group.total_byte_size for group in groups)))
    return from_arrow(file.read())


def read_arrow(upload: Upload) -> Table:
    """The file format, which is also Feather, or the stream format, in which Hugging Face saves datasets."""
    with upload.path.open("rb") as file:
        is_stream = file.read(4) == b"\xff\xff\xff\xff"
    source = pa.memory_map(str(upload.path))
    if is_stream:
        reader = batches = pa.ipc.open_stream(source)
    else:
        reader = pa.ipc.open_file(source)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    kept, size = [], 0
    for batch in batches:
        size += batch.nbytes
        upload.budget.expand(size)
        batch.validate(full=True)
        kept.append(batch)
    return from_arrow(pa.Table.from_batches(kept, reader.schema))


def from_arrow(table: pa.Table) -> Table:
    pandas = table.schema.pandas_metadata or {}
    index = pandas.get("index_columns", [])
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    names, columns = table.column_names, table.columns
    # Parquet keeps categories that are numbers, and periods, as plain integers.
    coded = {
        entry.get("field_name")
        for entry in pandas.get("columns", [])
        if entry["pandas_type"] == "categorical" or entry["numpy_type"].startswith("period")
    }
    for place, (name, column) in enumerate(zip(names, columns, strict=True)):
        if name in coded and is_numeric(column.type):
            columns[place] = as_text(column).dictionary_encode()
    for entry in index:
        # pandas stores a range as its ends. One that was sliced still names the rows of the frame it came from.
        if isinstance(entry, dict) and (entry["start"], entry["step"]) != (0, 1):
            numbers = range(entry["start"], entry["stop"], entry["step"])
            if len(numbers) == table.num_rows:
                return Table(
                    [*names, entry["name"] or ""], [*columns, pa.chunked_array([numbers])], index=len(names)
                )
    levels = [names.index(entry) for entry in index if entry in names]
    if len(levels) > 1:
        for level in levels:
            columns[level] = as_text(columns[level]).dictionary_encode()
    names = ["" if name == "__index_level_0__" else name for name in names]
    return Table(names, columns, index=levels[0] if len(levels) == 1 else None)
