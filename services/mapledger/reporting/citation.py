"""How to cite a figure, and whom its methods paragraph cites."""

from mapledger.schemas.figures import Figure
from mapledger.schemas.report import Reference


def _work(authors: str, year: int, title: str, venue: str, url: str) -> Reference:
    return Reference(authors=authors, year=year, title=title, venue=venue, url=url)


WORKS = {
    "tsne": _work(
        "van der Maaten & Hinton",
        2008,
        "Visualizing data using t-SNE",
        "Journal of Machine Learning Research 9, 2579–2605",
        "https://jmlr.org/papers/v9/vandermaaten08a.html",
    ),
    "opentsne": _work(
        "Poličar, Stražar & Zupan",
        2024,
        "openTSNE: a modular Python library for t-SNE dimensionality reduction and embedding",
        "Journal of Statistical Software 109(3), 1–30",
        "https://doi.org/10.18637/jss.v109.i03",
    ),
    "umap": _work(
        "McInnes, Healy & Melville",
        2018,
        "UMAP: Uniform Manifold Approximation and Projection for dimension reduction",
        "arXiv:1802.03426",
        "https://doi.org/10.48550/arXiv.1802.03426",
    ),
    "densmap": _work(
        "Narayan, Berger & Cho",
        2021,
        "Assessing single-cell transcriptomic variability through density-preserving data visualization",
        "Nature Biotechnology 39, 765–774",
        "https://doi.org/10.1038/s41587-020-00801-7",
    ),
    "pca": _work(
        "Jolliffe & Cadima",
        2016,
        "Principal component analysis: a review and recent developments",
        "Philosophical Transactions of the Royal Society A 374, 20150202",
        "https://doi.org/10.1098/rsta.2015.0202",
    ),
    "trustworthiness": _work(
        "Venna & Kaski",
        2001,
        "Neighborhood preservation in nonlinear projection methods: an experimental study",
        "Artificial Neural Networks, ICANN 2001, 485–491",
        "https://doi.org/10.1007/3-540-44668-0_68",
    ),
    "knn": _work(
        "Kobak & Berens",
        2019,
        "The art of using t-SNE for single-cell transcriptomics",
        "Nature Communications 10, 5416",
        "https://doi.org/10.1038/s41467-019-13056-x",
    ),
}

_TEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_"}
    | {
        "\\": r"\textbackslash{}",
        # BibTeX counts braces even behind a backslash.
        "{": r"\textbraceleft{}",
        "}": r"\textbraceright{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
    }
)


def _tex(text: str) -> str:
    return " ".join(text.split()).translate(_TEX)


def bibtex(figure: Figure, url: str) -> str:
    """It names no author: a key's name is not a person's, and the citation of a public figure is public."""
    note = f"mapledger figure {figure.id}, run {figure.run}"
    if figure.retraction:
        successor = figure.retraction.superseded_by
        note += f". Superseded by {successor}" if successor else ". Retracted"
    fields = {
        "title": "{" + _tex(figure.title) + "}",
        "key": _tex(figure.id),
        "year": str(figure.created_at.year),
        "date": figure.created_at.date().isoformat(),
        "url": url.replace("{", "%7B").replace("}", "%7D"),
        "note": _tex(note),
    }
    lines = "".join(f"  {name} = {{{text}}},\n" for name, text in fields.items())
    return f"@misc{{{figure.id},\n{lines}}}\n"
