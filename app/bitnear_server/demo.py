"""The demo's collections, against which every example in the docs succeeds."""

from importlib.util import find_spec

import numpy as np

from bitnear import Database, MissingExtra

DIGIT = (
    "0000e0fef88000000000fefff8ffe00000c0ff8000fcf00000c0fc0000f0f000"
    "00e0f00000f8f00000c0fc0080fcf0000080fee0f8fc00000000e0fef8000000"
)
"""The first of the digits, a zero."""

_MOLECULES = {
    "aspirin": "CC(=O)Oc1ccccc1C(=O)O",
    "salicylic acid": "O=C(O)c1ccccc1O",
    "methyl salicylate": "COC(=O)c1ccccc1O",
    "paracetamol": "CC(=O)Nc1ccc(O)cc1",
    "ibuprofen": "CC(C)Cc1ccc(C(C)C(=O)O)cc1",
    "caffeine": "Cn1c(=O)c2c(ncn2C)n(C)c1=O",
}


def load_demo(db: Database) -> None:
    """Add `digits`, the same as embeddings in `pixels`, an empty `sandbox` and, with RDKit, a few `molecules`, unless they are there.

    The digits are the 1,797 handwritten ones that scikit-learn ships (E. Alpaydin and C. Kaynak, UCI repository), 8 × 8
    pixels of grey from 0 to 16. Each pixel gives eight bits, one for each grey threshold that it passes.
    """
    if "digits" not in db or not len(db["digits"]):
        from sklearn.datasets import load_digits

        pixels, labels = load_digits(return_X_y=True)
        vectors = (pixels[:, :, None] > np.arange(0, 16, 2)).reshape(len(pixels), -1)
        ids = [str(row) for row in range(len(vectors))]
        db.create("digits", bits=512).upsert(vectors, ids, [{"label": label} for label in labels.tolist()])
    if "pixels" not in db:
        from sklearn.datasets import load_digits

        pixels, labels = load_digits(return_X_y=True)
        db.create("pixels", dimensions=64).upsert(pixels, range(len(pixels)), [{"label": n} for n in labels.tolist()])
    if "molecules" not in db and find_spec("rdkit"):
        db.create("molecules", fingerprint="pattern").upsert(list(_MOLECULES.values()), list(_MOLECULES))
    if "sandbox" not in db:
        db.create("sandbox", bits=64, measure="hamming")


def require_demo() -> None:
    """Fail now, rather than once the kernels are compiled, if the demo cannot be loaded."""
    if find_spec("sklearn") is None:
        raise MissingExtra("the demo's digits come with scikit-learn: pip install 'bitnear[sklearn]'")
