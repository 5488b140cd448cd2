// Makes ids in the default layout with no round trip, on a shard that it leases from the database.
// docs/servers.md says how to choose a pool, and which grant it takes.

import { randomInt } from "node:crypto";

const EPOCH_MS = 1314220021721;
const IDS_PER_MS = 1024;
const MAX_SHARD = 8191;
const LEASE_IS_LOST = "55000";

/** @typedef {{ query(text: string, values: unknown[]): Promise<{ rows: any[] }> }} Database */
/** @typedef {{ shard: number, from: Date, untilMs: number, offsetMs: number, nextSlot: number }} Lease */

export class LeasedIds {
  #database;
  #pool;
  #durationMs;
  #clock;
  #timer;
  #closed = false;
  /** @type {Lease | null} */
  #lease = null;
  /** @type {Promise<void> | null} */
  #request = null;

  /**
   * @param {Database} database a pg.Pool, or a client that is never in a transaction
   * @param {string} pool the shards to lease from, like "500-507"
   * @param {{ durationMs?: number, clock?: () => number }} options any clock is safe, if it counts milliseconds
   */
  constructor(database, pool, { durationMs = 30_000, clock = () => performance.now() } = {}) {
    this.#database = database;
    this.#pool = pool;
    this.#durationMs = durationMs;
    this.#clock = clock;

    // A renewal that fails is tried again here, and by next() once the span is used up.
    this.#timer = setInterval(() => this.#lease && this.#refresh().catch(() => {}), durationMs / 3).unref();
  }

  /**
   * Rejects if it needs a new span and cannot get one.  It can be called again after that.
   * @returns {Promise<bigint>}
   */
  async next() {
    for (;;) {
      if (this.#closed) throw new Error("the generator is closed");
      const id = this.#lease && this.#draw(this.#lease);
      if (id !== null) return id;
      await this.#refresh();
    }
  }

  /** Frees the shard for others. */
  async close() {
    this.#closed = true;
    clearInterval(this.#timer);
    await this.#request?.catch(() => {});
    await this.#end();
  }

  /**
   * A slot is a millisecond and a sequence in one number.  It only rises, and stays within the span.
   * Each millisecond starts at a random sequence, so that the ids give away no count.
   * @param {Lease} lease
   * @returns {bigint | null}
   */
  #draw(lease) {
    const nowSlot = Math.floor(this.#clock() + lease.offsetMs) * IDS_PER_MS;
    const slot = lease.nextSlot > nowSlot ? lease.nextSlot : nowSlot + randomInt(IDS_PER_MS / 2);
    if (!(slot < lease.untilMs * IDS_PER_MS)) return null;

    lease.nextSlot = slot + 1;
    const stampMs = Math.floor(slot / IDS_PER_MS);
    return (BigInt(stampMs - EPOCH_MS) << 23n) | BigInt(lease.shard * IDS_PER_MS + (slot % IDS_PER_MS));
  }

  /** One request at a time, however many callers wait for it. */
  #refresh() {
    this.#request ??= this.#renewOrTake().finally(() => (this.#request = null));
    return this.#request;
  }

  async #renewOrTake() {
    const duration = `${this.#durationMs} milliseconds`;
    const lease = this.#lease;

    if (lease) {
      const values = [lease.shard, lease.from, duration];
      const renewed = await this.#unlessLost("CALL snowflake.snowflake_renew_lease($1, $2, $3)", values);
      if (renewed) Object.assign(lease, this.#endingAt(renewed.rows[0].valid_until));
      if (renewed && lease.nextSlot < lease.untilMs * IDS_PER_MS) return;

      // Lost, or used up while the database's clock is behind.  A new span starts after the old.
      if (renewed) await this.#end();
      this.#lease = null;
    }

    const [row] = (await this.#database.query("CALL snowflake.snowflake_lease($1, $2)", [this.#pool, duration])).rows;
    if (row.shard > MAX_SHARD) {
      await this.#database.query("CALL snowflake.snowflake_end_lease($1, $2, $2)", [row.shard, row.valid_from]);
      throw new RangeError(`shard ${row.shard} does not fit the layout`);
    }
    const nextSlot = row.valid_from.getTime() * IDS_PER_MS;
    this.#lease = { shard: row.shard, from: row.valid_from, nextSlot, ...this.#endingAt(row.valid_until) };
  }

  /**
   * The database has just said that one duration is left, which sets our time.
   * @param {Date} until
   */
  #endingAt(until) {
    return { untilMs: until.getTime(), offsetMs: until.getTime() - this.#durationMs - this.#clock() };
  }

  async #end() {
    const lease = this.#lease;
    if (!lease) return;

    this.#lease = null; // first, so that no id is made after the one that we report
    const lastUsed = new Date(Math.floor((lease.nextSlot - 1) / IDS_PER_MS));
    await this.#unlessLost("CALL snowflake.snowflake_end_lease($1, $2, $3)", [lease.shard, lease.from, lastUsed]);
  }

  /**
   * @param {string} text
   * @param {unknown[]} values
   */
  async #unlessLost(text, values) {
    try {
      return await this.#database.query(text, values);
    } catch (error) {
      if (error.code === LEASE_IS_LOST) return null;
      throw error;
    }
  }
}
