"""Job, site and rule files as people save them, and past their limits."""

from pathlib import Path

import pytest

from harness import cap_memory, explained, shunter, write_job

FILES = {
    "job.toml": 'name = "größe"\ncommand = ["true"]\nvars = { word = "größe", rate = 1.50 }\n',
    "site.toml": '[node]\ngpu = "B300"\n[resources]\ntime_limit = "10 MIN"\n',
    "rules.toml": "[[rule]]\nid = 'r'\nwhen = '''node.gpu ==\n\"b300\"'''\nset.env.A = '${rate}'\nbecause = 'b'\n",
}
ALL_THREE = ("job.toml", "--site", "site.toml", "--rules", "rules.toml")
MANY = 200_000


def save(change):
    for name, text in FILES.items():
        Path(name).write_bytes(change(text))


def lines(template, count):
    return "".join(template.format(i=i, next=i + 1) + "\n" for i in range(count))


def refusal(*words):
    return shunter("explain", *words, status=2, preexec_fn=cap_memory).stderr


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda text: text.encode("utf-8-sig"), id="bom"),
        pytest.param(lambda text: text.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(lambda text: text.replace("\n", " \t\n\t").replace(" = ", "\t=\t").encode(), id="blanks"),
    ],
)
def test_the_way_of_saving_changes_nothing(change):
    save(change)
    (case,) = explained(*ALL_THREE)
    assert [case[key]["value"] for key in ("name", "node.gpu", "env.A")] == ["größe", "b300", "1.50"]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_another_encoding_is_named(name, encoding):
    save(str.encode)
    Path(name).write_text(FILES[name] + "# größe\n", encoding=encoding)
    said = shunter("explain", *ALL_THREE, status=2).stderr
    assert said.startswith(name) and "as UTF-8" in said


@pytest.mark.parametrize("text", ["vars.rate = 0,05", "vars = { rate = 0,05 }"])
def test_a_decimal_comma_is_named(text):
    said = shunter("explain", write_job(["true"], text), status=2).stderr
    assert said.startswith("job.toml:4") and "decimal point" in said


def test_dots_and_brackets_in_text_and_comments_are_not_nesting():
    noise = ".[{" * 3000
    text = f'''# it's {noise}\nvars.a = "\\"{noise}"\nvars.b = 'x\\'\nvars.c = """{noise}\n""""\nvars.d = '{noise}\''''
    (case,) = explained(write_job(["true"], text))
    assert [case[f"vars.{name}"]["value"] for name in "abcd"] == ['"' + noise, "x\\", noise + '\n"', noise]


TOO_MUCH_TOML = {
    "brackets": "a = " + "[" * MANY,
    "braces": "a = " + "{a=" * MANY,
    "dotted key": "a." * MANY + "a = 1",
    "quoted parts": '",".' * MANY + "a = 1",
    "dotted table": "[" + "a." * MANY + "a]",
    "dotted keys in braces": ("a." * 1000 + "a = {") * 200 + "}" * 200,
    "long key": "[" + "a" * MANY + "]\n" + lines("k{i} = 1", 20_000),
    "values": "a = [" + "1," * 1_000_000 + "]",
    "long line": "a = '" + "x" * (5 << 20) + "'",
}


@pytest.mark.release
@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("kind", TOO_MUCH_TOML)
def test_toml_past_a_limit_is_refused(name, kind):
    save(str.encode)
    Path(name).write_text(TOO_MUCH_TOML[kind])
    said = refusal(*ALL_THREE)
    assert said.startswith(name) and "the limit of" in said


@pytest.mark.release
@pytest.mark.parametrize("name", FILES)
def test_an_endless_file_is_refused(name):
    save(str.encode)
    assert "the limit of 4 MiB" in refusal(*("/dev/zero" if word == name else word for word in ALL_THREE))


BIG = "vars.big = '" + "x" * 1_000_000 + "'\n"
THOUSAND_CASES = f"matrix.vars.n = {list(range(1000))}\n"
TOO_MUCH_JOB = {
    "cases": (lines(f"matrix.vars.v{{i}} = {list(range(10))}", 9), "limit of 10000 cases"),
    "cases of many keys": (THOUSAND_CASES + lines("env.V{i} = 1", 3000), "limit of 2000000 in all"),
    "cases of long text": (THOUSAND_CASES + BIG, "limit of 2000000 in all"),
    "cases of long names": (THOUSAND_CASES + f"vars.a = '{'x' * 1000}'\nenv.A = '{'${a}' * 1000}'", "2000000 in all"),
    "nodes": ("resources.nodes = 3000000000", "limit of 2147483647"),
    "time": ("resources.time_limit = '99999999999999999999d'", "at most 10000 days"),
    "defaults": ("env.A = '" + "${a:-" * MANY + "}" * MANY + "'", "limit of 32"),
    "chain": (lines("vars.v{i} = '${{v{next}}}'", 100) + "vars.v100 = 1", "limit of 64"),
    "doubling": (lines("vars.v{i} = '${{v{next}}}${{v{next}}}'", 40) + "vars.v40 = 'x'", "limit of 1 MiB"),
    "copies": (BIG + lines("env.V{i} = '${{big}}'", 3000), "limit of 16 MiB"),
    "unknown keys": (lines("key{i} = 1", 1000), "limit of 100 problems"),
    "undefined names": (lines("env.V{i} = '${{n{i}}}'", 1000), "limit of 100 problems"),
    "parentheses in a condition": ("require = '" + "(" * MANY + "true" + ")" * MANY + "'", "is broken"),
    "signs in a condition": ("require = '1 - " + "=" * 2_000_000 + "'", "is broken"),
    "parentheses in a pattern": ("sanity.expect = ['" + "(" * MANY + ")" * MANY + "']", "limit of"),
    "endless variants": (
        THOUSAND_CASES + lines("[[variant]]\nwhen = '(function() while true do end end)()'", 1000),
        "did not end",
    ),
}


@pytest.mark.release
@pytest.mark.parametrize("kind", TOO_MUCH_JOB)
def test_a_job_past_a_limit_is_refused(kind):
    text, limit = TOO_MUCH_JOB[kind]
    said = refusal(write_job(["true"], text))
    assert said.startswith("job.toml:") and limit in said


@pytest.mark.release
def test_too_many_ranks_are_blamed_on_the_gpus_that_they_come_from():
    save(str.encode)
    Path("site.toml").write_text("node.gpus = 2000000000")
    assert "site.toml:1: 2000000000 ranks on a node" in refusal(*ALL_THREE)


@pytest.mark.release
def test_too_many_rules_are_refused():
    save(str.encode)
    Path("rules.toml").write_text("[[rule]]\n" * 25_001)
    assert "rules.toml:25001: the file has more than the limit of 25000 rules" in refusal(*ALL_THREE)
