"""Kills, flipped bits and interrupts. Each drill counts how its rounds ended; `FAULT` must never be among them."""

import os
import random
import shutil
import signal
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from bitnear import BitnearError, Collection, Database

FAULT = "lost, changed or stuck"

_WIDTH = 1024  # bytes a row, so that few rows make segment files and merges
_WRITERS = 3

Contents = dict[str, tuple[str, dict]]


def contents(collection: Collection) -> Contents:
    return {row.id: (row.vector, row.metadata) for row in collection.page(limit=100_000).items}


def _rows(seed: int, number: int) -> np.ndarray:
    return np.random.default_rng(seed).integers(256, size=(number, _WIDTH), dtype=np.uint8)


def _step(writer: int, number: int, before: Contents) -> tuple[Callable[[Collection], object], Contents]:
    """A writer's next write, and its rows afterwards. Writers have ids of their own."""
    rng = random.Random(f"{writer} {number}")
    ids = [f"{writer}-{id}" for id in rng.sample(range(600), rng.choice([1, 1, 5, 200]))]
    if number % 5 == 3:
        return lambda collection: collection.delete(ids), {id: row for id, row in before.items() if id not in ids}
    if number % 5 == 4 and before:
        id = rng.choice(sorted(before))
        return lambda collection: collection.set_metadata(id, {"n": -number}), before | {
            id: (before[id][0], {"n": -number})
        }
    vectors = _rows(number, len(ids))
    after = before | {id: (row.tobytes().hex(), {"n": number}) for id, row in zip(ids, vectors, strict=True)}
    return lambda collection: collection.upsert(vectors, ids, [{"n": number}] * len(ids)), after


def kills(folder: Path, rounds: int) -> Counter[str]:
    """Threads write, delete and edit while merges run, until their process is killed at a random moment."""
    moments, outcomes = random.Random(0), Counter[str]()
    states: list[Contents] = [{} for _ in range(_WRITERS)]
    with Database(folder) as db:
        db.warm_up()
        db.create("c", 8 * _WIDTH)
    for first in range(0, rounds * 1000, 1000):
        acknowledged = _run_until_killed(partial(_write_forever, folder, first, states), moments.uniform(0, 0.05))
        with Database(folder) as db:
            found, sound = contents(db["c"]), db.check("c").sound
        for writer in range(_WRITERS):
            done = acknowledged.count(writer)
            for number in range(first, first + done):
                states[writer] = _step(writer, number, states[writer])[1]
            own = {id: row for id, row in found.items() if id.startswith(f"{writer}-")}
            sound &= own in (states[writer], _step(writer, first + done, states[writer])[1])
            states[writer] = own
        outcomes["every acknowledged write, and no half of one" if sound else FAULT] += 1
    return outcomes


def _run_until_killed(work: Callable[[int], None], seconds: float) -> bytes:
    """What the work wrote to its pipe. It is killed so long after its first byte."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            work(writing)
        finally:
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        first = pipe.read(1)
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        return first + pipe.read()


def _write_forever(folder: Path, first: int, states: list[Contents], pipe: int) -> None:
    collection = Database(folder)["c"]

    def write(writer: int) -> None:
        state = states[writer]
        for number in count(first):
            work, state = _step(writer, number, state)
            work(collection)
            os.write(pipe, bytes([writer]))

    for writer in range(1, _WRITERS):
        threading.Thread(target=write, args=[writer], daemon=True).start()
    write(0)


def flips(folder: Path, rounds: int) -> Counter[str]:
    """One bit of `rows.sqlite` is flipped. The collection is then read, merged, saved as a snapshot, and mended."""
    places, outcomes = random.Random(0), Counter[str]()
    with Database(folder / "sound") as db:
        collection = db.create("c", 8 * _WIDTH)
        collection.upsert(_rows(0, 1100), range(1100), [{"text": "x" * (n % 700)} for n in range(1100)])
        collection.delete(range(0, 1100, 50))
        collection.set_metadata(7, {"edited": True})
        collection.upsert(_rows(1, 10), range(2000, 2010))
        expected = contents(collection)
    for _ in range(rounds):
        shutil.copytree(folder / "sound", folder / "flipped")
        table = folder / "flipped/collections/c/rows.sqlite"
        data = bytearray(table.read_bytes())
        data[places.randrange(len(data))] ^= 1 << places.randrange(8)
        table.write_bytes(data)
        with Database(folder / "flipped") as db:
            outcomes[after_damage(db, expected, folder / "snapshot")] += 1
        shutil.rmtree(folder / "flipped")
    return outcomes


def after_damage(db: Database, expected: Contents, snapshot: Path) -> str:
    def merged() -> Collection:
        db["c"].compact()
        return db["c"]

    def restored() -> Collection:
        db["c"].snapshot(snapshot)
        return db.restore("restored", snapshot)

    for way in (lambda: db["c"], restored, merged):
        with suppress(BitnearError):
            if contents(way()) != expected:
                return FAULT
    if "c" not in [info.name for info in db.collections()]:
        return FAULT
    try:
        report = db.mend("c", drop=True)
        found = contents(db["c"])
    except BitnearError:
        return "refused whole, to be restored from a snapshot"
    if not found.items() <= expected.items() or not db.check("c").sound:
        return FAULT
    if found != expected:
        return "reported, with rows to drop" if report.problems else FAULT
    return "reported, and mended in full" if report.problems else "harmless"


def interrupts(folder: Path, rounds: int) -> Counter[str]:
    """Ctrl-C comes at a random moment of a write, a restore, a merge or a search on all cores."""
    moments, outcomes = random.Random(0), Counter[str]()
    many = np.random.default_rng(0).integers(256, size=(300_000, 64), dtype=np.uint8)
    with Database(folder / "data") as db:
        db.warm_up()
        searched, collection = db.create("searched", 512, "hamming"), db.create("c", 8 * _WIDTH)
        searched.upsert(many)
        nearest = searched.search(many[0], k=50).hits
        collection.upsert(_rows(0, 100), range(100))
        collection.snapshot(folder / "snapshot")
        saved = before = contents(collection)
        for number in range(rounds):
            write, written = _step(0, number, before)
            work, after, seconds = [
                (partial(write, collection), written, 0.003),
                (partial(db.restore, "c", folder / "snapshot"), saved, 0.02),
                (collection.compact, before, 0.005),
                (partial(_search_forever, searched, many), before, 0.003),
                (partial(db.restore, "c", folder / "snapshot"), saved, 0.02),
                (partial(write, collection), written, 0.001),
                (partial(write, collection), written, 0.01),
            ][number % 7]
            try:
                _interrupt(work, moments.uniform(1e-5, seconds))
                whole = contents(collection) in (before, after) and searched.search(many[0], k=50).hits == nearest
                collection.upsert(_rows(number, 1), ["next"])
                before = contents(collection)
                whole &= db.check("c").sound
            except Exception:
                traceback.print_exc()
                whole = False
            outcomes["all or nothing, and the next calls right" if whole else FAULT] += 1
    return outcomes


def _search_forever(collection: Collection, queries: np.ndarray) -> None:
    for number in range(1000):
        collection.search(queries[number])
        collection.search_batch(queries[: 2 + number % 40])


def _interrupt(work: Callable[[], object], seconds: float) -> None:
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, seconds)
            work()
            signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
