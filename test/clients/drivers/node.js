import pg from "pg";

const client = new pg.Client();
await client.connect();
const caption = process.argv[2];
const column = async (text, values) => (await client.query({ text, values, rowMode: "array" })).rows.flat();

const { rows: [{ id }] } = await client.query("INSERT INTO photos (caption) VALUES ($1) RETURNING id", [caption]);
console.log(id);
console.log(...(await column("SELECT next_id($1)", [7])));
console.log(...(await column("SELECT next_ids($1, $2)", [9, 3])));
console.log(...(await column("SELECT caption FROM photos WHERE id = $1", [id])));
const [string] = await column("INSERT INTO posts DEFAULT VALUES RETURNING id");
console.log(typeof string, ...(await column("SELECT id FROM posts WHERE id = $1 AND id = ANY ($2)", [string, [string]])));
await client.end();
