"""Function names and bounds, against nm, objdump and c++filt."""
import functools
import lzma
import random
import re
import struct
import unittest

from binaries import (LAZY_BINDER, PLAIN, RESUME, RETURN_THUNK, SETJMP, STACK_SWITCH, STUB,
                      TASK_SWITCH, at, build, copy,
                      probe, stretches, symbols, tool)
from support import scratch

A64, ARM = "aarch64-linux-gnu-", "arm-linux-gnueabihf-"
ARM_CLANG = ("clang", "--target=arm-linux-gnueabihf", "-march=armv7-a")
NO_UNWIND = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


@functools.cache
def shapes(*compiler):
    """shapes.c as a program without a C library."""
    second = build(*compiler, "-c", "-DSECOND", "shapes.c", name="second.o")
    return build(*compiler, "-nostdlib", "-static", "-Wl,-emain", "shapes.c", second)


def assemble(text):
    source = scratch() / "code.s"
    source.write_text(text)
    return build("gcc", "-nostdlib", "-shared", source)


class Names(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.binary = build("gcc", "-nostdlib", "-shared", "names.s")
        cls.address = {name: address for name, address, _ in symbols(cls.binary)}
        cls.found = stretches(cls.binary)

    def function(self, symbol, distance=0):
        return at(self.found, self.address[symbol] + distance)

    def test_the_usual_alias_is_the_name(self):
        self.assertEqual(self.function("puts").name, "puts")
        self.assertCountEqual(self.function("puts").aliases, ["_IO_puts", "__GI_puts"])
        self.assertEqual(self.function("bcmp")[4:], ("memcmp", ["bcmp"]))

    def test_a_resolver_does_not_pass_for_its_ifunc(self):
        self.assertEqual(self.function("memcpy")[4:], ("memcpy@ifunc", ["resolver"]))

    def test_labels_sizeless_and_nested_symbols(self):
        self.assertEqual(self.function("label").name, "with_label")
        self.assertEqual(self.function("sizeless")[:2],
                         (self.address["sizeless"], self.address["outer"]))
        self.assertEqual([self.function("outer", distance).name for distance in (3, 4, 7, 8)],
                         ["outer", "inner", "inner", "outer"])

    def test_a_cold_part_needs_a_parent(self):
        self.assertEqual(self.function("outer.cold.1").entry, self.address["outer"])
        self.assertEqual(self.function("orphan.cold").name, "orphan.cold")

    def test_demangling(self):
        names = {stretch.name for stretch in self.found}
        self.assertLessEqual({"space::Thing::method(char const*, int)", "core::fmt::write"}, names)

    def test_roles(self):
        roles = {stretch.name: stretch.role for stretch in self.found if stretch.role}
        self.assertEqual(roles, {"swapcontext": STACK_SWITCH, "__switch_to": TASK_SWITCH,
                                 "__x86_return_thunk": RETURN_THUNK, "_setjmp": SETJMP})

    def test_a_user_adds_switch_functions(self):
        symbol = "_ZN5space5Thing6methodEPKci"
        for name, role in ((symbol, STACK_SWITCH), ("space::Thing::method", STACK_SWITCH),
                           ("space::Thing::method(char const*, int)", STACK_SWITCH),
                           ("space::*", STACK_SWITCH), ("space::Thing", PLAIN)):
            found = stretches(self.binary, "-s", name)
            self.assertEqual(at(found, self.address[symbol]).role, role, name)

    def test_dynamic_symbols_outlive_stripping(self):
        found = stretches(copy(self.binary, "--strip-all"))
        self.assertEqual(at(found, self.address["puts"])[4:], ("puts", ["_IO_puts"]))

    def test_versions_are_dropped_and_the_current_one_wins(self):
        folder = scratch()
        (folder / "versions").write_text("V1 {}; V2 {};")
        (folder / "code.c").write_text('__attribute__((symver("rm@V1"), symver("remove@@V2")))'
                                       "void __remove(void) {}")
        binary = build("gcc", "-nostdlib", "-shared", folder / "code.c",
                       f"-Wl,--version-script={folder}/versions")
        for each in binary, copy(binary, "--strip-all"):
            self.assertIn(("remove", {"rm", "__remove"}),
                          [(stretch.name, set(stretch.aliases)) for stretch in stretches(each)])

    def test_long_names_stay_whole(self):
        part = "x" * 60000
        # Each template argument repeats the one before it twice, so the name would never end.
        endless = "_Z1f1A1BIS_S_E" + "".join(f"S0_IS{digit}_S{digit}_E"
                                             for digit in "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
        names = {f"_ZN5space{len(part)}{part}Ev": f"space::{part}()", endless: endless,
                 "y" * 805614: "y" * 805614}
        binary = assemble("".join(f".globl {name}\n{name}: ret\n" for name in names))
        self.assertEqual([stretch.name for stretch in stretches(binary)], list(names.values()))

    def test_compressed_symbols_inside_a_stripped_file(self):
        binary, packed = shapes("gcc", "-O2"), scratch() / "symbols.xz"
        packed.write_bytes(lzma.compress(copy(binary, "--only-keep-debug").read_bytes()))
        stripped = copy(binary, "--strip-all", f"--add-section=.gnu_debugdata={packed}")
        self.assertEqual(stretches(stripped), stretches(binary))

    def test_a_stripped_go_program_keeps_its_names(self):
        source = scratch() / "main.go"
        source.write_text("package main\nfunc main() { println(1) }\n")
        tool("go", "build", source.name, cwd=source.parent)
        binary = source.with_suffix("")
        expected = {name: address for name, address, _ in symbols(binary)}
        found = stretches(copy(binary, "--strip-all"))
        self.assertEqual(at(found, expected["main.main"])[2:5],
                         (expected["main.main"], PLAIN, "main.main"))
        self.assertEqual(at(found, expected["runtime.gogo.abi0"]).role, RESUME)


class Bounds(unittest.TestCase):
    def check(self, binary, found, cross=""):
        """Every symbol is one stretch at most, with its own entry or that of its parent."""
        listed = [symbol for symbol in symbols(binary, cross) if symbol[2]]
        self.assertGreaterEqual(len(listed), 11)
        for name, address, size in listed:
            stretch = at(found, address)
            self.assertEqual(stretch.start, address, name)
            self.assertGreaterEqual(stretch.end, address + size, name)
            entry = address
            if name.endswith(".cold"):  # parts are in the same order as their parents
                rank = sorted(each[1] for each in listed if each[0] == name).index(address)
                entry = sorted(each[1] for each in listed if each[0] + ".cold" == name)[rank]
            self.assertEqual(stretch.entry, entry, name)

    def test_cold_parts_of_namesakes(self):
        binary = shapes("gcc", "-O2")
        self.assertEqual([name for name, _, _ in symbols(binary)].count("split.cold"), 2)
        self.check(binary, stretches(binary))

    def test_stripped_code_with_unwind_tables(self):
        for isa, flags in ("x86-64", ()), ("x86-32", ("-m32", "-fno-pie")):
            binary = shapes("gcc", "-O2", *flags)
            self.check(binary, stretches(copy(binary, "--strip-all"), isa=isa))

    def test_without_section_headers(self):
        binary = shapes("gcc", "-O2", "-Wl,--eh-frame-hdr")
        data = bytearray(binary.read_bytes())
        data[40:48], data[60:64] = bytes(8), bytes(4)  # e_shoff; e_shnum and e_shstrndx
        bare = scratch() / "bare"
        bare.write_bytes(data)
        self.check(binary, stretches(bare))

    def test_stripped_code_without_unwind_tables(self):
        whole = "-fno-reorder-blocks-and-partition"
        for isa, cross, compiler in (("x86-64", "", ("gcc", "-O0")),
                                     ("x86-64", "", ("gcc", "-O2", whole)),
                                     ("x86-32", "", ("gcc", "-O2", whole, "-m32", "-fno-pie")),
                                     ("a64", A64, (A64 + "gcc", "-O0")),
                                     ("a64", A64, (A64 + "gcc", "-O2"))):
            with self.subTest(compiler):
                binary = shapes(*compiler, *NO_UNWIND)
                stripped = copy(binary, "--strip-all", cross=cross)
                self.check(binary, stretches(stripped, isa=isa), cross)

    def test_start_up_code_has_neither_unwind_tables_nor_callers(self):
        binary = build("gcc", "-O2", "-fPIC", "-shared", "stubs.c")
        address = {name: address for name, address, _ in symbols(binary)}
        found = stretches(copy(binary, "--strip-all"))
        for name in "__do_global_dtors_aux", "frame_dummy":
            self.assertEqual(at(found, address[name]).entry, address[name], name)

    def test_a_nameless_function_is_called_after_its_file_offset(self):
        binary = shapes("gcc", "-O2")
        address, offset = re.search(r"(\w+) <main> \(File Offset: (\w+)\)",
                                    tool("objdump", "-dF", binary)).groups()
        self.assertEqual(at(stretches(copy(binary, "--strip-all")), int(address, 16)).name,
                         f"program+{offset}")

    def test_thumb_bit_and_mapping_symbols(self):
        binary = shapes(*ARM_CLANG, "-O1", "-mthumb", "-fuse-ld=lld")
        found = stretches(binary, isa="thumb")
        labels = re.findall(r"(\w+) <(\w+)>:", tool(ARM + "objdump", "-d", binary))
        self.assertGreaterEqual(len(labels), 11)
        for address, name in labels:
            self.assertEqual(at(found, int(address, 16))[2:], (int(address, 16), PLAIN, name, []))
        self.assertFalse([stretch for stretch in found if "$" in stretch.name])

    def test_kernel_module(self):
        binary = build("gcc", "-O2", "-c", "shapes.c", name="shapes.ko")
        found = stretches(binary)
        sizes = {name: size for name, _, size in symbols(binary)}
        for part in [name for name in sizes if name.endswith(".cold")]:
            sizes[part.removesuffix(".cold")] += sizes.pop(part)
        self.assertEqual({name: sum(each.end - each.start for each in found if each.name == name)
                          for name in sizes}, sizes)


class Stubs(unittest.TestCase):
    def check(self, binary, isa="x86-64", cross="", lazy=True, count=4):
        """What call_NAME calls is NAME@plt; only the first stub may lead to the dynamic linker."""
        found = stretches(binary, isa=isa)
        bodies = re.findall(r"<call_(\w+)>:\n(.*?)\n(?:\n|$)",
                            tool(cross + "objdump", "-d", binary), re.DOTALL)
        self.assertEqual(len(bodies), count)
        for name, body in bodies:
            target = int(re.findall(r"\t(?:call|blx?)\s+(\w+) <", body)[-1], 16)
            self.assertEqual(at(found, target)[2:5], (target, STUB, name + "@plt"))
        self.assertEqual([each.name for each in found if each.role == LAZY_BINDER],
                         [".plt"] * lazy)
        return found

    def library(self, *compiler):
        return build(*compiler, "-O1", "-fPIC", "-nostdlib", "-shared", "stubs.c")

    def test_x86(self):
        for isa, machine in ("x86-64", "-m64"), ("x86-32", "-m32"):
            for flags in (), ("-fuse-ld=lld",), ("-fuse-ld=gold",), ("-Wl,-z,now",):
                with self.subTest(isa=isa, flags=flags):
                    self.check(self.library("gcc", machine, *flags), isa)

    def test_both_halves_of_a_stub_with_ibt(self):
        for isa, machine in ("x86-64", "-m64"), ("x86-32", "-m32"):
            found = self.check(self.library("gcc", machine, "-fcf-protection", "-Wl,-z,ibtplt"),
                               isa)
            self.assertEqual([each.name for each in found].count("alpha@plt"), 2)

    def test_aarch64(self):
        for flags in (), ("-mbranch-protection=standard", "-Wl,-z,force-bti,-z,pac-plt"):
            self.check(self.library(A64 + "gcc", *flags), "a64", A64)
        self.check(self.library("clang", "--target=aarch64-linux-gnu", "-fuse-ld=lld"), "a64", A64)

    def test_arm(self):
        for mode in "-marm", "-mthumb":
            for linker in ("-fuse-ld=lld",), ("-fuse-ld=bfd",), ("-fuse-ld=bfd", "-Wl,--long-plt"):
                with self.subTest(mode=mode, linker=linker):
                    self.check(self.library(*ARM_CLANG, mode, *linker), "a32", ARM)

    def test_static_programs(self):
        for isa, cross, compiler in (("x86-64", "", ("gcc",)), ("x86-32", "", ("gcc", "-m32")),
                                     ("a64", A64, (A64 + "gcc",)), ("a32", ARM, ARM_CLANG)):
            with self.subTest(isa):
                binary = build(*compiler, "-O1", "-DSTATIC", "-fno-pie", "-nostdlib", "-static",
                               "-Wl,-ecall_chosen", "stubs.c")
                self.check(binary, isa, cross, lazy=False, count=1)

    def test_thunks_are_stubs_even_when_stripped(self):
        binary = shapes("gcc", "-O2", "-mindirect-branch=thunk", "-mfunction-return=thunk")
        thunks = [address for name, address, _ in symbols(binary) if "_thunk" in name]
        self.assertEqual(len(thunks), 2)
        for each in binary, copy(binary, "--strip-all"):
            self.assertCountEqual([found.entry for found in stretches(each) if found.role], thunks)

    def test_veneers(self):
        source = scratch() / "far.s"
        source.write_text('.globl _start, far\n_start: bl far\n.section .far, "ax"\n'
                          ".type far, %function\nfar: ret\n")
        for linker in "bfd", "lld":  # just beyond a branch's reach, since lld fills the way there
            binary = build("clang", "--target=aarch64-linux-gnu", f"-fuse-ld={linker}", "-nostdlib",
                           "-static", "-Wl,-Ttext=0x400000,--section-start=.far=0x8500000", source)
            target = re.search(r"\tbl\s+(\w+)", tool(A64 + "objdump", "-d", binary))[1]
            self.assertEqual(at(stretches(binary, isa="a64"), int(target, 16)).role, STUB)


class LandingPads(unittest.TestCase):
    def test_pads_are_those_in_the_compilers_listing(self):
        for cross, flags in ("", ("-O0", "-fno-pie")), ("", ("-O2",)), (A64, ("-O2",)):
            listing = build(cross + "g++", "-S", *flags, "inlines.cpp", name="code.s")
            binary = build(cross + "g++", "-no-pie", "-Wa,-L", "-Wl,--discard-none", listing)
            table = tool(cross + "readelf", "-sW", binary)
            label = {name: int(value, 16)
                     for value, name in re.findall(r": (\w+) .* (\.L\w+)\n", table)}
            sites = re.findall(r"uleb128 (\.LEHE\d+)-(\S+)\s+\.uleb128 (\.L\d+)-",
                               listing.read_text())
            expected = {address + 1: label[pad] for end, start, pad in sites
                        for address in range(label[start], label[end])}
            self.assertTrue(expected)
            found = probe(copy(binary, "--strip-all", cross=cross), "-p")
            self.assertEqual({int(after): int(pad) for after, pad in found}, expected)


class Damage(unittest.TestCase):
    def test_damaged_files_still_give_every_byte_a_function(self):
        originals = [build("gcc", "-O2", "-g", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code",
                           *flags, "shapes.c", "stubs.c").read_bytes()
                     for flags in (("-shared",), ("-shared", "-gz"), ("-r",))]
        chance, damaged, usable = random.Random(1), scratch() / "damaged", 0
        for _ in range(60):
            data = bytearray(chance.choice(originals))
            headers = struct.unpack_from("<Q", data, 40)[0]
            start, end = chance.choice(((0, 512), (headers, len(data)), (0, len(data))))
            for _ in range(chance.choice((2, 10, 50))):
                data[chance.randrange(start, end)] = chance.choice((0, 255, chance.randrange(256)))
            cut = chance.randrange(len(data)) if chance.random() < 0.1 else len(data)
            damaged.write_bytes(data[:cut])
            probe(damaged, "-l")
            rows = [row for row in probe(damaged) if len(row) > 4]  # a name may hold a newline
            usable += bool(rows)
            self.assertFalse([row for row in rows if row[0] == row[1]])
        self.assertGreater(usable, 30)
