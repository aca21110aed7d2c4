"""Runs a module of tests. A test that skips has failed, unless its reason is one of these."""
import sys
import unittest

ALLOWED_SKIPS = {
    # Public recordings are not in the repository. CI has the corpus, but no executables.
    "$TRACEDB_CORPUS is not set",
    "$TRACEDB_FETCHED is not set",
    # The installation is tested on a clone, so a source archive cannot test it.
    "not a git checkout",
    # The run without sanitizers has these.
    "left to the run without sanitizers",
}

result = unittest.main(module=None, exit=False, verbosity=2).result
refused = [(test, reason) for test, reason in result.skipped if reason not in ALLOWED_SKIPS]
for test, reason in refused:
    print(f"FAIL: {test} was skipped: {reason}", file=sys.stderr)
sys.exit(bool(refused) or not result.wasSuccessful())
