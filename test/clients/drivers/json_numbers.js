// Prints how many of 1,000 consecutive ids are still exact after each way into JavaScript.
import { Kysely, PostgresDialect } from "kysely";
import { jsonArrayFrom } from "kysely/helpers/postgres";
import pg from "pg";

const client = new pg.Client();
await client.connect();

for (const [name, layout, expression] of [
  ["column", "instagram", "id"],
  ["json", "instagram", "to_json(id)"],
  ["json of text", "instagram", "to_json(id::text)"],
  ["json of js53", "js53", "to_json(id)"],
]) {
  const { rows } = await client.query(
    `SELECT id::text AS sent, ${expression} AS received FROM snowflake.next_ids(0, 1000, $1) id`, [layout]);
  console.log(`${name}: ${rows.filter((row) => BigInt(row.received) === BigInt(row.sent)).length}`);
}

// And how many find their own row again, after they came in a nested result.
const db = new Kysely({ dialect: new PostgresDialect({ pool: new pg.Pool() }) });

for (const [type, schema] of [["bigint", ""], ["snowflake_id_str", "snowflake."]]) {
  const table = `nested_${type}`;
  await client.query(`CREATE TABLE ${table} (id ${schema}${type} PRIMARY KEY DEFAULT next_id(), n integer)`);
  await client.query(`INSERT INTO ${table} (n) SELECT generate_series(1, 1000)`);

  const { rows: [{ json_agg }] } = await client.query(`SELECT json_agg(t) FROM ${table} t`);
  const { rowCount } = await client.query(
    `SELECT FROM ${table} JOIN unnest($1::bigint[], $2::integer[]) sent (id, n) USING (id, n)`,
    [json_agg.map((row) => row.id), json_agg.map((row) => row.n)]);
  console.log(`json_agg of ${type}: ${rowCount}`);

  const { nested } = await db.selectNoFrom(jsonArrayFrom(db.selectFrom(table).selectAll()).as("nested")).executeTakeFirst();
  const found = await db.selectFrom(table).selectAll().where("id", "in", nested.map((row) => row.id)).execute();
  const idOf = new Map(nested.map((row) => [row.n, String(row.id)]));
  console.log(`Kysely of ${type}: ${found.filter((row) => idOf.get(row.n) === row.id).length}`);
}
await db.destroy();
await client.end();
