"""The web page, in a real browser, against `install --dry-run`."""

import json
import random
import shutil

import pytest

from tools.page.__main__ import build
from tools.page.plans import axes, choices
from torchmend.commands.main import main

BROWSER = next(filter(None, map(shutil.which, ("chromium", "google-chrome", "chrome"))), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium on PATH")


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER).new_page()


def shown(page, offered, choice):
    page.select_option("#platform", choice.platform)
    page.select_option("#gpu", choice.gpu)
    page.select_option("#python", choice.python)
    if choice.gpu != "none":
        page.select_option("#driver", choice.driver or "")
    for name in offered["packages"]:
        page.set_checked(f"input[value='{name}']", name in choice.packages)
    rows = [row.split("\t")[:2] for row in page.locator("#versions tr").all_inner_texts()]
    return page.text_content("#problem") or None, rows


def planned(capsys, choice):
    machine = ["--gpu", choice.gpu, *(["--driver", choice.driver] if choice.driver else [])]
    target = ["--platform", choice.platform, "--python-version", choice.python]
    main(["install", "--dry-run", "--json", *target, *machine, *choice.packages])
    outcome = json.loads(capsys.readouterr().out)
    pins = outcome["plan"]["install"]
    return outcome["problem"], [[pin["name"], pin["version"] or ""] for pin in pins]


def few_axes():
    every = axes()
    return every | {
        "drivers": {name: [None, drivers[-1]] for name, drivers in every["drivers"].items()},
        "gpus": {gpu: every["gpus"][gpu] for gpu in ("RTX 5090", "none")},
        "pythons": ["3.11", "3.12"],
        "packages": ["triton", "sageattention"],
    }


@pytest.mark.parametrize(
    ("offer", "count"), [(few_axes, 12), pytest.param(axes, 200, marks=pytest.mark.lab)]
)
def test_the_page_and_the_command_agree(tmp_path, capsys, page, offer, count):
    offered, requested = offer(), []
    address = build(tmp_path, offered).as_uri()
    page.on("request", lambda request: requested.append(request.url))
    page.goto(address)
    refused = []
    for choice in random.Random(8).sample(list(choices(offered)), count):
        answer = shown(page, offered, choice)
        assert answer == planned(capsys, choice), choice
        refused.append(answer[0] is not None)
    assert set(refused) == {True, False}
    assert requested == [address]
