"""A collection, assembled from one class for each of its jobs."""

from bitnear.store.exports import ExportMethods
from bitnear.store.jobs import JobMethods
from bitnear.store.rows import RowMethods
from bitnear.store.searches import SearchMethods
from bitnear.store.studies import StudyMethods


class Collection(
    RowMethods,
    SearchMethods,
    JobMethods,
    StudyMethods,
    ExportMethods,
):
    """Stored vectors of one length, with ids and metadata. A `Database` makes and opens them."""
