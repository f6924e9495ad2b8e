/** The keys of the stored data sets. They protect nothing else. */
export const KEYS = {
  HOOKWRIGHT_API_KEY: "key-of-the-stored-data-sets",
  HOOKWRIGHT_ENCRYPTION_KEY: Buffer.alloc(32, "stored").toString("base64"),
};

export const SECRET = `whsec_${Buffer.alloc(32, "signing").toString("base64")}`;

/** Stands in the dump for the receiver's address, which differs in every run. */
export const RECEIVER = "http://receiver.invalid";

export const DATA = '{"b":1.10,"2":9007199254740993,"s":"é 日本 🙂"}';
