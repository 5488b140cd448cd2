import { sql } from "drizzle-orm";
import { bigint, pgTable, text } from "drizzle-orm/pg-core";

export const photos = pgTable("photos", {
  id: bigint("id", { mode: "bigint" }).primaryKey().default(sql`next_id()`),
  caption: text("caption"),
});
