/* Every command, in the order of --help. Define COMMAND(name) before including this. */
#if TRACEDB_INDEXER
COMMAND(index)
#endif
COMMAND(threads)
COMMAND(calls)
