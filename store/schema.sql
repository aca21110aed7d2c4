-- Unsigned 64-bit values (addresses, ticks) are stored as the signed integer with the same bits.

CREATE TABLE meta(key TEXT PRIMARY KEY, value) WITHOUT ROWID;

CREATE TABLE threads(
    id INTEGER PRIMARY KEY, thread TEXT NOT NULL, pid INTEGER, tid INTEGER, name TEXT,
    first_index INTEGER NOT NULL, instructions INTEGER NOT NULL,
    first_tsc INTEGER, last_tsc INTEGER, first_ns INTEGER, last_ns INTEGER);

CREATE TABLE thread_lives(
    thread_id INTEGER PRIMARY KEY, start_tsc INTEGER, exit_tsc INTEGER,
    start_ns INTEGER, exit_ns INTEGER);

CREATE TABLE modules(id INTEGER PRIMARY KEY, path TEXT NOT NULL, build_id TEXT, status TEXT);

CREATE TABLE mappings(
    id INTEGER PRIMARY KEY, pid INTEGER, module_id INTEGER NOT NULL, start INTEGER NOT NULL,
    end INTEGER NOT NULL, offset INTEGER NOT NULL, tsc INTEGER);

CREATE TABLE chunks(
    id INTEGER PRIMARY KEY, thread_id INTEGER NOT NULL, ordinal INTEGER NOT NULL,
    first_index INTEGER NOT NULL, instructions INTEGER NOT NULL,
    first_tsc INTEGER, last_tsc INTEGER, first_ns INTEGER, last_ns INTEGER,
    events INTEGER NOT NULL, frame_id INTEGER, checksum INTEGER NOT NULL);
CREATE UNIQUE INDEX chunks_by_ordinal ON chunks(thread_id, ordinal);
CREATE INDEX chunks_by_index ON chunks(thread_id, first_index, ordinal);
CREATE INDEX chunks_by_time ON chunks(thread_id, last_tsc, ordinal);

CREATE TABLE chunk_data(id INTEGER PRIMARY KEY, payload BLOB NOT NULL, stack_ops BLOB NOT NULL);

CREATE TABLE block_pages(id INTEGER PRIMARY KEY, blocks BLOB NOT NULL);
CREATE TABLE detail_pages(id INTEGER PRIMARY KEY, detail BLOB NOT NULL);
CREATE TABLE page_sources(file TEXT, page_id INTEGER, PRIMARY KEY(file, page_id)) WITHOUT ROWID;

CREATE TABLE source_files(file TEXT PRIMARY KEY, text BLOB NOT NULL);

CREATE TABLE errors(
    id INTEGER PRIMARY KEY, thread_id INTEGER NOT NULL, insn_index INTEGER NOT NULL,
    kind TEXT NOT NULL, ip INTEGER, count INTEGER NOT NULL, message TEXT NOT NULL,
    tsc INTEGER, ns INTEGER);
CREATE INDEX errors_by_index ON errors(thread_id, insn_index);

CREATE TABLE frames(
    id INTEGER PRIMARY KEY, thread_id INTEGER NOT NULL, parent_id INTEGER,
    function_id INTEGER NOT NULL, flags INTEGER NOT NULL, return_address INTEGER,
    first_index INTEGER NOT NULL, span INTEGER NOT NULL, instructions INTEGER NOT NULL,
    ns INTEGER NOT NULL, duration_ns INTEGER NOT NULL, checksum INTEGER NOT NULL);
CREATE INDEX frames_by_function ON frames(function_id, thread_id, first_index);

CREATE TABLE frame_pages(
    id INTEGER PRIMARY KEY, first_index INTEGER NOT NULL, last_index INTEGER NOT NULL,
    frames BLOB NOT NULL);
CREATE TABLE frame_page_functions(
    function_id INTEGER, page_id INTEGER, PRIMARY KEY(function_id, page_id)) WITHOUT ROWID;

CREATE TABLE function_names(
    id INTEGER PRIMARY KEY, module_id INTEGER NOT NULL, name TEXT NOT NULL,
    offset INTEGER NOT NULL, role INTEGER NOT NULL, checksum INTEGER NOT NULL);

CREATE TABLE function_aliases(name TEXT, function_id INTEGER, PRIMARY KEY(name, function_id))
    WITHOUT ROWID;

CREATE TABLE function_costs(
    function_id INTEGER, thread_id INTEGER, entries INTEGER NOT NULL,
    self_instructions INTEGER NOT NULL, total_instructions INTEGER NOT NULL,
    self_ns INTEGER, total_ns INTEGER, PRIMARY KEY(function_id, thread_id)) WITHOUT ROWID;

CREATE TABLE function_waits(
    function_id INTEGER, thread_id INTEGER, kernel_ns INTEGER NOT NULL,
    switched_out_ns INTEGER NOT NULL, PRIMARY KEY(function_id, thread_id)) WITHOUT ROWID;

CREATE TABLE running_costs(
    thread_id INTEGER NOT NULL, insn_index INTEGER NOT NULL, ordinal INTEGER NOT NULL,
    costs BLOB NOT NULL, PRIMARY KEY(thread_id, insn_index));

CREATE TABLE running_counts(
    thread_id INTEGER NOT NULL, kind INTEGER NOT NULL, ordinal INTEGER NOT NULL,
    insn_index INTEGER NOT NULL, counts BLOB NOT NULL, PRIMARY KEY(thread_id, kind, ordinal));

CREATE TABLE function_stretches(
    function_id INTEGER, thread_id INTEGER, stretch INTEGER, chunk_mask INTEGER NOT NULL,
    entries INTEGER NOT NULL, first_index INTEGER, span INTEGER,
    max_instructions INTEGER, max_ns INTEGER,
    PRIMARY KEY(function_id, thread_id, stretch)) WITHOUT ROWID;

CREATE TABLE slowest_calls(id INTEGER PRIMARY KEY, calls BLOB NOT NULL);

CREATE TABLE notes(
    id INTEGER PRIMARY KEY, thread_id INTEGER NOT NULL, insn_index INTEGER NOT NULL,
    text TEXT NOT NULL);

CREATE TABLE note_authors(note_id INTEGER PRIMARY KEY, author TEXT, date TEXT NOT NULL);

CREATE TABLE digests(name TEXT PRIMARY KEY, digest INTEGER NOT NULL) WITHOUT ROWID;

CREATE VIEW functions AS
    SELECT id, module_id, name, sum(entries) AS entries,
        sum(self_instructions) AS self_instructions,
        sum(total_instructions) AS total_instructions,
        sum(self_ns) AS self_ns, sum(total_ns) AS total_ns
    FROM function_names JOIN function_costs ON function_id = id GROUP BY id;

CREATE VIEW function_entries AS
    SELECT function_id, thread_id, first_index, first_index + span AS last_index, entries,
        max_instructions, max_ns
    FROM function_stretches WHERE entries > 0;
