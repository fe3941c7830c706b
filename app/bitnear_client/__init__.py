"""A client for the bitnear service."""
