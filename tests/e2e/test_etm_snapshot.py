"""Snapshot directories and bare buffers: their descriptions, good and bad."""
import random
import re
import struct
import unittest

from etm_support import (BASE, E, ETM4, at, code, frames, gaps, lap, lap_addresses, paths, program,
                         run, snapshot, start, timestamp, write_ini)
from support import index, instructions, rows, scratch, tracedb

NOP = struct.pack("<I", 0xd503201f)


def plain():
    return snapshot(frames([(0x10, start() + lap())]), form="coresight")


def edit(folder, name, old, new):
    text = (folder / name).read_text()
    assert old in text, text
    (folder / name).write_text(text.replace(old, new))
    return folder


def attempt(*arguments, status):
    store = scratch() / "store"
    return tracedb("index", *arguments, "-o", store, status=status).stderr, store


def with_stm(folder):
    write_ini(folder / "stm.ini", {"device": {"name": "stm", "class": "trace_source",
                                              "type": "STM"}})
    edit(folder, "snapshot.ini", "[device_list]\n", "[device_list]\nstm=stm.ini\n")
    return edit(folder, "trace.ini", "[source_buffers]\n", "[source_buffers]\nstm=etr\n")


class Contents(unittest.TestCase):
    def test_each_core_has_its_own_memory(self):
        trace = frames([(0x10, start() + E), (0x11, start() + E), (0x10, E)])
        store = index(snapshot(trace, form="coresight", dumps=[code(), NOP * 2 + code()]))
        self.assertEqual(paths(store), {"cpu0": run("_start", 2) + run("leaf", 3),
                                        "cpu1": run("_start", 4)})

    def test_elf_names_the_bytes_of_a_dump(self):
        patched = code()[:4] + NOP + code()[8:]  # the call is gone
        store = index(snapshot(start() + E, dumps=[patched]), "--elf", program())
        self.assertEqual([(row["function"], row["class"]) for row in instructions(store)],
                         [("_start", "other")] * 2 + [("_start", "cond_jump")])

    def test_elf_stands_in_for_a_missing_dump(self):
        folder = plain()
        (folder / "code0.bin").unlink()
        message, store = attempt(folder, status=0)
        self.assertIn("code0.bin", message)
        self.assertEqual({kind for _, kind in gaps(store)}, {"missing_code"})
        self.assertEqual(paths(index(folder, "--elf", program())), {"cpu0": lap_addresses()})

    def test_dumps_share_a_file(self):
        leaf = at("leaf") - BASE
        folder = snapshot(start() + lap(), dumps=[bytes(8) + code()[leaf:] + code()[:leaf]])
        edit(folder, "cpu0.ini", "[dump]\n",
             f"[dump]\nfile=code0.bin\naddress={at('leaf')}\noffset=010\nlength=12\n"
             f"[dump]\noffset={8 + len(code()) - leaf}\n")
        self.assertEqual(paths(index(folder)), {"cpu0": lap_addresses()})

    def test_two_buffers_of_one_core(self):
        folder = snapshot(start() + lap(), dumps=[code()] * 2)
        (folder / "second.bin").write_bytes(start("leaf") + E)
        edit(folder, "trace.ini", "buffers=buffer0\n",
             "buffers=buffer0, b,\n[b]\nname=trbe\nfile=second.bin\nformat=source_data\n")
        edit(folder, "trace.ini", "etm1=etr", "etm1=trbe")
        edit(folder, "trace.ini", "cpu1=etm1", "cpu0=etm1\nabsent=etm9")
        self.assertEqual(paths(index(folder)), {"etm0": lap_addresses(), "etm1": run("leaf", 3)})

    def test_other_sources_are_skipped_with_a_note(self):
        trace = frames([(0x20, b"software"), (0x10, start() + lap())])
        message, store = attempt(with_stm(snapshot(trace, form="coresight")), status=0)
        self.assertIn("STM, is not instruction trace", message)
        self.assertIn("8 bytes with trace ID 0x20", message)
        self.assertEqual(paths(store), {"cpu0": lap_addresses()})

    def test_misspelt_source_is_noted(self):
        folder = edit(plain(), "trace.ini", "etm0=etr", "etm0=etr\nemt1=etr")
        self.assertIn("[source_buffers] emt1: no device", attempt(folder, status=0)[0])

    def test_snapshot_without_instruction_trace(self):
        folder = edit(with_stm(plain()), "trace.ini", "etm0=etr", "")
        self.assertIn("holds no instruction trace", attempt(folder, status=1)[0])

    def test_timestamp_frequency_gives_nanoseconds(self):
        folder = snapshot(start() + timestamp(50) + lap())
        edit(folder, "trace.ini", "[buffer0]", "[timestamp]\nfrequency=25000000\n[buffer0]")
        self.assertEqual({row["ns"] for row in instructions(index(folder))}, {2000})

    def test_random_damage_is_never_fatal(self):
        noise, trace = random.Random(1), bytearray((start() + lap() * 5) * 1500)
        for _ in range(2000):
            trace[noise.randrange(len(trace))] = noise.randrange(256)
        store = index(snapshot(start() + lap() + trace))
        self.assertEqual(paths(store)["cpu0"][:6], lap_addresses())
        kinds = {kind for _, kind in gaps(store)}
        self.assertIn("bad_packet", kinds)
        self.assertNotIn("decoder_crash", kinds)


class Descriptions(unittest.TestCase):
    def test_as_people_save_them(self):
        def on_keys(change):
            return lambda text: re.sub(r"^[^=\n]+", lambda key: change(key[0]), text, flags=re.M)
        forms = {
            "CRLF and a byte-order mark": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
            "comments": lambda text: "# née\n" + text.replace("\n", ";why\n  # a=b\n"),
            "upper case": on_keys(str.upper),
            "spaces": lambda text: text.replace("=", " =\t").replace("\n", " \n  "),
            "quotation marks": lambda text: re.sub("=(.*)", r'="\1"', text),
            "decimal": lambda text: re.sub(r"0x\w+", lambda found: str(int(found[0], 16)), text),
            "register IDs": lambda text: re.sub(r"(TRC\w+)=", r"\1(id:0x4,size:32)=", text),
            "Windows paths": lambda text: text.replace("file=", "file=.\\"),
            "repeated headings": lambda text: text.replace("TRCIDR0", "[regs]\nTRCIDR0"),
            "long lines": lambda text: text + "[notes]\ndescription=" + "x" * 5000,
        }
        expected = rows("insns", index(plain()))
        for name, change in forms.items():
            with self.subTest(name):
                folder = plain().rename(scratch() / "Aufzeichnung größer")
                for path in folder.glob("*.ini"):
                    path.write_bytes(change(path.read_text()).encode())
                found = rows("insns", index(folder / "snapshot.ini"))
                self.assertEqual([{**row, "module": 0, "function": 0} for row in found],
                                 [{**row, "module": 0, "function": 0} for row in expected])

    def test_bad_ones_name_file_and_key(self):
        for name, old, new, *words in [
            ("snapshot.ini", "1.0", "2.0", "version", "expected 1.0"),
            ("snapshot.ini", "metadata=trace.ini", "", "metadata", "missing"),
            ("snapshot.ini", "=etm0.ini", "=gone.ini", "device1", "gone.ini"),
            ("trace.ini", "=buffer0", "=buffer9", "buffers", "[buffer9]"),
            ("trace.ini", "=coresight", "=frames", "format", "source_data"),
            ("trace.ini", "trace.bin", "/dev/zero", "file", "not a regular file"),
            ("trace.ini", "etm0=etr", "etm0=buffer0", "etm0", "name=buffer0"),
            ("trace.ini", "cpu0=etm0", "etm0=cpu0", "etm0", "not core"),
            ("cpu0.ini", "0x10000", "10000h", "address", "10000h"),
            ("cpu0.ini", "0x10000", "-1", "address", "expected a number"),
            ("cpu0.ini", "[dump]", "[dump", "cpu0.ini:6:", "[section]"),
            ("etm0.ini", "name=etm0", "name=CPU0", "name", "cpu0.ini"),
            ("etm0.ini", "TRCIDR0=", "TRCIDR=", "TRCIDR0", "missing"),
            ("etm0.ini", "TRCIDR2=", "TRCIDR2=1\nTRCIDR2=", "TRCIDR2", "another value"),
            ("etm0.ini", "TRCIDR2=0x", "TRCIDR2=0x100000", "TRCIDR2", "0xffffffff"),
            ("etm0.ini", "TRCTRACEIDR=0x10", "TRCTRACEIDR=0", "TRCTRACEIDR", "from 1"),
            ("etm0.ini", "TRCCONFIGR=0x1", "TRCCONFIGR=0x10007", "TRCCONFIGR", "data trace"),
        ]:
            with self.subTest(new or old):
                message, store = attempt(edit(plain(), name, old, new), status=1)
                for word in name, *words:
                    self.assertIn(word, message)
                self.assertFalse(store.exists())


class BareBuffers(unittest.TestCase):
    def arguments(self, trace, without="TRCTRACEIDR"):
        path = scratch() / "trace.bin"
        path.write_bytes(trace)
        return ["--raw-etm", path, "--elf", program(),
                *(word for name, value in ETM4.items() if name != without
                  for word in ("--etm-register", f"{name}={value:#x}"))]

    def test_one_source(self):
        store = index(*self.arguments(start() + timestamp(3) + lap()), "--tsc-hz", 1000000,
                      "--etm-protocol", "etm4", "--etm-core", "Cortex-A53")
        self.assertEqual(paths(store), {"cpu0": lap_addresses()})
        self.assertEqual(instructions(store)[0]["ns"], 3000)

    def test_frames(self):
        trace = frames([(0x12, start("leaf") + E), (0x10, start() + lap())])
        self.assertEqual(paths(index(*self.arguments(trace), "--etm-formatted")),
                         {"etm0x10": lap_addresses(), "etm0x12": run("leaf", 3)})
        self.assertEqual(paths(index(*self.arguments(trace, without=None), "--etm-formatted")),
                         {"cpu0": lap_addresses()})

    def test_wrong_usage(self):
        for without, *options, expected in [
            ("TRCIDR0", "TRCIDR0=VALUE"),
            (None, "--etm-protocol", "stm", "etm4, ete, etm3 or ptm"),
            (None, "--etm-protocol", "ptm", "ETMCR"),
            (None, "--etm-register", "TRCIDR1", "NAME=VALUE"),
            (None, "--etm-register", "TRCCONFIGR=0x101", "conditional tracing"),
        ]:
            with self.subTest(expected):
                self.assertIn(expected,
                              attempt(*self.arguments(start(), without), *options, status=2)[0])
