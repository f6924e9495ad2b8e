// Publishes three events. Running it twice publishes nothing more, because each has an idempotency key.
const { HOOKWRIGHT_URL, HOOKWRIGHT_API_KEY } = process.env;

async function publish(event) {
  const response = await fetch(`${HOOKWRIGHT_URL}/api/v1/events`, {
    method: "POST",
    headers: { authorization: `Bearer ${HOOKWRIGHT_API_KEY}`, "content-type": "application/json" },
    body: JSON.stringify(event),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  console.log(`Published ${event.type} as ${answer.id}`);
}

await publish({ type: "payout.paid", idempotency_key: "po_1 paid", data: { id: "po_1", amount: 4200 } });
// The newer update goes first. The receiver ends up with it all the same.
await publish({ type: "user.updated", idempotency_key: "u_1 v2", data: { id: "u_1", version: 2, plan: "pro" } });
await publish({ type: "user.updated", idempotency_key: "u_1 v1", data: { id: "u_1", version: 1, plan: "free" } });
