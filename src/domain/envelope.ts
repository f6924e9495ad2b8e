import { isoTime } from "./time.ts";

interface Enveloped {
  id: string;
  type: string;
  occurredAt: number;
  /** JSON text, as it was published. */
  data: string;
}

/** The body of a request. `data` is spliced in, as parsing it would round numbers and reorder keys. */
export function envelope({ id, type, occurredAt, data }: Enveloped): string {
  const time = isoTime(occurredAt);
  return `{"id":${JSON.stringify(id)},"type":${JSON.stringify(type)},"occurred_at":"${time}","timestamp":"${time}","data":${data}}`;
}
