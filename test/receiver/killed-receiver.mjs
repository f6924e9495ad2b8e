// The process that kill.test.ts kills. Its handlers have no protection of their own against repeats or disorder.
import { createServer } from "node:http";
import { createReceiver } from "hookwright/receiver";
import pg from "pg";

const { DATABASE_URL, SECRET, PORT } = process.env;
const inbox = await createReceiver({
  pool: new pg.Pool({ connectionString: DATABASE_URL, options: "-c search_path=killed" }),
  schema: "killed",
  secrets: [SECRET],
  retryDelaysMs: Array(12).fill(0),
  handlers: {
    "account.updated": {
      resource: (event) => event.data.account,
      async handle({ id, data }, tx) {
        await tx.query("insert into effects (what) values ($1)", [id]);
        await tx.query("insert into accounts values ($1, $2) on conflict (id) do update set state = $2", [
          data.account,
          data.state,
        ]);
      },
    },
  },
});
inbox.start();
createServer(inbox.node).listen(PORT, "127.0.0.1", () => console.log("ready"));
