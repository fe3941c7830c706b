"""The one decoder: vectors in any of the forms that users write, as packed rows.

A `bit_order` of None means that a fingerprint's order was never stated. Packed bytes are then refused.
"""

import base64
import binascii
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitnear.errors import InvalidInput, LimitExceeded
from bitnear.formats.arrays import SIGNED_ADVICE, holds_bits, holds_words, pack, stated_order
from bitnear.formats.fingerprints import fingerprint_smiles, is_spelled_as_smiles
from bitnear.formats.objects import is_sparse, plain_vector, plain_vectors
from bitnear.options import BitOrder
from bitnear.packing import MIRRORED, Packed, byte_length, ceil_div

RDKIT_PICKLE = "4P///w"
PICKLE_ADVICE = 'is the pickle that RDKit\'s ToBase64 makes, not packed bits: give {"fps": BitVectToFPSText(fp)}'

_DENSE_VALUES = 1 << 22  # of a sparse matrix, made dense at a time
_HEX_BYTES = 1 << 18  # decoded at a time, since that holds the GIL
_HEX = re.compile(r"(?:0[xX]|\\x)?[0-9a-fA-F]*")


def decode_vector(
    value: object, bits: int, bit_order: BitOrder | None, name: str = "vector", fingerprint: str | None = None
) -> bytes:
    """A vector in any form as one packed row. `fingerprint` says how to compute a molecule's."""
    if isinstance(value, str):
        if fingerprint and is_molecule(value, bits):
            return fingerprint_smiles(value, fingerprint, bits, name)
        return _from_text(value, bits, bit_order, name)
    if isinstance(value, list | tuple):
        return _from_list(value, bits, bit_order, name)
    if isinstance(value, bytes | bytearray):
        return _from_bytes(bytes(value), bits, bit_order, name)
    if type(value) is np.ndarray and value.ndim:
        rows, _ = pack(np.atleast_2d(value), bits, bit_order, name)
        if len(rows) != 1:
            raise InvalidInput(f"{name} must be one vector, not {len(rows):,}")
        return rows.tobytes()
    if isinstance(value, Mapping) and len(value) == 1:
        [(form, content)] = value.items()
        if form == "smiles":
            return fingerprint_smiles(content, fingerprint, bits, name)
        if form in TAGGED_FORMS:
            return TAGGED_FORMS[form](content, bits, bit_order, f"{name}.{form}")
    if bits == 64 and isinstance(value, Real):
        return _from_hash(value, bits, name, signed=value < 0)
    plain = value.item() if type(value) is np.ndarray else plain_vector(value, name)
    if plain is not value:
        return decode_vector(plain, bits, bit_order, name, fingerprint)
    raise InvalidInput(
        f"{name} must be a hex string, zeros and ones, a list of bytes, or an object with exactly one of "
        f"{', '.join(TAGGED_FORMS)} and smiles, not {reprlib.repr(value)}"
    )


def decode_vectors(
    values: object,
    bits: int,
    bit_order: BitOrder | None,
    name: str = "vectors",
    fingerprint: str | None = None,
    max_bytes: int | None = None,
) -> Packed:
    """An array, or a sequence of vectors in any forms, as packed rows.

    A list or a sparse matrix may be far smaller than its rows, so it is refused unread if they would pass `max_bytes`.
    """
    many = plain_vectors(values)
    if many is None:
        raise InvalidInput(f"{name} must be an array or a list of vectors, not {reprlib.repr(values)}")
    if (matrix := as_matrix(many, bits, name)) is not None:
        return pack(matrix, bits, bit_order, name)[0]
    count = many.shape[0] if is_sparse(many) else len(many)
    if max_bytes is not None and (size := count * byte_length(bits)) > max_bytes:
        raise LimitExceeded(
            f"the size of {name} is {size:,} bytes once decoded, but max_decoded_bytes is {max_bytes:,}"
        )
    if is_sparse(many):
        step = ceil_div(_DENSE_VALUES, many.shape[1] or 1)
        pieces = (many[start : start + step].toarray() for start in range(0, count, step))
        return stack((pack(piece, bits, bit_order, name)[0].tobytes() for piece in pieces), bits)
    if (rows := from_hex_rows(many, bits, bit_order)) is not None:
        return rows
    return stack((decode_vector(one, bits, bit_order, f"{name}[{i}]", fingerprint) for i, one in enumerate(many)), bits)


def decode_queries(
    values: object, bits: int, bit_order: BitOrder | None, fingerprint: str | None, name: str = "queries"
) -> Packed:
    """One vector or many."""
    many = plain_vectors(values)
    if many is None:
        return stack([decode_vector(values, bits, bit_order, name, fingerprint)], bits)
    matrix = as_matrix(many, bits, name)
    if matrix is None:
        return decode_vectors(many, bits, bit_order, name, fingerprint)
    if matrix.shape == (64, 1) and matrix.dtype == np.int64 and np.ndim(many) == 1 and holds_bits(matrix):
        matrix = matrix.T  # a row of a matrix of 64 bits, which NumPy's default type cannot tell from 64 hashes
    return pack(matrix, bits, bit_order, name)[0]


def decode_masks(values: object, bits: int, bit_order: BitOrder | None, queries: int) -> Packed:
    """One mask, or one for each of so many queries."""
    many = isinstance(values, list) and values and not isinstance(values[0], Real | np.bool_)
    masks = None if many and len(values) not in (1, queries) else decode_queries(values, bits, bit_order, None, "mask")  # type: ignore[arg-type]
    if masks is None or len(masks) not in (1, queries):
        raise InvalidInput(f"give one mask, or one for each of the {queries:,} queries")
    return masks


def smiles_of(value: object, bits: int) -> str | None:
    """The SMILES of a vector that was given as a molecule."""
    value = plain_vector(value) if hasattr(value, "GetNumAtoms") else value
    if not is_molecule(value, bits):
        return None
    return value if isinstance(value, str) else value["smiles"]  # type: ignore[index]


def as_matrix(many: Any, bits: int | None, name: str) -> NDArray[Any] | None:
    """An array or a flat list of numbers, one row a vector. None for any other of `plain_vectors`.

    Flat 64-bit integers are hashes, however many they are. Any other flat numbers are one vector.
    """
    if isinstance(many, list):
        if not many or not all(issubclass(kind, Real | np.bool_) for kind in set(map(type, many))):
            return None
        array = np.asarray(many)
        if array.dtype.kind in "fO" and all(isinstance(value, Integral) for value in many):  # both sides of 2**63
            rows = (_from_hash(value, bits or 64, f"{name}[{i}]", signed=value < 0) for i, value in enumerate(many))
            array = stack(rows, 64).view(">u8").ravel()
        many = array
    if not isinstance(many, np.ndarray):
        return None
    if many.ndim != 1:
        return many
    if bits and not many.size:
        return np.empty((0, bits), bool)
    return many[:, None] if holds_words(many.dtype) and bits in (None, 64) else many[None]


def is_molecule(value: object, bits: int) -> bool:
    """Whether a vector is given as a molecule, supposing that there is a fingerprint to compute."""
    if not isinstance(value, str):
        return isinstance(value, Mapping) and "smiles" in value
    if _HEX.fullmatch(value):
        return len(value) != 2 * byte_length(bits) and is_spelled_as_smiles(value)
    return not value.startswith(RDKIT_PICKLE)


def check_unrounded(values: Iterable[object]) -> None:
    """Refuse hashes from JSON if every large one is written just as JavaScript prints a number that it has rounded.

    One exact hash in some thousand looks so by chance, and then must be sent as a string too.
    """
    rounded = None
    for value in values:
        number = value.get("uint64", value.get("int64")) if type(value) is dict else value
        if type(number) is int and 2**53 < abs(number) <= 2**65:
            if Decimal(repr(float(number))) != number:
                return
            rounded = number
    if rounded is not None:
        raise InvalidInput(
            f"the hash {rounded} looks rounded, as JavaScript and spreadsheets round any number past 2**53: "
            'give hashes as hex, or as decimal strings that never were such numbers, as in {"uint64": "123"}'
        )


def encode_hex(row: bytes, bit_order: BitOrder) -> str:
    """A packed row as the hex of its bytes in `bit_order`."""
    return (row if bit_order == "big" else row.translate(MIRRORED)).hex()


def stack(rows: Iterable[bytes], bits: int) -> Packed:
    joined = bytearray()
    for row in rows:
        joined += row
    return np.frombuffer(joined, np.uint8).reshape(-1, byte_length(bits))


def from_bit_string(text: object, bits: int, name: str) -> bytes:
    if not isinstance(text, str) or len(text) != bits or not is_bit_string(text):
        raise InvalidInput(f"{name} must be {bits} zeros and ones, but is {_describe(text)}")
    return (int(text, 2) << -bits % 8).to_bytes(byte_length(bits))


def from_hex(text: object, bits: int, bit_order: BitOrder | None, name: str) -> bytes:
    digits = without_0x(text) if isinstance(text, str) else ""
    if 4 * len(digits) == bits and bits % 8 and bit_order == "big":  # the last byte is half full, as in a 6×6 hash
        digits += "0"
    try:
        row = binascii.unhexlify(digits)
    except ValueError:
        row = b""
    if len(row) == byte_length(bits):
        return _from_bytes(row, bits, bit_order, name)
    if digits.startswith(RDKIT_PICKLE):
        raise InvalidInput(f"{name} {PICKLE_ADVICE}")
    decimal = bits == 64 and re.fullmatch("-[0-9]+|[0-9]{17,20}", str(text))
    hint = ': a decimal hash goes as a string in {"int64": "..."} or {"uint64": "..."}' if decimal else ""
    raise InvalidInput(
        f"{name} must be {2 * byte_length(bits)} hex digits for {bits} bits, but is {_describe(text)}{hint}"
    )


def from_hex_rows(texts: list[Any], bits: int, bit_order: BitOrder | None) -> Packed | None:
    """Many at once, if each is sound and bare hex."""
    width = byte_length(bits)
    try:
        if bits < 8 or set(map(len, texts)) != {2 * width}:
            return None
        step = ceil_div(_HEX_BYTES, width)
        pieces = (binascii.unhexlify("".join(texts[start : start + step])) for start in range(0, len(texts), step))
        return pack(stack(pieces, bits), bits, bit_order, "")[0]
    except TypeError, ValueError:
        return None


def is_bit_string(text: str) -> bool:
    return text.count("0") + text.count("1") == len(text)


def without_0x(text: str) -> str:
    """Hex without its prefix, which may also be PostgreSQL's."""
    return text[2:] if text.startswith(("0x", "0X", "\\x")) else text


def _from_text(text: str, bits: int, bit_order: BitOrder | None, name: str) -> bytes:
    # Only at two bits are both forms equally long, and only "01" is valid as both. Hex is what we hand out.
    if len(text) != bits or not is_bit_string(text) or (text, bit_order) == ("01", "little"):
        return from_hex(text, bits, bit_order, name)
    return from_bit_string(text, bits, name)


def _from_bytes(row: bytes, bits: int, bit_order: BitOrder | None, name: str) -> bytes:
    if len(row) != byte_length(bits):
        raise InvalidInput(f"{name} has {len(row)} bytes, but {bits} bits take {byte_length(bits)}")
    if bit_order != "big" and stated_order(bit_order, name) == "little":
        row = row.translate(MIRRORED)
    if bits % 8 and row[-1] & (0xFF >> bits % 8):
        raise InvalidInput(f"{name} has a padding bit set past its {bits} bits: check `bits` and `bit_order`")
    return row


def _from_list(values: list[Any] | tuple[Any, ...], bits: int, bit_order: BitOrder | None, name: str) -> bytes:
    if len(values) == bits and (bits > 1 or values[0] in (0, 1)):
        if strays := [kind for kind in set(map(type, values)) if not issubclass(kind, Real | np.bool_)]:
            raise InvalidInput(f"{name} must list zeros and ones, but holds a {strays[0].__name__}")
        return pack(np.array([values]), bits, bit_order, name)[0].tobytes()
    if len(values) == byte_length(bits):
        return _from_bytes(_integers(values, 0, 255, name).astype(np.uint8).tobytes(), bits, bit_order, name)
    raise InvalidInput(
        f"{name} must list {bits} zeros and ones or {byte_length(bits)} packed bytes, but has {len(values)} "
        'values: positions of ones go in {"ones": [...]}'
    )


def _from_ones(positions: object, bits: int, bit_order: BitOrder | None, name: str) -> bytes:
    row = np.zeros(bits, bool)
    row[_integers(positions, 0, bits - 1, name)] = True
    return np.packbits(row).tobytes()


def _from_base64(text: object, bits: int, bit_order: BitOrder | None, name: str) -> bytes:
    if not isinstance(text, str):
        raise InvalidInput(f"{name} must be a string, not {reprlib.repr(text)}")
    digits = "".join(text.split()).rstrip("=")
    try:
        row = base64.b64decode(digits + "=" * (-len(digits) % 4), altchars="-_", validate=True)
    except ValueError:
        raise InvalidInput(f"{name} is not base64: {reprlib.repr(text)}") from None
    if text.startswith(RDKIT_PICKLE) and (row[4:8] == bits.to_bytes(4, "little") or len(row) != byte_length(bits)):
        raise InvalidInput(f"{name} {PICKLE_ADVICE}")
    return _from_bytes(row, bits, bit_order, name)


def _from_int8(values: object, bits: int, bit_order: BitOrder | None, name: str) -> bytes:
    # sentence-transformers packs with NumPy's order, whatever the collection's is.
    return _from_bytes((_integers(values, -128, 127, name) + 128).astype(np.uint8).tobytes(), bits, "big", name)


def _from_signed_bytes(values: object, bits: int, bit_order: BitOrder | None, name: str) -> bytes:
    return _from_bytes(_integers(values, -128, 127, name).astype(np.int8).tobytes(), bits, bit_order, name)


def _from_hash(value: object, bits: int, name: str, *, signed: bool) -> bytes:
    if bits != 64:
        raise InvalidInput(f"{name} is a hash of 64 bits, but {bits} bits are expected")
    if isinstance(value, str) and re.fullmatch(r"[-+]?[0-9]{1,20}", value):
        value = int(value)
    if not isinstance(value, Integral) or isinstance(value, bool):
        hint = ": a float has lost bits" if re.fullmatch(r"-?[0-9.,]+(?:[eE]\+[0-9]+)?", str(value)) else ""
        raise InvalidInput(f"{name} must be an integer or its decimal string, not {reprlib.repr(value)}{hint}")
    try:
        return int(value).to_bytes(8, signed=bool(signed))
    except OverflowError:
        span, other = ("-2**63 to 2**63 - 1", "uint64") if signed else ("0 to 2**64 - 1", "int64")
        raise InvalidInput(f"{name} must be from {span}: is it a {other}?") from None


def _integers(values: object, least: int, most: int, name: str) -> NDArray[np.int64]:
    items = values.tolist() if isinstance(values, np.ndarray) else values
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InvalidInput(f"{name} must be a list of whole numbers, not {reprlib.repr(values)}")
    items = list(items)
    kinds = {kind for kind in set(map(type, items)) if issubclass(kind, Integral)} - {bool}
    if kinds.issuperset(map(type, items)) and least <= min(items, default=least) <= max(items, default=least) <= most:
        return np.fromiter(items, np.int64, len(items))
    i, item = next((i, item) for i, item in enumerate(items) if type(item) not in kinds or not least <= item <= most)
    hint = f": {SIGNED_ADVICE}" if most == 255 and isinstance(item, int) and item < 0 else ""
    raise InvalidInput(f"{name}[{i}] must be a whole number from {least} to {most}, not {reprlib.repr(item)}{hint}")


def _describe(text: object) -> str:
    """What a string that does not fit looks like."""
    if not isinstance(text, str):
        return reprlib.repr(text)
    if not text:
        return "empty"
    digits = without_0x(text)
    if re.fullmatch(r"[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+", text):
        return f"{reprlib.repr(text)}, which a spreadsheet has rounded as a number: save the column as text"
    if stray := re.search("[^0-9a-fA-F]", digits):
        return f"{reprlib.repr(text)}, with {stray[0]!r} as character {stray.end() + len(text) - len(digits)}"
    if is_bit_string(text):
        return f"{len(text)} zeros and ones"
    return f"{len(digits)} hex digits ({4 * len(digits)} bits)"


TAGGED_FORMS: dict[str, Callable[[object, int, BitOrder | None, str], bytes]] = {
    "ones": _from_ones,
    "base64": _from_base64,
    "fps": lambda text, bits, _, name: from_hex(text, bits, "little", name),
    "int8": _from_int8,
    "signed_bytes": _from_signed_bytes,
    "int64": lambda value, bits, _, name: _from_hash(value, bits, name, signed=True),
    "uint64": lambda value, bits, _, name: _from_hash(value, bits, name, signed=False),
}
