"""What the docs show is what the product does."""

import json
import os
import re
import urllib.request

import pytest
from docs.pages import PAGES, ROOT, read_blocks
from docs.reader import DIRECT, OLLAMA, follow

from docs import spelling
from sayso import Policy, ToolPolicy

QUICK = {
    "README",
    "api",
    "attachments",
    "disclosure",
    "learning",
    "identity",
    "logs",
    "policy",
    "replay",
    "rollout",
    "rules",
    "tasks",
    "traces",
}
RESULTS = ROOT / "docs" / "results.md"
NO_DATA = "set DATA to the folder of labelled data"
HOURS = 4 * 3600

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def text_of(page):
    return page.read_text(encoding="utf-8")


def runnable(page):
    return [block for block in read_blocks(text_of(page)) if not block.is_marked]


def guides():
    for page in PAGES:
        if page != RESULTS and "```" in text_of(page):
            yield pytest.param(page, id=page.stem, marks=() if page.stem in QUICK else pytest.mark.slow)


@pytest.fixture(scope="module")
def stand_in(ollama_url):
    """An Ollama on which the tiny model also answers to the name that the guides use."""

    def send(method, path, **fields):
        body = json.dumps({"model": "llama3.2", **fields}).encode()
        with DIRECT.open(urllib.request.Request(f"{ollama_url}/api/{path}", body, method=method)) as reply:
            reply.read()

    send("POST", "create", parameters={"seed": 1}, stream=False, **{"from": "smollm2-135m"})
    yield ollama_url
    send("DELETE", "delete")


def ollama_for(blocks, request):
    is_needed = any("ollama/" in block.text or OLLAMA in block.text for block in blocks)
    return request.getfixturevalue("stand_in") if is_needed else None


@every_page
def test_each_block_is_well_formed_and_runs_or_is_marked(page):
    for block in read_blocks(text_of(page)):
        spelling.check(block)


@pytest.mark.parametrize("page", list(guides()))
def test_a_reader_can_follow_the_page(page, tmp_path, request):
    blocks = [block for block in runnable(page) if not block.needs_data]
    follow(blocks, tmp_path, ollama_for(blocks, request))


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("DATA"), reason=NO_DATA)
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(block.needs_data for block in runnable(page))],
    ids=lambda page: page.stem,
)
def test_the_benchmarks_run(page, tmp_path, request, monkeypatch):
    monkeypatch.setenv("DATA", str(ROOT / os.environ["DATA"]))
    blocks = runnable(page)
    follow(blocks, tmp_path, ollama_for(blocks, request), HOURS)


def test_the_policy_reference_names_every_setting():
    text = text_of(ROOT / "docs" / "policy.md")
    settings = [*Policy.model_fields, *ToolPolicy.model_fields]
    assert [name for name in settings if not re.search(rf"`\[*{name}\b", text)] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of(PAGES[0])] == []


def test_the_readme_s_rates_are_those_of_the_results():
    rates = re.findall(r"[\d.]+% \[[\d., ]+\]", text_of(PAGES[0]))
    assert rates
    assert [rate for rate in rates if rate not in text_of(RESULTS)] == []


def anchors(page):
    headings = re.findall(r"^#+ (.+)", re.sub(r"(?s)```.*?```", "", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_lead_somewhere(page):
    def leads(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page))
    assert [link for link in links if not leads(*link)] == []
