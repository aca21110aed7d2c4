"""Intel PT from real hardware, which has padding, cycle counts and interrupts in odd places."""
import re
import subprocess
import unittest

from support import corpus, fetched, index, rows


class WithoutCode(unittest.TestCase):
    """Kernel and user code. perf's own dump of packets and records is the reference."""

    def check(self, name, piped):
        path = corpus(f"perf/{name}")
        dump = subprocess.run(["perf", "report", "-D", "-i", "-" if piped else path], check=True,
                              input=path.read_bytes() if piped else b"",
                              capture_output=True).stdout.decode(errors="replace")
        packets = re.sub(r"(?s) PSB *\n.*? PSBEND", "", dump)
        store = index(path)
        events = rows("events", store)

        def stored(event, key):
            return sorted(int(str(row[key]), 0) for row in events if row["event"] == event)

        def dumped(packet):
            return sorted(int(value, 16) for value in re.findall(rf" {packet} (0x\w+)", packets))

        self.assertEqual(len(stored("enabled", "ip")), len(dumped("TIP.PGE")))
        self.assertEqual(stored("frequency", "value"), dumped("CBR"))
        self.assertEqual(stored("paging", "value"), [value << 5 for value in dumped("PIP")])
        self.assertEqual(len(stored("tx_abort", "index")), packets.count("TXAbort:1"))
        self.assertEqual({row["event"] for row in events if row["gap"]}, {"missing_code"})
        mapped = re.findall(r"MMAP2 (\d+)/\d+: \[(0x\w+)\(.*: r-xp (\S+)", dump)
        self.assertGreater(len(mapped), 3)
        self.assertEqual({(row["pid"], row["start"], row["path"]) for row in rows(
            "sql", store, "SELECT pid, start, path FROM mappings JOIN modules"
            " ON modules.id = module_id WHERE pid")},
            {(int(pid), int(start, 16), file) for pid, start, file in mapped
             if file != "[vsyscall]"})

    def test_file(self):
        self.check("pt-kernel-user.data", piped=False)

    def test_pipe(self):
        self.check("pt-piped.data", piped=True)


class DynamoRio(unittest.TestCase):
    def test_both_decoders_give_the_count_that_its_authors_publish(self):
        folder = fetched("dynamorio")
        raw = ["--raw-pt", folder / "pt.bin", "--elf", folder / "hello", "--cpu", "6/85/4",
               "--mtc-period", 3, "--tsc-ctc-ratio", "308/2", "--nominal-ratio", 37]
        fast, reference = index(*raw), index(*raw, "--decoder", "libipt")
        info, = rows("info", fast)
        self.assertEqual((info["instructions"], info["errors"], info["fast_path_share"]),
                         (59234, 0, 1))
        self.assertTrue(rows("insns", fast, "--count", 10**6) ==
                        rows("insns", reference, "--count", 10**6))
