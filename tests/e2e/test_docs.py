"""The manual against the program: the tutorial runs, links resolve, and the options shown exist."""

import functools
import os
import re
import shlex
from pathlib import Path

import pytest

from harness import BIND, ROOT, SHUNTER, call

pytestmark = pytest.mark.release

PAGES = [ROOT / "README.md", ROOT / "ARCHITECTURE.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
INDENTED = re.compile(r"(?<=\n\n)(?:    .*\n+)+")
OPTION = re.compile(r"(?<![\w-])--?[a-z][\w-]*")


def lines_of(block):
    return block.replace("\\\n", " ").splitlines()


def test_the_tutorial_runs_as_written():
    """A TOML block is the file that its first line names. A command exits with 0 unless its comment says otherwise."""
    here = Path.cwd()
    env = {"PATH": f"{SHUNTER.parent}:{os.environ['PATH']}", "HOME": here, "SHUNTER_SITE": "local"}
    printed = {}
    for language, block in FENCED.findall((ROOT / "docs/tutorial.md").read_text()):
        lines = lines_of(block)
        assert language in ("toml", "sh"), block
        if language == "toml":
            Path(lines[0].removeprefix("# ")).write_text(block)
        elif lines[0] != "# On the cluster":
            for line in lines:
                status = re.search(r"# exit status (\d)$", line)
                done = call("sh", "-c", line, env=env, status=int(status[1]) if status else 0)
                command = line.split()[1]
                printed[command] = printed.get(command, "") + done.stdout + done.stderr

    assert printed["run"].count("PASS ") == 3
    assert printed["run"].count("#SBATCH --nodes=2\n#SBATCH --ntasks-per-node=8\n") == 2
    assert re.search(r"vars\.mib +96 +--set", printed["explain"])
    assert len(re.findall(r"  pass  ", printed["history"])) == 2
    assert re.findall(r"^  (exclusive|none) +6 ", printed["compare"], re.M) == ["exclusive", "none"]
    assert "bind.cpus" in Path("report.html").read_text()
    assert re.search(r"batch\.divisible.*REJECT.*ACCEPT", printed["check"], re.S)
    assert printed["check"].count("on the fullest rank") == 2


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_of(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text())))
    return [target for target in targets if "://" not in target]


def broken_links(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    return [link for link in links_of(page) if not resolves(link)]


@functools.cache
def help_of(*command):
    return call(*command, "--help").stdout


def unknown_options(words):
    """Of the words from `shunter` or `shunter-bind` on, up to those that are another program's."""
    command = [BIND]
    if words[0] == "shunter":
        known = re.findall(r"^  (\w+(?: \w+)?)  ", help_of(SHUNTER), re.M)
        names = [name for name in (" ".join(words[1:3]), words[1]) if name in known]
        if not names:
            return [] if words[1] in ("--help", "--version") else [f"shunter {words[1]}"]
        command = [SHUNTER, *names[0].split()]
    listed = {"--help", *OPTION.findall(help_of(*command).partition("Examples:")[0])}
    own = re.split(r" (?:--|--gpurun) ", " ".join(words) + " ")[0].split()
    options = [found[0] for word in own if (found := OPTION.match(word.lstrip("[")))]
    return [f"{words[0]} {words[1]}: {option}" for option in options if option not in listed]


def unknown_in_code(page):
    text = page.read_text()
    blocks = [block for language, block in FENCED.findall(text) if language in ("", "sh")]
    for block in blocks + INDENTED.findall(FENCED.sub("", text)):
        if "#SBATCH" in block:  # shunter's own output, with options that only it uses
            continue
        # A synopsis goes on in lines that start with a bracket.
        for line in lines_of(re.sub(r"\n +(?=\[-)", " ", block)):
            line = re.sub(r"\$\((?!shunter)[^)]*\)|#.*", "", line)
            if found := re.search(r"(?<![\w.-])shunter(-bind)? +(?!tuner:)[^\s)][^)]*", line):
                yield from unknown_options(shlex.split(found[0]))


def test_every_relative_link_resolves():
    assert {page.name: broken for page in PAGES if (broken := broken_links(page))} == {}


def test_the_readme_lists_every_page():
    assert {str(page.relative_to(ROOT)) for page in PAGES[1:]} <= set(links_of(PAGES[0]))


def test_every_command_and_option_in_a_code_block_exists():
    assert {page.name: unknown for page in PAGES if (unknown := list(unknown_in_code(page)))} == {}


def test_the_checks_find_mistakes():
    page = Path("page.md")
    page.write_text(
        "# A `title`\n\n[good](#a-title) [bad](page.md#other) [`gone`](gone.md)\n\n"
        "    shunter site init [--out FILE]\n        [--dry-run]\n"
        "    srun -N1 shunter-bind --cpu numa -- ls --all\n\n"
        "```sh\nshunter run job.toml --quiet \\\n  --detached\nshunter launch\n```\n"
    )
    assert broken_links(page) == ["page.md#other", "gone.md"]
    assert [found.split()[-1] for found in unknown_in_code(page)] == ["--detached", "launch", "--dry-run", "--cpu"]
