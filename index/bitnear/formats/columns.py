"""Which column of a table, or key of JSON Lines, holds the vector, and which the id."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from bitnear.errors import InvalidInput
from bitnear.formats.forms import VECTOR_FORMS
from bitnear.formats.model import STAMP
from bitnear.options import ReadOptions

_BIT = re.compile(r"([01])(?:[.,]0+)?(?:e[-+]?0+)?|(true)|false", re.IGNORECASE)
_VECTOR_NAME = re.compile(
    r"vector|vec|fingerprint|fp|fps|hex|bits|bit_?string|[padw]?hash|pdq|embedding|descriptor|base64|ones|u?int64|int8"
)
_SMILES_NAME = re.compile(r"(?:\w+_)?smiles")
_ID_NAME = re.compile(r"(?:\w*_)?(?:id|name)|identifier|key|title|filename|file|path|image")
_LABEL_NAME = re.compile(r"label|class|target|category|y")
_PACKED = re.compile(
    r"0[xX][0-9a-fA-F]+|(?=[0-9]*[a-fA-F])(?:[0-9a-fA-F]{2})+|-?[0-9]{16,}|[01]{4,}|\[[-0-9, ]+\]|[01](?: [01]){3,}"
)
_VECTOR_LIKE = re.compile(r"[-0-9a-fA-FxX, ]+|[\[{].*|[\w+/-]{16,}=*|[\w+/-]+=+", re.DOTALL)


def fold(name: str) -> str:
    """A name without regard to letter case, spaces, or a leading #."""
    return re.sub(r"[\s-]+", "_", name.strip().lstrip("\ufeff#").strip().casefold())


def names_vector(name: str, options: ReadOptions) -> bool:
    """Whether a header that has this cell is known to be one."""
    if (wanted := options.get("vector_column")) and not wanted.replace(":", "").isdecimal():
        return fold(name) in (fold(wanted), fold(wanted.partition(":")[0]))
    return bool(_VECTOR_NAME.fullmatch(fold(name)) or _SMILES_NAME.fullmatch(fold(name)))


def names_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(fold(name)))


def could_be_vector(value: object) -> bool:
    return bool(_VECTOR_LIKE.fullmatch(value)) if isinstance(value, str) else isinstance(value, list | dict | int)


class ColumnChooser:
    """Named columns and their first values. Empty values are None or ""."""

    def __init__(self, names: Sequence[str], sample: Sequence[Sequence[Any]], options: ReadOptions) -> None:
        self.names = names
        self._folded = [fold(name) for name in names]
        self._sample = sample
        self._options = options

    def named(self, name: str) -> int | None:
        if name in self.names:
            return self.names.index(name)
        return self._folded.index(fold(name)) if fold(name) in self._folded else None

    def vector(self) -> list[int]:
        """The column of the vector, or one column for each of its bits."""
        wanted = self._options.get("vector_column")
        if wanted is not None:
            if ":" in wanted and self.named(wanted) is None:
                first, last = (self._find("vector_column", name) for name in wanted.split(":", 1))
                if first > last:
                    raise InvalidInput(f"vector_column must name the first column before the last, not {wanted!r}")
                return list(range(first, last + 1))
            return [self._find("vector_column", wanted)]
        candidates = self._vector_candidates()
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            choices = " or ".join(self.describe(candidate) for candidate in candidates[:5])
            raise InvalidInput(f"the vector could be in {choices}: say which with vector_column")
        raise InvalidInput(f"none of {self._listing()} looks like a vector: name its column with vector_column")

    def form(self, vector: Sequence[int]) -> str | None:
        """The vector's form, if the options or the column's name give it."""
        if self._options.get("vector_form"):
            return self._options.get("vector_form")
        if len(vector) > 1:
            return "bits"
        name = self._folded[vector[0]]
        if _SMILES_NAME.fullmatch(name):
            return "smiles"
        return name if name in VECTOR_FORMS and name != "bits" else None

    def id(self, vector: Sequence[int]) -> int | None:
        wanted = self._options.get("id_column")
        if wanted is not None:
            return self._find("id_column", wanted) if wanted else None
        if (column := self.named("id")) is not None:
            return column
        others = sorted(set(range(len(self.names))) - set(vector))
        candidates = [i for i in others if names_id(self.names[i]) and self._distinct(i)]
        candidates = [i for i in candidates if self._folded[i].endswith("id")] or candidates
        if len(candidates) > 1:
            choices = " or ".join(self.describe([candidate]) for candidate in candidates[:5])
            raise InvalidInput(f"the id could be in {choices}: say which with id_column")
        if candidates:
            return candidates[0]
        # A table without a header, or an index that pandas has saved.
        return next((i for i in others[:1] if i < 2 and self._is_unnamed_id(i)), None)

    def describe(self, columns: Sequence[int]) -> str:
        first, last = self.names[columns[0]], self.names[columns[-1]]
        return repr(first if len(columns) == 1 else f"{first}:{last}")

    def _vector_candidates(self) -> list[list[int]]:
        """The columns with the best kind of claim: a telling name, telling values, or bits that fill the table."""
        id_name = fold(self._options.get("id_column") or "id")
        free = [i for i, name in enumerate(self._folded) if name not in (id_name, STAMP, "metadata")]
        smiles = [[i] for i in free if _SMILES_NAME.fullmatch(self._folded[i])]
        if self._options.get("vector_form") == "smiles" and smiles:
            return smiles
        named = [[i] for i in free if _VECTOR_NAME.fullmatch(self._folded[i])]
        if certain := [[i] for [i] in named if self._folded[i] == "vector"]:
            return certain
        if plausible := [column for column in named if self._mostly(column, could_be_vector)]:
            return [column for column in plausible if self._mostly(column, is_packed)] or plausible
        free = [i for i in free if not names_id(self.names[i])]
        packed = [[i] for i in free if self._mostly([i], is_packed)]
        families = self._families(free)
        loose = [i for i in free if self._mostly([i], is_bit) and not _LABEL_NAME.fullmatch(self._folded[i])]
        # Bits with names of their own may stand beside numbered ones.
        if len(families) > 1 and sum(map(len, families)) == len(loose):
            families = [loose]
        alone = [[i] for i in free] if len(free) == 1 and self._options.get("vector_form") else []
        return packed + (families or smiles) or named or ([loose] if 2 * len(loose) > max(2, len(free)) else alone)

    def _families(self, columns: Sequence[int]) -> list[list[int]]:
        """Columns of bits whose names differ only in a number, as bit0, bit1 and so on."""
        stems = defaultdict(list)
        for i in columns:
            stem = self._folded[i].rstrip("0123456789")
            if stem != self._folded[i] and (self.names[i] != f"column_{i + 1}" or self._mostly([i], is_bit)):
                stems[stem].append(i)
        return [
            sorted(family, key=lambda i: (len(self._folded[i]), self._folded[i]))
            for family in stems.values()
            if len(family) > 1 and self._mostly(family, is_bit)
        ]

    def _mostly(self, columns: Sequence[int], test: Callable[[Any], bool]) -> bool:
        """Whether half of the values pass: one bad row must be refused as such, not change the table's meaning."""
        verdicts = [test(row[i]) for row in self._sample[:20] for i in columns if row[i] not in (None, "")]
        return 2 * sum(verdicts) >= len(verdicts) > 0

    def _is_unnamed_id(self, column: int) -> bool:
        """Not if it counts the rows from 0, as every file of pandas does: each would replace the one before."""
        counts = all(row[column] == str(number) for number, row in enumerate(self._sample))
        return self.names[column] == f"column_{column + 1}" and self._distinct(column) and not counts

    def _distinct(self, column: int) -> bool:
        """Whether the values could be ids. A few repeats are for the import to refuse."""
        values = [row[column] for row in self._sample if isinstance(row[column], str | int) and row[column] != ""]
        return 2 * len(set(values)) > len(self._sample)

    def _find(self, option: str, name: str) -> int:
        column = self.named(name)
        by_place = re.fullmatch("[0-9]{1,6}", name) and not {"0", "1"} <= set(self.names)  # unless numbers are names
        if column is None and by_place and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        if column is None:
            raise InvalidInput(f"{option} is {name!r}, but the file has only {self._listing()}")
        return column

    def _listing(self) -> str:
        return ", ".join(repr(name[:40]) for name in self.names[:10]) + (", ..." if len(self.names) > 10 else "")


def is_packed(value: object) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, int) for item in value)
    return isinstance(value, str) and bool(_PACKED.fullmatch(value))


def bit_of(value: object) -> int | None:
    """The bit that a value spells, as 1, 1.0, 1e+00 or TRUE do."""
    spelled = _BIT.fullmatch(str(value).strip())
    return spelled and int(spelled[1] or bool(spelled[2]))


def is_bit(value: object) -> bool:
    return bit_of(value) is not None
