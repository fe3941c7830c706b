"""A server's collection, assembled from one class for each of its jobs."""

from bitnear_client.exports import Exports
from bitnear_client.jobs import Jobs
from bitnear_client.rows import Rows
from bitnear_client.searching import Searching
from bitnear_client.studies import Studies


class RemoteCollection(
    Rows,
    Searching,
    Jobs,
    Studies,
    Exports,
):
    """The methods of `bitnear.Collection`, each as one request. A `Client` makes and opens them."""
