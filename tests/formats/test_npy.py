import io

import numpy as np
import pytest

from bitnear import InvalidInput
from bitnear.formats import Header

BITS = np.random.default_rng(1).random((20_000, 64)) < 0.5
PACKED = np.packbits(BITS, axis=1)
HASHES = PACKED.view(">u8").ravel()


def saved(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize("name", ["a.npy", "a.npy.gz"])
@pytest.mark.parametrize(
    "array",
    [
        PACKED,
        BITS,
        np.asfortranarray(PACKED),
        np.asfortranarray(BITS),
        HASHES,
        HASHES.astype("<u8").view("<i8"),
        HASHES[:, None],
        (PACKED.astype(int) - 128).astype(np.int8),
    ],
)
def test_every_kind_of_array_gives_the_same_rows(load, name, array):
    found = load(name, array)
    assert (found.header, found.batches, found.lines) == (Header(64, "big"), 2, list(range(20_000)))
    assert "".join(found.hex) == PACKED.tobytes().hex()


def test_zeros_and_ones_are_bits_unless_something_says_that_they_are_packed(load):
    array = np.array([[1, 0, 1], [0, 0, 1]], np.uint8)
    assert load("a.npy", array).bits == ["101", "001"]
    assert load("a.npy", array.astype(float), vector_form="bits").bits == ["101", "001"]
    assert load("a.npy", array.astype(int), Header(3)).bits == ["101", "001"]
    assert load("a.npy", array, vector_form="bytes").hex == ["010001", "000001"]
    assert load("a.npy", array, Header(24, "little")).hex == ["800080", "000080"]
    assert load("a.npy", array[0].astype(bool)).bits == ["101"]


def test_a_bad_row_is_named_or_skipped(load):
    array = np.zeros((17_000, 2), np.uint8)
    array[16_500, 1] = 1
    with pytest.raises(InvalidInput, match="row 16500: the vector has a padding bit"):
        load("a.npy", array, Header(10))
    found = load("a.npy", array, Header(10), skip_invalid=True)
    assert (len(found.hex), len(found.skipped), 16_500 in found.lines) == (16_999, 1, False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (saved(np.array([{"a": 1}], object)), "object values"),
        (saved(np.ones((2, 64), np.float32) / 2), "threshold"),
        (saved(np.ones((2, 2, 2), bool)), "shape"),
        (saved(np.ones((2, 0), bool)), "shape"),
        (saved(PACKED[:3, :4]), "4 values a vector, but 64 bits take 64 zeros and ones or 8 packed bytes"),
        (saved(PACKED[:3])[:-1], "cut short"),
        (saved(np.asfortranarray(PACKED[:3]))[:-1], "cut short"),
        (saved(PACKED[:3]) * 2, "goes on"),
        (saved(PACKED[:3])[:40], "damaged"),
        (saved(PACKED[:3]).replace(b"(3, 8)", b"((3, 8"), "damaged"),
        (b"PK\3\4 and so on", "damaged"),
        (b"", "not a .npy"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsound_files_are_refused(load, content, message):
    with pytest.raises(InvalidInput, match=message):
        load("a.npy", content, Header(64))


def test_hashes_are_refused_by_their_length(load):
    with pytest.raises(InvalidInput, match="have 64 bits, but 8 are expected"):
        load("a.npy", np.array([3, 200]), Header(8))
