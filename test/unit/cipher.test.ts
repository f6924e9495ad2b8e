import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { createCipher } from "../../src/db/cipher.ts";

const [oldKey, newKey] = [randomBytes(32), randomBytes(32)];

test.each(["", "whsec_abc", "é 日本 🙂 \u0000"])("opens what it sealed: %j", (text) => {
  const cipher = createCipher([oldKey]);
  expect(cipher.open(cipher.seal(text))).toBe(text);
  expect(cipher.seal(text)).not.toBe(cipher.seal(text));
});

test("the first key seals and any key opens", () => {
  const both = createCipher([newKey, oldKey]);
  expect(both.open(createCipher([oldKey]).seal("before"))).toBe("before");
  expect(createCipher([newKey]).open(both.seal("after"))).toBe("after");
  expect(() => createCipher([oldKey]).open(both.seal("after"))).toThrow("HOOKWRIGHT_ENCRYPTION_KEY");
});

test("refuses a value that was changed or cut short", () => {
  const cipher = createCipher([oldKey]);
  const sealed = cipher.seal("a secret of some length");
  const changed = sealed.slice(0, 32) + (sealed[32] === "A" ? "B" : "A") + sealed.slice(33);
  for (const damaged of [changed, sealed.slice(0, -4), sealed.slice(0, 14)]) {
    expect(() => cipher.open(damaged)).toThrow("damaged");
  }
});
