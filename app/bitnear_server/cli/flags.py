"""The engine's options as flags.

A command's parameter may be one option of `bitnear.options`, or a whole group, which arrives as a dictionary of the
options that were given. `Annotated[Group, "prefix_"]` puts that before the name of each of the group's flags.
"""

import re
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints, is_typeddict

import typer

from bitnear import InvalidInput
from bitnear.arguments import parse_json
from bitnear.options import About, ReadOptions, described, given

QueryReading = Annotated[ReadOptions, "query_"]


def option(help: str, *flags: str, **settings: Any) -> Any:
    """A flag that is the command line's own."""
    return typer.Option(*flags, help=help, **settings)


def queries_option(help: str) -> Any:
    return option(help, "--queries", "-q", metavar="FILE")


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it. A parameter of its own takes the place of a group's option of that name."""
    own, hints = signature(command).parameters, get_type_hints(command, include_extras=True)
    parameters: list[Parameter] = []
    kinds: dict[str, Any] = {}
    groups: dict[str, dict[str, str]] = {}
    for name, parameter in own.items():
        hint, prefix = get_args(hints[name])[:2] if get_origin(hints[name]) is Annotated else (hints[name], "")
        if is_typeddict(hint):
            members = get_type_hints(hint, include_extras=True)
            groups[name] = {prefix + key: key for key in members if described(members[key]) and prefix + key not in own}
            declared = {flag: members[key] for flag, key in groups[name].items()}
        else:
            declared, prefix = {name: hints[name]}, ""
        for flag, annotation in declared.items():
            if found := described(annotation):
                kinds[flag] = found[0]
                parameters.append(_parameter(flag, prefix, *found))
            else:
                parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))

    def run(**arguments: Any) -> None:
        arguments |= {flag: _value(flag, kind, arguments[flag]) for flag, kind in kinds.items()}
        grouped = {
            name: given({key: arguments.pop(flag) for flag, key in keys.items()}) for name, keys in groups.items()
        }
        command(**arguments, **grouped)

    run.__doc__ = command.__doc__
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return run


def as_flags(message: str, prefix: str = "") -> str:
    """The engine's message with its options, which stand in backticks, spelled as flags."""
    names = "|".join([*ReadOptions.__annotations__, "weights"])
    return re.sub(f"`({names})`", lambda found: f"--{prefix}{found[1]}".replace("_", "-"), message)


def parse_numbers(name: str, text: str) -> list[float]:
    try:
        return [float(number) for number in text.strip("[]").split(",")]
    except ValueError:
        raise InvalidInput(f"{name} must be numbers with commas between them, not {text!r}") from None


def parse_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")] if text else []


def parse_vector(name: str, text: str | None) -> Any:
    return parse_json(name, text) if text and text.startswith(("[", "{")) else text


def _parameter(name: str, prefix: str, kind: Any, about: About) -> Parameter:
    flags = [f"-{name}"] * (len(name) == 1) + [f"--{name.replace('_', '-')}"]
    flag = typer.Option(
        *flags,
        help=f"As --{name.removeprefix(prefix).replace('_', '-')}." if prefix else about.text,
        metavar="|".join(get_args(kind)) if get_origin(kind) is Literal else about.metavar,
        envvar=f"BITNEAR_{name.upper()}" if about.variable and not prefix else None,
    )
    plain = kind if kind in (int, float, bool) else str
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[plain | None, flag])


def _value(name: str, kind: Any, text: Any) -> Any:
    if kind is object:
        return parse_vector(name, text)
    if text is None or get_origin(kind) not in (dict, Sequence):
        return text
    if get_origin(kind) is dict:
        return parse_json(name, text)
    return parse_names(text) if kind == Sequence[str] else parse_numbers(name, text)
