"""One thing has one flag: the same name, help and default in every command."""

import json
from collections import defaultdict
from pathlib import Path

import pytest
from api.surface import each_command

from sayso.cli import main
from sayso.cli.flags import _FLAGS, policy_path

# Where a command needs a default of its own, and why.
OWN_DEFAULT = {
    "--policy": {"hook": "the default policy does not know a coding agent's tools"},
    "--db": {
        **dict.fromkeys(
            ["hook", "mcp", "doctor"], "it may run in any folder, and must not leave a log there"
        ),
        "learn": "it may learn from files alone",
    },
    "--limit": {"audit list": "a log has no end"},
    "--epochs": {"bench refusal": "the method repeats each task"},
    "--budget": {"bench testbed": "one long visit, read at each fifth"},
    "--max-roles": {"roles select": "it tries every combination"},
    "--max-tokens": {
        "bench refusal": "an agent's turn holds an analysis",
        **dict.fromkeys(["bench answers", "roles select"], "the policy has it"),
        **dict.fromkeys(["bench search", "search ask"], "a trained agent brings its own"),
    },
    "--top": {"search query": "a person reads more passages than a prompt holds"},
}
# One word for two things, in commands that have nothing else in common.
OTHER_THING = {"--guard": {"audit list"}, "--tool": {"society run"}, "--baseline": {"bench search"}}


@pytest.fixture(scope="module")
def uses():
    """Each flag's parameter, by command."""
    found = defaultdict(dict)
    for name, parameters in each_command():
        for each in parameters:
            if each.param_type_name == "option" and not each.hidden:
                found[each.opts[0]][name.removeprefix("sayso ")] = each
    return found


def check_agreement(uses, describe, exempt):
    lines = []
    for flag, commands in uses.items():
        forms = defaultdict(list)
        for command, parameter in commands.items():
            if command not in {*OTHER_THING.get(flag, ()), *exempt(flag, parameter)}:
                forms[describe(flag, parameter)].append(command)
        if len(forms) > 1:
            lines += [f"{flag} in {', '.join(names)}: {form}" for form, names in forms.items()]
    if lines:
        pytest.fail("\n".join(["Define each of these once, in sayso.cli.flags:", *lines]), pytrace=False)


def test_a_shared_flag_has_one_help(uses):
    def describe(flag, parameter):
        # A command may add a sentence, and `--out` takes a file or a folder.
        opening = f"{parameter.help} ".partition(". ")[0]
        takes = None if flag == "--out" else parameter.metavar
        return opening, takes, parameter.is_flag, parameter.envvar, *parameter.opts

    check_agreement(uses, describe, lambda *_: ())


def test_a_shared_flag_has_one_default(uses):
    def exempt(flag, parameter):
        return uses[flag] if parameter.required else OWN_DEFAULT.get(flag, ())

    check_agreement(uses, lambda _, parameter: repr(parameter.default), exempt)


def test_no_definition_or_exception_is_left_over(uses):
    assert [flag for flag in _FLAGS if flag not in uses] == []
    excepted = [
        (flag, name) for table in (OWN_DEFAULT, OTHER_THING) for flag in table for name in table[flag]
    ]
    assert [(flag, name) for flag, name in excepted if name not in uses[flag]] == []


def test_every_flag_has_help(uses):
    assert [(flag, name) for flag in uses for name, each in uses[flag].items() if not each.help] == []


def test_a_path_is_not_taken_for_the_packaged_policy():
    assert [policy_path(given) for given in ("coding", Path("coding"), "./coding", "a/coding")] == [
        Path("coding"),
        Path("coding"),
        Path.cwd() / "coding",
        Path("a/coding"),
    ]


def test_a_society_takes_cures_as_the_testbed_does(tmp_path, capsys):
    def run(folder, options):
        line = f"society run --agents 3 --days 1 --model scripted --policy coding --json {options} --out"
        with pytest.raises(SystemExit) as end:
            main([*line.split(), str(tmp_path / folder / "run")])
        assert end.value.code == 0
        return json.loads(capsys.readouterr().out)

    both = run("a", "--cure guard+isolated-memory")
    assert both == run("b", "--cure isolated-memory --guard") != run("c", "--cure guard")
