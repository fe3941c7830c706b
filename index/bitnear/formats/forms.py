"""The form and length of a column of vectors: as an option or its name says, or else as its first values show."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bitnear.arguments import one_of, parse_json, whole_number
from bitnear.errors import InvalidInput
from bitnear.formats.arrays import COUNTS_ADVICE, REALS_ADVICE, holds_bits, pack, shown_length
from bitnear.formats.fingerprint_types import DEFAULT_BITS, DEFAULT_TYPE, fingerprint_type, type_length
from bitnear.formats.fingerprints import is_smiles
from bitnear.formats.model import Header
from bitnear.formats.objects import is_sparse, plain_vector, plain_vectors
from bitnear.formats.vectors import (
    PICKLE_ADVICE,
    RDKIT_PICKLE,
    TAGGED_FORMS,
    as_matrix,
    check_unrounded,
    decode_vector,
    decode_vectors,
    from_bit_string,
    from_hex,
    from_hex_rows,
    is_bit_string,
    without_0x,
)
from bitnear.options import BitOrder
from bitnear.packing import BIT_ORDERS, MAX_BITS, Packed

VECTOR_FORMS = ("hex", "bits", "bytes", *TAGGED_FORMS, "smiles")
HASH_FORMS = ("int64", "uint64", "hash")
"""The last is either of the others, by its sign."""

SAMPLE_ROWS = 200

# The digits of sparse hex that are not 0 are 1, 2, 4 or 8 alike: this many 1s and nothing else is no chance.
_CONVINCING_ONES = 16
_DECIMAL = re.compile("-?(?:0|[1-9][0-9]{0,19})")
_NUMBERS = re.compile(r"[\[({]?(?:\s*+(?:-?[0-9][0-9.]*+(?:[eE][-+]?[0-9]+)?|True|False)\s*+[,;]?)*+\s*[\])}]?")
_SEPARATED = re.compile(r"[\[({]|-?[0-9]+(?:\.[0-9]*(?:e[-+][0-9]+)?)?(?:[\s;]|,(?![0-9]+E))")


class OpenChoice(InvalidInput):
    """Values that only an option can settle."""

    def __init__(self, question: str, option: str = "vector_form", candidates: Sequence[str] = ()) -> None:
        super().__init__(question)
        self.option, self.candidates = option, candidates


def cell_value(cell: str, form: str | None = None) -> Any:
    """The text of a cell in the form that JSON would give it: a list or an object if it spells one."""
    listed = form in ("bytes", "ones", "int8", "signed_bytes")
    if not listed and (cell.isalnum() or not _SEPARATED.match(cell)):
        return cell
    if _NUMBERS.fullmatch(cell):
        items = re.findall(r"[^\s,;[\](){}]+", cell)
        with suppress(ValueError):
            known = {item: _number(item) for item in set(items)}
            return [known[item] for item in items]
    if cell.startswith("[") and "..." in cell:
        raise InvalidInput("the vector was printed with '...' in place of most values: save it as a list, or as hex")
    return parse_json("the vector", cell) if cell.startswith(("[", "{")) else cell


def settle_form(values: Sequence[Any], form: str | None, bits: int | None, named: str) -> tuple[str | None, int | None]:
    """The form and length that some vectors have, given what is known. A form of None leaves each to the decoder.

    `named` is what the column's name says they are: a "hash", a "vector", an "embedding", or "" for nothing.
    """
    texts = [value for value in values if isinstance(value, str)]
    lists = [value for value in values if isinstance(value, list) and value and _is_numeric(value)]
    if any(text.startswith(RDKIT_PICKLE) for text in texts):
        raise InvalidInput(f"the vector {PICKLE_ADVICE}")
    if form is None and bits in (None, 64):
        if texts and _are_decimal_hashes(texts, bits):
            form = "hash"
        check_unrounded([int(text) for text in texts if _DECIMAL.fullmatch(text)] if form else values)
    if form is None and 2 * len(lists) > len(values):
        form = _form_of_lists(lists, bits, named)
    if bits is not None or not values:
        return form, bits
    if form is None and 2 * len(texts) > len(values):
        form = _form_of_texts(texts, named)
    arrays = [value.ravel() for value in values if isinstance(value, np.ndarray)]
    if form is None and arrays:
        width = Counter(map(len, arrays)).most_common(1)[0][0]
        return None, shown_length(np.array([row for row in arrays if len(row) == width]), "the vector")
    lengths = Counter(filter(None, (_length(value, form) for value in values)))
    if not lengths:
        raise OpenChoice("the vectors do not show how long they are: give `bits`", "bits")
    return form, max(lengths, key=lambda length: (lengths[length], length))


def decode_as(value: Any, form: str | None, header: Header) -> bytes:
    """One vector of a column, whose packed bytes are in the header's order."""
    bits, order = header.bits or 0, header.bit_order
    if value is None or (isinstance(value, str) and not value):
        raise InvalidInput("the vector is missing")
    if form == "hex":
        return from_hex(value, bits, order, "the vector")
    if form == "bits" and isinstance(value, str):
        return from_bit_string(value, bits, "the vector")
    if form == "bits" and isinstance(value, list | np.ndarray) and len(value) != bits:
        raise InvalidInput(f"the vector must be {bits} zeros and ones, but has {len(value)} values")
    if form == "hash":
        value = {"int64" if str(value).startswith("-") else "uint64": value}
    elif form not in (None, "bits", "bytes") and not isinstance(value, dict):
        value = {form: value}
    return decode_vector(value, bits, order, "vector", None if isinstance(value, str) else header.fingerprint)


def decode_column(values: Any, form: str | None, header: Header) -> Packed | None:
    """A whole column at once, for the forms that large files have. None if its rows must be decoded one by one."""
    bits, order = header.bits or 0, header.bit_order
    with suppress(TypeError, ValueError, OverflowError):
        if isinstance(values, np.ndarray):
            signed = values.dtype.kind == "i"
            if values.dtype.kind in "iu" and values.ndim == 1 and form in (None, "int64" if signed else "uint64"):
                return (
                    pack(values.astype(np.int64 if signed else np.uint64)[:, None], 64, order, "")[0]
                    if bits == 64
                    else None
                )
            fits = values.ndim == 2 and (form is None or (form == "bits" and values.shape[1] == bits))
            return pack(values, bits, order, "")[0] if fits else None
        kinds = set(map(type, values))
        if kinds == {bytes} and form in (None, "bytes"):
            return from_hex_rows([value.hex() for value in values], bits, order)
        if kinds == {str} and form in (None, "hex", "fps"):
            return from_hex_rows(values, bits, "little" if form == "fps" else order)
        if kinds == {str} and form == "bits" and set(map(len, values)) == {bits}:
            return pack((np.frombuffer("".join(values).encode(), np.uint8) - 48).reshape(-1, bits), bits, None, "")[0]
    return None


def decode_library(
    vectors: object, bits: int | None, bit_order: BitOrder | None, fingerprint: str | None
) -> tuple[Packed, Header]:
    """The vectors that an index is made of, and what they show of their length and kind."""
    if isinstance(vectors, int | np.integer):
        raise InvalidInput(
            f"an Index is made of its vectors, not of a length such as {vectors}: give Index(vectors), "
            f"or for rows that come later make a collection with Database.create(name, bits={vectors})"
        )
    if bit_order is not None:
        one_of("bit_order", bit_order, BIT_ORDERS)
    fingerprint = None if fingerprint is None else fingerprint_type(fingerprint)
    bits = type_length(fingerprint, None if bits is None else whole_number("bits", bits, 1, MAX_BITS))
    many: Any = plain_vectors(vectors)
    many = [vectors] if many is None else many
    matrix = as_matrix(many, bits, "vectors")
    if is_sparse(many):
        bits = bits or whole_number("bits", many.shape[1], 1, MAX_BITS)
    elif matrix is None:
        sample = [plain_vector(value, "vectors") for value in many[:SAMPLE_ROWS]]
        if any(map(_is_molecule, sample)):
            fingerprint = fingerprint or DEFAULT_TYPE
            bits = bits or DEFAULT_BITS
        elif bits is None and sample and all(isinstance(value, list | tuple) for value in sample):
            matrix = _as_array(many)
        elif bits is None:
            bits = _shown_bits(sample)
    order = bit_order or (None if fingerprint else "big")
    if matrix is not None:
        rows, bits = pack(matrix, bits, order, "vectors")
    else:
        rows = decode_vectors(many, bits or 0, order, "vectors", fingerprint)
    return rows, Header(bits, order, fingerprint)


def _shown_bits(sample: Sequence[Any]) -> int:
    try:
        bits = settle_form(sample, None, None, "vector")[1]
    except OpenChoice:
        bits = None
    if bits is None:
        raise InvalidInput("the vectors do not show how long they are: give `bits`")
    return whole_number("bits", bits, 1, MAX_BITS)


def _is_molecule(value: object) -> bool:
    if isinstance(value, str):
        return not re.fullmatch("[0-9a-fA-F]+", value) and is_smiles(value)
    return isinstance(value, dict) and "smiles" in value


def _as_array(rows: list[Any]) -> Any:
    try:
        return np.array(rows)
    except ValueError as error:
        raise InvalidInput(f"vectors is not an array of equally long vectors: {error}") from None


def _number(item: str) -> int | float:
    if item in ("True", "False"):
        return item == "True"
    return int(item) if item.lstrip("-").isdecimal() else float(item)


def _is_numeric(values: list[Any]) -> bool:
    return set(map(type, values)) <= {int, float, bool}


def _are_decimal_hashes(texts: Sequence[str], bits: int | None) -> bool:
    """Whether they are 64-bit integers written in decimal, rather than hex or bits that lack letters."""
    decimals = [text for text in texts if _DECIMAL.fullmatch(text) and -(2**63) <= int(text) <= 2**64]
    lengths = set(map(len, decimals))
    if 2 * len(decimals) <= len(texts) or max(lengths) <= 16 or all(map(is_bit_string, decimals)):
        return False
    if any(re.fullmatch("[0-9a-fA-F]{16,}", text) and not _DECIMAL.fullmatch(text) for text in texts):
        return False
    if bits is None and len(lengths) == 1 and lengths != {19} and not any(text[0] == "-" for text in decimals):
        raise _hex_or_decimal()
    return True


def _form_of_texts(texts: Sequence[str], named: str) -> str | None:
    binary = [text for text in texts if is_bit_string(text)]
    if 2 * len(binary) > len(texts):
        if len(binary[0]) % 2 or sum(text.count("1") for text in binary) >= _CONVINCING_ONES:
            return "bits"
        if len(binary) == len(texts):
            raise OpenChoice(
                "the vectors hold only zeros and ones, so they could be bits or hex: "
                "give `vector_form` (bits or hex), or their length in `bits`",
                candidates=("bits", "hex"),
            )
    if named != "vector" and all(map(_DECIMAL.fullmatch, texts)):
        raise _hex_or_decimal()
    return None


def _hex_or_decimal() -> OpenChoice:
    question = "the vectors could be hex or decimal hashes: give `vector_form` (hex or uint64)"
    return OpenChoice(question, candidates=("hex", "uint64"))


def _form_of_lists(lists: Sequence[list[Any]], bits: int | None, named: str) -> str | None:
    if any(len(values) == bits for values in lists):
        return None
    try:
        values = np.concatenate(lists, dtype=float)
    except TypeError, OverflowError:
        return None
    if bits is None and holds_bits(values):
        if values.any() or isinstance(lists[0][0], bool | float):
            return "bits"
        raise OpenChoice("the vectors hold only zeros, so they could be bits or packed bytes: give `bits`", "bits")
    if (values % 1).any():
        raise InvalidInput(f"the vectors hold real numbers: {REALS_ADVICE}")
    if values.min() < -1 or (values.min() < 0 and bits):
        if named == "embedding":
            return "int8"
        raise OpenChoice(
            "the vectors hold negative values: give `vector_form`, which is signed_bytes for Java's bytes "
            "and int8 for sentence-transformers' binary embeddings",
            candidates=("signed_bytes", "int8"),
        )
    # Of packed bytes that are not 0, at least an eighth have their high bit set. Of counts, next to none do.
    packed = values.max() <= 255 and 16 * np.count_nonzero(values >= 128) >= np.count_nonzero(values)
    if bits is None and not (packed and named in ("hash", "vector")):
        raise OpenChoice(
            f"the vectors hold values up to {values.max():g}, most likely counts: {COUNTS_ADVICE} "
            "(for positions of ones, with the `vector_form` ones)",
            "bits",
        )
    return None


def _length(value: Any, form: str | None) -> int | None:
    """The bits of one vector, if it shows them."""
    if isinstance(value, dict) and len(value) == 1:
        [(form, value)] = value.items()
    if form in HASH_FORMS or isinstance(value, int | float):
        return 64
    if form == "ones" or not isinstance(value, str | list | bytes | bytearray | np.ndarray):
        return None
    if form == "bits":
        return len(value)
    if not isinstance(value, str):
        return 8 * len(value)
    if form == "base64":
        return 8 * (len(value.rstrip("=")) * 3 // 4)
    return 4 * len(without_0x(value))
