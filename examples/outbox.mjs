// Follows the table "outbox" of docs/clients.md, and hands each of its rows to a function, in order of id.
// Each consumer keeps its place in this table:
//
//     CREATE TABLE outbox_places (consumer text PRIMARY KEY, last_id bigint NOT NULL);
//
// This one is called "mailer", and runs until the AbortSignal, which may be left out:
//
//     const database = new pg.Pool().on("error", console.error);
//     await follow(database, "mailer", async (rows, client) => {
//       await client.query("INSERT INTO mails SELECT unnest($1::bigint[])", [rows.map((row) => row.id)]);
//     }, { signal });

import { setTimeout as sleep } from "node:timers/promises";

const PAGE_ROWS = 1000;

/** @typedef {{ id: string, payload: unknown }} Row */
/** @typedef {(rows: Row[], client: import("pg").PoolClient) => Promise<void>} Handler */

/**
 * One transaction, so what the handler does through the client happens exactly once.  What it does elsewhere may
 * happen again after a failure.  The lock on the place lets several copies of a consumer run.
 *
 * @param {import("pg").PoolClient} client
 * @param {string} consumer
 * @param {Handler} handle
 * @returns {Promise<number>} how many rows it handled
 */
async function handlePage(client, consumer, handle) {
  await client.query("BEGIN ISOLATION LEVEL READ COMMITTED");
  await client.query("INSERT INTO outbox_places VALUES ($1, -9223372036854775808) ON CONFLICT DO NOTHING", [consumer]);
  const place = await client.query("SELECT last_id FROM outbox_places WHERE consumer = $1 FOR UPDATE", [consumer]);
  const { rows } = await client.query(
    "SELECT id, payload FROM outbox WHERE id > $1 AND id < settled_id() ORDER BY id LIMIT $2",
    [place.rows[0].last_id, PAGE_ROWS],
  );
  if (rows.length > 0) {
    await handle(rows, client);
    await client.query("UPDATE outbox_places SET last_id = $2 WHERE consumer = $1", [consumer, rows.at(-1).id]);
  }
  await client.query("COMMIT");
  return rows.length;
}

/**
 * Runs until the signal.  A failure is reported, and the same rows are tried again.
 *
 * @param {import("pg").Pool} database
 * @param {string} consumer
 * @param {Handler} handle
 * @param {{ signal?: AbortSignal, idleMs?: number }} options
 * @returns {Promise<void>}
 */
export async function follow(database, consumer, handle, { signal, idleMs = 100 } = {}) {
  while (!signal?.aborted) {
    let client;
    let handled = 0;
    try {
      client = (await database.connect()).on("error", console.error);
      handled = await handlePage(client, consumer, handle);
      client.off("error", console.error).release();
    } catch (error) {
      console.error(error);
      client?.release(true); // closing the connection rolls its transaction back
    }
    if (handled < PAGE_ROWS) await sleep(idleMs);
  }
}
