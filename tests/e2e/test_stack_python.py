"""Reading easyconfigs: each program is also run by real Python, which says what is right."""

import os

from easyconfigs import SYSTEM, listing, write

HEAD = "name = 'p'\nversion = '1.20.3'\ntoolchain = SYSTEM\n"

# Each sets `v`, which becomes the suffix.
EXACT = [
    "v = 'a' \"b\" '''c''' r'\\d' u'\\t\\'\\\n'",
    "v = '-%s-%s%%' % (version, 3) + '%(k)s' % {'k': 'x'} + '%d' % 4 + '%s' % None",
    "v = 'a'; v += 'b'; v *= 2",
    "v = f'{version}-{{x}}-{version.split(\".\")[0]}{version[:2]}' F'{1 + 2 * 3}'",
    "v = '{}-{}{{}}'.format(1, 'a') + '{1}{0}{k}'.format('a', 'b', k=True)",
    "v = '.'.join(version.split('.')[:-1]) + version[-1] + version[9:] + version[-99:1]",
    "v = '|'.join(' a  b '.split() + 'a,b,,c'.split(',', 2) + ''.split(','))",
    "v = ' xAy '.strip().upper().lstrip('X').rstrip('Y').lower() + version.replace('.', '')",
    "v = str(len(version) - int('007') + -7 + 7 // 2 + 7 % 4)",
    "a, (b, c) = 'x', ['y', 'z']\nv = w = a + b + c",
    "if version == '2':\n  v = 'a'\nelif 'x' not in version and not []:\n  v = 'b'\nelse:\n  v = 'c'",
    "if version.startswith('1.'): v = 'a'\nelse: v = 'b'",
    "v = 'a' if (1, [2]) != (True, [2]) else 'b' if {'a': 1, 'b': 2} == {'b': 2, 'a': 1} else 'c'",
    "v = str([1] == (1,)) + str('10' < '9') + str(2 >= 2) + str(None is not None) + str({1, 2} == {2, 1})",
    "v = ('' or 0 or 'x') + ('a' and 'b')",
    "a = ['x']\nb = a\nb += ['y']\nb.append('z')\nb.insert(0, 'w')\nb.extend('uv')\nv = ''.join(a)",
    "a = ['x']\nb = a + []\nc = a[:]\nb.append('y')\nc[0] = 'z'\nv = ''.join(a + b + c)",
    "d = {'a': 'x', 'a': 'y'}\nd['b'] = 'z'\nd.update({'a': 'w'})\nv = d['a'] + d.get('c', 'q') + ''.join(d)",
    "v = ''\nfor k, x in {'a': '1', 'b': '2'}.items():\n\tv += k + x\nv += k",
    "x = 'o'\nv = ''.join([x + y for x in 'ab' if x != 'a' for y in ('1', '2')]) + x",
    "v = ''.join(str(i) + c for i, c in enumerate(sorted(['b', 'a']))) + str(len(list(range(2, 5))))",
    "v = {k: x for k, x in zip('ab', 'xyz')}['b'] + ''.join([*'ab', 'c'])",
    "v = ('a'  # why\n   'b') + \\\n  'c'",
    "import os\ndef f(x, version=1):\n  v = 'no'\nv = 'a'\nw = os.path.join(v, 'b')",
    "v = 'a'\nw = '%(v)s' % locals()\nif 1.5 > 1:\n  w += 'x'",
]
UNKNOWN = [
    "v = str(range(2) == [0, 1])",
    "v = str({'a': 1}.keys() == ['a'])",
    "d = {'a': 1}\nk = d.keys()\nd['b'] = 2\nv = ''.join(k)",
    "z = zip('a', 'b')\nlist(z)\nv = str(len(list(z)))",
    "g = (c for c in 'ab')\n''.join(g)\nv = ''.join(g)",
    "v = ''.join({'a', 'b'})",
    "v = str(1.10)",
    "v = str(1 / 1)",
    "v = str(-7 // 2)",
    "v = str(0x10)",
    "v = str(2 ** 70)",
    "v = str(9999999999 * 9999999999)",
    "v = '%s' % ['a']",
    "v = '%02d' % 1",
    "v = '{:>3}'.format('a')",
    "v = f'{version!r}'",
    "v = f'{version=}'",
    "v = version[::-1]",
    "v = 'é'[0] + 'x'",
    "v = '\\x41'",
    "v = str(b'a')",
    "v = 'a' if 1 < 3 < 2 else 'b'",
    "v = 'ab'.replace('', '-')",
    "v = 'a'\nif 1.5 > 1:\n  v = 'b'",
    "v = 'a'\nwhile v == 'a':\n  v += 'b'",
    "v = 'a'\ntry:\n  v = 'b'\nexcept KeyError as e:\n  pass",
    "v = ''\nfor c in 'ab':\n  v += c\n  break",
    "a = ['x', 'y']\na.pop()\nv = ''.join(a)",
    "a = ['x', 'y']\ndel a[0]\nv = ''.join(a)",
    "a = ['x']\na[:] = ['y']\nv = a[0]",
    "a = ['x']\nb = a\nb *= 2\nv = ''.join(a)",
    "a = ['x']\nb = a if 1.5 else []\nb.append('y')\nv = ''.join(a)",
    "a = ['x']\nb = [a]\nb.pop().append('y')\nv = ''.join(a)",
    "a = ['x']\nb = a\nif 1.5:\n  b += 'y'\nv = ''.join(a)",
    "a = ['x']\nb = a if 1.5 else []\nb += 'y'\nv = ''.join(a)",
    "a = ['x']\nadd = a.append\nadd('y')\nv = ''.join(a)",
    "a = ['x']\nfor c in a:\n  if len(a) < 3:\n    a.append('y')\nv = ''.join(a)",
    "a = ['x', 'y']\nv = ''\nfor b, c in zip('12', a):\n  a[1] = 'z'\n  v += c",
    "def f():\n  a.append('y')\na = ['x']\nf()\nv = ''.join(a)",
    "def f():\n  global v\n  v = 'b'\nv = 'a'\nf()",
    "v = (lambda: 'a')()",
    "v = 'a'\n(v := 'b')",
    "v = 'a'\nglobals()['v'] = 'b'",
    "v = 'a'\nfrom os import sep as v",
    "def str(x):\n  return 'b'\nv = str('a')",
]
# Python refuses these, so no value is right.
FAILING = ["v = str(010)", "v = '%s %s' % 'a'", "v = 'a' + 1", "v = ['a'][1]", "v = {}['a']", "v = nowhere", "v = 1"]


def read(programs):
    for number, program in enumerate(programs):
        write("tree", f"{number}.eb", f"{HEAD}{program}\nversionsuffix = v\n")
    rows, warnings = listing("tree")
    assert len(rows) == len(programs), warnings
    return [(program, rows[f"{number}.eb"]) for number, program in enumerate(programs)], warnings


def in_python(program):
    variables = {"SYSTEM": SYSTEM}
    exec(HEAD + program, variables)
    return variables["v"]


def test_what_is_modelled_gives_what_python_gives():
    rows, warnings = read(EXACT)
    assert {p: row["versionsuffix"] for p, row in rows} == {p: in_python(p) for p in EXACT}
    assert warnings == ""


def test_all_else_is_unknown_and_reported_with_its_line():
    for program in UNKNOWN:
        assert isinstance(in_python(program), str)
    rows, warnings = read(UNKNOWN + FAILING)
    assert {p: row["versionsuffix"] for p, row in rows if row["versionsuffix"] is not None} == {}
    for program, row in rows:
        (entry,) = (each for each in row["unknown"] if each["parameter"] == "versionsuffix")
        assert entry["line"] >= 4, program
        assert f"tree/{row['file']}:{entry['line']}: versionsuffix is unknown" in warnings


def test_nothing_is_executed():
    read(["import os\nos.mkdir('made')\nopen('written', 'w')\nv = ''"])
    assert sorted(os.listdir()) == ["tree"]


BROKEN = {
    "x = [1,\n2": "4: skipped: syntax error: '[' is never closed",
    "\nx = 'a": "5: skipped: syntax error: the string is never closed",
    "x = (1,\n2]": "5: skipped: syntax error: ']' does not close the '(' of line 4",
    "x = [('a', 1)\n 'b']": "5: skipped: syntax error: expected ','",
    "x = 1\n  y = 2": "5: skipped: syntax error: unexpected indentation",
    "if x:\ny = 2": "5: skipped: syntax error: expected an indented block",
    "if x:\n    y = 2\n  z = 3": "6: skipped: syntax error: the indentation",
    "print 'a'": "4: skipped: syntax error",
    "x = ": "4: skipped: syntax error",
    "f(x) = 1": "4: skipped: syntax error: cannot assign",
    "x = {1: 2, 3}": "4: skipped: syntax error",
    "x = f'{a'": "4: skipped: syntax error",
    "x = \u201ca\u201d": "4: skipped: syntax error: a character that is not ASCII",
    "x = 1\x1a": "4: skipped: syntax error: the control character 0x1a; delete it",
    "[gcc]\nversion = '2'": "4: skipped: it has a block, [gcc], and blocks are not read; write one file for each",
    "x = 1\0": "4: skipped: syntax error: the file holds a NUL",
    "x = " + "[" * 20000 + "]" * 20000: "4: skipped: it is nested deeper than the limit of 100",
    "x = " + "-" * 20000 + "1": "4: skipped: it is nested deeper",
    "x = " + "1 + " * 20000 + "1": "4: skipped: it chains more than the limit of 500",
    "x = 'a' * 2000000000": "4: skipped: its values grow past the limit of 32",
    "x = 'a'\nfor i in range(99):\n  x += x": "5: skipped: its values grow past",
    "x = 'a' * 999999\nfor i in range(999):\n  y = 'b' in x": "5: skipped: it takes more than the limit",
    "versionsuffix = 'a' * 9999": "4: skipped: a text in versionsuffix is longer than the limit",
    "dependencies = [('a', '1')] * 9999": "4: skipped: it has more than the limit of 1000 dependencies",
}


def test_a_broken_file_is_named_with_its_line_and_the_rest_still_load():
    for number, program in enumerate(BROKEN):
        write("tree", f"{number}.eb", HEAD + program)
    write("tree", "good.eb", HEAD)
    write("tree", "empty.eb", "")
    write("tree", "huge.eb", HEAD + "#" * 3_000_000)
    write("tree", "wide.eb", "").write_text(HEAD, encoding="utf-16")
    os.mkfifo("tree/pipe.eb")
    os.symlink(".", "tree/loop")
    rows, warnings = listing("tree")
    assert list(rows) == ["good.eb"]
    for number, message in enumerate(BROKEN.values()):
        assert f"tree/{number}.eb:{message}" in warnings
    for message in ("sets no name", "larger than the limit of 2", "is in UTF-16; save", "not a regular file"):
        assert warnings.count(message) == 1


def test_a_template_or_list_that_holds_itself_ends():
    write("tree", "a.eb", HEAD + "versionsuffix = '%(versionsuffix)s' * 50")
    write("tree", "b.eb", HEAD + "a = []\na += [a, a]\nversionsuffix = str(a == a)\ndependencies = a")
    rows, _ = listing("tree")
    assert [row["versionsuffix"] for row in rows.values()] == [None, None]


def test_files_as_people_save_them():
    text = HEAD + 'if True:  \n\tversionsuffix = """-a\\\n"""\t\n   \n# caf\u00e9'
    write("tree", "plain.eb", text)
    write("tree", "windows.eb", "").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    write("tree", "latin.eb", "").write_bytes(text.encode("latin-1"))
    rows, warnings = listing("tree")
    assert [row["versionsuffix"] for row in rows.values()] == ["-a"] * 3
    assert warnings == ""
