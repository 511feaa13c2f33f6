"""What Apprise really sends to each service, caught on loopback. An attacker's text must stay text."""

import random
import re
import ssl
import unicodedata
from collections import Counter
from dataclasses import replace

import pytest
from apprise.plugins.base import NotifyBase
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack
from apprise.plugins.telegram import NotifyTelegram
from markdown_it import MarkdownIt
from real.tls import certificate
from serve.notify.receivers import PUBLIC, mailbox, receiving, stop

from sayso.serve.notify.inert import inert
from sayso.serve.notify.message import Facts, Notification
from sayso.store.codec import values_of

LINK = f"{PUBLIC}/console/?entry=1"
SLACK = "slack://T0MADEUP/B0MADEUP/madeupmadeupmadeupmadeup"
DISCORD = "discord://100000000000000001/madeupmadeupmadeupmadeup"
TELEGRAM = "tgram://100000001:madeupmadeupmadeup/100000002"
SERVICES = {
    "slack": SLACK,
    "slack-markdown": f"{SLACK}?format=markdown&emojis=yes",
    "slack-blocks": f"{SLACK}?blocks=yes&format=markdown",
    "discord": DISCORD,
    "discord-embed": f"{DISCORD}?format=markdown",
    "teams": "workflows://{tls}/madeupworkflow/madeupsignature?verify=no",
    "telegram": TELEGRAM,
    "telegram-markdown-1": f"{TELEGRAM}?format=markdown&mdv=1",
    "telegram-markdown-2": f"{TELEGRAM}?format=markdown&mdv=2",
    "matrix": "matrix://madeuptoken@{http}?mode=matrix",
    "matrix-html": "matrix://madeuptoken@{http}?mode=matrix&format=html",
    "matrix-markdown": "matrix://madeuptoken@{http}?mode=matrix&format=markdown",
    "mail": "mailto://{smtp}?from=sayso@harbor.example&to=oncall@harbor.example",
    "mail-html": "mailto://{smtp}?from=sayso@harbor.example&to=oncall@harbor.example&format=html",
}
TRICKS = [
    *("<!channel>", "<!here|x>", "<@U1>", "<#C1>", "<@&123>", "@everyone", "@room", "@ana:lure.example"),
    *("<at>ana</at>", "[a](https://lure.example)", "![a](//lure.example)", "<https://lure.example|a>"),
    *("lure.example", "www.lure.example/a", "a@lure.example", "192.0.2.7", "mailto:a", "+15550100", "/start"),
    *(
        "lure。example",
        "lure．example",
        "lure․example",
        "＠everyone",
        "＜b＞",
        "\\x40room",
        "%40room",
        "$USD",
    ),
    *(
        "`a`",
        "```",
        "*a*",
        "_a_",
        "__a__",
        "a-_b_-c",
        "~~a~~",
        "||a||",
        "==a==",
        "^a^",
        "#tag",
        "\\",
        "$$a$$",
    ),
    *(
        "\n# a",
        "\n> a",
        "\n- a",
        "\n---\n",
        "\r\nBcc: a@lure.example",
        "\r\n.\r\n",
        "\x85",
        "\u2028",
        "\x1b[2J",
    ),
    *("<b>", "</a>", '<img src="x">', "'", "&lt;b&gt;", "&#64;room", "=?utf-8?q?a?=", ":smile:", ":)", ";)"),
    *("{{app_title}}", "${HOME}", "{{DATE(2027-01-01T00:00:00Z)}}", "{0}", "\u202e", "\u2066", "\u200b"),
    *("\u3164", "\u1160", "\ufe0f", "\U000e0041", "\0", "\ud800", "✅", ".", ". ", "_", " ", "a", "7", "é"),
]
# All that any of these services reads as more than text needs one of these.
SIGNS = re.compile(r"""[<>\[\]{}@#$%&*~`|/\\:;=^+"'\r\n]|\.\w|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])""")
MARKDOWN = MarkdownIt("gfm-like")


def hostile(chance):
    def piece():
        return chance.choice(TRICKS) if chance.random() < 0.85 else chr(chance.randrange(0x11000))

    return "".join(piece() for _ in range(chance.randint(1, 12)))


def notification(text):
    names = {"user": text(), "tenant": text()}
    quoted = {"reason": text(), "arguments": {text(): text()}}
    facts = Facts(entry=1, link=LINK, approval=None, tool=text(), why="none", identity=names, **quoted)
    return Notification("msg_1", "blocked", "", facts)


def signs(texts):
    """Telegram's Markdown puts a backslash before punctuation, which is then only text."""
    plain = re.sub(r"\\([-().!_])", r"\1", "\0".join(texts))
    return Counter(found[0] for found in SIGNS.findall(plain))


def test_any_text_becomes_one_plain_line():
    chance = random.Random(7)
    for text in [*TRICKS, *(hostile(chance) for _ in range(1000))]:
        shown = inert(text)
        # A service may normalize it first.
        assert not SIGNS.search(shown + "\0" + unicodedata.normalize("NFKC", shown)), ascii(text)
        assert shown.isprintable()
        assert not re.search("[\u1160\u3164\ufe0f✅]", shown)
        assert [token.type for token in MARKDOWN.parseInline(f"Label: {shown}")[0].children] == ["text"]


def test_ordinary_text_stays_readable():
    assert inert("send_email, Zoë (नमस्ते 東京) for €5. Done.") == "send_email, Zoë (नमस्ते 東京) for €5. Done."
    assert inert("ana@harbor.example\u202e") == "ana(at)harbor·example(U202E)"


def test_a_line_is_plain_wherever_it_is_cut_and_all_fit_discord():
    facts = notification(lambda: "\u202e" * 300).facts
    long = Notification("", "blocked", "", replace(facts, arguments=dict.fromkeys("abcdef", "\0" * 120)))
    assert len("\n".join([long.title, LINK, *long.lines])) < 1700
    for shift in range(8):
        cut = replace(long, facts=replace(facts, reason="x" * shift + "a_b. c " * 99))
        assert not any(SIGNS.search(line.partition(": ")[2]) for line in cut.lines)


@pytest.fixture(scope="module")
def mocks(tmp_path_factory):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificate(tmp_path_factory.mktemp("tls")))
    with receiving() as plain, receiving(tls=tls) as secure, mailbox() as (port, mails):
        secure.taken = plain.taken
        yield plain, {"http": plain.host, "tls": secure.host, "smtp": f"127.0.0.1:{port}"}, mails


@pytest.fixture(params=SERVICES)
def service(request, mocks, notifier, monkeypatch):
    """A sender, and what gives every text that the service has got since it was last called."""
    receiver, hosts, mails = mocks
    monkeypatch.setattr(NotifySlack, "webhook_url", f"{receiver.url}/slack")
    monkeypatch.setattr(NotifyDiscord, "notify_url", f"{receiver.url}/discord")
    monkeypatch.setattr(NotifyTelegram, "notify_url", f"{receiver.url}/telegram")
    monkeypatch.setattr(NotifyBase, "throttle", lambda *_, **__: None)

    def arrived():
        if not mails:
            return [
                text for text in values_of(receiver.taken.pop().json) if not re.fullmatch(r"[\d.]+", text)
            ]
        recipients, mail = mails.pop()
        assert (recipients, mail["bcc"], mail.defects) == (["oncall@harbor.example"], None, [])
        assert re.fullmatch(r"Sayso [a-z ]+ entry 1[a-z ]*", mail["subject"])
        parts = [part.get_content() for part in mail.walk() if not part.is_multipart()]
        return [*mail.keys(), mail["subject"], *parts]

    return notifier(urls=[SERVICES[request.param].format(**hosts)], with_text=True).senders[0], arrived


pytestmark = pytest.mark.filterwarnings("ignore:Unverified HTTPS request")


def test_a_waiting_call_arrives_with_a_whole_link(service, store):
    sender, arrived = service
    stop(store, "ask")
    sender.step()
    text = " ".join(arrived())
    assert store.outbox.count() == 0
    assert LINK in text
    assert "Sayso holds entry 1 for your approval" in text.replace("&nbsp;", " ")
    assert "collector·example" in text


def test_hostile_text_adds_no_sign_to_what_a_service_gets(service):
    """Nothing on the way, such as a template or a conversion, turns a stand-in back."""
    (sender, arrived), chance = service, random.Random(11)
    sender.channel.send(notification(lambda: "plain"))
    ours = signs(arrived())
    groups = (" ".join(TRICKS[start : start + 5]) for start in range(0, len(TRICKS), 5))
    for _ in range(6):
        sender.channel.send(notification(lambda: next(groups, None) or hostile(chance)))
        assert signs(arrived()) - ours == {}
