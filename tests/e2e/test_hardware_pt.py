"""Intel PT from real hardware, which has padding, cycle counts and interrupts in odd places."""
import unittest

from support import fetched, index, rows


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
