import importlib
import multiprocessing

import pytest

from kinrank import FactorTS, MixtureTS, Popular, Thompson
from kinrank.service.shelves import precompile as service

command = importlib.import_module("kinrank.cli.precompile")  # its function hides the module


@pytest.fixture
def compiled(monkeypatch):
    policies = []
    monkeypatch.setattr(service, "precompile", policies.append)
    monkeypatch.setattr(command, "_cores", lambda: 1)
    return policies


def test_it_fills_the_cache_and_says_where_that_is(kinrank):
    printed = kinrank("precompile", "--policy", "thompson")
    assert printed == f"The kernel cache is in {command.CACHE_FOLDER}\n"
    assert "Preparing thompson (1 of 1)" in kinrank.said
    assert list(command.CACHE_FOLDER.glob("*.nbc"))


def test_several_policies_compile_in_processes_that_end_with_it(kinrank, monkeypatch):
    monkeypatch.setattr(command, "_cores", lambda: 8)
    before = multiprocessing.active_children()
    kinrank("precompile", "--policy", "Thompson,Random")
    assert "Preparing Thompson, Random in 2 processes." in kinrank.said
    assert all(f"{name} took" in kinrank.said for name in ("Thompson", "Random"))
    assert set(multiprocessing.active_children()) <= set(before)


@pytest.mark.parametrize(
    ("arguments", "policies"),
    [
        ([], [FactorTS(), MixtureTS(), Thompson(), Popular()]),
        (["--policy", ""], [FactorTS(), MixtureTS(), Thompson(), Popular()]),
        (["--policy", "Popular(by=page),Thompson"], [Popular(by="page"), Thompson()]),
    ],
)
def test_it_compiles_the_named_policies_or_else_the_usual(kinrank, compiled, arguments, policies):
    kinrank("precompile", *arguments)
    assert compiled == policies


def test_a_bad_policy_or_folder_fails_before_the_work(kinrank, compiled, monkeypatch, tmp_path):
    assert "--policy must be one of" in kinrank("precompile", "--policy=Thompson,Best", fails=True)
    (tmp_path / "file").touch()
    monkeypatch.setattr(command, "CACHE_FOLDER", tmp_path / "file" / "cache")
    assert "Set NUMBA_CACHE_DIR to a writable folder" in kinrank("precompile", fails=True)
    assert compiled == []
