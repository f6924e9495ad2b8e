import { createCipher, sealedPrefix } from "./cipher.ts";
import type { Queryable } from "./connect.ts";

const PAGE_SIZE = 500;

/** Throws unless `keys` open everything that is stored. The first start leaves a sealed mark for later ones to try. */
export async function checkEncryptionKeys(db: Queryable, keys: Buffer[]): Promise<void> {
  const cipher = createCipher(keys);
  await db.query("UPDATE hookwright.state SET key_check = $1 WHERE key_check IS NULL", [cipher.seal("hookwright")]);
  // In mid-rotation, endpoints are sealed with either key, and the mark with only one.
  const { rows } = await db.query<{ sealed: string }>(
    `SELECT key_check AS sealed FROM hookwright.state
    UNION ALL
    (SELECT credentials FROM hookwright.endpoints WHERE credentials <> '' AND NOT credentials ^@ ANY($1) LIMIT 1)`,
    [keys.map(sealedPrefix)],
  );
  for (const { sealed } of rows) cipher.open(sealed);
}

/** Seals everything with the first key, while the servers run. Returns how many endpoints that changed. */
export async function reencrypt(db: Queryable, keys: Buffer[]): Promise<number> {
  const cipher = createCipher(keys);
  let changed = 0;
  for (;;) {
    const { rows } = await db.query<{ id: string; credentials: string }>(
      "SELECT id, credentials FROM hookwright.endpoints WHERE credentials <> '' AND NOT credentials ^@ $1 LIMIT $2",
      [sealedPrefix(keys[0] as Buffer), PAGE_SIZE],
    );
    if (rows.length === 0) break;
    // A row at a time holds no lock that could deadlock. One that was edited meanwhile is left for the next page.
    for (const { id, credentials } of rows) {
      const updated = await db.query(
        "UPDATE hookwright.endpoints SET credentials = $3 WHERE id = $1 AND credentials = $2 RETURNING id",
        [id, credentials, cipher.seal(cipher.open(credentials))],
      );
      changed += updated.rows.length;
    }
  }
  await db.query("UPDATE hookwright.state SET key_check = $1", [cipher.seal("hookwright")]);
  return changed;
}
