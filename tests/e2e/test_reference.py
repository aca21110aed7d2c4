"""docs/commands.md has every command, option and JSON key, and no other."""
import re
import shutil
import unittest

from manual import Option, command_help, commands
from sample import FLAGS, gap_sample, sample, source_line
from support import ROOT, compile_program, index, record, rows, scratch

_, *SECTIONS = (ROOT / "docs/commands.md").read_text().split("\n## ")
SECTIONS = dict(section.split("\n", 1) for section in SECTIONS)
GROUPS = {"RANGE": ["--thread THREAD", "--from POSITION", "--to POSITION"],
          "FORM": ["--json", "--csv", "--wide"]}
OPTION_HEADER = "| Option | Effect |\n|---|---|\n"
NAME = re.compile(r"`([^`]+)`")


def listed_options(section):
    table = section.partition(OPTION_HEADER)[2].split("\n\n")[0]
    return [Option(form.replace("\\|", "|"), words)
            for form, words in re.findall(r"(?m)^\| `(.*?)` \| (.*) \|$", table)]


def synopsis_and_own_options(command):
    usage, options = command_help(command)
    common = listed_options(SECTIONS["Arguments"])
    shared = " ".join(f"[{option.form}]" for option in options
                      if option in common and option.form != "-h, --help")
    for name, forms in GROUPS.items():
        shared = shared.replace(" ".join(f"[{form}]" for form in forms), f"[{name}]")
    own = [option for option in options if option not in common]
    words = [usage, "[OPTION]..." * bool(own), re.sub(r", --[a-z]+", "", shared)]
    return " ".join(filter(None, words)), own


def listed_keys(command):
    """Pairs of the key that holds an object, or None for the row, and a key of that object. They
    are in the first column of the tables headed "Keys", or "Keys in" and the holders."""
    found = set()
    for header, body in re.findall(r"(?m)^\| (Keys.*?) \|.*\n.*\n((?:\|.*\n)+)", SECTIONS[command]):
        for cell in re.findall(r"(?m)^\| (.*?) \|", body):
            holders, _, keys = cell.rpartition(":")
            if cell.startswith("Those of"):
                found |= listed_keys(NAME.search(cell)[1])
            else:
                found |= {(holder, key) for holder in NAME.findall(header + holders) or [None]
                          for key in NAME.findall(keys)}
    return found


def keys_in(value, holder=None):
    if isinstance(value, list):
        for item in value:
            yield from keys_in(item, holder)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield holder, key
            yield from keys_in(item, key)


def declared_keys(store):
    """The columns of each question's table, by the names that docs/sql.md gives."""
    questions = (ROOT / "docs/sql.md").read_text().split("\n## Questions")[1].split("\n## ")[0]
    return {command: {(None, row["name"]) for row in rows(
                "sql", store, f"SELECT name FROM pragma_table_info('{table}')")}
            for command, table in re.findall(r"\| `(\w+)` \| `(\w+)[^`]*` ", questions)}


def recorded(program, *arguments):
    return index(record(program, *arguments) / "perf.data")


def answers_with_objects():
    """Questions do not declare what their lists and objects hold, so these show it."""
    store, server = sample().store, recorded(compile_program("requests.c", *FLAGS))
    old = compile_program("two_runs.c", "-g")
    first, other_way = recorded(old, "n2nnabc"), recorded(old, "y2nnabc")
    new = recorded(compile_program("two_runs.c", "-g", "-DNEW"))
    inlined = f"queries.c:{source_line('the inlined call')}"
    (place, *_) = [f"{row['thread']}:{row['index']}" for row in
                   rows("find", store, inlined, "-n", 20) if row["inlined"]]
    return [("insns", store, "--from", place, "-n", 1), ("find", store, inlined, "-n", 20),
            ("latency", store, "work"), ("outline", store, "-n", 200), ("timeline", store),
            ("explain", server, "update"), ("explain", new, "rarely"),
            ("explain", server, "--start", "receive", "--stop", "reply", "--tail"),
            ("diff", first, new, "longer"), ("diff", first, other_way, "--path", "--module", old)]


class Reference(unittest.TestCase):
    maxDiff = None

    def test_the_commands(self):
        self.assertEqual([name for name in SECTIONS if name.islower()], commands())

    def test_the_options(self):
        used = set()
        for command in commands():
            with self.subTest(command):
                synopsis, own = synopsis_and_own_options(command)
                self.assertIn(f"\n`{synopsis}`\n", SECTIONS[command])
                self.assertEqual(listed_options(SECTIONS[command]), own)
                used.update(command_help(command)[1])
        self.assertLessEqual(set(listed_options(SECTIONS["Arguments"])), used)

    def test_the_keys(self):
        keys = declared_keys(sample().store)
        for command, *arguments in answers_with_objects():
            keys[command].update(keys_in(rows(command, *arguments)))
        everywhere = {(None, "gaps")}  # the section on output has it
        for command in commands():
            with self.subTest(command):
                self.assertEqual(listed_keys(command) - everywhere,
                                 keys.get(command, set()) - everywhere)
        answering = {command for command in commands()
                     if "--json" in dict(command_help(command)[1])}
        self.assertEqual(answering - set(keys), {"sql", "note"})

    def test_the_keys_of_several_stores(self):
        """They are the command's own, or the section on several stores names them."""
        named = set(NAME.findall(SECTIONS["Arguments"].split("### Several stores")[1]))
        stores = [gap_sample().store, shutil.copy(gap_sample().store, scratch())]
        for command in commands():
            usage, options = command_help(command)
            if "STORE..." in usage and "QUERY" not in usage and "--json" in dict(options):
                own = {key for _, key in listed_keys(command)}
                operands = ["after"] * (not usage.endswith("STORE..."))
                for more in [], ["--merge"]:
                    with self.subTest(command):
                        answer = rows(command, *stores, *operands, *more)
                        self.assertTrue(answer)
                        self.assertLessEqual({key for holder, key in keys_in(answer)
                                              if holder != "errors_by_kind"}, own | named)
