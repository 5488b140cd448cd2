// One client of the lease storm.  It prints each span that it gets, each run of ids, and each error.
import { writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import pg from "pg";

import { LeasedIds } from "../../../examples/leased_ids.mjs";

let seed = Number(process.argv[2]);
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
for (let i = 0; i < 5; i++) random();

// The clock is up to an hour out, may run at the wrong speed or not at all, and now and then steps.
let skew = (random() - 0.5) * 7_200_000;
const speed = [0, 0.5, 1, 1, 3][Math.floor(random() * 5)];
const clock = () => skew + performance.now() * speed;

const pool = new pg.Pool({ max: 1 }).on("error", () => {});
const database = {
  async query(text, values) {
    const result = await pool.query(text, values).catch((error) => {
      writeSync(1, `error ${text.match(/snowflake_\w+/)} ${error.code}\n`);
      throw Object.assign(error, { fromDatabase: true });
    });
    const { shard = values[0], valid_from: from = values[1], valid_until: until } = result.rows[0] ?? {};
    if (until) writeSync(1, `span ${shard} ${from.getTime()} ${until.getTime()}\n`);
    return result;
  },
};

function ignoreDatabase(error) {
  if (!error.fromDatabase) throw error;
}

async function burst(ids) {
  const runs = [];
  try {
    for (let count = 1 + random() ** 4 * 3000; count >= 1; count--) {
      const id = await ids.next();
      if (runs.at(-1)?.[1] === id - 1n) runs.at(-1)[1] = id;
      else runs.push([id, id]);
    }
  } finally {
    writeSync(1, runs.map(([first, last]) => `run ${first} ${last}\n`).join(""));
  }
}

async function work(ids) {
  for (let bursts = random() * 60; bursts > 0; bursts--) {
    await burst(ids);
    if (random() < 0.1) skew += (random() - 0.5) * 2000;
    await sleep(random() * 20);
  }
}

// Two callers share each generator, and it is closed under the slower.
for (;;) {
  const ids = new LeasedIds(database, "500-507", { durationMs: 300, clock });
  const callers = [work(ids), work(ids)].map((caller) => caller.catch((error) => /closed/.test(error.message) || ignoreDatabase(error)));
  await Promise.race(callers);
  await ids.close().catch(ignoreDatabase);
  await Promise.all(callers);
  await sleep(random() * 200);
}
