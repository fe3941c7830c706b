"""Every option that calls share, declared once.

A call takes a group as `**options: Unpack[Group]`, and None always stands for the default. The service makes its
request fields from these declarations and the command line its flags, so nothing here may load NumPy. Only the engine
checks values, which keeps its messages the same on every interface.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, get_args, get_origin

from bitnear.errors import InvalidInput
from bitnear.work import Progress

MAX_SKIPPED_BY_SERVER = 1000
"""The service's `max_skipped`."""

SAMPLED_QUERIES = 100
"""The rows that serve as queries for `recall`, unless it is given some."""

Id = str | int


class About(NamedTuple):
    """What the interfaces say of an option. One without this exists in Python alone."""

    text: str
    metavar: str | None = None
    variable: bool = False
    """Whether the command line also reads it from the environment."""
    least: float | None = None
    most: float | None = None
    remote: bool = True
    """Whether a server takes it."""


BitOrder = Literal["big", "little"]
Precision = Literal["float32", "float16"]
Strategy = Literal["auto", "pivot", "scan"]
Method = Literal["butina", "components"]
RepeatedIds = Literal["number", "first", "last", "error"]

_MEASURES = (
    "jaccard (or tanimoto), hamming, dice, cosine, tversky, correlation, yule, russell_rao, sokal_michener, "
    "rogers_tanimoto, rogers_tanimoto_a or kulzinsky."
)
MeasureName = Annotated[str | None, About(_MEASURES, "NAME", variable=True)]
Beta = Annotated[float | None, About("The weight of the bits that neither vector has.", None, True, 0, 1)]
Weights = Annotated[Sequence[float] | None, About("Tversky's, of the query's own bits and the row's.", "W1,W2", True)]
MaxDistance = Annotated[float | None, About("An inclusive threshold.", variable=True, least=0)]
MinSimilarity = Annotated[float | None, About("The same as a distance of 1 minus this.", None, True, 0, 1)]
Filter = Annotated[dict[str, Any] | None, About('Only rows whose metadata match, as {"year": {"$gte": 2020}}.', "JSON")]
OtherFilter = Annotated[dict[str, Any] | None, About("The same for the rows of other.", "JSON")]
Bins = Annotated[int | None, About("Equal steps up to the greatest distance: 100, and at most 1,000.")]
PackedOrder = Annotated[BitOrder | None, About("Which bit of a byte comes first: big is the high one.", variable=True)]
FingerprintName = Annotated[
    str | None,
    About("morgan, morgan3, fcfp, rdkit, atom_pair, torsion, pattern, maccs, or a chemfp type.", "NAME", variable=True),
]
Bits = Annotated[int | None, About("The length of a vector, if nothing else shows it.", None, True, 1, 65_536)]
Dimensions = Annotated[int | None, About("The length of an embedding: a vector of real numbers.", least=1, most=65_536)]
StoredPrecision = Annotated[Precision | None, About("How embeddings are kept: by default, as float32.")]


class ProgressOptions(TypedDict, total=False):
    progress: Progress | None


class WorkOptions(ProgressOptions, total=False):
    threads: Annotated[int | None, About("By default, all cores.", variable=True, remote=False)]


class MeasureOptions(TypedDict, total=False):
    """By default a collection's own, and otherwise `jaccard` at β = 1."""

    measure: MeasureName
    beta: Beta
    weights: Weights


class PlanOptions(MeasureOptions, total=False):
    strategy: Annotated[Strategy | None, About("The answer is the same with each.", variable=True)]


class ThresholdOptions(PlanOptions, WorkOptions, total=False):
    """`max_distance` stands beside these, since calls take it by position too."""

    min_similarity: MinSimilarity


class NeighbourOptions(ThresholdOptions, total=False):
    k: Annotated[int | None, About("How many neighbours.", variable=True, least=1)]


class MaskOptions(TypedDict, total=False):
    mask: Annotated[
        object | None, About("With hamming, count only this vector's set bits; or one for each query.", "TEXT")
    ]


class ShowOptions(TypedDict, total=False):
    fields: Annotated[Sequence[str] | None, About("Only these fields of the metadata.", "NAME,NAME")]
    with_vectors: Annotated[bool | None, About("Give each hit's vector too.")]


class WithinOptions(NeighbourOptions, MaskOptions, total=False):
    pass


class SearchOptions(WithinOptions, ShowOptions, total=False):
    """With a threshold and no `k`, every hit comes back; with neither, ten."""

    max_distance: MaxDistance
    filter: Filter
    group_by: Annotated[str | None, About("Give only the best row of each value of this field.", "FIELD")]
    oversample: Annotated[
        float | None, About("Embeddings: shortlist k times so many rows. By default 10 or more.", least=1)
    ]
    exact: Annotated[bool | None, About("Embeddings: compare with every row.")]


class RecallOptions(WorkOptions, total=False):
    filter: Filter


class RadiusOptions(ThresholdOptions, MaskOptions, total=False):
    pass


class CountOptions(RadiusOptions, total=False):
    filter: Filter


class SubstructureOptions(ShowOptions, WorkOptions, total=False):
    pass


class JoinOptions(ThresholdOptions, total=False):
    max_pairs: Annotated[int | None, About("Refuse a job with more pairs than this.", variable=True)]


class ClusterOptions(JoinOptions, total=False):
    reordering: Annotated[bool | None, About("Butina: count the neighbours anew after each cluster, as RDKit can.")]


class PairOptions(JoinOptions, NeighbourOptions, total=False):
    pass


class SeedOptions(TypedDict, total=False):
    seed: Annotated[int | None, About("Of the random choice of rows: 0.")]


class DiverseOptions(PlanOptions, SeedOptions, ProgressOptions, total=False):
    """With a threshold, the picking ends once every row is within it of some pick."""

    max_distance: MaxDistance
    min_similarity: MinSimilarity


class VoteOptions(WorkOptions, total=False):
    k: Annotated[int | None, About("How many neighbours vote: 1, and at most 1,000.")]


class ClassifyOptions(MeasureOptions, VoteOptions, total=False):
    pass


class SweepOptions(ProgressOptions, total=False):
    measures: Annotated[Sequence[str] | None, About("By default, all.", "NAME,NAME")]
    betas: Annotated[Sequence[float] | None, About("By default from 0 to 1 in tenths; at most 101.", "B1,B2")]
    weights: Weights


class EvaluateOptions(SweepOptions, VoteOptions, SeedOptions, total=False):
    sample: Annotated[int | None, About("How many rows to leave out, one at a time: 1,000.")]


class FeatureOptions(SeedOptions, ProgressOptions, total=False):
    n: Annotated[int | None, About("The most bits to choose: 10, and at most 100.")]
    smoothing: Annotated[float | None, About("Added to each count of ones and of zeros: 1.")]
    holdout: Annotated[float | None, About("The share of each class that is kept for testing: 0.25.")]


class HistogramOptions(SeedOptions, total=False):
    bins: Bins
    pairs: Annotated[int | None, About("How many pairs of stored rows to compare: 100,000, and at most 1,000,000.")]


class EntropyOptions(MeasureOptions, HistogramOptions, total=False):
    pass


class CurveOptions(SweepOptions, HistogramOptions, total=False):
    pass


class TiiOptions(TypedDict, total=False):
    """The vectors for which triangle-inequality invariance is judged."""

    bits: Annotated[int | None, About("For TII: N, the length of a vector.")]
    max_ones: Annotated[int | None, About("For TII: λ, the most bits that a vector has set.")]
    max_overlap: Annotated[int | None, About("For TII: M, the most that two vectors share. By default, λ.")]


class ReadOptions(TypedDict, total=False):
    """How to read a file, where it does not say so itself."""

    format: Annotated[
        str | None, About("csv, tsv, smi, sdf, fps, json, jsonl, parquet or npy, if the file does not show it.", "NAME")
    ]
    bits: Bits
    bit_order: PackedOrder
    dimensions: Dimensions
    precision: StoredPrecision
    id_column: Annotated[str | None, About("The column, key or SD field of the id.", "NAME", variable=True)]
    vector_column: Annotated[str | None, About("The column of the vector, or FIRST:LAST of its bits.", "NAME", True)]
    vector_form: Annotated[str | None, About("hex, bits, base64, uint64, smiles and so on.", "NAME", variable=True)]
    fingerprint: FingerprintName
    repeated_ids: Annotated[RepeatedIds | None, About("What becomes of rows whose id an earlier row has.")]
    encoding: Annotated[str | None, About("Of a text file: utf-8, or such as cp1252 or utf-16.", "NAME")]
    delimiter: Annotated[str | None, About("What parts a table's cells: a character, tab or space.", "TEXT")]
    header_line: Annotated[int | None, About("The line of a table's header, or 0 for none.", least=0, most=1000)]
    decimal_mark: Annotated[Literal[".", ","] | None, About("Of the numbers in a text file's fields.")]
    skip_invalid: Annotated[bool | None, About("Leave out and report bad rows, instead of stopping.")]
    max_bytes: int | None
    """The most that the file may hold, once unpacked."""
    max_skipped: int | None
    """The most bad rows that are listed. A note counts them all."""


class ImportOptions(ReadOptions, total=False):
    """`measure` and `beta` become those of a new collection."""

    measure: MeasureName
    beta: Beta


def checked[Group: Mapping[str, Any]](options: Group, group: Any) -> Group:
    """The options, if the group has them all."""
    if not group.__optional_keys__.issuperset(options):
        unknown = min(options.keys() - group.__optional_keys__)
        raise InvalidInput(f"{unknown} is not an option of this call, which takes {', '.join(group.__annotations__)}")
    return options


def given(options: Mapping[str, Any] | None = None, /, **more: Any) -> dict[str, Any]:
    """Those that are not None, so that the defaults of whoever gets them apply."""
    return {name: value for name, value in {**(options or {}), **more}.items() if value is not None}


def described(hint: Any) -> tuple[Any, About] | None:
    """An option's type, less its None, and what is said of it. None for any other annotation."""
    if get_origin(hint) is Annotated and isinstance(about := hint.__metadata__[0], About):
        return get_args(hint.__origin__)[0], about
    return None
