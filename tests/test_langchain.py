"""LangChain's own suite for vector stores, and what it leaves out."""

import pytest
from langchain_core.embeddings import Embeddings
from langchain_tests.integration_tests.vectorstores import VectorStoreIntegrationTests

from bitnear import Database, InvalidInput
from bitnear.langchain import BitnearVectorStore


@pytest.fixture
def db(tmp_path):
    with Database(tmp_path) as db:
        yield db


class TestStandard(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self, db):
        return BitnearVectorStore(db, "docs", self.get_embeddings())


class Compass(Embeddings):
    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))

    def embed_query(self, text):
        return [text.count("N") - text.count("S"), text.count("E") - text.count("W")]


def test_filters_scores_and_diversity(db):
    texts = ["NNNE", "NNE", "NW", "S"]
    store = BitnearVectorStore.from_texts(texts, Compass(), [{"n": n} for n in range(4)], db=db, name="docs")
    [(document, distance)] = store.similarity_search_with_score("N", 1, filter={"n": {"$gt": 2}})
    assert (document.page_content, document.metadata, distance) == ("S", {"n": 3}, 2)
    assert [score for _, score in store.similarity_search_with_relevance_scores("N")][2:] == pytest.approx(
        [0.5**0.5, 0]
    )
    assert [each.page_content for each in store.max_marginal_relevance_search("N", 2, 3)] == ["NNNE", "NW"]
    with pytest.raises(InvalidInput, match="page_content"):
        store.add_texts(["N"], [{"page_content": "other"}])
    with pytest.raises(InvalidInput, match="either ids or filter"):
        store.delete()
