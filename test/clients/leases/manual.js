import pg from "pg";

import { LeasedIds } from "../../../examples/leased_ids.mjs";

const ids = new LeasedIds(new pg.Pool(), "500-507");
const id = await ids.next(); // a BigInt
await ids.close();

console.log(String(id));
process.exit();
