"""Durable storage: SQLite as the truth, and segments derived from it."""
