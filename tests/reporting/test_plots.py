import io
import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from scipy.spatial import procrustes

from mapledger.errors import Invalid
from mapledger.reporting import palette
from mapledger.reporting.alignment import align
from mapledger.reporting.coloring import color_rows
from mapledger.reporting.plots import preview, render
from mapledger.reporting.sheet import Panel
from tests.reporting.samples import (
    AWKWARD,
    a_figure,
    a_run,
    a_sheet,
    classes,
    islands,
    measure,
    some_evidence,
)

pytestmark = pytest.mark.filterwarnings("error")


def texts(images):
    return [node.text for node in ElementTree.fromstring(images["svg"]).iterfind(".//{*}text")]


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))


def where(picture, color):
    """The rows and columns of the pixels that have exactly this colour."""
    return np.nonzero((picture == color).all(axis=2))


def test_the_same_sheet_gives_the_same_bytes_whatever_the_users_style():
    points, labels = islands(300, len(AWKWARD))
    sheet = a_sheet(
        coordinates=points,
        color=classes(labels, AWKWARD),
        figure=a_figure(title="細胞 \\frac{ <b>\x07"),
        run=a_run(saw_labels=["kind"], origin="declared"),
    )
    images = render(sheet)
    with matplotlib.rc_context({"axes.facecolor": "red", "text.usetex": True}):
        assert render(sheet) == images

    written = texts(images)
    assert {f"{label} (50)" for label in AWKWARD} <= set(written)
    assert "細胞 \\frac{ <b>[U+0007]" in written
    assert b"@font-face" in images["svg"]
    assert any("no evidence that they separate" in text for text in written)
    assert any("declared, not observed" in text for text in written)
    assert "mapledger figure fig_0123456789abcdef" in written
    assert all(b"mapledger figure fig_0123456789abcdef" in image for image in images.values())
    assert not any(re.fullmatch(r"−?[\d.]+", text) for text in written), "t-SNE has no ticks"


@pytest.mark.parametrize("rows", [400, 8000], ids=["vector", "painted"])
def test_a_map_keeps_its_aspect_and_orientation(rows):
    corners = np.array([[0, 0], [40, 0], [0, 10], [np.nan, np.nan]])
    labels = np.arange(rows) % 4
    images = render(a_sheet(coordinates=corners[labels], color=classes(labels)))
    picture = pixels(images["png"])[:, :1800]
    (y0, x0), (y1, x1), (y2, x2) = (
        np.mean(where(picture, color), axis=1) for color in palette.categorical(3)
    )
    assert (y1, x2) == pytest.approx((y0, x0), abs=1)
    assert (x1 - x0) / (y0 - y2) == pytest.approx(4, abs=0.02)
    assert not any(text.startswith("kind 3") for text in texts(images)), "dropped rows are not in the key"
    assert (b"<image" in images["svg"]) == (rows == 8000)
    assert b"/Type3" not in images["pdf"]


def test_many_points_and_classes_give_small_files_and_a_whole_key():
    points, labels = islands(200_000, 200)
    images = render(a_sheet(coordinates=points, color=classes(labels)))
    assert max(map(len, images.values())) < 4_000_000
    assert {f"kind {i} (1,000)" for i in range(200)} <= set(texts(images))


def test_no_class_is_buried_by_the_order_of_the_file():
    points = np.random.default_rng(0).uniform(size=(60_003, 2))
    labels = np.repeat([2, 0, 1], [3, 30_000, 30_000])
    picture = pixels(preview(points, classes(labels), 300))
    first, second = (len(where(picture, color)[0]) for color in palette.categorical(2))
    assert first == pytest.approx(second, rel=0.15) and first > 1000
    assert set(color_rows(classes(labels), points).order[-3:]) == {0, 1, 2}


def test_classes_sort_naturally_and_the_smallest_of_too_many_share_one_grey():
    names = [f"c{i}" for i in range(300)]
    column = pa.chunked_array([[*names, *names[60:], None]])
    coloring = color_rows(column, np.zeros((len(column), 2)))
    assert [swatch.label for swatch in coloring.classes] == names[60:]
    assert len({swatch.color for swatch in coloring.classes}) == 240
    assert [(s.label, s.rows) for s in coloring.rest] == [("60 smaller classes", 60), ("no value", 1)]


def test_one_wild_value_does_not_flatten_the_colour_scale():
    values = pa.array([*np.linspace(0, 1, 500), 1e9, None, np.inf])
    coloring = color_rows(values, np.zeros((503, 2)))
    assert (coloring.scale.low, coloring.scale.clipped) == (0, (False, True))
    assert coloring.scale.high == pytest.approx(1, abs=0.02)
    assert coloring.rest[0].rows == 2


def test_a_flag_gets_two_classes_with_the_rare_one_on_top():
    coloring = color_rows(pa.array([1.0, np.nan, *[0.0] * 500]), np.zeros((502, 2)))
    assert [(swatch.label, swatch.rows) for swatch in coloring.classes] == [("0", 500), ("1", 1)]
    assert (coloring.scale, coloring.order[-1]) == (None, 0)


def test_beside_pca_labels_only_the_pca_axes_and_dates_get_a_colour_bar():
    points, _ = islands(200)
    days = np.datetime64("2024-01-01", "s") + np.linspace(0, 365 * 86400, 200).astype("timedelta64[s]")
    sheet = a_sheet(
        figure=a_figure(layout="beside_pca", color_by="day"),
        coordinates=np.hstack([points, points[:, :1]]),
        color=pa.chunked_array([pa.array(days)]),
        reference=Panel("PCA", points, {}, explained_variance=[0.415, 0.2]),
    )
    written = texts(render(sheet))
    assert [t for t in written if "of variance" in t] == [
        "PC1 (41.5% of variance)",
        "PC2 (20.0% of variance)",
    ]
    assert {"2024-01-01", "2024-12-31"} <= set(written)
    assert any(text.startswith("Dimensions 1 and 2 of 3") for text in written)


def test_a_long_sweep_is_thinned_and_keeps_the_published_run():
    points, _ = islands(20)
    panels = [Panel("", points, {}, a_run(id=f"run_{seed}", seed=seed)) for seed in range(200)]
    sheet = a_sheet(
        figure=a_figure(layout="sweep"), run=panels[3].run, coordinates=points, color=None, sweep=panels
    )
    written = " ".join(texts(render(sheet)))
    seeds = re.findall(r"seed\xa0(\d+)", written)
    assert len(seeds) == 36 and "3" in seeds
    assert "36 of 200 maps" in written


def test_diagnostics_draw_every_chart_that_has_data():
    shepard = {"original_edges": [0, 1, 2], "map_edges": [0, 1, 2], "counts": [[5, 1], [0, 7]]}
    run = a_run(diagnostics={"kl_curve": [(50, 3.0), (100, 1.0)]})
    metrics = run.metrics | {
        "rnx": measure("rnx", None, reason="too few rows"),
        "shepard": measure("shepard", 0.5, data=shepard),
    }
    points = {"trustworthiness": np.linspace(0, 1, 1200), "knn": np.r_[np.nan, np.ones(1199)]}
    written = texts(
        render(a_sheet(figure=a_figure(layout="diagnostics"), run=run, metrics=metrics, points=points))
    )
    assert {"Convergence", "distance on the map", "Area under R_NX: undefined"} <= set(written)
    assert "Scores by row are drawn for the measured sample of rows." in written
    assert any(re.fullmatch(r"Neighbours kept \(KNN\), k = 10 +0.580", text) for text in written)


def test_boundaries_show_each_profile_with_its_verdict():
    sheet = a_sheet(figure=a_figure(layout="boundaries"), audit=some_evidence())
    assert {"$x^$ | 2", "valley", "Every map shows the same two islands."} <= set(texts(render(sheet)))


@pytest.mark.parametrize("layout", ["boundaries", "beside_pca"])
def test_a_layout_without_its_material_is_refused(layout):
    with pytest.raises(Invalid) as refusal:
        render(a_sheet(figure=a_figure(layout=layout)))
    assert refusal.value.field == "layout"


def test_a_large_preview_says_that_it_is_one():
    points = np.array([[0, 1], [0, 1.0]])
    corner = {size: pixels(preview(points, None, size))[-20:, -100:].min() for size in (200, 600)}
    assert corner[200] == 255 and corner[600] < 150


def test_alignment_equals_scipys_procrustes_and_skips_dropped_rows():
    rng = np.random.default_rng(0)
    reference = rng.normal(size=(50, 2)) * [3, 1] + 7
    moved = (reference + rng.normal(0, 0.3, (50, 2))) @ [[0, 5], [5, 0]] - 20
    aligned = align(np.vstack([reference, [0, 0]]), np.vstack([moved, [np.nan, np.nan]]))
    _, expected, _ = procrustes(reference, moved)
    centred = aligned[:-1] - reference.mean(axis=0)
    assert centred / np.linalg.norm(centred) == pytest.approx(expected / np.linalg.norm(expected))
    assert np.isnan(aligned[-1]).all()


def test_the_continuous_scale_is_viridis():
    viridis = matplotlib.colormaps["viridis"](np.linspace(0, 1, 256), bytes=True)[:, :3]
    assert np.abs(palette.continuous(256).astype(int) - viridis).mean() < 2
