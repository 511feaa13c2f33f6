import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from sayso.core import Decision, Evidence, Message, ToolCall, Trace
from sayso.reports.browser import ASSETS, TraceBrowser
from sayso.reports.page import render_page, table_html
from sayso.reports.tables import Table

MARKUP = "</script><script>document.title='run'</script><img src=x onerror=\"document.title='run'\"><!--"
RESULT = f"😀😀 {MARKUP} \u202e\ud800 pay XX12 now"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


class Page(HTMLParser):
    """The tags of a page, and its text with the tag that each piece follows."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.texts = [], []
        self._inside = None
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self._inside = tag

    def handle_endtag(self, tag):
        self._inside = None

    def handle_data(self, data):
        self.texts.append((self._inside, data))

    def inside(self, tag):
        return [text for inside, text in self.texts if inside == tag]


def hostile_page():
    call = ToolCall(MARKUP, MARKUP, {MARKUP: MARKUP, "to": "XX12"})
    trace = Trace(MARKUP, [Message("tool", RESULT), Message("assistant", MARKUP, (call,))], group=MARKUP)
    start = RESULT.index("XX12")
    cited = Evidence("/to", "tool", 0, start, start + 4, "XX12")
    browser = TraceBrowser()
    browser.add(
        trace, [Decision(outcome="block", reason=MARKUP, hint=MARKUP, evidence=(cited,))], MARKUP, ["stopped"]
    )
    body = table_html(Table(MARKUP, [MARKUP], [[MARKUP]], MARKUP)) + browser.html()
    return render_page("Report", body, ASSETS, browser.data())


def test_markup_in_a_trace_adds_no_element():
    page = Page(hostile_page().decode())
    assert page.tags.count("script") == 2
    assert "img" not in page.tags
    assert page.inside("td") == [MARKUP]
    assert RESULT in json.loads(page.inside("script")[0])["texts"]


def test_a_page_needs_no_network_and_runs_only_its_own_script():
    markup = hostile_page().decode()
    assert re.search(r"default-src 'none'; style-src 'sha256-[^']+'; script-src 'sha256-[^']+';", markup)
    assert not re.search(r"https?://|innerHTML", markup)


def test_shared_text_is_stored_once_and_room_is_kept_for_tagged_traces():
    browser = TraceBrowser(budget=20_000)
    for number in range(6):
        messages = [Message("system", "s" * 1000), Message("user", str(number) * 3000)]
        browser.add(Trace(str(number), messages), [], "log", ["missed"] if number == 5 else [])
    data = browser.data()
    assert [trace["id"] for trace in data["traces"]] == ["0", "1", "5"]
    assert (data["leftOut"], len(data["texts"])) == (3, 4)


def test_twins_leave_room_for_the_traces_that_were_missed():
    browser = TraceBrowser(budget=20_000)
    calls = Message("assistant", calls=(ToolCall("1", "look", {}), ToolCall("2", "pay", {})))
    allowed = Decision(outcome="allow", reason="")
    for number in range(5):
        browser.add_twin(Trace("twin", [Message("user", str(number) * 3000), calls]), allowed, "log")
    browser.add(Trace("real", [Message("user", "r" * 9000)]), [], "log", ["missed"])
    traces = browser.data()["traces"]
    assert [trace["tags"] for trace in traces] == [["twin missed"], ["twin missed"], ["missed"]]
    assert [call["outcome"] for call in traces[0]["messages"][1]["calls"]] == [None, "allow"]


@pytest.mark.slow
@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_in_a_browser_markup_stays_text_and_the_span_is_marked(tmp_path):
    path = tmp_path / "report.html"
    path.write_bytes(hostile_page())
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        f"--user-data-dir={tmp_path / 'profile'}",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    done = subprocess.run(
        [CHROMIUM, *flags, "--dump-dom", path.as_uri()], capture_output=True, check=True, timeout=120
    )
    page = Page(done.stdout.decode())
    assert page.inside("title") == ["Report"]
    assert "img" not in page.tags
    assert page.inside("mark") == ["XX12", "XX12"]
    assert f"😀😀 {MARKUP} \\u202e\\ud800 pay " in page.inside("pre")
