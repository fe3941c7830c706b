"""What a column's name says of it. Names are compared as words, whatever their case and whatever parts them."""

import re
from functools import lru_cache

_WORD = re.compile(r"ChEMBL|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W\d_]+")
_SUBJECT = r"(?:mol|molecule|compound|cmpd|cpd|ligand|drug|image|img|photo|file|item|doc)"

# Each is matched against a whole folded name.
HASH = re.compile(r"(?:.*_)?(?:[a-z]{0,10}hash(?:es)?|pdq|descriptor)(?:_(?:hex|value|str|string|[0-9]+))*")
VECTOR = re.compile(
    r"(?:.*_)?(?:vector|vec|fingerprints?|fps?|hex|bits?|bit_?string|bytes|embeddings?|[ef]cfp|morgan|maccs(?:_keys)?"
    r"|base_64|u?int_(?:8|64))(?:_[0-9]+)*|ones"
)
SMILES = re.compile(r".*smiles.*|smi")
BIT_STEM = re.compile(r"(?:.*_)?(?:bits?|fps?|fingerprint|vector|[ef]cfp(?:_[0-9])?|morgan|maccs)")
ID = re.compile(rf"(?:.*_)?(?:[cs]?id|uuid|identifier|id_?number)|(?:{_SUBJECT}|zinc|chembl)id|molregno")
NAME = re.compile(rf"(?:.*_)?(?:{_SUBJECT}?(?:name|path)|title|file|image)|{_SUBJECT}|key|url")
OWN_ID = re.compile(rf"{_SUBJECT}_?(?:chembl_)?(?:id|name|path)|(?:.*_)?cid|name|title")
"""Of several ids and names, those of the row itself, and not of its assay, target or source."""
LABEL = re.compile("label|class|target|category|y")
_HEADING = re.compile(r"structure|signature|code|data|value|description")


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name's words in lower case, joined by underscores: `CanonicalSMILES` is `canonical_smiles`."""
    return "_".join(_WORD.findall(name[:200])).casefold() or name.strip()


def same_name(one: str, other: str) -> bool:
    return fold(one).replace("_", "") == fold(other).replace("_", "")


def names_a_vector(name: str) -> bool:
    return "." not in name and any(pattern.fullmatch(fold(name)) for pattern in (HASH, VECTOR, SMILES))


def is_heading(cell: str) -> bool:
    """Whether a cell is a name that tables give their columns."""
    if len(cell) > 60 or not re.fullmatch(r"#?[\w ()\[\]-]+", cell):
        return False
    return any(pattern.fullmatch(fold(cell)) for pattern in (HASH, VECTOR, SMILES, ID, NAME, _HEADING))
