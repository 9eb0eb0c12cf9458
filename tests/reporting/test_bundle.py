import hashlib
import json
import warnings
from zipfile import ZipFile

import numpy as np
import pytest
from rocrate.rocrate import ROCrate

from mapledger.errors import Invalid, Unavailable
from mapledger.reporting import bundle
from mapledger.schemas.base import canonical
from mapledger.schemas.figures import Retraction
from mapledger.schemas.ledger import GENESIS, Checkpoint, Sealed, entry_hash
from mapledger.storage.arrays import put_array
from mapledger.storage.blobs import Blobs
from mapledger.storage.signing import Signer, fingerprint
from tests.reporting.samples import NOON, a_dataset, a_figure, a_job, a_run, islands

SIGNER, STRANGER = Signer("11" * 32), Signer("22" * 32)
COORDINATES = islands(30)[0]
FILES = ("image.png", "image.svg", "image.pdf", "report.json", "report.md", "report.html")


def chain(records):
    sealed, parent = [], GENESIS
    for position, record in enumerate(records, 1):
        body = canonical(record)
        entry = {"position": position, "parent": parent, "action": "sealed", "subject": record.id}
        entry |= {"actor": record.author, "at": NOON.isoformat(), "digest": hashlib.sha256(body).hexdigest()}
        parent = entry_hash(entry)
        sealed.append(Sealed(entry=entry | {"hash": parent}, body=body.decode()))
    head = Checkpoint(position=len(sealed), hash=parent, at="now", public_key=SIGNER.public_key, signature="")
    return sealed, head.model_copy(update={"signature": SIGNER.sign(head.message())})


def pack(folder, spoil=None, **options):
    blobs = Blobs((folder / "blobs").as_uri(), folder)
    uploads = {"upload": blobs.put(b"secret,values\n"), "annotations_upload": blobs.put(b"secret labels\n")}
    arrays = {"coordinates": put_array(blobs, COORDINATES), "start": put_array(blobs, -COORDINATES)}
    records = {
        "dataset": a_dataset(
            blobs=uploads, options={"filename": "../my cells.csv", "annotations_filename": "l.csv"}
        ),
        "job": a_job(),
        "run": a_run(blobs=arrays),
        "figure": a_figure(blobs={name: blobs.put(name.encode()) for name in FILES}),
    }
    sealed, checkpoint = chain([a_figure(state="queued"), *records.values()])
    if spoil:
        blobs.path(records["figure"].blobs[spoil]).write_bytes(b"swapped")
    path = folder / "bundle.zip"
    options = {"with_data": True} | options
    bundle.write(path, **records, sealed=sealed, checkpoint=checkpoint, blobs=blobs, signer=SIGNER, **options)
    return path


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return pack(tmp_path_factory.mktemp("bundle"))


def members(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def faults(tmp_path):
    def faults(files, *extra, key=None):
        with ZipFile(tmp_path / "changed.zip", "w") as archive, warnings.catch_warnings(action="ignore"):
            for name, content in [*extra, *files.items()]:
                archive.writestr(name, content)
        return [(fault.code, fault.subject) for fault in bundle.verify(tmp_path / "changed.zip", key).faults]

    return faults


def signed_again(files, signer):
    manifest = json.loads(files["manifest.json"]) | {"public_key": signer.public_key}
    for name in manifest["members"]:
        manifest["members"][name] = {
            "sha256": hashlib.sha256(files[name]).hexdigest(),
            "size": len(files[name]),
        }
    listing = json.dumps(manifest).encode()
    return files | {"manifest.json": listing, "manifest.sig": signer.sign(listing).encode()}


def test_a_bundle_verifies_and_names_its_signer(path, faults):
    own = fingerprint(SIGNER.public_key)
    for key in (None, SIGNER.public_key, own):
        verification = bundle.verify(path, key)
        assert verification.ok and verification.signer == own
    assert verification.checked["entries"] == 5
    for key in (STRANGER.public_key, fingerprint(STRANGER.public_key), ""):
        assert faults(members(path), key=key) == [("wrong_signer", own)]


def test_every_altered_missing_doubled_or_added_member_is_named(path, faults):
    files = members(path)
    assert faults(files) == []
    for name, content in files.items():
        signed = "manifest.json" if name == "manifest.sig" else name
        for altered in (content + b" ", content[:-1] + b"?"):
            assert faults(files | {name: altered})[0][1] == signed
        assert faults({n: c for n, c in files.items() if n != name}) == [("member_missing", name)]
        assert faults(files, (name, b"shown first")) == [("member_doubled", name)]
    for name in ("notes.txt", "../image.png", "folder/"):
        assert faults(files, (name, b"")) == [("member_added", name)]


def test_even_the_key_holder_cannot_swap_a_file_or_a_record_quietly(path, faults):
    files = members(path)
    assert faults(signed_again(files, SIGNER)) == []
    for name in ("image.png", "coordinates.npy", "recipe.json", "data-.._my_cells.csv"):
        assert faults(signed_again(files | {name: b"other"}, SIGNER)) == [("member_unsealed", name)]

    def ledger_with(old, new):
        return faults(signed_again(files | {"ledger.json": files["ledger.json"].replace(old, new)}, SIGNER))

    assert ledger_with(b"Blood", b"Brain")[0] == ("record_altered", "fig_0123456789abcdef")
    assert ledger_with(b'"actor": "uploader', b'"actor": "someone') == [("entry_altered", "ds_cells")]
    assert ("entry_missing", "figure") in ledger_with(b'"position": 5', b'"position": 6')
    assert faults(signed_again(files, STRANGER)) == [("bad_checkpoint", "checkpoint.json")]


def test_a_damaged_file_gives_faults_and_never_an_exception(path, tmp_path):
    whole, damaged, rng = path.read_bytes(), tmp_path / "damaged.zip", np.random.default_rng(0)
    for content in (b"", b"not a zip", whole[: len(whole) // 2]):
        damaged.write_bytes(content)
        assert [fault.code for fault in bundle.verify(damaged).faults] == ["unreadable"]
    assert not bundle.verify(tmp_path / "absent.zip").ok
    for place in [*rng.integers(0, len(whole), 60), *rng.integers(len(whole) - 1200, len(whole), 140)]:
        damaged.write_bytes(whole[:place] + bytes([whole[place] ^ rng.integers(1, 256)]) + whole[place + 1 :])
        assert not bundle.verify(damaged).ok or members(damaged) == members(path)


def test_reading_gives_the_sealed_records_and_refuses_a_bad_bundle(path, tmp_path, faults):
    unpacked = bundle.read(path, tmp_path / "out")
    assert (unpacked.run.seed, unpacked.figure.state, unpacked.job) == (7, "succeeded", a_job())
    assert np.array_equal(unpacked.coordinates, COORDINATES)
    assert np.array_equal(np.load(unpacked.start), -COORDINATES)
    assert (unpacked.upload.read_text(), unpacked.second.read_text()) == (
        "secret,values\n",
        "secret labels\n",
    )
    assert unpacked.upload.parent == tmp_path / "out"
    faults(members(path) | {"image.png": b"other"})
    with pytest.raises(Invalid, match=r"image\.png was altered"):
        bundle.read(tmp_path / "changed.zip", tmp_path / "out")


def test_data_stays_out_unless_asked_for_and_a_retraction_goes_in(tmp_path):
    retraction = Retraction(id="ret_1", author="ada-key", created_at=NOON, figure="fig", reason="Wrong file")
    path = pack(tmp_path, with_data=False, retraction=retraction)
    files = members(path)
    assert not any(b"secret" in content for content in files.values())
    assert bundle.read(path, tmp_path / "out").upload is None
    assert b"RETRACTED on 2026-03-02: Wrong file." in files["README.txt"]
    assert b"numpy==2.4.6\n" in files["requirements.txt"]
    assert bundle.verify(path).checked["retractions"] == 1


def test_a_swapped_blob_is_never_signed(tmp_path):
    with pytest.raises(Unavailable, match="no longer has that hash"):
        pack(tmp_path, spoil="image.png")


def test_it_is_a_process_run_crate_that_describes_every_file(path):
    crate = ROCrate(path)
    assert crate.version == "1.1"
    assert crate.root_dataset["conformsTo"].id == "https://w3id.org/ro/wfrun/process/0.5"
    assert {entity.id for entity in crate.data_entities} == set(members(path)) - {"ro-crate-metadata.json"}
    embedding, publication = crate.root_dataset["mentions"]
    assert (embedding.type, embedding["instrument"]["softwareVersion"]) == ("CreateAction", "1.0.4")
    parameters = {item["name"]: item["value"] for item in embedding["object"] if item.type == "PropertyValue"}
    assert (parameters["perplexity"], parameters["seed"]) == ("30", "7")
    assert embedding["result"] in publication["object"]
    assert {file.id for file in publication["result"]} == set(FILES)
