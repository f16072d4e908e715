"""The manual pages under groff, and completion under real shells."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, call, environment, need, shunter

# What is typed, and what one Tab makes of it.
COMPLETIONS = {
    "shunter doc": "shunter doctor",
    "shunter site sh": "shunter site show",
    "shunter history di": "shunter history diff",
    "shunter history --reb": "shunter history --rebuild",
    "shunter history diff --reb": "shunter history diff --reb",
    "shunter run a.toml --dry": "shunter run a.toml --dry-run",
    "shunter run only": "shunter run only.toml",
    "shunter bind --gpu-o": "shunter bind --gpu-order",
    "shunter bind -- ls --gpu-o": "shunter bind -- ls --gpu-o",
    "shunter --vers": "shunter --version",
}
SHELLS = {
    "bash": (["bash", "--norc", "-i"], "source ./_shunter"),
    "zsh": (["zsh", "-f", "-i"], "fpath=($PWD $fpath); autoload compinit; compinit -u -D"),
}


def test_each_command_has_a_page_with_its_options_and_examples():
    need("groff")
    pages = shunter("manual", "man").stdout.split()
    done = call("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n", *pages)
    assert done.stderr == ""
    for command in re.findall(r"^  (\w+(?: \w+)?)  ", shunter("--help").stdout, re.M):
        name = "shunter-" + command.replace(" ", "-")
        assert f"man/{name}.1" in pages
        assert f"{name} - " in done.stdout
    shown = " ".join(done.stdout.split())
    for command in ("run", "history", "bind"):
        for line in shunter(command, "--help").stdout.splitlines():
            if line.startswith(("  -", "  shunter")):
                assert " ".join(line.split()) in shown


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_and_files(shell):
    need(shell)
    words, load = SHELLS[shell]
    Path("_shunter").write_text(shunter("completion", shell).stdout)
    Path("only.toml").touch()
    ours, theirs = pty.openpty()
    env = environment(HOME=Path.cwd(), TERM="vt100", PS1="ready>")
    process = subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs, env=env, start_new_session=True)
    os.close(theirs)

    def enter(line, number):
        """Returns at the next prompt, when the line editor has the terminal again."""
        os.write(ours, f"{line} ; echo done$(({number}))\n".encode())
        seen = b""
        while b"ready>" not in seen.partition(f"done{number}".encode())[2]:
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096)

    try:
        enter(load + '; shunter() { echo "shunter $*" >>typed; }', 0)
        for number, typed in enumerate(COMPLETIONS, 1):
            enter(typed + "\t", number)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
    assert Path("typed").read_text().splitlines() == list(COMPLETIONS.values())


def test_an_unknown_shell_is_refused():
    assert "bash or zsh" in shunter("completion", "csh", status=2).stderr


@pytest.mark.release
def test_a_staged_installation_has_the_pages_the_completion_and_the_schemas():
    call("cmake", "--install", BUILD, "--prefix", "/opt/a b", env={"DESTDIR": Path("stage").resolve()})
    share = Path("stage/opt/a b/share")
    assert (share / "man/man1/shunter-site-init.1").read_text().startswith(".TH")
    assert (share / "bash-completion/completions/shunter").read_text() == shunter("completion", "bash").stdout
    assert (share / "zsh/site-functions/_shunter").read_text().startswith("#compdef shunter")
    assert (share / "shunter/schemas/job.schema.json").exists()
