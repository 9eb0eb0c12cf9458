"""The bytes of a table or a matrix in each format, written by that format's own library where there is one."""

import gzip
import io
import tempfile
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import anndata
import flowio
import h5py
import numpy as np
import pyarrow as pa
import scipy.io
from scipy import sparse


def written(write):
    """What `write` puts in the file that it is given."""
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(members):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return written(write)


def arrow_stream(table):
    def write(file):
        with pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)

    return written(write)


def h5ad(matrix, **parts):
    with tempfile.TemporaryDirectory() as folder:
        anndata.AnnData(matrix, **parts).write_h5ad(path := Path(folder) / "data.h5ad")
        return path.read_bytes()


def hdf5(datasets):
    """From each dataset's path to its values, or to a link."""

    def write(buffer):
        with h5py.File(buffer, "w") as file:
            file.update(datasets)

    return written(write)


def barcodes(number):
    return ["".join("ACGT"[cell >> 2 * place & 3] for place in range(16)) + "-1" for cell in range(number)]


def genes(number):
    return [f"GENE{gene}" for gene in range(number)]


def mtx(matrix):
    return written(lambda file: scipy.io.mmwrite(file, sparse.coo_array(matrix)))


def tenx_hdf5(counts, kinds=None, version=3):
    """`counts` is cells × genes, which is how Cell Ranger's genes × cells lies in memory."""
    counts, (cells, features) = sparse.csr_array(counts), counts.shape
    parts = {name: getattr(counts, name) for name in ("data", "indices", "indptr")}
    parts |= {"shape": [features, cells], "barcodes": np.array(barcodes(cells), "S")}
    names, kinds = np.array(genes(features), "S"), np.array(kinds or ["Gene Expression"] * features, "S")
    parts |= (
        {"features/name": names, "features/feature_type": kinds} if version == 3 else {"gene_names": names}
    )
    return hdf5({f"{'matrix' if version == 3 else 'GRCh38'}/{name}": part for name, part in parts.items()})


def tenx_folder(counts):
    """From each file's name to its bytes."""
    features = [f"ENSG{place}\t{name}\tGene Expression" for place, name in enumerate(genes(counts.shape[1]))]
    files = {
        "matrix.mtx": mtx(counts.T),
        "features.tsv": "\n".join([*features, ""]).encode(),
        "barcodes.tsv": "\n".join([*barcodes(counts.shape[0]), ""]).encode(),
    }
    return {f"filtered/{name}.gz": gzip.compress(content, 1) for name, content in files.items()}


def fcs(events, channels, markers=None, **keywords):
    values = np.asarray(events, np.float32).ravel().tolist()
    return written(lambda file: flowio.create_fcs(file, values, channels, markers, keywords))


def xlsx(**sheets):
    """Each sheet is a list of rows, in which None is an empty cell."""
    main = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return "<c/>" if value is None else f"<c><v>{value}</v></c>"

    def links(kind, targets):
        entries = (
            f'<Relationship Id="r{n}" Type="{office}/{kind}" Target="{to}"/>' for n, to in enumerate(targets)
        )
        package = "http://schemas.openxmlformats.org/package/2006/relationships"
        return f'<Relationships xmlns="{package}">{"".join(entries)}</Relationships>'

    listed = "".join(f'<sheet name="{name}" sheetId="{n + 1}" r:id="r{n}"/>' for n, name in enumerate(sheets))
    members = {
        "_rels/.rels": links("officeDocument", ["xl/workbook.xml"]),
        "xl/workbook.xml": f'<workbook xmlns="{main}" xmlns:r="{office}"><sheets>{listed}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": links("worksheet", [f"worksheets/{name}.xml" for name in sheets]),
    }
    for name, rows in sheets.items():
        body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
        members[f"xl/worksheets/{name}.xml"] = (
            f'<worksheet xmlns="{main}"><sheetData>{body}</sheetData></worksheet>'
        )
    return zipped(members)
