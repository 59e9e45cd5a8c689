"""The README and the manual are true: their examples run as shown, their links resolve, and the reference is current.

A page's `python` and `sh` blocks run in order, in one folder that holds a copy of data/. Any other block is not run.
"""

import doctest
import os
import re
import runpy
import shutil
import subprocess
import sysconfig
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from analysis.families import FAMILIES, LINKS
from analysis.model.covariance.estimators import ESTIMATORS

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", ROOT / "data/README.md", ROOT / "reports/README.md"]
INSTALLS_OR_SERVES = re.compile(r"^(pip|make|dask) ", re.MULTILINE)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def examples(page):
    blocks = (token for token in tokens(page) if token.type == "fence")
    return [
        block
        for block in blocks
        if block.info == "python" or (block.info == "sh" and not INSTALLS_OR_SERVES.search(block.content))
    ]


def run_python(page, block, names):
    line = block.map[0] + 1
    if not block.content.startswith(">>>"):
        exec(compile("\n" * line + block.content, page, "exec"), names)
        return
    test, complaints = doctest.DocTestParser().get_doctest(block.content, {}, page.name, str(page), line), []
    test.globs = names
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    assert not runner.run(test, out=complaints.append, clear_globs=False).failed, "".join(complaints)


def run_shell(block):
    done = subprocess.run(["sh", "-ec", block.content], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, block.content + done.stderr


@pytest.fixture(autouse=True)
def registries_are_restored():
    """The recipes for a new link, family and covariance register theirs."""
    with patch.dict(LINKS), patch.dict(FAMILIES), patch.dict(ESTIMATORS):
        yield


@pytest.mark.parametrize("page", list(filter(examples, MANUAL)), ids=name_of)
def test_examples_run_as_shown(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    names = {"__name__": "__main__"}
    with pd.option_context("display.width", 120, "display.max_columns", 20):
        for block in examples(page):
            if block.info == "python":
                run_python(page, block, names)
            else:
                run_shell(block)


def targets(page):
    """The addresses of a page's links and images, other than those on the web."""
    inline = (child for token in tokens(page) for child in token.children or ())
    found = (each.attrGet("href") or each.attrGet("src") for each in inline if each.type in ("link_open", "image"))
    return [address for address in map(urlsplit, found) if not address.scheme]


@cache
def anchors(page):
    """As git hosts make them from headings, with a number after one that repeats."""
    headings = (text.content for token, text in pairwise(tokens(page)) if token.type == "heading_open")
    slugs = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{slug}-{repeat}" if repeat else slug for slug, count in slugs.items() for repeat in range(count)}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_resolve(page):
    def resolves(address):
        target = page.parent / unquote(address.path) if address.path else page
        return target.exists() and (not address.fragment or unquote(address.fragment) in anchors(target))

    assert [address.geturl() for address in targets(page) if not resolves(address)] == []


def test_readme_lists_every_page():
    assert set(map(name_of, MANUAL[1:])) <= {address.path for address in targets(ROOT / "README.md")}


def test_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/build_reference.py"))
    assert script["PAGE"].read_text("utf-8") == script["build"](), "Run: python docs/build_reference.py"
