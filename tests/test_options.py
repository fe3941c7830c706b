"""Each option is declared once, and every interface has it."""

import inspect
import re
from typing import get_type_hints

import pytest

import bitnear
from bitnear import AnyCollection, AnyDatabase, Collection, Database, InvalidInput, options
from bitnear_client import Client, RemoteCollection
from bitnear_server.api import create_api
from bitnear_server.cli import COMMANDS, run


def declared(group):
    hints = get_type_hints(group, include_extras=True)
    return {name: found[1] for name, hint in hints.items() if (found := options.described(hint))}


def flags_of(command, capsys):
    assert run([command, "--help"]) == 0
    return {flag.replace("-", "_") for flag in re.findall(r"^  (?:-\w, )?--([\w-]+)", capsys.readouterr().out, re.M)}


def public(kind):
    return {name for name in dir(kind) if not name.startswith("_")}


@pytest.mark.parametrize(
    ("protocol", "local", "remote", "local_alone"),
    [
        (AnyCollection, Collection, RemoteCollection, {"view", "json", "try_search", "search_together"}),
        (AnyDatabase, Database, Client, {"warm_up", "check_ready", "check_import", "check_name", "at_hand"}),
    ],
)
def test_the_protocols_have_every_call_and_both_sides_take_the_same_arguments(protocol, local, remote, local_alone):
    assert public(local) - public(protocol) == local_alone
    for name in public(protocol):
        arguments = [
            inspect.signature(getattr(kind, name), eval_str=True).parameters for kind in (protocol, local, remote)
        ]
        assert arguments[0] == arguments[1] == arguments[2], name


@pytest.mark.parametrize(
    ("group", "command", "body"),
    [
        (options.SearchOptions, "search", "Search"),
        (options.SearchOptions, "search", "BatchSearch"),
        (options.PairOptions, "pairs", "PairsJob"),
        (options.ClusterOptions, "clusters", "ClustersJob"),
        (options.DiverseOptions, "diverse", "DiverseJob"),
        (options.ClassifyOptions, "classify", "Classify"),
        (options.EvaluateOptions, "evaluate", "Evaluate"),
        (options.FeatureOptions, "features", "ChooseFeatures"),
    ],
)
def test_a_group_reaches_its_command_and_its_route(group, command, body, capsys):
    fields = create_api().openapi()["components"]["schemas"][body]["properties"]
    assert flags_of(command, capsys) >= declared(group).keys()
    assert {name for name in declared(group) if name not in fields} <= {"threads"}
    assert not fields.keys() & {"threads", "progress"}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_that_reads_vectors_takes_every_file_option(command, capsys):
    flags, reading = flags_of(command, capsys), declared(options.ReadOptions).keys()
    if command in [
        "import",
        "search",
        "pairs",
        "clusters",
        "diverse",
        "properties",
        "entropy",
        "histogram",
        "classify",
        "evaluate",
        "features",
    ]:
        assert flags >= reading
    if "queries" in flags:
        assert flags >= {f"query_{name}" for name in reading}


@pytest.mark.parametrize(
    "call",
    [
        lambda index, **more: index.within([True], 1, **more),
        lambda index, **more: index.pairs(1, **more),
        lambda index, **more: bitnear.cluster(index, "butina", 1, **more),
        lambda index, **more: bitnear.diverse(index, 1, **more),
        lambda index, **more: bitnear.classify(index, [0, 1], [True], **more),
        lambda index, **more: bitnear.evaluate(index, [0, 1], **more),
        lambda index, **more: bitnear.features(index, [0, 1], **more),
        lambda index, **more: bitnear.entropy(index, **more),
        lambda index, **more: bitnear.entropy_curves(index, **more),
        lambda index, **more: bitnear.properties(**more),
    ],
)
def test_an_unknown_option_is_named(call):
    with pytest.raises(InvalidInput, match=r"^treshold is not an option of this call, which takes \w+, "):
        call(bitnear.Index([[True], [False]]), treshold=1)
