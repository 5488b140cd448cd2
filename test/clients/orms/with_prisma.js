import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { PrismaPg } from "@prisma/adapter-pg";

// With these, "generate" stays off the network.  It would download the schema engine, which only migrations use.
execFileSync("node_modules/.bin/prisma", ["generate", "--no-hints", "--schema=orms/schema.prisma"], {
  env: { ...process.env, CHECKPOINT_DISABLE: "1", PRISMA_SCHEMA_ENGINE_BINARY: "/bin/false" },
});
const { PrismaClient } = await import("@prisma/client");
const prisma = new PrismaClient({ adapter: new PrismaPg({}) });

// The ids of nested rows come in JSON that the server builds.
async function saveAndFind() {
  const { id } = await prisma.photo.create({ data: { likes: { create: Array(20).fill({}) } } });
  const found = await prisma.photo.findUniqueOrThrow({ where: { id }, include: { likes: true }, relationLoadStrategy: "join" });
  assert.equal(await prisma.like.count({ where: { id: { in: found.likes.map((like) => like.id) } } }), 20);
  return found.id;
}

await prisma.$executeRaw`CREATE TABLE prisma_photo (id bigint PRIMARY KEY DEFAULT next_id())`;
await prisma.$executeRaw`CREATE TABLE prisma_like (id bigint PRIMARY KEY DEFAULT next_id(), "photoId" bigint REFERENCES prisma_photo)`;
console.log(String(await saveAndFind()));

await prisma.$executeRaw`ALTER TABLE prisma_photo ALTER id TYPE snowflake.snowflake_id_str`;
await prisma.$executeRaw`ALTER TABLE prisma_like ALTER id TYPE snowflake.snowflake_id_str, ALTER "photoId" TYPE snowflake.snowflake_id_str`;
const id = await saveAndFind();
console.log(typeof id, String(id));
await prisma.$disconnect();
