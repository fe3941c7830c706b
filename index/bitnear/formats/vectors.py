"""One vector in any of the forms that users write, as a packed row."""

import base64
import binascii
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitnear.errors import InvalidInput
from bitnear.formats.fingerprints import fingerprint_smiles
from bitnear.options import BitOrder
from bitnear.packing import MIRRORED, Packed, byte_length, pack, pack_queries

_RDKIT_PICKLE = "4P///w"


def decode_vector(
    value: object, bits: int, bit_order: BitOrder, name: str = "vector", fingerprint: str | None = None
) -> bytes:
    """A vector in any form as one packed row. `fingerprint` says how to compute a `{"smiles": ...}`."""
    if isinstance(value, str):
        return _from_text(value, bits, bit_order, name)
    if isinstance(value, list | tuple):
        return _from_list(value, bits, bit_order, name)
    if isinstance(value, bytes | bytearray):
        return _from_bytes(bytes(value), bits, bit_order, name)
    if isinstance(value, np.ndarray):
        flat = value.ndim == 1 and value.size > 1  # one vector, even if its values could be as many hashes
        rows = pack_queries(value[None] if flat else value, bits, bit_order, name)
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
    raise InvalidInput(
        f"{name} must be a hex string, zeros and ones, a list of bytes, or an object with exactly one of "
        f"{', '.join(TAGGED_FORMS)} and smiles, not {reprlib.repr(value)}"
    )


def decode_vectors(
    values: object, bits: int, bit_order: BitOrder, name: str = "vectors", fingerprint: str | None = None
) -> Packed:
    """An array, or a sequence of vectors in any forms, as packed rows."""
    if hasattr(values, "__array__") and (array := np.asarray(values)).dtype.kind not in "OU":
        return pack_queries(array, bits, bit_order, name)
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InvalidInput(f"{name} must be an array or a list of vectors, not {reprlib.repr(values)}")
    forms = list(values)
    if forms and isinstance(forms[0], Integral):
        return pack(forms, bits, bit_order, name)[0]
    return stack(
        [decode_vector(form, bits, bit_order, f"{name}[{i}]", fingerprint) for i, form in enumerate(forms)], bits
    )


def encode_hex(row: bytes, bit_order: BitOrder) -> str:
    """A packed row as the hex of its bytes in `bit_order`."""
    return (row if bit_order == "big" else row.translate(MIRRORED)).hex()


def stack(rows: Iterable[bytes], bits: int) -> Packed:
    return np.frombuffer(bytearray().join(rows), np.uint8).reshape(-1, byte_length(bits))


def from_bit_string(text: object, bits: int, bit_order: BitOrder, name: str) -> bytes:
    if not isinstance(text, str) or len(text) != bits or not is_bit_string(text):
        raise InvalidInput(f"{name} must be {bits} zeros and ones, but is {_describe(text)}")
    return (int(text, 2) << -bits % 8).to_bytes(byte_length(bits))


def from_hex(text: object, bits: int, bit_order: BitOrder, name: str) -> bytes:
    digits = 2 * byte_length(bits)
    try:
        row = binascii.unhexlify(without_0x(text)) if isinstance(text, str) else b""
    except ValueError:
        row = b""
    if 2 * len(row) != digits:
        decimal = bits == 64 and re.fullmatch("-[0-9]+|[0-9]{17,20}", str(text))
        hint = ': a decimal hash goes in {"int64": ...} or {"uint64": ...}' if decimal else ""
        raise InvalidInput(f"{name} must be {digits} hex digits for {bits} bits, but is {_describe(text)}{hint}")
    return _from_bytes(row, bits, bit_order, name)


def is_bit_string(text: str) -> bool:
    return text.count("0") + text.count("1") == len(text)


def without_0x(text: str) -> str:
    """Hex without its prefix, which may also be PostgreSQL's."""
    return text[2:] if text.startswith(("0x", "0X", "\\x")) else text


def _from_text(text: str, bits: int, bit_order: BitOrder, name: str) -> bytes:
    if len(text) != bits or not is_bit_string(text):
        return from_hex(text, bits, bit_order, name)
    # Only at two bits are both forms equally long, and only this one text is valid as both. Hex is what we hand out.
    read = from_hex if (text, bit_order) == ("01", "little") else from_bit_string
    return read(text, bits, bit_order, name)


def _from_bytes(row: bytes, bits: int, bit_order: BitOrder, name: str) -> bytes:
    if len(row) != byte_length(bits):
        raise InvalidInput(f"{name} has {len(row)} bytes, but {bits} bits take {byte_length(bits)}")
    if bit_order == "little":
        row = row.translate(MIRRORED)
    if bits % 8 and row[-1] & (0xFF >> bits % 8):
        raise InvalidInput(f"{name} has a padding bit set past its {bits} bits: check bits and bit_order")
    return row


def _from_list(values: list[Any] | tuple[Any, ...], bits: int, bit_order: BitOrder, name: str) -> bytes:
    if len(values) not in (bits, byte_length(bits)):
        raise InvalidInput(
            f"{name} must list {bits} zeros and ones or {byte_length(bits)} packed bytes, but has {len(values)} "
            'values: positions of ones go in {"ones": [...]}'
        )
    if len(values) == bits and (bits > 1 or values[0] in (0, 1)):
        return np.packbits(_integers(values, 0, 1, name, bools=True)).tobytes()
    return _from_bytes(_integers(values, 0, 255, name).astype(np.uint8).tobytes(), bits, bit_order, name)


def _from_ones(positions: object, bits: int, bit_order: BitOrder, name: str) -> bytes:
    row = np.zeros(bits, bool)
    row[_integers(positions, 0, bits - 1, name)] = True
    return np.packbits(row).tobytes()


def _from_base64(text: object, bits: int, bit_order: BitOrder, name: str) -> bytes:
    if not isinstance(text, str):
        raise InvalidInput(f"{name} must be a string, not {reprlib.repr(text)}")
    digits = "".join(text.split()).rstrip("=")
    try:
        row = base64.b64decode(digits + "=" * (-len(digits) % 4), altchars="-_", validate=True)
    except ValueError:
        raise InvalidInput(f"{name} is not base64: {reprlib.repr(text)}") from None
    if text.startswith(_RDKIT_PICKLE) and row[4:8] == bits.to_bytes(4, "little"):
        raise InvalidInput(
            f'{name} is the pickle that RDKit\'s ToBase64 makes, not packed bits: send {{"fps": BitVectToFPSText(fp)}}'
        )
    return _from_bytes(row, bits, bit_order, name)


def _from_int8(values: object, bits: int, bit_order: BitOrder, name: str) -> bytes:
    # sentence-transformers packs with NumPy's order, whatever the collection's is.
    return _from_bytes((_integers(values, -128, 127, name) + 128).astype(np.uint8).tobytes(), bits, "big", name)


def _from_hash(value: object, bits: int, name: str, *, signed: bool) -> bytes:
    if bits != 64:
        raise InvalidInput(f"{name} is a hash of 64 bits, but {bits} bits are expected")
    if isinstance(value, str) and re.fullmatch(r"[-+]?[0-9]{1,20}", value):
        value = int(value)
    if not isinstance(value, Integral) or isinstance(value, bool):
        hint = ": a float has lost bits" if re.fullmatch(r"-?[0-9.]+(?:[eE]\+[0-9]+)?", str(value)) else ""
        raise InvalidInput(f"{name} must be an integer or its decimal string, not {reprlib.repr(value)}{hint}")
    try:
        return int(value).to_bytes(8, signed=signed)
    except OverflowError:
        span, other = ("-2**63 to 2**63 - 1", "uint64") if signed else ("0 to 2**64 - 1", "int64")
        raise InvalidInput(f"{name} must be from {span}: is it a {other}?") from None


def _integers(values: object, least: int, most: int, name: str, *, bools: bool = False) -> NDArray[np.int64]:
    """A flat list of whole numbers in a range, as an array."""
    items = values.tolist() if isinstance(values, np.ndarray) else values
    if not isinstance(items, list | tuple | range | set):
        raise InvalidInput(f"{name} must be a list of whole numbers, not {reprlib.repr(values)}")
    kinds = {kind for kind in set(map(type, items)) if issubclass(kind, Integral | np.bool_)}
    if not bools:
        kinds -= {bool, np.bool_}
    if kinds.issuperset(map(type, items)) and least <= min(items, default=least) <= max(items, default=least) <= most:
        return np.fromiter(items, np.int64, len(items))
    i, item = next((i, item) for i, item in enumerate(items) if type(item) not in kinds or not least <= item <= most)
    hint = ': signed bytes go in {"int8": [...]}' if most == 255 and isinstance(item, int) and item < 0 else ""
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


TAGGED_FORMS: dict[str, Callable[[object, int, BitOrder, str], bytes]] = {
    "ones": _from_ones,
    "base64": _from_base64,
    "fps": lambda text, bits, _, name: from_hex(text, bits, "little", name),
    "int8": _from_int8,
    "int64": lambda value, bits, _, name: _from_hash(value, bits, name, signed=True),
    "uint64": lambda value, bits, _, name: _from_hash(value, bits, name, signed=False),
}
