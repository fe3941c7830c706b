import base64
import csv
import io
import random

import numpy as np
import pytest

from bitnear import InvalidInput
from bitnear.formats import csv_rows, decode_vector, decode_vectors, encode_hex


def packed(bits, bit_order):
    groups = [bits[i : i + 8].ljust(8, "0") for i in range(0, len(bits), 8)]
    return bytes(int(group if bit_order == "big" else group[::-1], 2) for group in groups)


@pytest.mark.parametrize("bit_order", ["big", "little"])
@pytest.mark.parametrize("length", [1, 3, 8, 10, 64, 166, 65_536])
def test_every_form_gives_the_same_row(length, bit_order):
    bits = "".join(random.Random(length).choices("01", k=length - 1)) + "1"
    row, own = packed(bits, "big"), packed(bits, bit_order)
    forms = [
        own.hex(),
        "0x" + own.hex().upper(),
        own,
        list(own),
        np.frombuffer(own, np.uint8),
        bits,
        [int(bit) for bit in bits],
        [bit == "1" for bit in bits],
        np.array([bit == "1" for bit in bits]),
        {"ones": [i for i, bit in enumerate(bits) if bit == "1"]},
        {"base64": base64.b64encode(own).decode()},
        {"base64": base64.urlsafe_b64encode(own).decode().rstrip("=")},
        {"fps": packed(bits, "little").hex()},
        {"int8": [byte - 128 for byte in row]},
    ]
    if length == 64:
        signed = int(bits, 2) - (int(bits[0]) << 64)
        forms += [{"uint64": int(bits, 2)}, {"uint64": str(int(bits, 2))}, {"int64": signed}, {"int64": str(signed)}]
    assert [found.tobytes() for found in decode_vectors(forms, length, bit_order)] == [row] * len(forms)
    assert encode_hex(row, bit_order) == own.hex()


@pytest.mark.parametrize("bit_order", ["big", "little"])
def test_tools_with_different_bit_orders_agree(bit_order):
    forms = [{"fps": "514c"}, "1000101000110010", {"ones": [0, 4, 6, 10, 11, 14]}, {"int8": [10, -78]}]
    assert {decode_vector(form, 16, bit_order) for form in forms} == {b"\x8a\x32"}


@pytest.mark.parametrize("bit_order", ["big", "little"])
@pytest.mark.parametrize("row", [b"\x00", b"\x40", b"\x80", b"\xc0"])
def test_hex_of_two_bits_reads_back(row, bit_order):
    assert decode_vector(encode_hex(row, bit_order), 2, bit_order) == row


@pytest.mark.parametrize(
    ("value", "bits", "message"),
    [
        ("ab" * 16, 256, "must be 64 hex digits for 256 bits, but is 32 hex digits .128 bits."),
        ("0101", 8, "but is 4 zeros and ones"),
        ("abxd", 16, "'x' as character 3"),
        ("a bc", 16, "' ' as character 2"),
        ("", 8, "empty"),
        ("1.23E+45", 32, "spreadsheet"),
        ("ffff", 10, "padding"),
        ({"fps": "ffc0"}, 10, "padding"),
        ([1, 0, 2, 1], 4, "most likely counts"),
        ([1.0, 0.5], 16, r"vector\[0\]"),
        ([10, -78], 16, "int8"),
        ([3, 5, 7], 16, "ones"),
        ({"ones": [16]}, 16, "from 0 to 15"),
        ({"ones": [-1]}, 16, "from 0 to 15"),
        ({"ones": [True]}, 16, "not True"),
        ({"ones": [10**30]}, 16, "from 0 to 15"),
        ({"ones": "1"}, 16, "list"),
        ({"base64": "*"}, 16, "not base64"),
        ({"base64": "4P///wAIAAADAAAAoAjJBDkO"}, 2048, "RDKit's ToBase64"),
        ({"uint64": 1.5e19}, 64, "float"),
        ({"uint64": -1}, 64, "int64"),
        ({"int64": str(2**63)}, 64, "uint64"),
        ({"int64": 1}, 32, "64 bits"),
        ({"ones": [], "fps": "00"}, 8, "exactly one"),
        ({"smiles": "CCO"}, 8, "record no fingerprint"),
        (None, 8, "not None"),
        (np.zeros((2, 1), np.uint8), 8, "one vector"),
    ],
)
def test_errors_say_what_the_input_looks_like(value, bits, message):
    with pytest.raises(InvalidInput, match=message):
        decode_vector(value, bits, "big")


def test_a_bad_vector_among_many_is_named():
    with pytest.raises(InvalidInput, match=r"vectors\[1\]"):
        decode_vectors(["ff", "f"], 8, "big")
    with pytest.raises(InvalidInput, match="list of vectors"):
        decode_vectors("ff", 8, "big")


def test_lists_of_hashes_and_of_nothing():
    assert decode_vectors([1, 2**64 - 1], 64, "big").tobytes().hex() == "0000000000000001" + "f" * 16
    assert decode_vectors(np.array(["ff", "01"]), 8, "big").tolist() == [[255], [1]]
    assert decode_vectors([], 10, "big").shape == (0, 2)


def test_results_hold_no_live_formula():
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"]
    harmless = ["-5", "a=b", 'say "hi", twice', "a\rb", "007"]
    text = "".join(csv_rows(["id", "distance"], ([id, -0.5] for id in texts + harmless)))
    rows = list(csv.reader(io.StringIO(text, newline="")))
    assert rows == [["id", "distance"], *([id, "-0.5"] for id in ["'" + text for text in texts] + harmless)]


@pytest.mark.parametrize("text", ["-6696874842932477345", "11749869230777074271"])
def test_a_decimal_hash_as_bare_text_is_shown_its_form(text):
    with pytest.raises(InvalidInput, match='"int64"'):
        decode_vector(text, 64, "big")
