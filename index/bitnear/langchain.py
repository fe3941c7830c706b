"""A collection of embeddings as a LangChain `VectorStore`. It needs the extra `langchain`."""

from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from typing import Any, Self

import numpy as np

from bitnear.errors import InvalidInput, MissingExtra
from bitnear.protocols import AnyDatabase
from bitnear.results import Hit, Record

if find_spec("langchain_core") is None:
    raise MissingExtra("the vector store needs LangChain: install it with `pip install 'bitnear[langchain]'`")

from langchain_core import embeddings as langchain_embeddings
from langchain_core.documents import Document
from langchain_core.vectorstores import VectorStore
from langchain_core.vectorstores.utils import maximal_marginal_relevance

TEXT_FIELD = "page_content"


class BitnearVectorStore(VectorStore):  # type: ignore[misc]
    """The collection `name` of a `Database` or a `Client`, made when the first documents come.

    A document's text is the field `page_content`, beside its metadata. Searches take a collection's options, such as
    `filter`. Their scores are cosine distances, and a relevance is the similarity, or 0 if that is negative.
    """

    def __init__(self, db: AnyDatabase, name: str, embedding: langchain_embeddings.Embeddings) -> None:
        self._db, self._name, self._embedding = db, name, embedding

    @property
    def embeddings(self) -> langchain_embeddings.Embeddings:
        return self._embedding

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        embedding: langchain_embeddings.Embeddings,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        db: AnyDatabase,
        name: str,
        ids: list[str] | None = None,
    ) -> Self:
        store = cls(db, name, embedding)
        store.add_texts(texts, metadatas, ids=ids)
        return store

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **_: Any,
    ) -> list[str]:
        if not (texts := list(texts)):
            return []
        metadatas = metadatas or [{}] * len(texts)
        if len(metadatas) != len(texts) or any(TEXT_FIELD in fields for fields in metadatas):
            raise InvalidInput(f"give one metadata for each text, without the field {TEXT_FIELD}, which holds the text")
        vectors = np.array(self._embedding.embed_documents(texts))
        known = self._name in self._db
        collection = self._db[self._name] if known else self._db.create(self._name, dimensions=vectors.shape[1])
        metadata = [fields | {TEXT_FIELD: text} for text, fields in zip(texts, metadatas, strict=True)]
        return collection.upsert(vectors, ids, metadata)

    def delete(self, ids: list[str] | None = None, **options: Any) -> bool:
        """The documents with these ids, or those that pass a `filter`."""
        if self._name in self._db:
            self._db[self._name].delete(ids, **options)
        return True

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        return list(map(_document, filter(None, self._db[self._name].get_many(ids)))) if self._name in self._db else []

    def similarity_search(self, query: str, k: int = 4, **options: Any) -> list[Document]:
        return self.similarity_search_by_vector(self._embedding.embed_query(query), k, **options)

    def similarity_search_by_vector(self, embedding: list[float], k: int = 4, **options: Any) -> list[Document]:
        return list(map(_document, self._hits(embedding, k=k, **options)))

    def similarity_search_with_score(self, query: str, k: int = 4, **options: Any) -> list[tuple[Document, float]]:
        return [
            (_document(hit), hit.distance) for hit in self._hits(self._embedding.embed_query(query), k=k, **options)
        ]

    def max_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **options: Any
    ) -> list[Document]:
        vector = self._embedding.embed_query(query)
        return self.max_marginal_relevance_search_by_vector(vector, k, fetch_k, lambda_mult, **options)

    def max_marginal_relevance_search_by_vector(
        self, embedding: list[float], k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **options: Any
    ) -> list[Document]:
        hits = self._hits(embedding, k=fetch_k, with_vectors=True, **options)
        chosen = maximal_marginal_relevance(np.array(embedding), [hit.vector for hit in hits], lambda_mult, k)
        return [_document(hits[place]) for place in chosen]

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        return lambda distance: max(1 - distance, 0)

    def _hits(self, vector: list[float], **options: Any) -> list[Hit]:
        return self._db[self._name].search(vector, **options).hits if self._name in self._db else []


def _document(row: Hit | Record) -> Document:
    return Document(id=row.id, page_content=row.metadata.pop(TEXT_FIELD, ""), metadata=row.metadata)
