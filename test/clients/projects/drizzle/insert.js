import { eq } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import { photos } from "./model.js";

const db = drizzle({ connection: {} });
const [{ id }] = await db.insert(photos).values({ caption: "hello" }).returning();
const [found] = await db.select().from(photos).where(eq(photos.id, id));
console.log(String(found.id));
await db.$client.end();
