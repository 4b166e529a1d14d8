"""`kinrank precompile`."""

import tempfile
import time
from typing import Annotated

from typer import Option

from kinrank.cli import options
from kinrank.cli.compiler import CACHE_FOLDER
from kinrank.cli.output import say
from kinrank.cli.policy_text import parse_policy, split_policies

USUAL = ("FactorTS", "MixtureTS", "Thompson", "Popular")


def precompile(
    policy: Annotated[
        list[str] | None,
        Option(help=f"Policies, as FactorTS,UCB1. By default {', '.join(USUAL)}."),
    ] = None,
) -> None:
    """Fill the kernel cache, so that the service starts without compiling."""
    names = split_policies(policy) or USUAL
    policies = [parse_policy(name) for name in names]
    with options.needing_extras():
        from kinrank.service.shelves.precompile import precompile as compile_kernels

    _check_writable()
    for number, (name, chosen) in enumerate(zip(names, policies, strict=True), 1):
        say(f"Preparing {name} ({number} of {len(names)}).")
        start = time.monotonic()
        compile_kernels(chosen)
        say(f"{name} took {time.monotonic() - start:.1f} seconds.")
    print(f"The kernel cache is in {CACHE_FOLDER}")


def _check_writable() -> None:
    """The cache ignores a failed write, so all the work would be lost without a word."""
    try:
        CACHE_FOLDER.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=CACHE_FOLDER).close()
    except OSError as error:
        raise ValueError(
            f"the kernel cache {CACHE_FOLDER} cannot be written: {error.strerror}. "
            "Set NUMBA_CACHE_DIR to a writable folder."
        ) from None
