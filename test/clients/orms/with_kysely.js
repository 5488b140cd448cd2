import { Kysely, PostgresDialect, sql } from "kysely";
import pg from "pg";

const db = new Kysely({ dialect: new PostgresDialect({ pool: new pg.Pool() }) });

async function saveAndFind() {
  const { id } = await db.insertInto("kysely_photo").defaultValues().returning("id").executeTakeFirstOrThrow();
  return (await db.selectFrom("kysely_photo").select("id").where("id", "=", id).executeTakeFirstOrThrow()).id;
}

await db.schema.createTable("kysely_photo").addColumn("id", "bigint", (id) => id.primaryKey().defaultTo(sql`next_id()`)).execute();
console.log(await saveAndFind());

await sql`ALTER TABLE kysely_photo ALTER id TYPE snowflake.snowflake_id_str`.execute(db);
const id = await saveAndFind();
console.log(typeof id, id);
await db.destroy();
