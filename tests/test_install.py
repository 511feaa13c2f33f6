"""Installed as users install it, Sayso is light, and each extra works alone outside the checkout."""

# ruff: noqa: F811 (a fixture is imported, and then named as an argument)

import json
import shutil
import sys
import tomllib

import pytest
from extras.installing import ROOT, build_wheel, install, run
from extras.trials import TRIALS
from packaging.requirements import Requirement
from real.ports import closed_port  # noqa: F401
from real.postgres import postgres, postgres_url  # noqa: F401

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = sorted(set(PROJECT["optional-dependencies"]) - {"all"})
# What the base dependencies are imported as, with their own. Anything else counts as heavy.
LIGHT = {
    *("sayso", "pydantic", "pydantic_core", "annotated_types", "typing_extensions", "typing_inspection"),
    *("typer", "click", "annotated_doc", "shellingham", "rich", "pygments", "markdown_it", "mdurl"),
    *("yaml", "packaging", "tree_sitter", "tree_sitter_bash"),
}
LOADED = """
import json, sys
before = set(sys.modules)
from sayso.cli import main
try:
    main(sys.argv[1:])
except SystemExit as end:
    assert not end.code
files = {name: getattr(module, "__file__", None) for name, module in sys.modules.items()}
print(json.dumps([name for name, file in files.items() if file and name not in before]))
"""


@pytest.mark.parametrize("command", ["--help", "demo", "doctor --json"])
def test_no_heavy_module_is_loaded(command, tmp_path, closed_port):
    printed = run(sys.executable, "-c", LOADED, *command.split(), cwd=tmp_path, OLLAMA_HOST=closed_port)
    loaded = {name.partition(".")[0] for name in json.loads(printed.splitlines()[-1])}
    assert "sayso" in loaded
    assert {name for name in loaded - LIGHT - sys.stdlib_module_names if "sysconfigdata" not in name} == set()


def test_every_extra_has_a_trial():
    assert sorted(TRIALS) == EXTRAS, "give each extra a small real use in tests/extras/trials.py"


def test_all_holds_every_extra():
    def held(extra):
        named = (Requirement(line) for line in PROJECT["optional-dependencies"][extra])
        return {extra}.union(*(held(name) for each in named if each.name == "sayso" for name in each.extras))

    assert sorted(held("all") - {"all"}) == EXTRAS


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The folder of the wheel, the environment and the compiled modules."""
    folder = tmp_path_factory.mktemp("install")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def wheel(shop):
    return build_wheel(shop / "dist")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_base_install_is_small_and_runs_the_demo(source, wheel, shop, tmp_path, closed_port):
    programs = install(wheel if source == "wheel" else f"git+{ROOT.as_uri()}", shop / "env")
    # As pip would, so that the size is what a user's disk holds.
    run(programs / "python", "-m", "compileall", "-q", shop / "env" / "lib", cwd=tmp_path)
    size = sum(path.stat().st_size for path in (shop / "env" / "lib").rglob("*") if path.is_file())
    print(f"The base install takes {size / 1e6:.1f} MB, and the wheel {wheel.stat().st_size / 1e6:.1f} MB.")
    assert size < 100e6
    lines = run(programs / "sayso", "demo", "--json", cwd=tmp_path).splitlines()
    assert {json.loads(line)["outcome"] for line in lines} == {"allow", "ask", "block"}
    assert ready_extras(programs, tmp_path, OLLAMA_HOST=closed_port) == {"base"}
    run(programs / "python", "-c", EVERY_HELP, cwd=tmp_path)


EVERY_HELP = """
from sayso.cli.app import COMMANDS, main
for name in COMMANDS:
    try:
        main([name, "--help"])
    except SystemExit as end:
        assert not end.code, name
"""


@pytest.mark.slow
@pytest.mark.parametrize("extra", EXTRAS)
def test_an_extra_works_alone(extra, wheel, shop, tmp_path, closed_port, request):
    programs = install(f"{wheel}[{extra}]", shop / "env")
    own = (ROOT / "tests" / name for name in ("extras/trials.py", "models/loopback.py", "real/ray_nodes.py"))
    for script in (*own, *ROOT.glob("examples/*.py")):
        shutil.copy(script, tmp_path)
    # Each environment has the same path, and files linked from uv's cache, so a module is compiled once.
    variables = {"PYTHONPYCACHEPREFIX": str(shop / "compiled"), "OMP_NUM_THREADS": "1"}
    variables["OLLAMA_HOST"] = closed_port
    if extra == "postgres":
        variables["POSTGRES_URL"] = request.getfixturevalue("postgres_url")
    run(programs / "python", "trials.py", extra, cwd=tmp_path, **variables)
    assert extra in ready_extras(programs, tmp_path, **variables)


def ready_extras(programs, folder, **variables):
    report = json.loads(run(programs / "sayso", "doctor", "--json", cwd=folder, **variables))
    return {check["name"] for check in report["extras"] if check["ready"]}
