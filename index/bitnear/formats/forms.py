"""The form and length of a text file's vectors: as told, or else as its first rows show beyond doubt."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from bitnear.errors import InvalidInput
from bitnear.formats.model import Header
from bitnear.formats.reader import Reader
from bitnear.formats.vectors import TAGGED_FORMS, decode_vector, from_bit_string, from_hex, is_bit_string, without_0x

VECTOR_FORMS = ("hex", "bits", "bytes", *TAGGED_FORMS, "smiles")
LIST_FORMS = ("bytes", "ones", "int8")

SAMPLE_ROWS = 200

# The digits of sparse hex that are not 0 are 1, 2, 4 or 8 alike: this many 1s and nothing else is no chance.
_CONVINCING_ONES = 16
_DECIMAL = re.compile("-?(?:0|[1-9][0-9]{0,19})")


def settle_form(reader: Reader, sample: Sequence[Any], form: str | None, stated: Header) -> Callable[[Any], bytes]:
    """Settle the reader's header from the first rows' vectors, and give the function that decodes each."""
    values = [value for value in sample if value not in (None, "")]
    bits = stated.bits or reader.expected.bits
    if form == "smiles" or any(isinstance(value, dict) and "smiles" in value for value in values):
        reader.settle_molecules()
        return _decoder(reader, form)
    if form is None and not stated.bits and _are_decimal_hashes(values, bits):
        form = "hash"
    if form is None and any(isinstance(value, list) and any(map(_is_negative, value)) for value in values):
        form = "int8"
    if bits is None:
        form = form or _bits_unless_packed(values)
        lengths = Counter(filter(None, (_length(value, form) for value in values)))
        if values and not lengths:
            raise InvalidInput("the file's vectors do not show how long they are: give bits")
        bits = lengths.most_common(1)[0][0] if lengths else None
    reader.settle(stated._replace(bits=bits))
    return _decoder(reader, form)


def _decoder(reader: Reader, form: str | None) -> Callable[[Any], bytes]:
    bits, order, fingerprint = reader.bits, reader.order, reader.header.fingerprint

    def decode(value: Any) -> bytes:
        if value is None or value == "":
            raise InvalidInput("the vector is missing")
        if form == "hex":
            return from_hex(value, bits, order, "the vector")
        if form == "bits" and isinstance(value, str):
            return from_bit_string(value, bits, order, "the vector")
        if form == "bits" and isinstance(value, list) and len(value) != bits:
            raise InvalidInput(f"the vector must be {bits} zeros and ones, but has {len(value)} values")
        if form == "hash":
            value = {"int64" if str(value).startswith("-") else "uint64": value}
        elif form not in (None, "bits", "bytes") and not isinstance(value, dict):
            value = {form: value}
        return decode_vector(value, bits, order, "vector", fingerprint)

    return decode


def _is_negative(item: object) -> bool:
    return isinstance(item, int) and item < 0


def _are_decimal_hashes(values: Sequence[Any], bits: int | None) -> bool:
    """Whether the values are 64-bit integers written in decimal, rather than hex or bits that lack letters."""
    if bits not in (None, 64) or not values or not all(isinstance(value, str) for value in values):
        return False
    decimals = [value for value in values if _DECIMAL.fullmatch(value) and -(2**63) <= int(value) < 2**64]
    lengths = set(map(len, decimals))
    if 2 * len(decimals) <= len(values) or max(lengths) <= 16 or all(map(is_bit_string, decimals)):
        return False
    if any(re.fullmatch("[0-9a-fA-F]{16,}", value) and not _DECIMAL.fullmatch(value) for value in values):
        return False
    if bits is None and lengths in ({18}, {20}) and not any(value.startswith("-") for value in decimals):
        raise InvalidInput("the vectors could be hex or decimal 64-bit hashes: give vector_form (hex or uint64)")
    return True


def _bits_unless_packed(values: Sequence[Any]) -> str | None:
    """The form "bits" if the values are zeros and ones that cannot well be hex or bytes."""
    plain = [value for value in values if isinstance(value, str | list)]
    binary = [v for v in plain if (is_bit_string(v) if isinstance(v, str) else all(item in (0, 1) for item in v))]
    if 2 * len(binary) <= len(plain) or not binary[0]:
        return None
    first = binary[0]
    ones = sum(value.count("1") if isinstance(value, str) else value.count(1) for value in binary)
    if len(first) % 2 if isinstance(first, str) else isinstance(first[0], bool):
        return "bits"
    if ones >= _CONVINCING_ONES:
        return "bits"
    if len(binary) < len(plain):
        return None
    other = "hex" if isinstance(first, str) else "bytes"
    raise InvalidInput(
        f"the vectors hold only zeros and ones, so they could be bits or {other}: "
        f"give vector_form (bits or {other}), or their length in bits"
    )


def _length(value: Any, form: str | None) -> int | None:
    """The bits of one vector, if it shows them."""
    if isinstance(value, dict) and len(value) == 1:
        [(form, value)] = value.items()
    if form in ("int64", "uint64", "hash") or isinstance(value, int | float):
        return 64
    if form == "ones" or not isinstance(value, str | list):
        return None
    if form == "bits":
        return len(value)
    if isinstance(value, list):
        return 8 * len(value)
    if form == "base64":
        return 8 * (len(value.rstrip("=")) * 3 // 4)
    return 8 * ((len(without_0x(value)) + 1) // 2)
