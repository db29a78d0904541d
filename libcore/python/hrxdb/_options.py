"""The keywords of each call, for type checkers and editors. They are the tools' options, with underscores."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

Path: TypeAlias = str | os.PathLike[str]
# A NumPy array, or a tensor of whichever library the caller uses.
Array: TypeAlias = Any
# A path or several, a matrix, or a table.
Source: TypeAlias = Any
Metric: TypeAlias = Literal["cosine", "cosine-distance", "ip", "l2", "l2sq", "hamming", "maxsim"]
Count: TypeAlias = int | Literal["all"]
RowList: TypeAlias = Iterable[int] | Iterable[bool] | Path
IdList: TypeAlias = Iterable[str] | Iterable[int] | Path
# A function gets the activity, how much of it is done, and the total or 0.
Progress: TypeAlias = bool | Callable[[str, int, int], object] | None


class Watching(TypedDict, total=False):
    progress: Progress


class Reading(TypedDict, total=False):
    ids: IdList | None
    columns: Mapping[str, Iterable[object]] | None
    documents: bool
    lengths: Iterable[int] | Path | None
    prefix: int | None
    skip_bad: bool
    vector_field: str | None
    id_field: str | None
    input_format: str | None
    dims: int | None
    dtype: Literal["f16", "bf16", "f32", "f64", "u8", "i8"] | None
    header: bool | None
    file_order: Literal["given", "natural", "alphabetical"] | None


class Placing(TypedDict, total=False):
    device: object
    threads: int | None
    memory: int | str | None
    sketch: Literal["auto", "none", 4, 8] | None
    schedule: str | None


class Opening(Reading, Placing, total=False):
    pass


class OpenOptions(Opening, Watching, total=False):
    pass


class Filtering(Watching, total=False):
    where: str | Sequence[str] | None
    rows: range | slice | tuple[int, int] | None
    exclude_rows: RowList | None
    only_rows: RowList | None
    exclude_ids: IdList | None
    only_ids: IdList | None


class JoinOptions(Filtering, total=False):
    metric: Metric | None
    min_score: float | None
    max_score: float | None
    index: Path | None
    recall: float | None
    probes: Count | None
    rerank: Count | None


class ListOptions(JoinOptions, total=False):
    group_by: str | None


class SearchOptions(ListOptions, total=False):
    exclude_query_id: bool
    positive_rows: Iterable[Iterable[int]] | None
    relative_margin: float | None
    skip: int
    query_ids: IdList | None
    query_lengths: Iterable[int] | Path | None
    query_field: str | None
    query_id_field: str | None


class GraphOptions(ListOptions, total=False):
    self: Literal["exclude", "first"]


class PairOptions(JoinOptions, total=False):
    against: Source


class DedupOptions(PairOptions, total=False):
    prefer: str | None
    kept_out: Path | None


class MatchOptions(Filtering, total=False):
    min_margin: float | None
    min_score: float | None
    max_score: float | None


class KMeansOptions(Filtering, total=False):
    metric: Literal["l2", "l2sq", "cosine", "cosine-distance"]
    starts: Literal["kmeans++", "sample"]
    rounds: int
    seed: int


class IndexOptions(Watching, total=False):
    type: Literal["auto", "ivf-flat", "ivf-pq", "binary"]
    metric: Metric | None
    lists: int | None
    code_bytes: int | None
    seed: int


class IngestOptions(Reading, Watching, total=False):
    store: Literal["f16", "f32"] | None
    normalize: bool
    no_sketch: bool
    duplicates: Literal["keep", "first", "last", "error"]
    where: str | Sequence[str] | None
    keep: str | Sequence[str] | None
    as_string: str | Sequence[str] | None


# The functions open their corpus as well.


class OpenAndSearch(Opening, SearchOptions, total=False):
    pass


class OpenAndGraph(Opening, GraphOptions, total=False):
    pass


class OpenAndJoin(Opening, JoinOptions, total=False):
    pass


class OpenAndPair(Opening, PairOptions, total=False):
    pass


class OpenAndDedup(Opening, DedupOptions, total=False):
    pass


class OpenAndMatch(Opening, MatchOptions, total=False):
    pass


class OpenAndCluster(Opening, KMeansOptions, total=False):
    pass


class OpenAndIndex(Opening, IndexOptions, total=False):
    pass
