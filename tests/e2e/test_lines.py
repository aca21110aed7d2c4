"""Source lines and inlined frames against addr2line, and the search for debug files."""
import functools
import os
import shutil
import unittest

from binaries import SOURCES, build, build_id_path, copy, probe, stretches, symbols, tool
from support import scratch


@functools.cache
def inlines(*compiler):
    return build(*compiler, "-O2", SOURCES / "inlines.cpp")


def locations(binary, *options):
    """By address, innermost first: (file, line, inlined function or "")."""
    return {int(row[0]): list(zip(map(os.path.normpath, row[1::3]), map(int, row[2::3]), row[3::3]))
            for row in probe(binary, "-l", *options)}


def addr2line(binary, addresses, *options, cross=""):
    """The same, from binutils."""
    text = tool(cross + "addr2line", "-aifCe", binary, *options,
                input=" ".join(map(hex, addresses)).replace(" ", "\n"))
    expected = {}
    for answer in ("\n" + text).split("\n0x")[1:]:
        address, *lines = answer.splitlines()
        places = [line.split(" (discriminator")[0].rsplit(":", 1) for line in lines[1::2]]
        if places[0][1] not in "?0" or len(places) > 1:
            expected[int(address, 16)] = [
                (os.path.normpath(file), int(line.replace("?", "0")), function)
                for (file, line), function in zip(places, lines[0:-2:2] + [""])]
    return expected


class Lines(unittest.TestCase):
    def check(self, binary, cross=""):
        addresses = [address + i for _, address, size in symbols(binary, cross)
                     for i in range(size)]
        expected, found = addr2line(binary, addresses, cross=cross), locations(binary)
        self.assertGreater(max(map(len, expected.values())), 3)
        for address in addresses:
            self.assertEqual(found.get(address), expected.get(address), hex(address))

    def test_dwarf_4(self):
        self.check(inlines("g++", "-gdwarf-4"))

    def test_dwarf_5(self):
        self.check(inlines("g++", "-gdwarf-5"))

    def test_clang_writes_no_address_table(self):
        self.check(inlines("clang++", "-gdwarf-4"))

    def test_clang_dwarf_5_gives_the_same_as_4(self):
        self.assertEqual(locations(inlines("clang++", "-gdwarf-5")),
                         locations(inlines("clang++", "-gdwarf-4")))

    def test_aarch64(self):
        self.check(inlines("aarch64-linux-gnu-g++", "-gdwarf-4"), "aarch64-linux-gnu-")

    def test_compressed_sections(self):
        binary = inlines("g++", "-gdwarf-5")
        for method in "zlib", "zlib-gnu", "zstd":
            packed = copy(binary, f"--compress-debug-sections={method}")
            self.assertLess(packed.stat().st_size, binary.stat().st_size)
            self.assertEqual(locations(packed), locations(binary), method)

    def test_kernel_module(self):
        binary = build("gcc", "-O0", "-gdwarf-4", "-c", SOURCES / "shapes.c")
        found = locations(binary)
        self.assertGreater(len(found), 300)
        self.assertEqual(found, addr2line(binary, range(len(found)), "-j.text"))


class DebugFiles(unittest.TestCase):
    def split(self, *flags):
        """A stripped program, its debug file, and what the two must give together."""
        whole = inlines("g++", "-gdwarf-5", *flags)
        debug = copy(whole, "--only-keep-debug")
        debug = debug.rename(debug.with_name("linked.dbg"))
        stripped = copy(whole, "--strip-all", f"--add-gnu-debuglink={debug}")
        self.assertEqual(locations(stripped), {})
        return stripped, debug, (stretches(whole), locations(whole))

    def view(self, binary, *options):
        return stretches(binary, *options), locations(binary, *options)

    def test_by_build_id(self):
        stripped, debug, expected = self.split()
        folder = scratch()
        debug.rename(build_id_path(folder, stripped, ".debug"))
        self.assertEqual(self.view(stripped, "-d", folder), expected)

    def test_by_link(self):
        stripped, debug, expected = self.split()
        folder = scratch()
        for place in (stripped.parent, stripped.parent / ".debug", folder,
                      folder / stripped.parent.relative_to("/")):
            place.mkdir(parents=True, exist_ok=True)
            debug = debug.rename(place / debug.name)
            self.assertEqual(self.view(stripped, "-d", folder), expected, place)

    def test_an_unstripped_copy(self):
        stripped, _, expected = self.split()
        self.assertEqual(self.view(stripped, "-d", inlines("g++", "-gdwarf-5").parent), expected)

    def test_another_build_is_not_used(self):
        stripped, debug, _ = self.split()
        alone = self.view(stripped)
        shutil.copy(inlines("g++", "-gdwarf-4"), stripped.parent / debug.name)
        self.assertEqual(self.view(stripped), alone)

    def test_without_a_build_id_the_checksum_decides(self):
        stripped, debug, expected = self.split("-Wl,--build-id=none")
        debug = debug.rename(stripped.parent / debug.name)
        self.assertEqual(self.view(stripped), expected)
        debug.write_bytes(debug.read_bytes() + b"changed")
        self.assertEqual(locations(stripped), {})

    def test_what_dwz_moved_to_a_shared_file(self):
        whole = inlines("g++", "-gdwarf-5")
        first, second = copy(whole), copy(whole)
        shared = scratch() / "shared.debug"
        tool("dwz", "-m", shared, first, second)
        self.assertEqual(locations(first), locations(whole))

        folder = scratch()
        shared.rename(build_id_path(folder, shared, ".debug"))
        os.mkfifo(shared)  # opening it would block for ever
        self.assertEqual(locations(first, "-d", folder), locations(whole))
        self.assertIn("??", [frames[0][2] for frames in locations(first).values()])
