import base64
import io
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from PIL.PngImagePlugin import PngInfo

from mapledger.errors import Invalid, NotFound, TooLarge
from mapledger.reporting import lookup, stamp
from mapledger.reporting.plots import render
from tests.reporting.samples import a_figure, a_sheet, classes, islands

POINTS, LABELS = islands()
OWN, TWIN, OTHER = "fig_0123456789abcdef", "fig_9a8b7c6d5e4f3a21", "fig_5555555555555555"


@pytest.fixture(scope="module")
def published():
    """One map published twice, and another."""
    return {
        OWN: render(a_sheet()),
        TWIN: render(a_sheet(figure=a_figure(id=TWIN))),
        OTHER: render(a_sheet(figure=a_figure(id=OTHER), coordinates=islands(seed=1)[0])),
    }


@pytest.fixture(scope="module")
def signatures(published):
    return {figure: lookup.signature(images["png"]) for figure, images in published.items()}


@pytest.fixture
def find(published, signatures):
    def find(image, among=(OWN, OTHER)):
        candidates = ((figure, signatures[figure]) for figure in among)
        return lookup.identify(image, candidates, lambda figure: published[figure]["png"])

    return find


def opened(images, width=None):
    image = Image.open(io.BytesIO(images["png"])).convert("RGB")
    return image.resize((width, image.height * width // image.width)) if width else image


def saved(image, kind="png", naming=None, **options):
    file, chunks = io.BytesIO(), PngInfo()
    if naming:
        chunks.add_text("Description", f"mapledger figure {naming}")
    image.save(file, kind, pnginfo=chunks, compress_level=1, **options)
    return file.getvalue()


def see_through(image):
    image.putalpha(image.convert("L").point(lambda level: 255 * (level < 255)))
    return Image.composite(image, Image.new("RGBA", image.size), image)


COPIES = {
    "stripped": lambda images: saved(opened(images)),
    "thumbnail": lambda images: saved(opened(images, 260)),
    "poor jpeg": lambda images: saved(opened(images, 600), "jpeg", quality=35),
    "stretched": lambda images: saved(opened(images).resize((640, 480)), "webp"),
    "trimmed": lambda images: saved(opened(images, 700).crop((11, 12, 692, 672))),
    "screenshot": lambda images: saved(
        ImageOps.expand(opened(images, 600), (80, 30, 150, 60), "#334"), "jpeg"
    ),
    "transparent": lambda images: saved(see_through(opened(images, 500))),
    "without title or small print": lambda images: saved(opened(images, 700).crop((0, 38, 700, 628)), "jpeg"),
}


@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_is_known_by_its_picture(find, published, copy):
    figure, match = find(COPIES[copy](published[OWN]))
    assert (figure, match.kind, match.also) == (OWN, "visual", [])
    assert match.similarity > 0.99


def test_an_embedded_id_is_read_whatever_bytes_follow_it():
    for figure in (f"fig_{number:016x}" for number in range(30)):
        assert stamp.named(saved(Image.new("L", (1, 1)), naming=figure)) == figure


def test_an_embedded_id_counts_only_when_the_picture_agrees(find, published):
    small = opened(published[OWN], 500)
    assert find(saved(small, naming=OWN))[1].kind == "metadata"
    figure, match = find(saved(small, naming=OTHER))
    assert (figure, match.kind) == (OWN, "visual")
    assert find(saved(small, naming=OTHER), among=[OTHER]) is None


@pytest.mark.parametrize(
    "change",
    [
        {"coordinates": POINTS + np.random.default_rng(1).normal(0, 0.2, POINTS.shape)},
        {"color": classes(np.array([4, 1, 2, 3, 0])[LABELS])},
    ],
    ids=["nearly the same map", "two classes swapped"],
)
def test_a_lookalike_with_the_same_id_is_not_passed_off(find, change):
    forged = render(a_sheet(**change))
    assert find(forged["png"]) is None
    assert find(saved(opened(forged, 500), "jpeg")) is None
    for kind in ("svg", "pdf"):
        with pytest.raises(NotFound, match=f"names figure {OWN}, but"):
            find(forged[kind])


def test_a_small_copy_of_a_crowded_map_is_not_taken_for_its_lookalike():
    """A round cloud also leaves the centre and spread of the ink a poor guide to alignment."""
    rng = np.random.default_rng(0)
    cloud = rng.normal(size=(70_000, 2)).clip(-4, 4)
    own, lookalike = (
        render(a_sheet(coordinates=points, color=None))
        for points in (cloud, (cloud + rng.normal(0, 0.03, cloud.shape)).clip(-4, 4))
    )
    candidates = [(OWN, lookup.signature(own["png"]))]
    for width in (300, 525, 1050):
        found = [
            lookup.identify(saved(opened(images, width), "jpeg"), candidates, lambda _: own["png"])
            for images in (own, lookalike)
        ]
        assert [match is not None for match in found] == [True, False], width


def test_a_retouched_copy_is_not_passed_off(find, published):
    image = opened(published[OWN], 700)
    ImageDraw.Draw(image).ellipse((100, 100, 106, 106), fill="#0072b2")
    assert find(saved(image, naming=OWN)) is None


def test_twins_are_told_apart_by_their_small_print_or_else_both_named(find, published):
    for own in (OWN, TWIN):
        figure, match = find(saved(opened(published[own], 800), "jpeg"), among=published)
        assert (figure, match.also) == (own, [])
    figure, match = find(COPIES["without title or small print"](published[OWN]), among=published)
    assert {figure, *match.also} == {OWN, TWIN}


def test_a_drawing_is_found_when_only_its_metadata_changed(find, published):
    svg = re.sub(rb"<metadata>.*</metadata>", b"<!-- tidied -->", published[OWN]["svg"], flags=re.DOTALL)
    pdf = published[OWN]["pdf"].replace(b"(Blood cells)", b"(Figure 3 \\(b\\))") + b"\n"
    for copy in (svg, pdf):
        figure, match = find(copy)
        assert (figure, match.kind) == (OWN, "metadata")
        assert find(copy, among=[OTHER]) is None


def test_only_a_shortlist_of_many_figures_is_loaded(published, signatures):
    rng, key = np.random.default_rng(0), np.frombuffer(base64.b64decode(signatures[OWN]), np.uint8)
    near = (key + rng.integers(-25, 26, (20_000, len(key)))).clip(0, 255).astype(np.uint8)
    candidates = [(f"fig_{i}", base64.b64encode(row).decode()) for i, row in enumerate(near)]
    copy = saved(opened(published[OWN], 400), "jpeg")
    found = lookup.identify(copy, [*candidates, (OWN, signatures[OWN])], lambda id: published[id]["png"])
    assert found[0] == OWN
    assert len(signatures[OWN]) <= 128


def test_other_pictures_match_nothing(find, published):
    noise = np.random.default_rng(0).integers(0, 256, (300, 300, 3), dtype=np.uint8)
    plain = [
        Image.new("RGB", size, color)
        for size in ((1, 1), (400, 400), (3000, 1))
        for color in ("white", "red")
    ]
    for image in (Image.fromarray(noise), *plain):
        assert find(saved(image, naming=OWN)) is None
    assert find(published[OWN]["png"], among=[]) is None


def test_what_is_no_image_or_too_large_is_refused(find, published):
    for file in (b"", b"a,b\n1,2\n", published[OWN]["png"][:2000], b"<svg><g></svg>"):
        with pytest.raises(Invalid):
            find(file)
    with pytest.raises(TooLarge, match="scale it down"):
        find(saved(Image.new("1", (6000, 6000))))


def test_what_the_api_imports_loads_no_plotting_library():
    modules = ", ".join(
        f"mapledger.reporting.{name}" for name in ("lookup", "preview", "documents", "bundle")
    )
    code = f"import sys, {modules}; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
