"""The help of the program and of every command."""

import re

import pytest
import typer

from scops.cli import main

COMMANDS = {name: each for name, each in typer.main.get_command(main.app).commands.items() if not each.hidden}
FRAGMENT = re.compile(r"(?:^|\. )(?:Of|As|For|In|Between|By default|Instead|May be)\b[^,.]*\.(?: |$)")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_is_listed_under_a_heading_with_its_whole_first_sentence(name, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert main.run(["--help"]) == 0
    text = capsys.readouterr().out
    summary = re.split(r"(?<=\.) ", " ".join(COMMANDS[name].help.split()))[0]
    (section,) = [section for section in text.split("\n\n") if f" {name} {summary}" in " ".join(section.split())]
    assert re.match(r"(?!Commands)[A-Z][\w ]+:\n", section)
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_and_argument_is_described_in_sentences(name):
    helps = {parameter.name: parameter.help or "" for parameter in COMMANDS[name].params if not parameter.hidden}
    assert not {
        key: text for key, text in helps.items() if not re.fullmatch(r"[A-Z].*\.", text) or FRAGMENT.search(text)
    }
