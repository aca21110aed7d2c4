"""Reading the manual: its pages, code blocks and links, and what --help says of the same."""
import functools
import re
from collections import namedtuple

from support import ROOT, tracedb

Option = namedtuple("Option", "form help")
FENCED = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")


def pages(root=ROOT):
    return [root / "README.md", *sorted((root / "docs").glob("*.md"))]


def prose(page):
    return FENCED.sub("", page.read_text())


def code_blocks(page, language):
    """The fenced blocks of a docs page, by the heading above each."""
    found = {}
    for section in re.split(r"\n##+ ", (ROOT / "docs" / page).read_text())[1:]:
        if blocks := [text for kind, text in FENCED.findall(section) if kind == language]:
            (found[section.splitlines()[0]],) = blocks
    return found


def anchors(page):
    """As GitHub makes them from the headings."""
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", prose(page))}


def links(page):
    """Each relative link as written, with its file and its anchor."""
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield link, (page.parent / path).resolve() if path else page, anchor


def broken_links(root):
    return [f"{page.name}: {link}" for page in pages(root) for link, target, anchor in links(page)
            if not target.is_file() or anchor and anchor not in anchors(target)]


@functools.cache
def commands():
    return re.findall(r"(?m)^  (\w+) ", tracedb("--help").stdout)


@functools.cache
def command_help(command):
    """Its usage without the options, and those."""
    text = tracedb(command, "--help").stdout
    listed = text.split("\nOptions:\n")[1].split("\n\n")[0]
    options = [re.split(r"\s{2,}", entry.strip(), maxsplit=1)
               for entry in re.split(r"\n(?= {2,6}-)", listed)]
    return (re.match(r"Usage: (.*) \[OPTION\]", text)[1],
            [Option(form, " ".join(words.split())) for form, words in options])
