"""The manual's commands are ones that the product takes, and its links lead somewhere."""

import re

import pytest
from typer.main import get_command

from bench import manual
from ocr_rt.cli import app


def parse(command, words):
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    return command.make_context("ocr-rt", words).params


def test_every_command_parses():
    lines = [words for page in manual.PAGES for words in map(manual.arguments, manual.commands(page)) if words]
    assert len(lines) > 20 and all(parse(get_command(app), words) for words in lines)


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
