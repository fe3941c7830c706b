"""The arguments that several commands share. The engine checks their values, so that its messages are the only ones."""

import json
from typing import Annotated, Any

import typer

from bitnear import InvalidInput


def option(help: str, variable: str | None = None, *flags: str, **settings: Any) -> Any:
    """An option, which is also the variable BITNEAR_`variable` if that is given."""
    return typer.Option(*flags, help=help, envvar=variable and f"BITNEAR_{variable}", **settings)


Name = Annotated[str, typer.Argument(metavar="COLLECTION", help="The collection's name.")]

Measure = Annotated[str | None, option("jaccard, hamming, dice and so on.", "MEASURE", metavar="NAME")]
Beta = Annotated[float | None, option("The weight of bits that neither vector has, from 0 to 1.", "BETA")]
Weights = Annotated[str | None, option("Tversky's two weights.", "WEIGHTS", metavar="W1,W2")]
K = Annotated[int | None, option("How many neighbours.", "K", "-k", "--k")]
MaxDistance = Annotated[float | None, option("An inclusive threshold.", "MAX_DISTANCE")]
MinSimilarity = Annotated[float | None, option("The same as a distance of 1 minus this.", "MIN_SIMILARITY")]
Filter = Annotated[str | None, option("Only rows whose metadata match.", metavar="JSON")]
Strategy = Annotated[str, option("auto, pivot or scan.", "STRATEGY", metavar="NAME")]
Threads = Annotated[int | None, option("By default, all cores.", "THREADS")]

Format = Annotated[str | None, option("By default, what the file's name says.", metavar="NAME")]
Bits = Annotated[int | None, option("The length of a vector, if the file does not show it.", "BITS")]
BitOrder = Annotated[str | None, option("Which bit of a byte comes first.", "BIT_ORDER", metavar="big|little")]
IdColumn = Annotated[str | None, option("The column, key or SD field of the id.", "ID_COLUMN", metavar="NAME")]
VectorColumn = Annotated[
    str | None, option("The column of the vector, or FIRST:LAST of its bits.", "VECTOR_COLUMN", metavar="NAME")
]
VectorForm = Annotated[
    str | None, option("hex, bits, base64, uint64, smiles and so on.", "VECTOR_FORM", metavar="NAME")
]
Fingerprint = Annotated[
    str | None, option("For molecules: morgan (the default), morgan3, rdkit or maccs.", "FINGERPRINT", metavar="NAME")
]
SkipInvalid = Annotated[bool, option("Leave out and report bad rows, instead of stopping.", None, "--skip-invalid")]


def parse_json(name: str, text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{name} is not JSON: {error}") from None


def parse_numbers(name: str, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(number) for number in text.strip("[]").split(",")]
    except ValueError:
        raise InvalidInput(f"{name} must be numbers with commas between them, not {text!r}") from None
