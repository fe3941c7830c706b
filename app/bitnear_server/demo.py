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
    "aspirin": ("CC(=O)Oc1ccccc1C(=O)O", "analgesic"),
    "salicylic acid": ("OC(=O)c1ccccc1O", "analgesic"),
    "diflunisal": ("OC(=O)c1cc(-c2ccc(F)cc2F)ccc1O", "analgesic"),
    "paracetamol": ("CC(=O)Nc1ccc(O)cc1", "analgesic"),
    "phenacetin": ("CCOc1ccc(NC(C)=O)cc1", "analgesic"),
    "ibuprofen": ("CC(C)Cc1ccc(C(C)C(=O)O)cc1", "analgesic"),
    "naproxen": ("COc1ccc2cc([C@H](C)C(=O)O)ccc2c1", "analgesic"),
    "ketoprofen": ("CC(C(=O)O)c1cccc(C(=O)c2ccccc2)c1", "analgesic"),
    "caffeine": ("Cn1cnc2c1c(=O)n(C)c(=O)n2C", "xanthine"),
    "theophylline": ("Cn1c(=O)c2[nH]cnc2n(C)c1=O", "xanthine"),
    "theobromine": ("Cn1cnc2c1c(=O)[nH]c(=O)n2C", "xanthine"),
    "benzocaine": ("CCOC(=O)c1ccc(N)cc1", "anaesthetic"),
    "procaine": ("CCN(CC)CCOC(=O)c1ccc(N)cc1", "anaesthetic"),
    "lidocaine": ("CCN(CC)CC(=O)Nc1c(C)cccc1C", "anaesthetic"),
    "propranolol": ("CC(C)NCC(O)COc1cccc2ccccc12", "beta blocker"),
    "atenolol": ("CC(C)NCC(O)COc1ccc(CC(N)=O)cc1", "beta blocker"),
    "metoprolol": ("COCCc1ccc(OCC(O)CNC(C)C)cc1", "beta blocker"),
}


def load_demo(db: Database) -> None:
    """Add `digits`, `pixels`, an empty `sandbox` and, with RDKit, a few `molecules`, unless they are there.

    The digits are the 1,797 handwritten ones that scikit-learn ships (E. Alpaydin and C. Kaynak, UCI repository), 8 × 8
    pixels of grey from 0 to 16. In `digits` each pixel gives eight bits, one for each grey threshold that it passes. In
    `pixels` the greys are an embedding.
    """

    def lacks(name: str) -> bool:
        return name not in db or not len(db[name])

    if lacks("digits") or lacks("pixels"):
        from sklearn.datasets import load_digits

        pixels, labels = load_digits(return_X_y=True)
        ids, fields = range(len(pixels)), [{"label": label} for label in labels.tolist()]
        if lacks("digits"):
            vectors = (pixels[:, :, None] > np.arange(0, 16, 2)).reshape(len(pixels), -1)
            db.create("digits", bits=512).upsert(vectors, ids, fields)
        if lacks("pixels"):
            db.create("pixels", dimensions=64).upsert(pixels, ids, fields)
    if lacks("molecules") and find_spec("rdkit"):
        smiles, kinds = zip(*_MOLECULES.values(), strict=True)
        fields = [{"kind": kind} for kind in kinds]
        db.create("molecules", fingerprint="pattern").upsert(list(smiles), list(_MOLECULES), fields)
    if "sandbox" not in db:
        db.create("sandbox", bits=64, measure="hamming")


def require_demo() -> None:
    """Fail now, rather than once the kernels are compiled, if the demo cannot be loaded."""
    if find_spec("sklearn") is None:
        raise MissingExtra("the demo's digits come with scikit-learn: pip install 'bitnear[sklearn]'")
