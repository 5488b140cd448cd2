import { execFileSync } from "node:child_process";
import { eq } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import { migrate } from "drizzle-orm/node-postgres/migrator";
import { photos } from "./drizzle_schema.js";

execFileSync("node_modules/.bin/drizzle-kit", ["generate", "--dialect=postgresql", "--schema=orms/drizzle_schema.js", "--out=migrations"]);

const db = drizzle({ connection: {} });
await migrate(db, { migrationsFolder: "migrations" });
const [{ id }] = await db.insert(photos).values({}).returning();
const [found] = await db.select().from(photos).where(eq(photos.id, id));
console.log(String(found.id));

await db.execute("ALTER TABLE drizzle_photo ALTER id TYPE snowflake_id_str");
const [added] = await db.insert(photos).values({}).returning();
const [again] = await db.select().from(photos).where(eq(photos.id, added.id));
console.log(typeof again.id, String(again.id));
await db.$client.end();
