"""A client of the bitnear service, with the methods and result types of `bitnear.Database` and `bitnear.Collection`."""

from bitnear_client.client import Client
from bitnear_client.remote_collection import RemoteCollection

__all__ = ["Client", "RemoteCollection"]
