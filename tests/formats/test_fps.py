import numpy as np
import pytest

from bitnear import InvalidInput
from bitnear.formats import Header

CLEAN = "#FPS1\n#num_bits=10\n#type=Test/1 size=10\n0102\t007\nAB03\tCHEBI:1 b\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\t", " "),
        CLEAN.replace("\n", " \n"),
        CLEAN.rstrip(),
        "#type=Test/1  size=10\n#date=today\n#NUM_BITS = 10\n0102\t007\n#FPS1\n#num_bits=10\nab03\tCHEBI:1 b\n",
    ],
)
def test_the_low_bit_comes_first(load, text):
    found = load("a.fps", text)
    assert found.header == Header(10, "little", "Test/1 size=10")
    assert (found.bits, found.ids) == (["1000000001", "1101010111"], ["007", "CHEBI:1 b"])
    assert found.metadata == [None, None]


def test_the_first_record_sets_a_missing_length(load):
    assert load("a.fps", "514c\ta\n").bits == ["1000101000110010"]
    assert load("a.fps", "5103\ta\n", Header(10)).bits == ["1000101011"]


def test_more_columns_become_metadata(load):
    found = load("a.fps", "01\ta\tCCO\t4.5\n02\n03\t\n")
    assert (found.ids, found.metadata) == (["a", None, None], [{"column_3": "CCO", "column_4": 4.5}, None, None])


@pytest.mark.parametrize(
    ("text", "expected", "message"),
    [
        (CLEAN, Header(11), "10 bits, but 11"),
        (CLEAN, Header(10, None, "Other/1"), "'Test/1 size=10', but 'Other/1'"),
        (CLEAN + "#type=Other/1\n0000\tc\n", Header(), "line 6: .*'Other/1'"),
        (CLEAN + "0004\tc\n", Header(), "line 6: .*padding"),
        (CLEAN + "00\tc\n000000\td\n", Header(), "line 6: .*4 hex digits"),
        (CLEAN + "00zz\tc\n", Header(), "line 6: .*'z'"),
        ("#num_bits=ten\n", Header(), "whole number"),
        ("#num_bits=0\n", Header(), "from 1 to 65,536"),
        ("#FPS1\n", Header(), "give `bits`"),
        ("id,vector\n", Header(), "line 1: an FPS record"),
    ],
)
def test_faults_are_named(load, text, expected, message):
    with pytest.raises(InvalidInput, match=message):
        load("a.fps", text, expected)


def test_lines_are_counted_across_blocks(load):
    bits = np.random.default_rng(0).random((6000, 2048)) < 0.1
    lines = [f"{row.tobytes().hex()}\t{i}\r\n" for i, row in enumerate(np.packbits(bits, axis=1, bitorder="little"))]
    lines[5000] = "bad\n"
    found = load("a.fps", "#FPS1\n" + "".join(lines), skip_invalid=True)
    assert found.batches > 2
    assert found.lines == [int(id) + 2 for id in found.ids]
    assert "".join(found.hex) == np.packbits(np.delete(bits, 5000, axis=0)).tobytes().hex()
    assert [fault.split(":")[0] for fault in found.skipped] == ["line 5002"]
