"""FAISS behind the least FastAPI that searches. Its arguments are a .npy file and a listening socket's descriptor."""

import socket
import sys

import numpy as np
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.peers import faiss_flat


class Query(BaseModel):
    vector: str
    k: int


class Hit(BaseModel):
    id: int
    distance: int


class Found(BaseModel):
    hits: list[Hit]


def main(rows: str, descriptor: str) -> None:
    index, app = faiss_flat(np.load(rows)), FastAPI()

    @app.post("/threads")
    def on_threads(query: Query) -> Found:
        distances, ids = index.search(np.frombuffer(bytes.fromhex(query.vector), np.uint8)[None], query.k)
        return Found(hits=[Hit(id=i, distance=d) for i, d in zip(ids[0].tolist(), distances[0].tolist(), strict=True)])

    @app.post("/loop")
    async def on_the_loop(query: Query) -> Found:
        return on_threads(query)

    config = uvicorn.Config(app, access_log=False, log_level="warning", timeout_keep_alive=600)
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    main(*sys.argv[1:])
