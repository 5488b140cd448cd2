import pg from "pg";

import { LeasedIds } from "../../../examples/leased_ids.mjs";

const database = new pg.Pool().on("error", console.error); // or a lost connection would end the process
const ids = new LeasedIds(database, "500-507");
const id = await ids.next(); // a BigInt
await ids.close();

console.log(String(id));
process.exit();
