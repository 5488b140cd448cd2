// Uses nearly all of a lease of the usual duration, on a clock of its own, and leaves it unended.
// It prints the first and last id, and how many different sequences began a millisecond.
import pg from "pg";

import { LeasedIds } from "../../../examples/leased_ids.mjs";

let nowMs = 0;
const ids = new LeasedIds(new pg.Pool(), "500-507", { clock: () => nowMs });
const made = [];
for (; nowMs < 29_000; nowMs += 10) made.push(await ids.next());

console.log(String(made[0]), String(made.at(-1)), new Set(made.map((id) => id % 1024n)).size);
process.exit();
