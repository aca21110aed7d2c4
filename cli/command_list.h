/* Every command, in the order of --help. Define COMMAND(name) before including this. */
#if TRACEDB_INDEXER
COMMAND(index)
#endif
COMMAND(info)
COMMAND(threads)
COMMAND(insns)
COMMAND(stack)
COMMAND(calls)
COMMAND(functions)
COMMAND(find)
COMMAND(errors)
COMMAND(events)
COMMAND(latency)
COMMAND(tree)
COMMAND(explain)
COMMAND(sql)
COMMAND(outline)
COMMAND(export)
