"""The parameters of each method. A list in place of a value sweeps it."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from mapledger.schemas.base import Model, Name, Request, Seed, Values

Method = Literal["tsne", "umap", "pca"]
T = TypeVar("T")


def _one_complaint(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    """A union complains once for each member; only the member that the user meant is of use."""
    try:
        return handler(value)
    except ValidationError as refusal:
        errors = refusal.errors()
        meant = [error for error in errors if error["type"] != "list_type" and error["input"] is not value]
        error = (meant or errors)[-1 if value == [] else 0]
        # Whoever reports the error shows the field's value, but not which item of a list is at fault.
        item = "" if error["input"] is value else f", not {error['input']!r:.60}"
        raise ValueError(f"{error['msg']}{item}") from None


# Not a `type` statement, which would name it in the OpenAPI document and hide it from the CLI and the forms.
Sweep = Annotated[T | Annotated[list[T], Field(min_length=1, max_length=1000)], WrapValidator(_one_complaint)]

Perplexity = Annotated[float, Field(ge=1, le=100_000)]
Scales = Annotated[list[Perplexity], Field(min_length=2, max_length=8)]
Exaggeration = Annotated[float, Field(ge=0.1, le=1000)]
Rate = Annotated[float, Field(gt=0, le=1e9)]
Iterations = Annotated[int, Field(ge=0, le=100_000)]
Momentum = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Axes = Annotated[int, Field(ge=2, le=50)]


class TsneSpec(Request):
    """t-SNE. Names and defaults follow openTSNE."""

    method: Literal["tsne"]
    perplexity: Sweep[Perplexity] | None = None
    """The effective number of neighbours, below the number of rows. Left out: 30, or a third of the rows."""
    multiscale: Sweep[Scales] | None = None
    """Perplexities whose affinities are averaged, in place of `perplexity`. A list of lists sweeps it."""
    n_components: Sweep[Annotated[int, Field(ge=2, le=3)]] = 2
    """Dimensions of the map."""
    init: Sweep[Literal["pca", "spectral", "random"]] | None = None
    """The start. Left out: `pca`."""
    init_run: Name | None = None
    """An earlier run of the same rows to start from, in place of `init`."""
    learning_rate: Sweep[Rate | Literal["auto"]] = "auto"
    """In openTSNE's units, 4 times scikit-learn's. `auto` is rows / exaggeration in each phase."""
    early_exaggeration: Sweep[Exaggeration] = 12.0
    """The factor on attraction in the first phase."""
    early_exaggeration_iter: Sweep[Iterations] | None = None
    """Iterations of the first phase. Left out: 250, or at most 1,000 under `opt_sne`."""
    early_learning_rate: Sweep[Rate] | None = None
    """The learning rate of the first phase, if it is not to follow `learning_rate`."""
    n_iter: Sweep[Iterations] | None = None
    """Iterations after early exaggeration. Left out: 500, or at most 3,000 under `opt_sne`."""
    exaggeration: Sweep[Exaggeration] | None = None
    """The factor on attraction during `n_iter`. Left out: 1 up to 100,000 rows, rising to 4 at a million."""
    late_exaggeration: Sweep[Exaggeration] | None = None
    """The factor on attraction in a last phase, which tightens clusters. Left out: no such phase."""
    late_exaggeration_iter: Sweep[Iterations] = 250
    """Iterations of that last phase, after `n_iter`."""
    late_learning_rate: Sweep[Rate] | None = None
    """The learning rate of that last phase, if it is not to follow `learning_rate`."""
    initial_momentum: Sweep[Momentum] = 0.8
    """Momentum during early exaggeration."""
    final_momentum: Sweep[Momentum] = 0.8
    """Momentum afterwards."""
    dof: Sweep[Annotated[float, Field(ge=0.1, le=100)]] = 1.0
    """Degrees of freedom of the map's kernel. Below 1 its tails are heavier, and clusters split further."""
    schedule: Sweep[Literal["fixed", "opt_sne"]] = "fixed"
    """`opt_sne` ends each phase from the KL curve (Belkina et al. 2019); iteration counts are then limits."""
    engine: Sweep[Literal["accelerated", "stock"]] | None = None
    """`stock` is openTSNE's own gradient and step. Left out: `accelerated` in 2 dimensions, `stock` in 3."""


class UmapSpec(Request):
    """UMAP. Names and defaults follow umap-learn's modern layout."""

    method: Literal["umap"]
    n_neighbors: Sweep[Annotated[int, Field(ge=2, le=100_000)]] | None = None
    """The size of a neighbourhood, counting the row itself; below the number of rows. Left out: up to 15."""
    min_dist: Sweep[Annotated[float, Field(ge=0, le=10)]] = 0.1
    """How tightly points may pack; at most `spread`."""
    spread: Sweep[Annotated[float, Field(ge=0.1, le=10)]] = 1.0
    """The scale of the map's kernel."""
    n_components: Sweep[Axes] = 2
    """Dimensions of the map; at most the number of rows less 2."""
    n_epochs: Sweep[Annotated[int, Field(ge=11, le=100_000)]] | None = None
    """Left out: 500 up to 10,000 rows and 200 above, and 200 more for densMAP."""
    init: Sweep[Literal["recursive", "pca", "spectral", "random"]] | None = None
    """The start. Left out: `recursive`, which lays out ever coarser graphs from PCA's arrangement."""
    init_run: Name | None = None
    """An earlier run of the same rows to start from, in place of `init`."""
    learning_rate: Sweep[Annotated[float, Field(gt=0, le=100)]] = 1.0
    """The size of the first steps."""
    repulsion_strength: Sweep[Annotated[float, Field(gt=0, le=100)]] = 1.0
    """The weight of negative samples."""
    negative_sample_rate: Sweep[Annotated[int, Field(ge=1, le=100)]] = 5
    """Negative samples for each sampled edge."""
    densmap: Sweep[bool] = False
    """Whether to preserve local density (Narayan et al. 2021)."""
    dens_lambda: Sweep[Annotated[float, Field(ge=0, le=100)]] = 2.0
    """The weight of densMAP's density term."""
    dens_frac: Sweep[Share] = 0.3
    """The share of the epochs, at the end, that use the density term."""
    supervised: Name | None = None
    """An annotation whose classes shape the map. The map is then no evidence that they separate."""
    target_weight: Sweep[Share] = 0.5
    """How far `supervised` outweighs the data; 1 cuts every edge between classes."""
    engine: Sweep[Literal["accelerated", "stock"]] | None = None
    """`stock` is umap-learn's own epoch. Left out: `accelerated` in 2 dimensions without densMAP, else `stock`."""


class PcaSpec(Request):
    """Principal components; classical scaling for precomputed distances."""

    method: Literal["pca"]
    n_components: Sweep[Axes] = 2
    """Dimensions of the map."""


EmbeddingSpec = Annotated[TsneSpec | UmapSpec | PcaSpec, Field(discriminator="method")]


class Setting(Model):
    """One map to make: a point of a sweep, before defaults are filled in."""

    method: Method
    seed: Seed
    requested: Values


class Engine(Model):
    """The code that made a map."""

    library: str
    version: str
    parts: dict[str, str] = Field(default_factory=dict)
    """Which code ran each stage."""


class Loading(Model):
    feature: str
    weight: float


class Diagnostics(Model):
    kl_curve: list[tuple[int, float]] | None = None
    """Iteration and Kullback–Leibler divergence, for t-SNE. Exaggeration is taken out of it."""
    converged: bool | None = None
    """Whether that curve had levelled off."""
    graph_components: int | None = None
    """Connected components of the graph that was laid out."""
    explained_variance: list[float] | None = None
    """Each axis's share of the variance, for PCA. What a closing `pca` step left out counts too."""
    loadings: list[list[Loading]] | None = None
    """For each axis of a PCA map, the 100 features that weigh most, heaviest first."""
