// sandbox-agent leaves storage to its users. This has the tables and the index of its SQLite
// example, and like that it commits each event by itself.
import Database from "better-sqlite3";

const SCHEMA = `
  CREATE TABLE sessions (id TEXT PRIMARY KEY, record TEXT NOT NULL);
  CREATE TABLE events (id TEXT PRIMARY KEY, event_index INTEGER NOT NULL, session_id TEXT NOT NULL,
    created_at INTEGER NOT NULL, connection_id TEXT NOT NULL, sender TEXT NOT NULL,
    payload_json TEXT NOT NULL);
  CREATE INDEX events_in_order ON events (session_id, event_index, id)`;

/** The example has SQLite's default journal. "wal" is what a user who tuned it would choose. */
export function sqliteDriver(path, journalMode) {
  const nativeBinding = new URL("better_sqlite3.node", import.meta.url)
    .pathname;
  const database = new Database(path, { nativeBinding });
  if (journalMode === "wal")
    database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
  database.exec(SCHEMA);
  const getSession = database
    .prepare("SELECT record FROM sessions WHERE id = ?")
    .pluck();
  const putSession = database.prepare(
    "INSERT OR REPLACE INTO sessions VALUES (?, ?)",
  );
  const addEvent = database.prepare(
    "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)",
  );
  const getEvents = database.prepare(`
    SELECT id, event_index AS eventIndex, session_id AS sessionId, created_at AS createdAt,
      connection_id AS connectionId, sender, payload_json AS payload
    FROM events WHERE session_id = ? ORDER BY event_index, id LIMIT ? OFFSET ?`);

  return {
    async getSession(id) {
      const record = getSession.get(id);
      return record && JSON.parse(record);
    },
    async updateSession(session) {
      putSession.run(session.id, JSON.stringify(session));
    },
    async listEvents({ sessionId, cursor = "0", limit = 100 }) {
      const rows = getEvents.all(sessionId, limit, Number(cursor));
      return {
        items: rows.map((row) => ({
          ...row,
          payload: JSON.parse(row.payload),
        })),
        nextCursor:
          rows.length === limit ? String(Number(cursor) + limit) : undefined,
      };
    },
    async insertEvent(
      session,
      { id, eventIndex, createdAt, connectionId, sender, payload },
    ) {
      const text = JSON.stringify(payload);
      addEvent.run(
        id,
        eventIndex,
        session,
        createdAt,
        connectionId,
        sender,
        text,
      );
    },
  };
}
