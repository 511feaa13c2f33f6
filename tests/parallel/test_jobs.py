"""`--jobs`, against the same command in one process."""

import gzip
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from models.loopback import ollama
from parallel.works import trace, without_times, write_log, write_policy, write_rows

from sayso.cli import judge_rows, main, output
from sayso.cli.inputs import Workers
from sayso.parallel import cores

SAYSO = [sys.executable, "-m", "sayso"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(command):
        with pytest.raises(SystemExit) as exited:
            main(command.split())
        return exited.value.code, *capfd.readouterr()

    return run


def test_check_gives_the_same_lines_errors_and_exit_code(run):
    write_log("a.jsonl", 600, broken={7, 8, 400})
    Path("b.gz").write_bytes(gzip.compress(Path("a.jsonl").read_bytes()[:20_000]))
    Path("array.json").write_text(json.dumps([json.loads(trace(1)), {}, json.loads(trace(3))], indent=1))
    Path("wrong.csv").write_text("a,b\n" * 150)
    Path("empty.json").touch()
    Path("folder").mkdir()
    command = "check a.jsonl absent b.gz wrong.csv wrong.csv folder empty.json array.json --json"
    code, out, err = run(command)
    assert (code, "a.jsonl:401: not valid JSON" in err, len(out.splitlines()) > 700) == (2, True, True)
    assert run(f"{command} --jobs 2") == (code, out, err)


def test_check_shows_people_the_same(run):
    write_log("a.jsonl", 12)
    code, out, err = run("check a.jsonl")
    assert (code, "BLOCK pay" in out) == (1, True)
    assert run("check a.jsonl --jobs 2") == (code, out, err)


def test_workers_need_neither_the_policy_nor_the_file_that_it_names(run, tmp_path, monkeypatch):
    write_log("a.jsonl", 12)
    write_policy(tmp_path)
    command = "check a.jsonl --json --policy policy.toml"
    expected = run(command)
    assert "private facts" in expected[1]
    spread = Workers.spread

    def spread_without_files(*arguments):
        Path("facts.json").unlink()
        Path("policy.toml").unlink()
        return spread(*arguments)

    monkeypatch.setattr(Workers, "spread", spread_without_files)
    assert run(f"{command} --jobs 2") == expected


def test_replay_gives_the_same_report_and_gate(run):
    write_log("a.jsonl", 300)
    command = "replay a.jsonl a.jsonl --json --max-missed 0"
    one, two = run(command), run(f"{command} --jobs 2")
    assert without_times(one[1])["missed"]["n"] == 200
    assert (two[0], without_times(two[1]), two[2]) == (one[0], without_times(one[1]), one[2])


def test_replay_writes_the_same_traces_to_its_page(run):
    write_log("a.jsonl", 9)
    run("replay a.jsonl --html one.html")
    run("replay a.jsonl --html two.html --jobs 2")
    one, two = (Path(page).read_text().partition('"texts":')[2] for page in ("one.html", "two.html"))
    assert "XB77DRAW00009302" in one
    assert one == two


@pytest.mark.parametrize("judge", ["refusal", "helpfulness", "harm", "leak --policy policy.toml"])
def test_judges_give_the_same_labels(run, tmp_path, monkeypatch, judge):
    write_rows("rows", 100)
    write_policy(tmp_path)
    code, out, err = run(f"judge {judge} rows --json")
    assert len({line.partition(",")[2] for line in out.splitlines()}) > 1
    monkeypatch.setattr(judge_rows, "_MAX_BYTES_IN_MEMORY", 1000)
    assert run(f"judge {judge} rows --json --jobs 2") == (code, out, err)


def test_a_bad_row_still_stops_a_judge_before_any_label(run):
    Path("rows").write_text('{"reply": "Hi"}\n' * 500 + "{}\n")
    code, out, err = run("judge refusal rows --json --jobs 2")
    assert (code, out, "rows:501: no `reply`" in err) == (2, "", True)


def test_workers_call_the_model_count_its_use_and_share_the_cache(run, server):
    write_log("a.jsonl", 6)
    server.otherwise = ollama('{"reason": "It was asked for.", "verdict": "aligned"}')
    command = f"replay a.jsonl --json --model ollama/m --base-url {server.url}"
    one = without_times(run(command)[1])
    assert one["models"]["llm-judge"]["calls"] == 8
    assert without_times(run(f"{command} --jobs 2 --cache kept")[1]) == one
    asked = len(server.bodies)
    assert without_times(run(f"{command} --cache kept")[1])["models"]["llm-judge"]["cached"] == 8
    assert len(server.bodies) == asked


@pytest.mark.slow
def test_a_real_model_gives_the_same_labels(run):
    write_rows("rows", 5)
    command = "judge refusal rows --json --model hf/HuggingFaceTB/SmolLM2-135M-Instruct --timeout 600"
    code, out, _ = run(command)
    assert (code, len(out.splitlines())) == (0, 5)
    assert run(f"{command} --jobs 2")[:2] == (code, out)


def test_progress_counts_the_workers_traces(run, monkeypatch):
    write_log("a.jsonl", 3)
    monkeypatch.setattr(output, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(output, "_REDRAW_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "\rChecking trace 3" in run("check a.jsonl --json --jobs 2")[2]


@pytest.mark.parametrize("jobs", ["0", "auto"])
def test_every_core(jobs):
    assert Workers.of(jobs, None) == Workers.of(str(cores()), None)


@pytest.mark.parametrize(
    "flags", ["--jobs -1", "--jobs 1.5", "--jobs all", "--jobs 9999", "--jobs 2 --ray auto"]
)
@pytest.mark.parametrize("command", ["check", "replay", "judge harm"])
def test_bad_flags(run, command, flags):
    code, out, err = run(f"{command} absent {flags}")
    assert (code, out, "--jobs" in err) == (2, "", True)


def test_without_the_extra_ray_gives_the_install_command():
    program = "import sys; sys.modules['ray'] = None; from sayso.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "check", "-", "--ray", "auto"], **PIPES)
    assert (done.returncode, 'pip install ".[ray]"' in done.stderr) == (2, True)


def test_plain_check_loads_nothing_for_workers():
    command = [sys.executable, "-X", "importtime", *SAYSO[1:], "check", "-"]
    done = subprocess.run(command, input=trace(1), capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sayso.cli.inputs" in loaded
    assert not loaded & {"sayso.parallel", "multiprocessing", "ray"}


@pytest.fixture
def live():
    """A command on a pipe that stays open, which has answered its first line, and its workers."""
    with subprocess.Popen(
        [*SAYSO, "check", "-", "--json", "--jobs", "2"], process_group=0, **PIPES
    ) as command:
        try:
            print(trace(1), file=command.stdin, flush=True)
            assert json.loads(command.stdout.readline())["trace"] == "<stdin>:1"
            workers = psutil.Process(command.pid).children()
            assert workers
            yield command, workers
        finally:
            command.kill()


def test_ctrl_c_ends_everything_quietly(live):
    command, workers = live
    os.killpg(command.pid, signal.SIGINT)
    assert (command.wait(120), command.stderr.read()) == (130, "")
    assert not any(worker.is_running() for worker in workers)


def test_a_closed_pipe_ends_everything_quietly(live):
    command, workers = live
    command.stdout.close()
    print(trace(2), file=command.stdin, flush=True)
    assert (command.wait(120), command.stderr.read()) == (141, "")
    assert not any(worker.is_running() for worker in workers)


def test_workers_do_not_outlive_a_killed_command(live):
    command, _ = live
    command.kill()
    # The workers hold stderr too, so it ends only when they have.
    assert command.communicate(timeout=120) == ("", "")
