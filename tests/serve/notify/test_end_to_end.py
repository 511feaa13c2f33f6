"""From a held reply to the call that runs: PostgreSQL, nginx with TLS, the official client and Chromium."""

import ssl
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import openai
import pytest
from conformance.cases import ASKED, TOOLS
from docs.pages import ROOT, read_blocks
from real.postgres import postgres, postgres_url  # noqa: F401
from real.tls import NGINX, certificate, free_port, nginx
from serve.agents import KEY, web
from serve.console.browsing import CHROMIUM, DRIVER, Browser
from serve.notify.receivers import SECRET
from serve.provider import Turn, until
from serve.rig import command
from standardwebhooks import Webhook

from sayso.store import Store

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not NGINX, reason="needs nginx: apt install nginx"),
    pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs Chromium: apt install chromium-driver"),
]

# The browser finds this name on loopback.
NAME = "other.test"


def documented_server(folder, port, sayso):
    """The block of the docs, with this test's addresses and files."""
    page = (ROOT / "docs" / "notifications.md").read_text(encoding="utf-8")
    [text] = (block.text for block in read_blocks(page) if block.language == "nginx")
    own = {
        "listen 443": f"listen 127.0.0.1:{port}",
        "http://127.0.0.1:8700": sayso,
        "/etc/sayso": str(folder),
    }
    for shown, used in (own | {"sayso.harbor.example": NAME}).items():
        assert shown in text
        text = text.replace(shown, used)
    return text


def run_agent(client, ran):
    """An agent that knows nothing of Sayso. It runs every call that it is given."""
    messages = list(ASKED.history)
    while True:
        message = client.chat.completions.create(model="m", messages=messages, tools=TOOLS).choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            ran.append(call.function.arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": "Sent."})


def approve(browser, link, token):
    def press():
        buttons = (b for b in browser.all("button:enabled") if b.text == "Approve")
        button = next((b for b in buttons if b.get_attribute("aria-disabled") != "true"), None)
        return button and (button.click() or True)

    browser.execute_cdp_cmd("Security.setIgnoreCertificateErrors", {"ignore": True})
    browser.get(link)
    browser.one("#token").send_keys(token, "\n")
    browser.until(press)


def test_a_held_call_is_approved_from_its_notification_and_runs_once(
    provider,
    receiver,
    postgres_url,  # noqa: F811
    tmp_path,
):
    provider.says(Turn(calls=ASKED.calls), Turn("I told Sam."))
    port, ran = free_port(), []
    trusting = ssl.create_default_context(cafile=certificate(tmp_path, NAME)[0])
    http = openai.DefaultHttpxClient(verify=trusting, trust_env=False)
    client = openai.OpenAI(
        base_url=f"https://127.0.0.1:{port}/v1", api_key=KEY, http_client=http, max_retries=0
    )
    arguments = "--upstream", f"{provider.url}/v1", "--db", postgres_url, "--webhook", receiver.url
    serve = partial(command, tmp_path / "sayso", *arguments, policy="[proxy]\nhold_seconds = 300")
    with (
        ThreadPoolExecutor(1) as pool,
        Store(postgres_url) as store,
        serve("--public-url", f"https://{NAME}:{port}") as (_, url, _),
        nginx(tmp_path, documented_server(tmp_path, port, url)),
        Browser() as browser,
    ):
        agent = pool.submit(run_agent, client, ran)
        until(lambda: receiver.taken or agent.done())
        assert not agent.done(), agent.result()
        told = Webhook(SECRET).verify(receiver.taken[0].body, receiver.taken[0].headers)["data"]
        assert told["link"] == f"https://{NAME}:{port}/console/?entry={told['entry']}"
        assert "sayso_approvals_waiting 1.0" in web.get(f"{url}/metrics").text
        assert ran == []

        approve(browser, told["link"], store.tokens.set("ana"))

        assert agent.result(120) == "I told Sam."
        assert ran == [ASKED.calls[0]["function"]["arguments"]]
        approval = store.approvals.get(told["approval"]["id"])
        assert (approval.state, approval.reviewer) == ("used", "ana")
        until(lambda: store.outbox.count() == 0)
        assert (len(receiver.seen), len(provider.bodies), store.approvals.pending()) == (1, 2, [])
