"""What becomes of a row whose id an earlier row of its file has."""

from collections import Counter
from collections.abc import Callable, Sequence

from bitnear.errors import InvalidInput
from bitnear.options import RepeatedIds

_OUTCOMES = {
    "number": "are kept with a number after the id, as in {id}#2",
    "first": "are left out, as `repeated_ids` asks",
    "last": "replace the earlier ones, as `repeated_ids` asks",
}


class Repeats:
    """The repeats of one file. Whoever holds the ids finds them, and `meet` says what to do."""

    def __init__(self, policy: RepeatedIds) -> None:
        self.policy = policy
        self.count = 0
        self._numbers: Counter[str] = Counter()
        self._first_id = self._first_places = ""

    def meet(self, id: str, places: Callable[[], str], taken: Callable[[str], bool]) -> str | None:
        """The id under which to keep the row, in place of any row that has it; None to leave the row out."""
        if not self.count:
            self._first_id, self._first_places = id, places()
        self.count += 1
        if self.policy != "number":
            return id if self.policy == "last" else None
        while True:
            self._numbers[id] += 1
            if not taken(numbered := f"{id}#{self._numbers[id] + 1}"):
                return numbered

    def settle(self, ids: Sequence[str | None]) -> dict[int, str | None]:
        """For a file in memory: the rows that stay, with their ids."""
        kept: dict[int, str | None] = {}
        holders: dict[str, int] = {}
        for row, id in enumerate(ids):
            if id in holders:
                places = f"at row {holders[id]} and at row {row}"
                if (id := self.meet(id, places.__str__, holders.__contains__)) is None:
                    continue
                kept.pop(holders.get(id, -1), None)
            kept[row] = id
            if id is not None:
                holders[id] = row
        self.check()
        return kept

    def check(self, other: InvalidInput | None = None) -> None:
        """Refuse the file if its repeats are errors, together with what else is wrong with it."""
        if self.count and self.policy == "error":
            rows = "1 row repeats" if self.count == 1 else f"{self.count:,} rows repeat"
            raise InvalidInput(
                f"the id {self._first_id!r} is given twice: {self._first_places}. In all {rows} an id: say what to do "
                f"with `repeated_ids` (number, first or last){f'. Also, {other}' if other else ''}"
            ) from None

    def notes(self) -> list[str]:
        if not self.count:
            return []
        return [f"rows that repeat an id ({self.count:,}) {_OUTCOMES[self.policy].format(id=self._first_id[:100])}"]
