"""Which column of a table holds the vector, and which the id: the same rules for every format.

A name decides, values only confirm, and what is still in doubt becomes a question to the user.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from bitnear.errors import InvalidInput
from bitnear.formats import names
from bitnear.formats.fingerprints import is_smiles
from bitnear.formats.forms import VECTOR_FORMS
from bitnear.formats.model import STAMP
from bitnear.formats.names import fold, same_name
from bitnear.formats.numbers import is_number
from bitnear.formats.reader import Reader

_BIT = re.compile(r"([01])(?:[.,]0+)?(?:e[-+]?0+)?|(true)|false", re.IGNORECASE)
# Short hex is as often a word, a well or a year: EC50, A1, 2024.
_PACKED = re.compile(
    r"(?:0[xX]|\\x)[0-9a-fA-F]+|[0-9a-fA-F]{8,}(?<![0-9]{8})|(?=[0-9]*[a-fA-F])[0-9a-fA-F]{8,}|-?[0-9]{16,}|[01]{8,}"
    r"|\[\s*-?[0-9][-+0-9.e]*[,\s][-+0-9.e,\s]+\]|[01](?:\.[0e+]*)?(?: [01](?:\.[0e+]*)?){3,}"
)
_HEX = re.compile("[0-9a-f]+|[0-9A-F]*[0-9][0-9A-F]*")
_TRIED_ROWS = 20


class VectorColumns(NamedTuple):
    """The column of the vector, or one for each of its bits, and its form if that is known."""

    columns: list[str]
    form: str | None = None

    def __str__(self) -> str:
        return self.columns[0] if len(self.columns) == 1 else f"{self.columns[0]}:{self.columns[-1]}"


def is_packed(value: object) -> bool:
    """Whether a value is a vector of bits by its look alone."""
    if isinstance(value, list):
        return len(value) > 1 and all(isinstance(item, int | float) for item in value)
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biuf"
    return isinstance(value, bytes) or (isinstance(value, str) and bool(_PACKED.fullmatch(value)))


def is_structure(value: object) -> bool:
    return isinstance(value, str) and is_smiles(value)


def bit_of(value: object) -> int | None:
    """The bit that a value spells, as 1, 1.0, 1e+00 or TRUE do."""
    spelled = _BIT.fullmatch(str(value).strip())
    return spelled and int(spelled[1] or bool(spelled[2]))


def is_bit(value: object) -> bool:
    return isinstance(value, str | int | float) and bit_of(value) is not None


def name_kind(name: str) -> str:
    """What a vector's column says it holds, as `settle_form` takes it."""
    last = fold(name).rpartition("_")[2]
    return "hash" if names.HASH.fullmatch(fold(name)) else {"hex": "vector", "bytes": "vector"}.get(last, last)


class ColumnChooser:
    """`sample` has the first values of each column, None where empty. `unnamed` are those that we have named."""

    def __init__(self, reader: Reader, sample: dict[str, list[Any]], unnamed: Sequence[str]) -> None:
        self._reader, self._options, self._sample = reader, reader.options, sample
        self._names, self._unnamed = list(sample), set(unnamed)

    def named(self, wanted: str) -> str | None:
        return (
            wanted if wanted in self._sample else next((name for name in self._names if same_name(name, wanted)), None)
        )

    def vector_candidates(self) -> list[VectorColumns]:
        """The columns with the best claim to the vector. Only if there is one, it is settled."""
        form = self._options.get("vector_form")
        if (wanted := self._options.get("vector_column")) is not None:
            found = [self._with_form(self._find_span(wanted), tried=True)]
        else:
            taken = {self.named(name) for name in (self._options.get("id_column") or "id", STAMP, "metadata")}
            free = [name for name in self._names if name not in taken]
            found = self._by_name(free) or self._by_values(free)
        return [each._replace(form=form or each.form) for each in found]

    def vector(self, candidates: Sequence[VectorColumns]) -> VectorColumns | None:
        options = [str(each) for each in candidates]
        if len(candidates) == 1:
            plain = same_name(options[0], "vector") or self._reader.format == "smi"
            self._reader.chose("vector_column", options[0], f"the vectors are read from {options[0]!r}", note=not plain)
            return candidates[0]
        if candidates:
            question = f"the vector could be in {_either(options)}: say which with `vector_column`"
        else:
            question = (
                f"none of {self._listing()} looks like a vector or a SMILES: name its column with `vector_column`"
            )
        self._reader.ask("vector_column", question, options or self._names)
        return None

    def id(self, vectors: Sequence[VectorColumns], *, needed: bool = True) -> str | None:
        """The id's column. Unless one is `needed`, a doubt is no question."""
        reader, wanted = self._reader, self._options.get("id_column")
        used = {name for each in vectors for name in each.columns} | {self.named(STAMP)}
        others = [name for name in self._names if name not in used]
        if wanted is not None:
            found = [self._find("id_column", wanted)] if wanted else []
        elif column := self.named("id"):
            found = [column]
        else:
            molecules = any(each.form == "smiles" for each in vectors)
            found = self._ids_by_name(others) or self._ids_by_place(others, molecules)
        if not needed:
            return found[0] if len(found) == 1 else None
        if len(found) > 1:
            reader.ask("id_column", f"the id could be in {_either(found)}: say which with `id_column`", found)
            return None
        if not found:
            reader.chose(
                "id_column", "", "no column is taken for the id: `id_column` names one", others, note=bool(others)
            )
            return None
        declared = wanted is not None or same_name(found[0], "id")
        noted = not (declared or self._follows_smiles(found[0]))
        reader.chose("id_column", found[0], f"the ids are read from {found[0]!r}", others, note=noted)
        reader.repeated_ids = self._options.get("repeated_ids") or ("error" if declared else "number")
        return found[0]

    def _by_name(self, free: list[str]) -> list[VectorColumns]:
        """A vector beats a SMILES, from which it may have been computed. Of two SMILES, the first is taken."""
        smiles = [name for name in free if names.SMILES.fullmatch(fold(name)) and not self._mostly(name, _is_quantity)]
        smiles.sort(key=lambda name: len(smiles) > 1 and not self._mostly(name, is_structure))
        molecules = [VectorColumns([name], "smiles") for name in smiles[:1]]
        if self._options.get("vector_form") == "smiles" or self._reader.format == "smi":
            return molecules
        if (name := self.named("vector")) in free:
            return [self._with_form([name], tried=True)]
        families = [family for stem, family in self._families(free).items() if names.BIT_STEM.fullmatch(stem)]
        if families := [family for family in families if len(family) >= 8 or self._all_bits(family)]:
            free = sorted(set(free).difference(*families), key=self._names.index)
        named = [name for name in free if names.HASH.fullmatch(fold(name)) or names.VECTOR.fullmatch(fold(name))]
        named = [name for name in named if not self._is_measured(name)]
        confirmed = [name for name in named if self._mostly(name, lambda value: is_packed(value) or type(value) is int)]
        if not confirmed and not families:
            return molecules or [self._with_form([name]) for name in named]
        hashes = any(names.HASH.fullmatch(fold(name)) for name in confirmed)  # a checksum is called a hash too
        return [self._with_form(columns) for columns in [[name] for name in confirmed] + families] + molecules * hashes

    def _by_values(self, free: list[str]) -> list[VectorColumns]:
        """Vectors and SMILES in one cell beat columns of zeros and ones, which may be assay results."""
        form, smi = self._options.get("vector_form"), self._reader.format == "smi"
        structures = (name for name in free if self._holds_molecules(name))
        molecules = [VectorColumns([name], "smiles") for name in [next(structures, None)] if name]
        if smi or form == "smiles":
            return molecules or [VectorColumns([name], "smiles") for name in free[:1] if smi or len(free) == 1]
        if len(self._names) == 1 and not molecules:
            return [VectorColumns(free)] if free else []
        free = [name for name in free if not names.ID.fullmatch(fold(name)) and not names.NAME.fullmatch(fold(name))]
        packed = [VectorColumns([name]) for name in free if self._mostly(name, is_packed)]
        if molecules:
            return [each for each in packed if each.columns != molecules[0].columns] + molecules
        families = [family for family in self._families(free).values() if self._all_bits(family)]
        loose = [name for name in free if self._mostly(name, is_bit) and not names.LABEL.fullmatch(fold(name))]
        # Bits with names of their own may stand beside numbered ones.
        if (len(families) > 1 and sum(map(len, families)) == len(loose)) or not (families or packed):
            families = [loose] if 2 * len(loose) > max(2, len(free)) else []
        alone = [VectorColumns(free)] if len(free) == 1 and form else []
        return packed + [VectorColumns(family, "bits") for family in families] or alone

    def _with_form(self, columns: list[str], *, tried: bool = False) -> VectorColumns:
        if len(columns) > 1:
            return VectorColumns(columns, "bits")
        [name], smi = columns, self._reader.format == "smi"
        if names.SMILES.fullmatch(fold(name)) or (tried and (smi or self._holds_molecules(name))):
            return VectorColumns(columns, "smiles")
        forms = (form for form in VECTOR_FORMS if form != "bits" and same_name(form, name))
        return VectorColumns(columns, next(forms, None))

    def _holds_molecules(self, name: str) -> bool:
        """Letters such as N, S or cc parse as SMILES too, so some value must be more than that."""
        telling = (value for value in self._filled(name) if len(str(value)) > 2 and not _HEX.fullmatch(str(value)))
        return any(map(is_structure, islice(telling, _TRIED_ROWS))) and self._mostly(name, is_structure)

    def _ids_by_name(self, others: list[str]) -> list[str]:
        """Ids beat names, and the row's own beat the rest. Only its own may repeat in most rows."""
        ids, labels = ([name for name in others if kind.fullmatch(fold(name))] for kind in (names.ID, names.NAME))
        usable = [name for name in ids + labels if self._could_be_ids(name)]
        own = [name for name in usable if names.OWN_ID.fullmatch(fold(name))]
        found = [name for name in usable if self._distinct(name) > 0.5 or name in own]
        found = [name for name in found if name in ids] or found
        return [name for name in found if name in own] or found

    def _ids_by_place(self, others: list[str], molecules: bool) -> list[str]:
        """Where no name tells: the first column, the first of text, or what follows a SMILES."""
        smi = self._reader.format == "smi"
        usable = [name for name in others if (smi or name in self._unnamed) and self._could_be_ids(name)]
        usable = [name for name in usable if self._distinct(name) > 0.5 or (smi and name in self._unnamed)]
        texts = [name for name in usable if not self._mostly(name, _is_quantity) and not self._holds_molecules(name)]
        whole = [name for name in usable if name in self._unnamed and self._distinct(name) == 1]
        whole = [name for name in whole if name in texts or not texts or _ascend(self._sample[name])]
        # Not if it counts the rows from 0, as every file of pandas does: each would replace the one before.
        counting = [str(row) for row in range(len(self._sample[self._names[0]]))]
        first = [name for name in whole if name == self._names[0] and list(map(str, self._sample[name])) != counting]
        second = [name for name in whole if name in self._names[1:2] and not self._holds_molecules(name)]
        return (first or list(filter(self._follows_smiles, usable)) or texts or (second if molecules else []))[:1]

    def _families(self, columns: Sequence[str]) -> dict[str, list[str]]:
        """Columns whose names differ only in a number, as bit0, bit1 and so on."""
        stems = defaultdict(list)
        for name in columns:
            stem = fold(name).rstrip("0123456789")
            if stem != fold(name) and (name not in self._unnamed or self._mostly(name, is_bit)):
                stems[stem.rstrip("_")].append(name)
        return {
            stem: sorted(family, key=lambda name: (len(fold(name)), fold(name)))
            for stem, family in stems.items()
            if len(family) > 1
        }

    def _filled(self, name: str) -> list[Any]:
        return [value for value in self._sample[name] if value is not None]

    def _mostly(self, name: str, test: Callable[[Any], bool]) -> bool:
        """Whether half of the values pass: one bad row must be refused as such, not change the table's meaning."""
        values = self._filled(name)[:_TRIED_ROWS]
        return 2 * sum(map(test, values)) >= len(values) > 0

    def _all_bits(self, family: Sequence[str]) -> bool:
        return 2 * sum(self._mostly(name, is_bit) for name in family) >= len(family)

    def _longest(self, name: str) -> int:
        return max(len(str(value)) for value in self._filled(name))

    def _is_measured(self, name: str) -> bool:
        """Whether a column with a vector's name holds a size or a count, as `bits` and `fp` may."""
        values = self._filled(name)
        if not values or name_kind(name) == "vector" or self._with_form([name]).form:
            return False
        if all(isinstance(value, str) and re.fullmatch("[01]{2,}", value) for value in values):
            return False
        return all(map(_is_quantity, values)) and self._longest(name) < 8 and name_kind(name) != "hash"

    def _could_be_ids(self, name: str) -> bool:
        values = self._filled(name)
        filled = 2 * len(values) >= len(self._sample[name]) or self._follows_smiles(name)
        return filled and not any(map(_is_no_id, values))

    def _follows_smiles(self, name: str) -> bool:
        """Whether it is where a `.smi` file has its names, however few of the lines have one."""
        return self._reader.format == "smi" and name in self._unnamed and name in self._names[1:2]

    def _distinct(self, name: str) -> float:
        """The share of the rows that have a value of their own."""
        return len(set(self._filled(name))) / len(self._sample[name])

    def _find_span(self, wanted: str) -> list[str]:
        if ":" not in wanted or wanted in self._sample:
            return [self._find("vector_column", wanted)]
        first, last = (self._names.index(self._find("vector_column", name)) for name in wanted.split(":", 1))
        if first > last:
            raise InvalidInput(f"`vector_column` must name the first column before the last, not {wanted!r}")
        return self._names[first : last + 1]

    def _find(self, option: str, wanted: str) -> str:
        if (name := self.named(wanted)) is not None:
            return name
        by_place = re.fullmatch("[0-9]{1,6}", wanted) and not {"0", "1"} <= set(self._names)  # unless they are names
        if by_place and 1 <= int(wanted) <= len(self._names):
            return self._names[int(wanted) - 1]
        raise InvalidInput(f"`{option}` is {wanted!r}, but the file has only {self._listing()}")

    def _listing(self) -> str:
        return ", ".join(repr(name[:40]) for name in self._names[:10]) + (", ..." if len(self._names) > 10 else "")


def _is_quantity(value: object) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and is_number(value))


def _is_no_id(value: object) -> bool:
    """A measured number, or anything but text and whole numbers."""
    if isinstance(value, str):
        return is_number(value) and not re.fullmatch(r"-?[0-9]+(?:\.0)?", value)
    return type(value) is not int and not (isinstance(value, float) and value.is_integer())


def _ascend(values: Sequence[object]) -> bool:
    """Whether whole numbers rise, as serial numbers do and measured ones do not."""
    return list(values) == sorted(values, key=lambda value: (len(str(value)), str(value)))


def _either(choices: Sequence[str]) -> str:
    return " or ".join(map(repr, choices[:5]))
