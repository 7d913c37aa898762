/* The store's tables, and the procedure that commits to them. */
#include "store/postgres/link.h"

#define SCHEMA_VERSION "1"

/*
 * The server gives up on a host that has gone, or has stopped reading. Every query walks a primary
 * key, which the planner might not choose for a table that has grown since it was last analyzed.
 */
static const char session_settings[] =
    "SET default_transaction_isolation = 'read committed';\n"
    "SET lock_timeout = '10s';\n"
    "SET tcp_keepalives_idle = 30;\n"
    "SET tcp_user_timeout = '60s';\n"
    "SET plan_cache_mode = force_generic_plan;\n"
    "SET enable_seqscan = off;\n"
    "SET enable_bitmapscan = off;\n"
    "SET enable_sort = off;\n"
    "SET jit = off;\n";

static const char table_definitions[] =
    "CREATE TABLE records (\n"
    "  kind text COLLATE \"C\", id text COLLATE \"C\", version bigint NOT NULL, data text,\n"
    "  PRIMARY KEY (kind, id)) WITH (fillfactor = 70);\n"
    "CREATE TABLE logs (\n"
    "  name text COLLATE \"C\" PRIMARY KEY, number bigint GENERATED ALWAYS AS IDENTITY);\n"
    "CREATE TABLE entries (\n"
    "  log bigint, seq bigint, time bigint NOT NULL, source bigint NOT NULL,\n"
    "  turn text, message text NOT NULL, PRIMARY KEY (log, seq));\n"
    "CREATE TABLE writers (\n"
    "  id bigint PRIMARY KEY, serial bigint NOT NULL, since timestamptz NOT NULL DEFAULT now())\n"
    "  WITH (fillfactor = 50);\n"
    "CREATE INDEX ON writers (since);\n";

/*
 * A commit is one call, which ends its own transaction: the server never waits for a host while it
 * holds a lock, so a host that freezes holds up nobody.
 *
 * `writers` has the number of each writer's last commit, which makes it safe to send one again when
 * its answer was lost. `refused` is the place of the write that found another version.
 *
 * The notification has a transaction of its own, because one that notifies holds a lock on the
 * whole server while it waits for the disk.
 */
static const char commit_procedure[] =
    "CREATE PROCEDURE apply_commit(\n"
    "  writer bigint, writer_serial bigint, news text, log_name text, drop_log bigint,\n"
    "  kinds text[], ids text[], expected bigint[], versions bigint[], datas text[],\n"
    "  seqs bigint[], times bigint[], sources bigint[], turns text[], messages text[],\n"
    "  INOUT refused bigint) LANGUAGE plpgsql AS $body$\n"
    "DECLARE log_number bigint;\n"
    "BEGIN\n"
    "  INSERT INTO writers VALUES (writer, writer_serial) ON CONFLICT (id)\n"
    "    DO UPDATE SET serial = writer_serial WHERE writers.serial < writer_serial;\n"
    "  IF FOUND THEN\n"
    "    FOR i IN 1 .. cardinality(kinds) LOOP\n"
    "      IF expected[i] = 0 THEN\n"
    "        INSERT INTO records VALUES (kinds[i], ids[i], versions[i], datas[i])\n"
    "          ON CONFLICT DO NOTHING;\n"
    "      ELSE\n"
    "        UPDATE records SET version = versions[i], data = datas[i]\n"
    "          WHERE kind = kinds[i] AND id = ids[i] AND version = expected[i];\n"
    "      END IF;\n"
    "      IF NOT FOUND THEN\n"
    "        refused := i;\n"
    "        ROLLBACK;\n"
    "        RETURN;\n"
    "      ELSIF versions[i] = 0 THEN\n"
    "        DELETE FROM records WHERE kind = kinds[i] AND id = ids[i];\n"
    "      END IF;\n"
    "    END LOOP;\n"
    "    IF drop_log = 1 THEN\n"
    "      DELETE FROM logs WHERE name = log_name RETURNING number INTO log_number;\n"
    "      DELETE FROM entries WHERE log = log_number;\n"
    "    ELSIF cardinality(seqs) > 0 THEN\n"
    "      SELECT number INTO log_number FROM logs WHERE name = log_name;\n"
    "      IF NOT FOUND THEN\n"
    "        INSERT INTO logs VALUES (log_name) RETURNING number INTO log_number;\n"
    "      END IF;\n"
    "      INSERT INTO entries SELECT log_number, unnest(seqs), unnest(times),\n"
    "        unnest(sources), unnest(turns), unnest(messages);\n"
    "    END IF;\n"
    "    IF writer_serial = 1 THEN\n"
    "      DELETE FROM writers WHERE id = ANY (ARRAY(SELECT id FROM writers\n"
    "        WHERE since < now() - interval '1 day' LIMIT 100 FOR UPDATE SKIP LOCKED));\n"
    "    END IF;\n"
    "  END IF;\n"
    "  COMMIT;\n"
    "  IF news IS NOT NULL THEN\n"
    "    SET LOCAL synchronous_commit = off;\n"
    "    PERFORM pg_notify(current_schema(), news);\n"
    "    COMMIT;\n"
    "  END IF;\n"
    "END $body$;\n";

/* Looks before it locks, and creates only what is missing, so that few privileges are needed. */
static const char *creation_script(const char *schema)
{
    const char *exists = mr_format(
        "EXISTS (SELECT FROM pg_tables WHERE schemaname = '%s'"
        " AND tablename = 'moorage_version')",
        schema);
    return mr_format(
        "DO $create$ BEGIN\n"
        "IF %s THEN RETURN; END IF;\n"
        "PERFORM pg_advisory_xact_lock(hashtext('moorage'), hashtext('%s'));\n"
        "IF %s THEN RETURN; END IF;\n"
        "IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '%s') THEN\n"
        "  CREATE SCHEMA \"%s\";\n"
        "END IF;\n"
        "%s%s"
        "CREATE TABLE moorage_version AS SELECT " SCHEMA_VERSION
        " AS version;\n"
        "END $create$;\n",
        exists, schema, exists, schema, schema, table_definitions, commit_procedure);
}

static int check_schema(mr_pg_link *link, bool create)
{
    const char *schema = link->server->schema;
    mr_pg_rows rows = {0};
    /* Apart, because the settings must be in force when the next transaction begins. */
    if (!link->pooled)
        MR_TRY(mr_pg_script(link, mr_format("%sSET search_path = \"%s\"", session_settings, schema),
                            &rows));
    MR_TRY(mr_pg_script(link,
                        mr_format("SET TRANSACTION ISOLATION LEVEL READ COMMITTED;\n"
                                  "SET LOCAL search_path = \"%s\";\n"
                                  "%sSELECT coalesce(max(version), 0), getdatabaseencoding()"
                                  " FROM moorage_version",
                                  schema, create ? creation_script(schema) : ""),
                        &rows));
    const char *version = mr_pg_text_at(&rows, 0, 0).data;
    const char *encoding = mr_pg_text_at(&rows, 0, 1).data;
    if (!mr_equal(version, SCHEMA_VERSION))
        return mr_fail(MOOR_STORE,
                       "the PostgreSQL store's schema \"%s\" has version %s, and this Moorage "
                       "knows only version " SCHEMA_VERSION ": use a newer Moorage",
                       schema, version);
    if (!mr_contains(MOOR_LIST("UTF8", "SQL_ASCII"), encoding))
        return mr_fail(MOOR_UNSUPPORTED,
                       "the PostgreSQL store needs a database whose encoding is UTF8, not %s",
                       encoding);
    return 0;
}

int mr_pg_enter_schema(mr_pg_link *link, bool create)
{
    MR_SCOPE;
    MR_TRY(mr_pg_connect(link));
    int code = check_schema(link, create);
    if (code)
        mr_pg_close(link);
    return code;
}
