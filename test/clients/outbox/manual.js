// The consumer that examples/outbox.mjs shows, until it is told to stop.
import pg from "pg";
import { follow } from "../../../examples/outbox.mjs";

const stop = new AbortController();
const { signal } = stop;
process.on("SIGTERM", () => stop.abort());

const database = new pg.Pool().on("error", console.error);
await follow(database, "mailer", async (rows, client) => {
  await client.query("INSERT INTO mails SELECT unnest($1::bigint[])", [rows.map((row) => row.id)]);
}, { signal });
await database.end();
