"""CSV, TSV and JSON Lines."""

import io

import numpy as np
import pytest

from bitnear import InvalidInput
from bitnear.formats import Header

CLEAN = "id,vector,mass,vendor\n007,00123e45,1.5,a\n8,deadbeef,20,b c\n"
ROWS = (["007", "8"], ["00123e45", "deadbeef"], [{"mass": 1.5, "vendor": "a"}, {"mass": 20, "vendor": "b c"}])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        "Fingerprints, as of May\n\n" + CLEAN,
        "Hash,,,\nExported:,2024,,\n" + CLEAN,
        "# a comment; or two\n#" + CLEAN + "# the end\n",
        CLEAN.replace("id,vector", " ID ,Fingerprint"),
        CLEAN.replace("id,vector", "compound_id,ecfp4"),
        "Library\n" + CLEAN.replace("id,vector", "Name,ecfp4"),
        CLEAN.replace("id,", ","),
        CLEAN.replace(",00", ",0x00").replace("deadbeef", "0XDEADBEEF"),
        CLEAN.replace(",00", ",\\x00").replace(",dead", ",\\xdead"),
        CLEAN.replace("\n8", "\nid,vector,mass,vendor\n8"),
    ],
)
def test_a_table_as_people_save_it(load, text):
    found = load("a.csv", text)
    assert repr((found.ids, found.hex, found.metadata)) == repr(ROWS)


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("a,00123e45\nb,deadbeef\n", ["a", "b"]),
        ("00123e45\tone\ndeadbeef\ttwo\n", ["one", "two"]),
        ("1;00123e45\n2;deadbeef\n", ["1", "2"]),
        ("a,hash,00123e45\nb,hash,deadbeef\n", ["a", "b"]),
        ("#1,00123e45\n#2,deadbeef\n", ["#1", "#2"]),
        ("id,bits,fp\na,32,00123e45\nb,32,deadbeef\n", ["a", "b"]),
        ("00123e45\ndeadbeef\n", [None, None]),
        ("My list\nsignature\n00123e45\ndeadbeef\n", [None, None]),
        ("hash\n00123e45\ndeadbeef\n", [None, None]),
        (",hash\n0,00123e45\n1,deadbeef\n", [None, None]),
        (",hash\n0,00123e45\n7,deadbeef\n", ["0", "7"]),
    ],
)
def test_no_row_is_lost_to_a_missing_header(load, text, ids):
    found = load("a.csv", text)
    assert (found.ids, found.hex) == (ids, ROWS[1])


@pytest.mark.parametrize(
    ("text", "options", "metadata"),
    [
        ("id,b0,b1,b2,active\na,1,0,1,0\nb,0,0,1,1\n", {}, [{"active": 0}, {"active": 1}]),
        ("id,b10,b8,b9\na,1,1,0\nb,1,0,0\n", {}, [None, None]),
        (",0,1,2\na,1.0,0.0,1.0\nb,0.0,0.0,1.0\n", {}, [None, None]),
        ("name;hair;eggs;milk;class\na;TRUE;FALSE;TRUE;0\nb;FALSE;FALSE;TRUE;1\n", {}, [{"class": 0}, {"class": 1}]),
        ("id,hair,eggs,milk,ok\na,1,0,1,0\nb,0,0,1,1\n", {"vector_column": "hair:milk"}, [{"ok": 0}, {"ok": 1}]),
        ("a,1,0,1\nb,0,0,1\n", {}, [None, None]),
        ("id,vector\na,101\nb,001\n", {}, [None, None]),
        ('id,vector\na,"[1, 0, 1]"\nb,[0 0 1]\n', {"vector_form": "bits"}, [None, None]),
    ],
)
def test_bits_in_columns_or_in_one_cell(load, text, options, metadata):
    found = load("a.csv", text, **options)
    assert (found.ids, found.bits, found.metadata) == (["a", "b"], ["101", "001"], metadata)


@pytest.mark.parametrize(
    ("name", "cells", "options"),
    [
        ("vector", ["9295429630892703744", "255"], {}),
        ("hash", ["-9151314442816847872", "255"], {}),
        ("base64", ["gQAAAAAAAAA=", "AAAAAAAAAP8="], {}),
        ("vector", ["8100000000000000", "00000000000000FF"], {"vector_form": "fps"}),
        ("vector", ["1 -128 -128 -128 -128 -128 -128 -128", "-128 " * 7 + "127"], {"vector_form": "int8"}),
        ("vector", ['"[129,0,0,0,0,0,0,0]"', "[0 0 0 0 0 0 0 255]"], {}),
        ("vector", [f"{0x81 << 56:064b}", f"{255:064b}"], {"vector_form": "bits"}),
    ],
)
def test_other_forms_in_a_cell(load, name, cells, options):
    found = load("a.csv", f"id,{name}\na,{cells[0]}\nb,{cells[1]}\n", **options)
    assert found.hex == ["8100000000000000", "00000000000000ff"]


@pytest.mark.parametrize("style", [{"delimiter": ","}, {"fmt": "%d"}, {"fmt": "%d", "delimiter": "\t"}])
def test_what_numpy_savetxt_writes(load, style):
    bits = np.random.default_rng(0).integers(2, size=(5, 12))
    np.savetxt(text := io.StringIO(), bits, **style)
    assert load("a.csv", text.getvalue()).bits == ["".join(map(str, row)) for row in bits]


def test_positions_of_ones_need_the_length(load):
    text = "id,ones\na,0 9\nb,3\nc,\n"
    assert load("a.csv", text, Header(10)).bits == ["1000000001", "0001000000", "0000000000"]
    with pytest.raises(InvalidInput, match="give `bits`"):
        load("a.csv", text)


def test_only_what_spells_a_number_becomes_one(load):
    cells = {"-3": -3, "0": 0, "2.50": 2.5, "1e-05": 1e-5, "1.2E3": 1200.0, "True": True}
    cells |= {"−20": -20, "1,234.25": 1234.25, "1,234": 1234}
    cells |= {text: text for text in ["12e4x", "nan", "1.0e999", "1_000", "9" * 19, "2024-01-02", "1,5", "(2)"]}
    found = load("a.tsv", "vector\tvalue\n" + "".join(f"ab\t{cell}\n" for cell in cells) + "ab\t\nab\n")
    assert repr(found.metadata) == repr([{"value": value} for value in cells.values()] + [None, None])
    assert "but also text such as '12e4x'" in found.notes[-1]


@pytest.mark.parametrize(
    ("delimiter", "cells", "values"),
    [
        (";", ["1,5", "1.234", "1.234,25", "1\xa0234,5"], [1.5, 1234, 1234.25, 1234.5]),
        (";", ["1,234", "7"], [1.234, 7]),
        (";", ["1.234", "7"], [1.234, 7]),
        ("\t", ["1,5", "1,234"], [1.5, 1.234]),
        ("\t", ["1,234"], ["1,234"]),
        (",", ["01234", "12345"], ["01234", "12345"]),
    ],
)
def test_a_column_shows_how_it_spells_numbers(load, delimiter, cells, values):
    found = load("a.csv", "".join(f"{a}{delimiter}{b}\n" for a, b in [("vector", "x"), *(("ab", c) for c in cells)]))
    assert repr([row["x"] for row in found.metadata]) == repr(values)


@pytest.mark.parametrize(
    ("text", "option", "value", "ids", "bits"),
    [
        ("id,phash,dhash\na,f0,0f\n", "vector_column", "DHASH", ["a"], ["00001111"]),
        ("zinc_id,chembl_id,vector\na,b,f0\n", "id_column", "chembl_id", ["b"], ["11110000"]),
        ("id,vector\na,0110\n", "vector_form", "bits", ["a"], ["0110"]),
        ("id,vector\na,0110\n", "vector_form", "hex", ["a"], ["0000000100010000"]),
        ("id,vector\na,100000000000000002\n", "vector_form", "uint64", ["a"], [f"{10**17 + 2:064b}"]),
        ("ab,f0\ncd,0f\n", "vector_column", "2", ["ab", "cd"], ["11110000", "00001111"]),
    ],
)
def test_the_error_names_the_option_that_settles_it(load, text, option, value, ids, bits):
    with pytest.raises(InvalidInput, match=option):
        load("a.csv", text)
    found = load("a.csv", text, **{option: value})
    assert (found.ids, found.bits) == (ids, bits)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,vector\na,ab\nb,abcd\nc,abcd\n", "line 2: .*4 hex digits"),
        ("a,ab\nb,abcd1234\nc,abcd1234\n", "line 1: .*8 hex digits"),
        ("a,abxd1234\nb,abcd1234\nc,abcd1234\n", "line 1: .*'x'"),
        ('Title\n\nid,vector\n"a\nb",ab\nc,zz\n', "line 6: .*'z'"),
        ("id,vector\na,ab\nb,\n", "line 3: the vector is missing"),
        ("id,vector\na,ab\nb,cd,ef\n", "line 3: the row has 3 cells"),
        ('id,vector\n"a,ab\nb,cd\n', "line 2: a quoted cell"),
        ("id,b0,b1\na,1,0\nb,0,2\n", "line 3: the column 'b1' must be 0 or 1"),
        ("n,b0,b1,b2\na,n/a,1,0\nb,0,1,1\nc,1,1,1\n", "line 2: the column 'b0'"),
        ("id,new,sold,price,colour\na,1,0,2.5,red\n", "vector_column"),
        ("id,colour\na,red\n", "vector_column"),
        ("", "give `bits`"),
    ],
)
def test_a_bad_table_is_named_by_line_and_cause(load, text, message):
    with pytest.raises(InvalidInput, match=message):
        load("a.csv", text)


def test_json_lines_take_every_form_and_keep_types(load):
    text = """\ufeff{"id": 9007199254740993, "vector": "8a32", "metadata": {"n": "1"}}\r

{"id": "b", "vector": {"fps": "514c"}, "n": 1.0}
{"vector": {"ones": [0, 4, 6, 10, 11, 14]}}
[138, 50]"""
    found = load("a.jsonl", text)
    assert (found.hex, found.lines) == (["8a32"] * 4, [1, 3, 4, 5])
    assert repr((found.ids, found.metadata)) == repr(
        (["9007199254740993", "b", None, None], [{"n": "1"}, {"n": 1.0}, None, None])
    )


def test_json_lines_with_other_keys(load):
    found = load("a.ndjson", '{"File": "a.jpg", "pHash": -1, "size": 3}\n')
    assert (found.ids, found.hex, found.metadata) == (["a.jpg"], ["f" * 16], [{"size": 3}])
    found = load("a.jsonl", '{"id": 1, "k": "x", "a": "f0", "b": "0f"}\n', id_column="k", vector_column="b")
    assert (found.ids, found.hex, found.metadata) == (["x"], ["0f"], [{"id": 1, "a": "f0"}])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"vector": "ab"', "not valid JSON"),
        ('{"id": 1.5, "vector": "ab"}', "the id must be"),
        ('{"vector": "ab", "metadata": 3}', "JSON object"),
        ('{"vector": "ab", "metadata": {"n": 1}, "n": 2}', "both inside"),
        ('{"id": "b"}', "missing"),
    ],
)
def test_a_bad_json_line_is_named_or_skipped(load, line, message):
    text = f'{{"id": "a", "vector": "cd"}}\n{line}\n'
    with pytest.raises(InvalidInput, match=f"line 2: .*{message}"):
        load("a.jsonl", text)
    assert load("a.jsonl", text, skip_invalid=True).ids == ["a"]


@pytest.mark.parametrize("text", ['[{"vector": "ab"}]', '[\n{"vector": "ab"}\n]', '{\n"vector": "ab"\n}'])
def test_a_json_document_is_read_whole(load, text):
    assert load("a.json", text).hex == ["ab"]


@pytest.mark.parametrize("text", ["0,1,2\n9,255,7\n80,3,64\n", ",0,1,2\n0,9,255,7\n1,80,3,64\n"])
def test_numbered_columns_of_bytes_are_a_header_and_no_row(load, text):
    assert load("a.csv", text, vector_column="0:2", vector_form="bytes").hex == ["09ff07", "500340"]
    with pytest.raises(InvalidInput, match="`vector_column` is '3'"):
        load("a.csv", text, vector_column="1:3", vector_form="bytes")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "id,hash\n", "holds no vectors"),
        ("a.csv", "id,hash\na,\n", "line 2: the vector is missing"),
        ("a.jsonl", '{"hash": 6.6e18}', "line 1: .* a float has lost bits"),
        ("a.jsonl", '{"ones": [1]}', "do not show how long they are: give `bits`"),
    ],
)
def test_a_file_without_a_sound_vector_says_why(load, name, text, cause):
    with pytest.raises(InvalidInput, match=cause):
        load(name, text)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", "embedding\n[ 10  50]\n[ 10 -78]\n"), ("a.jsonl", '{"embedding":[10,50]}\n{"embedding":[10,-78]}\n')],
)
def test_lists_with_negative_values_are_int8(load, name, text):
    assert load(name, text).hex == ["8ab2", "8a32"]


def test_an_array_that_numpy_printed_in_part_is_named(load):
    with pytest.raises(InvalidInput, match=r"line 2: .* printed with '\.\.\.'"):
        load("a.csv", "id,fp\na,[0 1 0 ... 0 0 1]\nb,[0 0 0 ... 1 0 1]\n")
