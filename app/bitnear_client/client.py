"""A server: its collections, and the studies that need none, under the names that they have in `bitnear`."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

from bitnear import (
    AnyDatabase,
    BayesError,
    Checked,
    Curves,
    Entropy,
    Imported,
    Info,
    Inspection,
    InvalidInput,
    Measure,
    NotFound,
    Progress,
    Properties,
)
from bitnear.formats import check_table_options, format_of, save_frame
from bitnear.options import (
    Beta,
    Bits,
    CurveOptions,
    Dimensions,
    EntropyOptions,
    FingerprintName,
    ImportOptions,
    MeasureName,
    PackedOrder,
    ReadOptions,
    StoredPrecision,
    TiiOptions,
    Weights,
    checked,
    given,
)
from bitnear.work import FilePath
from bitnear_client.connection import Connection
from bitnear_client.encoding import build, collection_path, sent
from bitnear_client.remote_collection import RemoteCollection


class Client(AnyDatabase):
    """The methods of `bitnear.Database`, on the server at `url`. Any number of threads may share one.

    `timeout` is the most seconds to wait for the server's next bytes; by default, as long as its work takes.
    """

    def __init__(self, url: str, api_key: str | None = None, *, timeout: float | None = None) -> None:
        self._connection = Connection(url, api_key, timeout)

    def __repr__(self) -> str:
        return f"<bitnear_client.Client of {self._connection.url}>"

    def __contains__(self, name: str) -> bool:
        try:
            self[name]
        except NotFound:
            return False
        return True

    def __getitem__(self, name: str) -> RemoteCollection:
        """This asks the server whether the collection exists, so keep the answer for many calls."""
        try:
            collection = RemoteCollection(self._connection, name)
            collection.info()
        except InvalidInput:
            raise NotFound(f"there is no collection {name!r}") from None
        return collection

    def names(self) -> list[str]:
        return [info.name for info in self.collections()]

    def collections(self) -> list[Info]:
        return build(list[Info], self._connection.call("GET", "/collections")["collections"])

    def create(
        self,
        name: str,
        bits: Bits = None,
        measure: MeasureName = None,
        beta: Beta = None,
        bit_order: PackedOrder = None,
        *,
        fingerprint: FingerprintName = None,
        dimensions: Dimensions = None,
        precision: StoredPrecision = None,
    ) -> RemoteCollection:
        settings = given(bits=bits, measure=measure, beta=beta, bit_order=bit_order, fingerprint=fingerprint)
        self._connection.call("PUT", collection_path(name), given(settings, dimensions=dimensions, precision=precision))
        return RemoteCollection(self._connection, name)

    def drop(self, name: str) -> None:
        self._connection.call("DELETE", collection_path(name))

    def import_file(
        self, name: str, path: FilePath, *, progress: Progress | None = None, **options: Unpack[ImportOptions]
    ) -> Imported:
        """The file is a local one, and `progress` counts the bytes sent."""
        query = given(format=format_of(path)) | given(checked(options, ImportOptions))
        return build(
            Imported, self._connection.upload("POST", f"{collection_path(name)}/import", path, query, progress)
        )

    def import_table(
        self, name: str, frame: object, *, progress: Progress | None = None, **options: Unpack[ImportOptions]
    ) -> Imported:
        """The table travels as Parquet, so both sides need the extra `arrow`."""
        check_table_options(checked(options, ImportOptions))
        with TemporaryDirectory() as folder:
            save_frame(frame, path := Path(folder, "table.parquet"))
            return self.import_file(name, path, progress=progress, **options)

    def inspect_file(self, path: FilePath, **options: Unpack[ReadOptions]) -> Inspection:
        """As `bitnear.inspect_file`, but read by the server."""
        query = given(format=format_of(path)) | given(checked(options, ReadOptions))
        return build(Inspection, self._connection.upload("POST", "/inspect", path, query, None))

    def restore(self, name: str, path: FilePath, progress: Progress | None = None) -> RemoteCollection:
        self._connection.upload("PUT", f"{collection_path(name)}/snapshot", path, {}, progress)
        return RemoteCollection(self._connection, name)

    def check(self, name: str, progress: Progress | None = None) -> Checked:
        return build(Checked, self._connection.get(f"{collection_path(name)}/check"))

    def mend(self, name: str, drop: bool = False, progress: Progress | None = None) -> Checked:
        return build(Checked, self._connection.call("POST", f"{collection_path(name)}/mend", {"drop": drop}))

    def close(self) -> None:
        self._connection.close()

    def measures(self, beta: Beta = None) -> list[Properties]:
        """The property table."""
        return build(list[Properties], self._connection.get("/measures", beta=beta)["measures"])

    def properties(
        self, measure: str = "jaccard", beta: Beta = None, weights: Weights = None, **options: Unpack[TiiOptions]
    ) -> Properties:
        path, limits = f"{_measure_path(measure)}/properties", sent(options, TiiOptions)
        return build(Properties, self._connection.get(path, beta=beta, weights=weights, **limits))

    def entropy(self, *, bits: int, **options: Unpack[EntropyOptions]) -> Entropy:
        fields = given(sent(options, EntropyOptions))
        path = f"{_measure_path(fields.pop('measure', 'jaccard'))}/entropy"
        return build(Entropy, self._connection.get(path, bits=bits, **fields))

    def entropy_curves(self, *, bits: int, **options: Unpack[CurveOptions]) -> Curves:
        return build(Curves, self._connection.get("/entropy", bits=bits, **sent(options, CurveOptions)))

    def bayes_error(
        self, features: Iterable[Iterable[float]], prior: float = 0.5, candidates: Iterable[Iterable[float]] = ()
    ) -> BayesError:
        body = given(features=features, prior=prior, candidates=candidates)
        return build(BayesError, self._connection.call("POST", "/bayes-error", body))


def _measure_path(measure: str) -> str:
    return f"/measures/{Measure.parse(measure).name}"
